from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from annotation import schemes
from annotation.management import base
from annotation.models import Project, QueueOrder
from annotation.workflow.administration import projects
from annotation.workflow.projects.model_names import NO_MODEL
from annotation.workflow.projects.validation import get_public_name

_INTEGER_SETTING_HELP = {
    "extra_answer_count": "maximum extra answers, added while the consensus is uncertain",
    "overlap_percent": "percentage of sentences assigned to every group",
    "gold_percent": "percentage of hidden gold sentences in a worker's assignments",
    "gold_threshold": "percentage of gold that a worker must pass; 0 disables pausing",
    "batch_size": "number of sentences in a review batch",
    "sample_size": "size of the random sample that a manager reviews in each batch",
    "target_sentences": "target number of approved sentences with an entity",
}


class Command(base.Command):
    help = "Create a project."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", help="its name: letters, digits, - and _")
        parser.add_argument("--language", required=True, help="a code such as en, ko or zh-Hans")
        parser.add_argument(
            "--scheme",
            default="ontonotes",
            help=f"{', '.join(schemes.list_builtin_scheme_names())}, "
            "or a file in JSON, TOML or with one label per line (default: ontonotes)",
        )
        parser.add_argument(
            "--model", help="a hub model id, a directory, or none (default: one for the language)"
        )
        parser.add_argument(
            "--translation-model",
            default="",
            metavar="MODEL",
            help="as --model, for tagging translations (default: one for their language)",
        )
        parser.add_argument(
            "--answers",
            dest="answers_wanted",
            metavar="N",
            type=int,
            default=1,
            help="answers required per sentence (default: 1)",
        )
        parser.add_argument(
            "--queue-order",
            choices=QueueOrder.values,
            default=Project().queue_order,
            help="load order, or the most useful sentences first (default: %(default)s)",
        )
        parser.add_argument(
            "--no-onboarding",
            action="store_true",
            help="let workers start without guidelines, practice or test",
        )
        parser.add_argument(
            "--relations-later",
            action="store_true",
            help="annotate relations in a separate pass, after the entities are approved",
        )
        for setting, help_text in _INTEGER_SETTING_HELP.items():
            public_name = get_public_name(setting)
            parser.add_argument(
                f"--{public_name.replace('_', '-')}",
                type=int,
                default=getattr(Project(), setting),
                metavar="N",
                help=f"{help_text} (default: %(default)s)",
            )

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        project = projects.create_project(
            name=options["project"],
            language=options["language"],
            scheme=schemes.resolve_scheme(options["scheme"]),
            model=options["model"],
            translation_model=options["translation_model"],
            required_answer_count=options["answers_wanted"],
            queue_order=options["queue_order"],
            onboarding=not options["no_onboarding"],
        )
        projects.update_project(
            project,
            separate_relation_pass=options["relations_later"],
            **{name: options[get_public_name(name)] for name in _INTEGER_SETTING_HELP},
        )
        self.stdout.write(
            f"Created {project} ({project.language}), with the labels "
            f"{', '.join(project.scheme.label_names)}. Model: {project.model or NO_MODEL}."
        )
