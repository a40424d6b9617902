"""`spanmill` works when installed from a wheel, outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import requests

from tests.support.services.http_session import HttpSession

ROOT = Path(__file__).parents[2]


def run_pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def test_a_wheel_serves_pages_static_files_and_the_demo(spanmill, tmp_path):
    venv_directory = tmp_path / "venv"
    venv.create(venv_directory)
    run_pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    run_pip("--python", venv_directory / "bin/python", "install", "--no-deps", "--no-index", wheel)
    # Reuse this environment's dependencies. A .pth entry does not load its editable install.
    [site_packages] = venv_directory.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    spanmill.command = [venv_directory / "bin/spanmill"]
    spanmill.environment.pop("PYTHONPATH", None)
    assert str(ROOT) not in spanmill.run_python("import sys; print(sys.path)").split("'")
    assert spanmill.run_python("import tasks; print(tasks.__file__)").startswith(str(site_packages))

    supervisor = spanmill.start_server("--demo")
    for file in (ROOT / "static").rglob("*.*"):
        response = requests.get(f"{spanmill.url}/{file.relative_to(ROOT)}")
        assert response.content == file.read_bytes(), file
    assert "로그인" in requests.get(spanmill.url, headers={"Accept-Language": "ko"}).text
    admin, manager, worker = (
        HttpSession.sign_in(spanmill.url, link) for link in spanmill.links[-3:]
    )
    for http_session, name in [(admin, "admin"), (manager, "manager"), (worker, "worker")]:
        home = http_session.session.get(spanmill.url).text
        assert f"demo-{name}" in home
        assert "demo-korean" in home
    assert admin.wait_for_job(admin.start_export("demo-korean"), "demo-korean")["status"] == "done"
    assert "Warning" not in supervisor.output
