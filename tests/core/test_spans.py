from hypothesis import given
from hypothesis import strategies as st

from annotation.core.spans import Span, filter_overlapping_spans, sort_spans

SPANS = st.lists(
    st.builds(
        lambda start, size: Span(start, start + size, "LOC"), st.integers(0, 30), st.integers(1, 9)
    )
)


def test_a_candidate_may_be_adjacent_to_an_existing_span_but_not_inside_it():
    outer, inner = Span(2, 9, "ORG"), Span(3, 5, "LOC")
    before, within, after = Span(0, 2, "PER"), Span(6, 8, "PER"), Span(9, 12, "PER")
    result = filter_overlapping_spans([after, within, before], existing_spans=[inner, outer])
    assert result == [before, outer, inner, after]


@given(SPANS, SPANS)
def test_earlier_candidates_take_precedence(candidates, generated_spans):
    existing_spans = []
    for span in generated_spans:
        if not any(map(span.is_conflicting, existing_spans)):
            existing_spans.append(span)
    expected = list(existing_spans)
    for span in candidates:
        if not any(map(span.overlaps, expected)):
            expected.append(span)
    assert filter_overlapping_spans(iter(candidates), iter(existing_spans)) == sort_spans(expected)
