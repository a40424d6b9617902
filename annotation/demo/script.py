"""Parser for the demo's text files, in which every label was chosen by a model.

`# name` starts a document. Every other line is a sentence with inline spans:

    [Oslo|LOC]              pre-tagged correctly
    [Oslo|ORG>LOC]          expected ORG, pre-tagged as LOC
    [Oslo|LOC>]             expected LOC, not pre-tagged
    [Rye|>PER]              not an entity, pre-tagged as PER
    [Gulls|DIFF:nickname]   a DIFF, with its reason
"""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import NamedTuple

from annotation.core.spans import Span

_SPAN_PATTERN = re.compile(r"\[([^|\]]+)\|([^\]]+)\]")


class DemoSentence(NamedTuple):
    """A demo sentence with its suggestions and its expected spans."""

    document: str
    text: str
    suggestions: list[Span]
    spans: list[Span]  # The correct answer.


def iter_demo_sentences(name: str) -> Iterator[DemoSentence]:
    """Yield the sentences of the demo file `name`.txt."""
    document = ""
    for line in files("annotation.demo").joinpath(f"{name}.txt").read_text("utf-8").splitlines():
        if line.startswith("# "):
            document = line.removeprefix("# ")
        elif line:
            yield _parse_line(document, line)


def _parse_line(document: str, line: str) -> DemoSentence:
    suggestions, spans = [], []
    text = line
    while match := _SPAN_PATTERN.search(text):
        span_text, tag = match.groups()
        text = text[: match.start()] + span_text + text[match.end() :]
        offsets = match.start(), match.start() + len(span_text)
        if tag.startswith("DIFF:"):
            spans.append(Span(*offsets, None, diff=tag.removeprefix("DIFF:")))
            continue
        expected_label, suggested_label = tag.split(">") if ">" in tag else (tag, tag)
        if expected_label:
            spans.append(Span(*offsets, expected_label))
        if suggested_label:
            suggestions.append(Span(*offsets, suggested_label, source="demo"))
    return DemoSentence(document, text, suggestions, spans)
