from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from annotation.management import address, base, processes
from annotation.workflow.accounts import auth_links

THREAD_COUNT = 4  # more threads only contend for the GIL, until requests time out


class Command(base.Command):
    help = "Run only the web server. Start the Celery workers separately."

    def add_arguments(self, parser: CommandParser) -> None:
        address.add_address_arguments(parser)
        parser.add_argument("--quiet", action="store_true", help="do not print the setup link")

    def handle(self, *, host: str, port: int, quiet: bool, **options: Any) -> None:
        processes.exit_with_parent()
        listen_address = address.ListenAddress.resolve_available(host, port)
        url = listen_address.export_public_url()
        if not quiet and (path := auth_links.issue_setup_link()):
            self.write_output(f"Create the first admin (the link works once): {url}{path}")
        connection.close()
        Server(
            "annotation.config.wsgi:application",
            address=listen_address.ip,
            port=port,
            interface=Interfaces.WSGI,
            workers=settings.WEB_PROCESSES,
            blocking_threads=THREAD_COUNT,
            # A thread's database connection closes when the thread exits.
            blocking_threads_idle_timeout=600,
            backlog=4096,
            respawn_failed_workers=True,
            respawn_interval=0,
            workers_kill_timeout=3,  # browsers keep idle connections open
            log_level=LogLevels.error,
        ).serve()
