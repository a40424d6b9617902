from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from annotation.management import base
from annotation.workflow.accounts import auth_links


class Command(base.Command):
    help = (
        "Print a one-time link that signs someone in, resets a password or creates the first admin."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", nargs="?", help="default: the first site admin")
        parser.add_argument(
            "--reset",
            action="store_true",
            help="the link sets a new password, and ends the user's sessions and API tokens",
        )

    def handle(self, *args: Any, user: str | None, reset: bool, **options: Any) -> None:
        if user is None and (path := auth_links.issue_setup_link()):
            purpose = "create the first admin"
        else:
            account = auth_links.get_active_user(user)
            if reset:
                path = auth_links.issue_reset_link(account)
                purpose = f"set a password for {account.username}"
            else:
                path = auth_links.issue_sign_in_link(account)
                purpose = f"sign in as {account.username}"
        self.stdout.write(f"Open this once, within a day, to {purpose}:")
        self.stdout.write(settings.PUBLIC_URL + path)
