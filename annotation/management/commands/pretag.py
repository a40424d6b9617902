from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.workflow.pretagging import relations, suggestions
from annotation.workflow.projects import permissions


class Command(base.Command):
    help = "Suggest entities and relations for the pending sentences, and release them to workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        mode_group = parser.add_mutually_exclusive_group()
        mode_group.add_argument(
            "--until",
            type=int,
            metavar="N",
            help="stop once the project has N sentences with an entity",
        )
        mode_group.add_argument(
            "--relations", action="store_true", help="suggest only relations, and change no span"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        project = permissions.get_project(options["project"])
        if options["relations"]:
            job = relations.create_relation_job(project)
        else:
            job = suggestions.create_pretag_job(project, until=options["until"])
        self.stdout.write(self.run_job(job).message)
