from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.workflow.pretagging import relations
from annotation.workflow.projects import permissions


class Command(base.Command):
    help = "Start the relation pass for approved sentences whose relations are not annotated."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT")

    def handle(self, *args: Any, **options: Any) -> None:
        project = permissions.get_project(options["project"])
        job = relations.create_relation_job(project, release=True)
        self.stdout.write(self.run_job(job).message)
