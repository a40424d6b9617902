import json
from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.models import Job, ModelType
from annotation.workflow.projects import permissions
from annotation.workflow.reports import forecast
from annotation.workflow.reports.status import (
    build_project_status,
    find_failed_consensus_job,
    list_visible_jobs,
)

_NEXT_STEP_MESSAGES = {
    "load": "load text, with `spanmill load {project} FILE`.",
    "wait": "wait for the jobs above.",
    "pretag": "pre-tag, with `spanmill pretag {project}`.",
    "invite": "invite workers from the Members page, or tag sentences yourself.",
    "tag": "sentences are waiting for the first pass.",
    "screen": "doubtful sentences are waiting for screening.",
    "review": "answered sentences are waiting for the second pass.",
    "export": "export, with `spanmill export {project} FOLDER`.",
}

_WARNING_MESSAGES = {
    "paused_workers": "Paused workers: {:,}",
    "open_diffs": "Open DIFFs: {:,}",
    "no_gold": "A crowd is at work, and there are no gold sentences to test it.",
}


class Command(base.Command):
    help = "Show the status of a project."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project")
        parser.add_argument("--json", action="store_true", help="print one JSON object")

    def handle(self, *args: Any, **options: Any) -> None:
        project = permissions.get_project(options["project"])
        status = build_project_status(project)
        if options["json"]:
            self.stdout.write(json.dumps(status, ensure_ascii=False, indent=2))
            return
        self.stdout.write(
            f"{project}: language {project.language}, scheme {project.scheme.name}, "
            f"model {project.model or 'none'}"
        )
        for model_version in status["trained"]:
            model_type = ModelType(model_version["learner"])
            self.stdout.write(
                f"In use: {model_type.label}, version {model_version['number']}. "
                f"F1 {100 * model_version['f1']:.1f} with the other sources, "
                f"{100 * model_version['f1_alone']:.1f} alone"
            )
        self._print_counts(f"Sentences: {status['sentences']:,}", status["states"])
        self._print_counts(f"Approved spans: {sum(status['labels'].values()):,}", status["labels"])
        if status["sentences"]:
            self._print_plan(status["plan"])
        self.stdout.write()
        for job in list_visible_jobs(project).filter(status__in=Job.ACTIVE_STATUSES).reverse():
            line = (
                f"{job.get_kind_display()}: {job.status}, "
                f"{job.percent or 0}% {job.remaining_time_text}"
            )
            self.stdout.write(line.strip())
        if failed_job := find_failed_consensus_job(project):
            self.stdout.write(f"Consensus: failed. {failed_job.message}")
        for warning, count in status["needs"].items():
            if count:
                self.stdout.write(_WARNING_MESSAGES[warning].format(count))
        self.stdout.write(
            "Next: " + _NEXT_STEP_MESSAGES[status["next_step"]].format(project=project)
        )

    def _print_plan(self, plan: dict[str, Any]) -> None:
        self.stdout.write(
            f"\nTarget: {plan['target']:,} approved sentences with an entity, "
            f"of which {plan['reached']:,} are there"
        )
        for title, value, basis in forecast.format_forecast(plan):
            self.stdout.write(f"  {title}: {value or 'not known yet'}. {basis}")

    def _print_counts(self, heading: str, counts: dict[str, int]) -> None:
        self.stdout.write(f"\n{heading}")
        for name, count in counts.items():
            if count:
                self.stdout.write(f"{count:>11,}  {name.replace('set_aside', 'set aside')}")
