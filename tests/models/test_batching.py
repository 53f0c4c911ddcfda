import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ifonly.models.batching import length, shuffled_batches, sorted_batches


def of_lengths(lengths):
    return [{"input_ids": [0] * count, "number": number} for number, count in enumerate(lengths)]


@given(st.lists(st.integers(1, 90), min_size=1, max_size=200), st.integers(1, 20))
def test_batches_hold_every_example_once(lengths, size):
    examples = of_lengths(lengths)
    shuffled = shuffled_batches(examples, size, np.random.default_rng(0))
    assert sorted(example["number"] for batch in shuffled for example in batch) == list(range(len(lengths)))
    by_length = sorted_batches(examples, max_tokens=100)
    assert sorted(index for batch in by_length for index in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[index] for index in batch) <= 100 for batch in by_length)


def test_bucketing_leaves_little_padding():
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 100, size=3200)
    batches = shuffled_batches(of_lengths(lengths), 16, rng)
    assert sum(len(batch) * max(map(length, batch)) for batch in batches) < 1.05 * lengths.sum()


def test_a_batch_holds_one_subtask():
    examples = [
        {"input_ids": [0] * size, field: 1} for size in range(1, 30) for field in ("label", "allowed")
    ]
    batches = shuffled_batches(examples, 4, np.random.default_rng(0))
    assert sum(map(len, batches)) == len(examples)
    assert all(len({tuple(example) for example in batch}) == 1 for batch in batches)
