from argparse import ArgumentParser
from typing import Any

from django.urls import reverse

from annotation.core.errors import InputError
from annotation.management import base
from annotation.workflow.projects import permissions
from annotation.workflow.second_pass import audit_findings
from annotation.workflow.training import audit

_MAX_PRINTED_COUNT = 100_000


class Command(base.Command):
    help = "List the likeliest label errors in the approved sentences."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument(
            "--top",
            type=int,
            default=10,
            metavar="N",
            help="the number of findings to print; default: 10",
        )

    def handle(self, *, top: int, **options: Any) -> None:
        if not 0 <= top <= _MAX_PRINTED_COUNT:
            raise InputError(f"Invalid --top: expected 0 to {_MAX_PRINTED_COUNT:,}, found {top}.")
        project = permissions.get_project(options["project"])
        self.stdout.write(self.run_job(audit.create_audit_job(project)).message)
        page = audit_findings.paginate_findings(project, size=top)
        for finding in page.findings:
            self.stdout.write(f"\n#{finding.sentence_id}  {finding.score:.2f}  {finding.text}")
            for edit in finding.edits:
                self.stdout.write(f"    {edit.explanation}")
        if page.count:
            self.stdout.write(f"\nFix or keep them at {reverse('audit', args=[project.name])}")
