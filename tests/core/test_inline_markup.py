import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.errors import InputError
from annotation.core.spans import Span
from annotation.core.text import inline_markup


@pytest.mark.parametrize(
    ("tagged_text", "text", "spans"),
    [
        ("😀 <GPE>부산</GPE>에", "😀 부산에", [Span(2, 4, "GPE")]),
        ("<A><B>x</B> y</A>", "x y", [Span(0, 3, "A"), Span(0, 1, "B")]),
        ("<DIFF>x</DIFF>", "x", [Span(0, 1, None, "ambiguous")]),
        ('<DIFF reason="nickname"><A>x</A></DIFF>', "x", [Span(0, 1, "A", "nickname")]),
        ("1 < 2 > 0 <A>AT&T</A> &lt;b&gt;", "1 < 2 > 0 AT&T <b>", [Span(10, 14, "A")]),
        ("e\u0301<A> x </A>", "é x ", [Span(2, 3, "A")]),
    ],
)
def test_inline_tags_become_spans(tagged_text, text, spans):
    assert inline_markup.parse_inline_markup(tagged_text) == (text, spans)


@pytest.mark.parametrize(
    ("tagged_text", "message"),
    [
        ("<A>x", "<A> is never closed"),
        ("x</A>", "</A> has no opening tag"),
        ("<A>x<B>y</A>z</B>", "expected </B>, found </A>"),
        ("<A> </A>", "<A> contains no text"),
        ("<C>x</C>", "<C> is not one of the labels"),
        ("<A><B>x</B></A>", "covers the same text"),
        ("<A>" * 3000, "over 2,000 spans"),
    ],
    ids=range(7),
)
def test_a_malformed_line_is_rejected_with_its_cause(tagged_text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        inline_markup.parse_inline_markup(tagged_text, ["A", "B"])


_WORDS = st.lists(st.sampled_from([*'<>&"/a한😀', "&lt;", "<A>", "a\nb"]), min_size=1).map("".join)


@given(_WORDS, _WORDS, _WORDS, st.sampled_from(["A", "/a", "a<b>&amp;"]), st.none() | _WORDS)
def test_inline_markup_round_trips(prefix, first, last, label, reason):
    text, start = prefix + first + last, len(prefix)
    spans = [Span(start, len(text), label, reason), Span(start, start + len(first), "B")]
    line = inline_markup.format_inline_markup(text, spans)
    assert "\n" not in line
    assert inline_markup.parse_inline_markup(line) == (text, spans)
