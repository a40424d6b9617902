"""Pattern rules for entities such as dates and amounts, with OntoNotes labels.

The rules of a language are in `LANGUAGE.toml` in this directory. `[terms]` defines subpatterns,
which later terms and rules reference as `{name}`. Each `[[rule]]` has a `label` and a `pattern`;
the group named `span`, if present, is the entity. Patterns ignore white space. Among overlapping
matches the longest wins, then the earliest rule. A rule without a label only suppresses other
matches.
"""

from functools import cache
from pathlib import Path

import msgspec
import regex

from annotation.core.languages import get_base_language
from annotation.core.spans import Span, filter_overlapping_spans, snapped

_RULES_DIRECTORY = Path(__file__).parent


class _Rule(msgspec.Struct, forbid_unknown_fields=True):
    pattern: str
    label: str | None = None
    confidence: float = 0.8


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    terms: dict[str, str] = {}
    rules: list[_Rule] = msgspec.field(default=[], name="rule")


def find_pattern_spans(text: str, language: str) -> list[Span]:
    """Return the non-overlapping spans that the rules of `language` match in `text`."""
    matches = [
        Span(*match.span(group), rule.label, confidence=rule.confidence)
        for pattern, group, rule in _load_rules(get_base_language(language))
        for match in pattern.finditer(text)
    ]
    selected_spans = filter_overlapping_spans(
        sorted(matches, key=lambda span: span.start - span.end)
    )
    return snapped(text, (span for span in selected_spans if span.label))


@cache
def _load_rules(language: str) -> list[tuple[regex.Pattern[str], str | int, _Rule]]:
    paths_by_language = {path.stem: path for path in _RULES_DIRECTORY.glob("*.toml")}
    if language not in paths_by_language:
        return []
    rule_file = msgspec.toml.decode(paths_by_language[language].read_bytes(), type=_RuleFile)
    terms: dict[str, str] = {}

    def expand_terms(pattern: str) -> str:
        return regex.sub(r"(?<!\\[pP])\{([a-z_]+)\}", lambda match: terms[match[1]], pattern)

    for name, pattern in rule_file.terms.items():
        terms[name] = f"(?:{expand_terms(pattern)})"
    patterns = [
        regex.compile(expand_terms(rule.pattern), regex.VERBOSE) for rule in rule_file.rules
    ]
    return [
        (pattern, "span" if "span" in pattern.groupindex else 0, rule)
        for pattern, rule in zip(patterns, rule_file.rules, strict=True)
    ]
