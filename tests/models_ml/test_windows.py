from hypothesis import given
from hypothesis import strategies as st

from models_ml.inference.engine import iter_batches
from models_ml.inference.windows import compute_windows


@given(st.integers(0, 400), st.integers(1, 64))
def test_every_subword_is_predicted_once_with_context_on_both_sides(length, size):
    covered_indexes = []
    for start, end, keep_start, keep_end in compute_windows(length, size):
        assert 0 <= start <= keep_start <= keep_end <= end <= length
        assert end - start <= size
        assert start == 0 or keep_start - start >= size // 8
        assert end == length or end - keep_end >= size // 8
        covered_indexes += range(keep_start, keep_end)
    assert covered_indexes == list(range(length))


@given(st.lists(st.integers(1, 300)), st.integers(1, 256))
def test_every_row_is_in_one_batch_within_the_budget(lengths, budget):
    row_batches = list(iter_batches(lengths, budget))
    assert sorted(index for batch in row_batches for index in batch) == list(range(len(lengths)))
    for batch in row_batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget
