"""Markdown rendering and diffing for guidelines.

A fenced block with the language `tagged` holds examples in inline markup, one per line. Raw HTML is
escaped, and an image is replaced by its alt text.
"""

import difflib
import re
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from html import escape
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from annotation.core.errors import InputError
from annotation.core.text import inline_markup

_CONTEXT_LINE_COUNT = 1  # Unchanged lines displayed around a change.


class DiffLine(NamedTuple):
    """One line of a diff."""

    kind: Literal["same", "removed", "added"]
    text: str


class _GuidelineRenderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        if not _is_tagged_block(tokens[idx]):
            return super().fence(tokens, idx, options, env)
        items = (
            f'<li data-spans="{escape(msgspec.json.encode(spans).decode())}">{escape(text)}</li>'
            for text, spans in _iter_block_examples(tokens[idx], None)
        )
        return f'<ul class="examples">{"".join(items)}</ul>\n'

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        return escape(tokens[idx].content)

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        tokens[idx].attrSet("rel", "noreferrer")
        return self.renderToken(tokens, idx, options, env)


class _GuidelineParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return urlsplit(url.partition("/")[0]).scheme in ("", "http", "https", "mailto")


# The time to parse unclosed brackets is proportional to maxNesting.
_PARSER = _GuidelineParser(
    "js-default", {"html": False, "maxNesting": 20}, renderer_cls=_GuidelineRenderer
)


@lru_cache(maxsize=32)
def render_markdown(markdown: str) -> str:
    """Render `markdown` as safe HTML. If it has an h1, demote every heading by one level."""
    tokens = _PARSER.parse(markdown)
    headings = [token for token in tokens if token.type.startswith("heading_")]
    if any(heading.tag == "h1" for heading in headings):
        for heading in headings:
            heading.tag = f"h{min(int(heading.tag[1]) + 1, 6)}"
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def extract_examples(markdown: str, labels: Container[str]) -> list[inline_markup.TaggedText]:
    """Return the examples in the `tagged` blocks of `markdown`.

    Raise InputError with the line number if an example is malformed or has a label that is not in
    `labels`.
    """
    blocks = filter(_is_tagged_block, _PARSER.parse(markdown))
    return [example for block in blocks for example in _iter_block_examples(block, labels)]


def escape_markdown(text: str) -> str:
    """Return Markdown that displays `text` literally, on one line."""
    return re.sub(r"[\\`*_\[\]<>&#|~]|^[-+]|(?<=\d)[.)](?= )", r"\\\g<0>", " ".join(text.split()))


def diff_lines(old_text: str, new_text: str) -> list[list[DiffLine]]:
    """Return the hunks of changed lines, with context. Blank lines are ignored."""
    old_lines, new_lines = (
        [line for line in text.split("\n") if line.strip()] for text in (old_text, new_text)
    )
    hunks = []
    for opcodes in difflib.SequenceMatcher(None, old_lines, new_lines).get_grouped_opcodes(
        _CONTEXT_LINE_COUNT
    ):
        hunk: list[DiffLine] = []
        for operation, start, end, new_start, new_end in opcodes:
            hunk += (
                DiffLine("same" if operation == "equal" else "removed", line)
                for line in old_lines[start:end]
            )
            if operation != "equal":
                hunk += (DiffLine("added", line) for line in new_lines[new_start:new_end])
        hunks.append(hunk)
    return hunks


def _is_tagged_block(token: Token) -> bool:
    return token.type == "fence" and token.info.strip().lower() == "tagged"


def _iter_block_examples(
    block: Token, labels: Container[str] | None
) -> Iterator[inline_markup.TaggedText]:
    fence_line = block.map[0] + 1 if block.map else 0
    for line_number, line in enumerate(block.content.split("\n"), fence_line + 1):
        if line.strip():
            try:
                yield inline_markup.parse_inline_markup(line.strip(), labels)
            except InputError as error:
                raise InputError(f"Line {line_number}: {error}.") from None
