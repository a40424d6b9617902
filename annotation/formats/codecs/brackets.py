"""Inline notations with an opening bracket before an entity and a label after it."""

import re
from collections.abc import Callable, Sequence

from annotation.core.errors import InputError
from annotation.core.spans import Span, sort_spans
from annotation.core.text.inline_markup import DEFAULT_DIFF_REASON, DIFF_TAG, TaggedText

_LABEL_PATTERN = r"([^\s<>\[\]【】|:]{1,64})"


class BracketNotation:
    """Parser and serializer of one bracket notation, such as `[Busan<LOC>]`."""

    def __init__(self, opening: str, closing_template: str) -> None:
        """`closing_template` contains `{}` where the label goes."""
        self._opening, self._closing_template = opening, closing_template
        closing_pattern = _LABEL_PATTERN.join(map(re.escape, closing_template.split("{}")))
        self.entity_pattern = re.compile(
            rf"{re.escape(opening)}[^{re.escape(opening)}\n]+?{closing_pattern}"
        )
        bracket_patterns = map(re.escape, (opening, closing_template[-1]))
        self._delimiter_pattern = re.compile("|".join([closing_pattern, *bracket_patterns]))

    def parse(self, line: str, is_label: Callable[[str], bool]) -> TaggedText:
        """Return the text and spans of `line`. A bracket without a closing label is text.

        Raise InputError if a closing label has no opening bracket.
        """
        open_offsets: list[int] = []
        entities, delimiter_ranges = [], []
        for delimiter in self._delimiter_pattern.finditer(line):
            if delimiter[0] == self._opening:
                open_offsets.append(delimiter.start())
            elif delimiter[1] and is_label(delimiter[1]):
                if not open_offsets:
                    raise InputError(f"{delimiter[0]} has no matching {self._opening}")
                opening_offset = open_offsets.pop()
                entities.append((opening_offset, delimiter.start(), delimiter[1]))
                delimiter_ranges += [(opening_offset, opening_offset + 1), delimiter.span()]
            elif open_offsets:
                open_offsets.pop()
        segments, offset_map, position, length = [], {}, 0, 0
        for start, end in sorted(delimiter_ranges):
            segments.append(line[position:start])
            offset_map[start] = length = length + start - position
            position = end
        spans = [
            Span(offset_map[opening_offset], offset_map[closing_offset], None, DEFAULT_DIFF_REASON)
            if label == DIFF_TAG
            else Span(offset_map[opening_offset], offset_map[closing_offset], label)
            for opening_offset, closing_offset, label in entities
        ]
        return TaggedText("".join(segments) + line[position:], sort_spans(spans))

    def serialize(self, text: str, spans: Sequence[Span]) -> str:
        """Return `text` with `spans` marked inline."""
        delimiters = [(span.start, 1, self._opening) for span in spans]
        delimiters += [
            (
                span.end,
                -span.start,
                self._closing_template.format(DIFF_TAG if span.diff else span.label),
            )
            for span in spans
        ]
        segments, position = [], 0
        for offset, _, delimiter in sorted(delimiters):
            segments += [text[position:offset], delimiter]
            position = offset
        return "".join(segments) + text[position:]
