"""The definition of a suggestion source, and its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from annotation.core.records import Translation
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from models_ml.suggesting.toolbox import ModelRegistry


@dataclass
class Item:
    """A sentence to suggest spans for."""

    text: str
    language: str
    translation: Translation | None = None
    loaded_suggestions: Sequence[Span] = ()  # imported from a file
    # Cached results of BERT inference. The sources compute those that are None.
    links: list[AlignmentLink] | None = None
    model_spans: list[Span] | None = None


class Source(NamedTuple):
    """A source of suggested spans.

    `propose` returns each item's spans, with the scheme's labels and a confidence, or None for an
    item to which this source does not apply.
    """

    name: str  # the prefix of a span's `source`
    propose: Callable[[Sequence[Item], ModelRegistry], Sequence[list[Span] | None]]
    finds_names: bool = False  # recall is so high that an empty result may set a sentence aside
    enough: float = 0.5  # the minimum confidence of a suggestion, including other sources' support
    trust: float = 1  # the weight of its spans against overlapping spans
    # By source name: the factor for a span's confidence if that source has no overlapping span.
    unconfirmed: Mapping[str, float] = {}
