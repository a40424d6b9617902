from argparse import ArgumentParser
from typing import Any

from annotation.core.errors import InputError
from annotation.management import base
from annotation.workflow.pretagging import suggestions
from annotation.workflow.projects import permissions
from annotation.workflow.training import scheduling
from annotation.workflow.training.payloads import is_relation_training_job


class Command(base.Command):
    help = "Train the CRF and BERT on the approved sentences, and activate each that improves F1."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument(
            "--encoder",
            metavar="NAME|DIRECTORY",
            help="the model to fine-tune; default: the project's, or one for its language",
        )
        parser.add_argument(
            "--minutes",
            type=float,
            help=f"the time limit; default: {scheduling.DEFAULT_TRAINING_MINUTES}, "
            f"or {scheduling.DEFAULT_RELATION_TRAINING_MINUTES} for relations",
        )
        parser.add_argument(
            "--without",
            type=lambda text: [name.strip().lower() for name in text.split(",")],
            metavar="COMPONENTS",
            help="with --relations, the classifier components to disable: any of "
            + ",".join(scheduling.RELATION_CLASSIFIER_COMPONENTS),
        )
        mode_group = parser.add_mutually_exclusive_group()
        mode_group.add_argument(
            "--relations", action="store_true", help="train the relation classifier"
        )
        mode_group.add_argument(
            "--quick", action="store_true", help="train only the CRF (the quick learner)"
        )
        mode_group.add_argument(
            "--resume", action="store_true", help="resume a cancelled or failed training job"
        )

    def handle(self, *, quick: bool, resume: bool, relations: bool, **options: Any) -> None:
        project = permissions.get_project(options["project"])
        training_options = {
            key: options[key]
            for key in ("encoder", "minutes", "without")
            if options[key] is not None
        }
        if "without" in training_options and not relations:
            raise InputError("--without requires --relations.")
        if training_options and resume:
            raise InputError(
                f"--{min(training_options)} cannot be combined with --resume, "
                "which reuses the options of the stopped job."
            )
        if resume:
            job = scheduling.resume_training(project)
        elif relations:
            job = scheduling.create_relation_training_job(project, **training_options)
        else:
            job = scheduling.create_training_job(project, quick_only=quick, **training_options)
        self.stdout.write(self.run_job(job).message)
        project.refresh_from_db()
        if is_relation_training_job(job):
            self.stdout.write(f"Next: spanmill pretag {project.name} --relations")
        elif suggestions.filter_pending_sentences(project).exists():
            self.stdout.write(f"Next: spanmill pretag {project.name}")
