from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection

from annotation.config.celery import QUEUES
from annotation.management import address, base, processes
from annotation.workflow.accounts import auth_links


class Command(base.Command):
    help = "Start everything: the web server and Celery workers. Ctrl-C stops them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--demo", action="store_true", help="add sample projects, and links to sign in"
        )
        address.add_address_arguments(parser)

    def handle(self, *, demo: bool, host: str, port: int, **options: Any) -> None:
        listen_address = address.ListenAddress.resolve_available(host, port)
        url = listen_address.export_public_url()
        lines = [f"Spanmill is running at {url}, with its files in {settings.HOME}"]
        if path := auth_links.issue_setup_link():
            lines += ["", "Create the first admin (the link works once):", f"  {url}{path}"]
        connection.close()
        if demo:  # in a child process, or this one would keep the Korean analyser in memory
            lines += ["", processes.capture_command_output("demo")]

        def announce_if_ready() -> bool:
            if is_ready := listen_address.is_healthy():
                self.write_output("\n".join([*lines, "", "Press Ctrl-C to stop."]))
            return is_ready

        web_command = ["web", "--host", listen_address.ip, "--port", str(port), "--quiet"]
        processes.supervise_commands(
            [web_command, *(["worker", "--queues", queue] for queue in QUEUES)], announce_if_ready
        )
