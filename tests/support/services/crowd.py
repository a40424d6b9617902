"""Simulated workers that keep submitting answers while Spanmill's processes are killed."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import requests
from playwright.sync_api import expect, sync_playwright

from tests.support.services.programs import CHROMIUM_ARGUMENTS, find_chromium

REQUEST_INTERVAL_SECONDS = 0.2
PERSON_SPANS = [{"start": 0, "end": 4, "label": "PER"}]


class Crowd:
    """API workers. Like the page, each retries an answer until it is acknowledged."""

    def __init__(self, http_sessions):
        self.acknowledged_answers = {}  # sentence text by idempotency key
        self.unexpected_responses = []
        self._stop = threading.Event()
        self._threads = [
            threading.Thread(target=self._run_worker, args=[http_session])
            for http_session in http_sessions
        ]
        for thread in self._threads:
            thread.start()

    def _run_worker(self, http_session):
        leased = self._post(http_session, "", {"hold": 1})
        while leased and not self._stop.wait(REQUEST_INTERVAL_SECONDS):
            assignment, key = leased["assignments"][0], secrets.token_hex(8)
            answer = {"spans": PERSON_SPANS, "key": key, "hold": 1}
            if leased := self._post(http_session, f"{assignment['ticket']}/answer/", answer):
                self.acknowledged_answers[key] = assignment["text"]

    def _post(self, http_session, path, body):
        url = f"{http_session.url}/api/projects/news/assignments/{path}"
        while not self._stop.is_set():
            try:
                response = http_session.session.post(
                    url, json=body, headers=http_session.headers, timeout=30
                )
                if response.ok:
                    return response.json()
                if response.status_code != 503:
                    self.unexpected_responses.append((response.status_code, response.text))
            except requests.RequestException:
                pass
            self._stop.wait(REQUEST_INTERVAL_SECONDS)
        return None

    def close(self):
        self._stop.set()
        for thread in self._threads:
            thread.join()


class WorkPage:
    """The first-pass page in Chromium, opened once and never reloaded.

    It runs in its own thread, because other browser tests run Playwright in the main thread.
    """

    def __init__(self, http_session):
        self.submitted_texts, self.errors = [], []
        self._executor = ThreadPoolExecutor(1)
        self._run_in_thread(self._open, http_session)

    def _run_in_thread(self, action, *arguments):
        return self._executor.submit(action, *arguments).result()

    def _open(self, http_session):
        self._playwright = sync_playwright().start()
        self._browser = self._playwright.chromium.launch(
            executable_path=find_chromium(), args=CHROMIUM_ARGUMENTS
        )
        context = self._browser.new_context()
        cookies = http_session.session.cookies.items()
        context.add_cookies(
            [{"name": name, "value": value, "url": http_session.url} for name, value in cookies]
        )
        self._page = context.new_page()
        self._page.on("pageerror", lambda error: self.errors.append(str(error)))
        self._page.goto(f"{http_session.url}/p/news/work/")
        expect(self._page.locator(".editor-text")).to_contain_text("Mira", timeout=60_000)

    def submit(self):
        self._run_in_thread(self._submit)

    def _submit(self):
        sentence = self._page.locator(".editor-text")
        self.submitted_texts.append(text := sentence.text_content())
        self._page.keyboard.press("Enter")
        expect(sentence).not_to_have_text(text, timeout=60_000)

    def assert_message(self, text):
        self._run_in_thread(
            lambda: expect(self._page.get_by_text(text)).to_be_visible(timeout=60_000)
        )

    def has_recovered(self):
        outbox_check = "Object.keys(localStorage).some(key => key.includes(':outbox:'))"
        page = self._page
        return self._run_in_thread(
            lambda: not page.evaluate(outbox_check) and page.is_hidden("#failure")
        )

    def close(self):
        self._run_in_thread(self._browser.close)
        self._run_in_thread(self._playwright.stop)
        self._executor.shutdown()
