"""Bootstrap intervals."""

import numpy as np
import pandas as pd
import pytest

from ifonly.columns import OFFSETS
from ifonly.task.intervals import bootstrap, paired_bootstrap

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


def test_pairing_shows_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    gold = pd.DataFrame({"gold_label": rng.integers(2, size=600)})
    better = np.where(rng.random(600) < 0.2, 1 - gold["gold_label"], gold["gold_label"])
    worse = np.where(np.arange(600) < 15, 1 - gold["gold_label"], better)
    first, second = (pd.DataFrame({"pred_label": labels}) for labels in (better, worse))
    assert bootstrap(1, gold, first)["f1"][0] < bootstrap(1, gold, second)["f1"][1]
    low, high = paired_bootstrap(1, gold, first, second)
    assert 0 < low < high < 0.05
    assert paired_bootstrap(1, gold, second, first) == pytest.approx((-high, -low))
