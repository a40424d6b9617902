from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from annotation.core.errors import ConflictError, InputError
from annotation.management import base
from annotation.models import ModelVersion, Project
from annotation.workflow.administration import projects
from annotation.workflow.pretagging import suggestions
from annotation.workflow.projects import permissions
from annotation.workflow.projects.model_versions import get_model_version
from annotation.workflow.reports import model_metrics
from annotation.workflow.training import activation

_ROW_FORMAT = "{:>7}  {:<19}  {:>9}  {:>8}  {:>6}  {:>9}  {:>7}  {:>5}  {}"
_HEADINGS = "Version", "Learner", "Approved", "Learned", "Held", "F1 before", "with it", "alone", ""


class Command(base.Command):
    help = "List, activate or deactivate trained model versions, or save a fine-tuned one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        action = parser.add_mutually_exclusive_group()
        action.add_argument(
            "--use", type=int, metavar="N", help="activate version N and disable automatic training"
        )
        action.add_argument(
            "--stop-using",
            type=int,
            metavar="N",
            help="deactivate version N and disable automatic training",
        )
        action.add_argument(
            "--learn", choices=["on", "off"], help="enable or disable automatic training"
        )
        action.add_argument(
            "--save",
            nargs=2,
            metavar=("N", "DIRECTORY"),
            help="write a fine-tuned BERT to a directory that the transformers pipeline loads",
        )

    def handle(self, *, use: int | None, stop_using: int | None, **options: Any) -> None:
        project = permissions.get_project(options["project"])
        if options["save"]:
            version_number, output_directory = options["save"]
            if not version_number.isdecimal():
                raise InputError(
                    f"Invalid --save: expected a version number, found {version_number!r}."
                )
            self._save_model(
                get_model_version(project, int(version_number)), Path(output_directory)
            )
        elif use is not None:
            activation.activate_version(project, get_model_version(project, use))
            self._report_change(project, f"Version {use} is in use.")
        elif stop_using is not None:
            activation.deactivate_version(project, get_model_version(project, stop_using))
            self._report_change(project, f"Version {stop_using} is no longer used.")
        elif options["learn"]:
            projects.update_project(project, auto_train=options["learn"] == "on")
            self.stdout.write(f"Learning by itself is {options['learn']}.")
        else:
            self._print_versions(project)

    def _print_versions(self, project: Project) -> None:
        model_versions = model_metrics.list_model_versions(project).reverse()
        if not model_versions:
            self.stdout.write(f"No model is trained yet. Next: spanmill train {project}")
            return
        self.stdout.write(_ROW_FORMAT.format(*_HEADINGS).rstrip())
        for version in model_versions:
            sizes = (
                f"{size:,}"
                for size in (version.approved_count, version.train_count, version.holdout_count)
            )
            scores = (
                f"{100 * f1:.1f}"
                for f1 in (version.f1_before, version.total_counts.f1, version.f1_alone)
            )
            usage = "in use" if version.in_use else "was used" if version.was_used else "not used"
            remarks = ", ".join(
                filter(
                    None, [usage, "" if version.archive else "files removed", version.base_model]
                )
            )
            model_type = version.get_model_type_display()
            self.stdout.write(
                _ROW_FORMAT.format(version.number, model_type, *sizes, *scores, remarks)
            )
        self.stdout.write(f"Learning by itself is {'on' if project.auto_train else 'off'}.")

    def _report_change(self, project: Project, message: str) -> None:
        auto_train_notice = (
            f" Learning by itself is now off; `spanmill models {project} --learn on` turns it on."
        )
        self.stdout.write(message if project.auto_train else message + auto_train_notice)
        if suggestions.filter_pending_sentences(project).exists():
            self.stdout.write(f"Next: spanmill pretag {project}")

    def _save_model(self, version: ModelVersion, output_directory: Path) -> None:
        if output_directory.exists() and (
            output_directory.is_file() or any(output_directory.iterdir())
        ):
            raise ConflictError(
                f"Cannot save to {output_directory}: expected a new or an empty directory."
            )
        _, file = activation.open_model_archive(version)
        output_directory.parent.mkdir(parents=True, exist_ok=True)
        with (
            file,
            ZipFile(file) as archive,
            TemporaryDirectory(dir=output_directory.parent) as temporary_directory,
        ):
            # Extract and then rename, so that a full disk leaves no partial model.
            temporary_path = Path(temporary_directory, "model")
            archive.extractall(temporary_path)
            temporary_path.replace(output_directory.resolve())
        self.stdout.write(f"Saved {version} in {output_directory}.")
