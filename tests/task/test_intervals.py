"""Bootstrap intervals."""

import pandas as pd
import pytest

from ifonly.columns import OFFSETS
from ifonly.task.intervals import bootstrap

SENTENCE = "If we had left earlier, we would have caught the train."
GOLD = (0, 21, 24, 53)


def test_the_interval_of_a_mean_is_the_textbook_one():
    gold = pd.DataFrame([GOLD] * 400, columns=OFFSETS).assign(sentence=SENTENCE)
    predicted = pd.DataFrame([GOLD, (24, 53, 0, 21)] * 200, columns=OFFSETS)
    assert bootstrap(2, gold, predicted)["exact_match"] == pytest.approx((0.451, 0.549), abs=0.005)


def test_the_interval_of_f1_halves_with_four_times_the_sentences():
    def width(copies):
        rows = pd.DataFrame(
            [(1, 1), (1, 1), (1, 0), (0, 1), (0, 0)] * copies, columns=["gold_label", "pred_label"]
        )
        low, high = bootstrap(1, rows, rows)["f1"]
        assert low < 2 / 3 < high
        return high - low

    assert width(50) / width(200) == pytest.approx(2, rel=0.1)
