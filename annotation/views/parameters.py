"""Converts the parameter references in workflow messages to the labels of form fields."""

from collections.abc import Mapping

from django.forms.utils import pretty_name

from annotation.core.errors import replace_parameters
from annotation.workflow.exporting.parameters import STAGES
from annotation.workflow.loading.parameters import LOAD_AS_CHOICES, LOAD_FORMATS

# Only the labels that differ from Django's default, which is derived from the field name.
_FIELD_LABELS = {
    "load_as": "Spans in the files",
    "translation": "Translation, if it is a file of its own",
    "translation_encoding": "The translation's encoding",
    "translation_language": "The translation's language",
    "documents": "A document is",
    "tag_names": "Names of the tags",
    "split_sentences": "Split each cell into sentences",
    "skip_bad": "Skip bad records, and let me download them",
    "stage": "Sentences",
}
_CHOICE_LABELS: dict[str, Mapping[str, str]] = {
    "load_as": LOAD_AS_CHOICES,
    "format": LOAD_FORMATS,
    "stage": STAGES,
}


def label_parameters(message: str) -> str:
    """Replace each parameter reference in `message` with the label of its form field.

    The result is plain text, which the template must escape.
    """
    return replace_parameters(message, _format_label)


def _format_label(name: str, value: str | None) -> str:
    label = _FIELD_LABELS.get(name) or pretty_name(name)
    if value is None or value == "True":
        return f"“{label}”"
    return f"“{label}: {_CHOICE_LABELS.get(name, {}).get(value, value)}”"
