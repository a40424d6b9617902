from typing import Any

from django.conf import settings

from annotation.demo import builder
from annotation.management import base
from annotation.workflow.accounts import auth_links


class Command(base.Command):
    help = "Add the sample projects, and print links that sign in to them."

    def handle(self, **options: Any) -> None:
        accounts = builder.build_demo()
        self.stdout.write("Sign in to the demo (each link works once):")
        for role, user in accounts.items():
            self.stdout.write(
                f"  {role:<9}{settings.PUBLIC_URL}{auth_links.issue_sign_in_link(user)}"
            )
