"""Maps English PER, LOC, ORG and MISC spans to OntoNotes labels, by the TOML rules."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
import regex
from babel import Locale
from msgspec.structs import replace

from annotation.core.spans import Span, snapped, sort_spans

_COARSE_LABELS = frozenset({"PER", "LOC", "ORG", "MISC"})
_UNCERTAIN_CONFIDENCE_FACTOR = 0.6  # Multiplies the confidence of a span whose label is uncertain.
_CONTEXT_LENGTH = 120  # Characters on each side of a span that a pattern can match.


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    source_labels: str = "PER LOC ORG MISC"
    gazetteer: Literal["country", "language"] | None = None
    head_words: str = ""
    name_pattern: str = ""
    before_pattern: str = ""
    after_pattern: str = ""
    label: str | None = None
    is_uncertain: bool = False

    def apply(self, text: str, span: Span) -> Span | None:
        """Return `span` relabelled and extended over the matched context, or None if no match."""
        name = text[span.start : span.end]
        if (
            span.label in _parse_word_set(self.source_labels)
            and (not self.gazetteer or name in _load_gazetteers()[self.gazetteer])
            and (
                not self.head_words or _extract_head_word(name) in _parse_word_set(self.head_words)
            )
            and _compile_pattern(self.name_pattern).search(name)
            and (
                after_match := _compile_pattern(self.after_pattern).match(
                    text, span.end, span.end + _CONTEXT_LENGTH
                )
            )
            and (
                before_match := _compile_pattern(self.before_pattern, is_reversed=True).match(
                    text, max(span.start - _CONTEXT_LENGTH, 0), span.start
                )
            )
        ):
            label = self.label or span.label
            return replace(span, start=before_match.start(), end=after_match.end(), label=label)
        return None


class _RuleSet(msgspec.Struct, forbid_unknown_fields=True):
    trim_pattern: str
    title_pattern: str
    boundary_rules: list[_Rule]
    label_rules: list[_Rule]


def map_to_ontonotes(text: str, spans: Sequence[Span]) -> list[Span]:
    """Return `spans` flattened, with corrected boundaries and OntoNotes labels.

    A span that no rule labels is dropped. A span whose label is not PER, LOC, ORG or MISC keeps its
    label.
    """
    name_spans = snapped(
        text, (_trim_name(text, span) for span in spans if span.label in _COARSE_LABELS)
    )
    for rule in _load_rules().boundary_rules:
        name_spans = _merge_spans(
            text, (rule.apply(text, name_span) or name_span for name_span in name_spans)
        )
    relabelled_spans = filter(None, (_relabel_span(text, name_span) for name_span in name_spans))
    return snapped(
        text, [*(span for span in spans if span.label not in _COARSE_LABELS), *relabelled_spans]
    )


def _trim_name(text: str, span: Span) -> Span:
    start, end = span.offsets
    if prefix_match := _compile_pattern(_load_rules().trim_pattern).match(text, start, end):
        start = prefix_match.end()
    if suffix_match := _compile_pattern(_load_rules().trim_pattern, is_reversed=True).match(
        text, start, end
    ):
        end = suffix_match.start()
    if span.label == "PER" and (
        title_match := _compile_pattern(_load_rules().title_pattern).match(text, start, end)
    ):
        start = title_match.end()
    return replace(span, start=start, end=end)


def _merge_spans(text: str, spans: Iterable[Span]) -> list[Span]:
    """Merge spans that overlap or are parts of one name, keeping the first label."""
    merged_spans: list[Span] = []
    for span in sort_spans(spans):
        if merged_spans and (
            merged_spans[-1].overlaps(span) or _is_split_name(text, merged_spans[-1], span)
        ):
            merged_spans[-1] = replace(merged_spans[-1], end=max(merged_spans[-1].end, span.end))
        else:
            merged_spans.append(span)
    return merged_spans


def _is_split_name(text: str, first: Span, second: Span) -> bool:
    # Adjacent locations are usually separate entities, as in "Paris France".
    return first.label == second.label in {"PER", "ORG"} and text[first.end : second.start] == " "


def _relabel_span(text: str, span: Span) -> Span | None:
    rule = next((rule for rule in _load_rules().label_rules if rule.apply(text, span)), None)
    if rule is None or rule.label is None:
        return None
    if rule.is_uncertain and span.confidence:
        span = replace(span, confidence=round(span.confidence * _UNCERTAIN_CONFIDENCE_FACTOR, 3))
    return replace(span, label=rule.label)


def _extract_head_word(name: str) -> str:
    return _compile_pattern(r"\s(?:of|on|for)\s").split(name)[0].rpartition(" ")[2].capitalize()


@cache
def _load_rules() -> _RuleSet:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=_RuleSet)


@cache
def _load_gazetteers() -> dict[str, frozenset[str]]:
    english_locale = Locale("en")
    return {
        # Continents and other regions have numeric codes.
        "country": frozenset(
            name
            for code, name in english_locale.territories.items()
            if code.isalpha() and code not in {"EU", "EZ", "UN"}
        ),
        "language": frozenset(english_locale.languages.values()),
    }


@cache
def _parse_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@cache
def _compile_pattern(source: str, *, is_reversed: bool = False) -> regex.Pattern[str]:
    """Compile `source`, expanding `{head}` to the head words of all label rules."""
    head_alternatives = "|".join(
        word for rule in _load_rules().label_rules for word in rule.head_words.split()
    )
    flags = regex.VERBOSE | (regex.REVERSE if is_reversed else 0)
    return regex.compile(source.replace("{head}", f"(?:{head_alternatives})"), flags)
