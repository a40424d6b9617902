"""An HTTP client for a running Spanmill."""

from copy import copy
from io import BytesIO
from zipfile import ZipFile

import requests

from tests.support.services.servers import wait_until

PASSWORD = "a long and uncommon password"


class HttpSession:
    project = "news"

    def __init__(self, url):
        self.url = url
        self.session = requests.Session()
        self.session.headers["Connection"] = "close"  # tests restart the server

    @classmethod
    def sign_in(cls, url, link, **form):
        http_session = cls(url)
        http_session.session.get(link).raise_for_status()
        http_session.request("POST", link, data=form)
        assert "sessionid" in http_session.session.cookies
        return http_session

    @classmethod
    def create_first_admin(cls, url, link):
        return cls.sign_in(url, link, username="admin", password1=PASSWORD, password2=PASSWORD)

    def invite_member(self, name, role, project=None):
        """Invite a new user with `role`, and return that user's session."""
        link = self.call_api(
            "POST", f"projects/{project or self.project}/invitations/", json={"role": role}
        )["url"]
        return self.sign_in(self.url, link, username=name, password1=PASSWORD, password2=PASSWORD)

    def with_project(self, project):
        """Return a copy of this session whose requests go to `project`."""
        (clone := copy(self)).project = project
        return clone

    @property
    def headers(self):
        return {"X-CSRFToken": self.session.cookies["csrftoken"]}

    def request(self, method, url, **options):
        response = self.session.request(method, url, headers=self.headers, **options)
        assert response.ok, response.text
        return response

    def call_api(self, method, path, **options):
        return self.request(method, f"{self.url}/api/{path}", **options).json()

    def is_healthy(self):
        try:
            return self.session.get(f"{self.url}/health").ok
        except requests.ConnectionError:
            return False

    def create_project(self, **settings):
        project = {"name": self.project, "language": "en", "scheme": "conll"}
        project |= {"onboarding": False, **settings}
        return self.call_api("POST", "projects/", json=project)

    def start_load(self, lines):
        files = {"files": ("news.txt", "\n".join(lines))}
        return self.call_api("POST", f"projects/{self.project}/load/", files=files)

    def start_pretag(self):
        return self.call_api("POST", f"projects/{self.project}/pretag/", json={})

    def start_export(self, project=None, **options):
        return self.call_api("POST", f"projects/{project or self.project}/export/", json=options)

    def download(self, job):
        url = f"{self.url}/api/projects/{self.project}/jobs/{job['id']}/download/"
        return ZipFile(BytesIO(self.request("GET", url).content))

    def fetch_job(self, job, project=None):
        return self.call_api("GET", f"projects/{project or self.project}/jobs/{job['id']}/")

    def poll_job(self, job, condition, project=None):
        """Return the job as soon as it satisfies `condition` or ends."""

        def check_job():
            current_job = self.fetch_job(job, project)
            return (
                condition(current_job) or current_job["status"] not in ("queued", "running")
            ) and current_job

        return wait_until(
            check_job, f"job {job['id']}", timeout=600
        )  # a model may have to be converted

    def wait_for_job(self, job, project=None):
        return self.poll_job(job, lambda current_job: False, project)
