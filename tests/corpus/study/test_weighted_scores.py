"""Scores on a weighted sample, and their intervals."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score, recall_score

from ifonly.corpus.study.scores import scores_with_intervals, weighted_scores


def test_the_scores_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.3
    verdicts, weights = labels ^ (rng.random(300) < 0.2), rng.uniform(1, 50, 300)
    scorers = (precision_score, recall_score, f1_score, cohen_kappa_score)
    expected = [scorer(labels, verdicts, sample_weight=weights) for scorer in scorers]
    assert list(weighted_scores(labels, verdicts, weights).values()) == pytest.approx(expected)


def test_a_stratum_without_errors_may_still_hide_misses():
    labels = verdicts = [1] * 50 + [0] * 100
    found = scores_with_intervals(labels, verdicts, [2] * 50 + [99] * 100, ["a"] * 50 + ["b"] * 100)
    assert found["recall"].value == found["recall"].high == 1
    assert found["recall"].low == pytest.approx(100 / (100 + 9900 * 0.025), abs=0.02)
    assert 0.93 < found["precision"].low < 0.97


def test_strata_of_another_model_may_hide_false_alarms_too():
    labels = verdicts = [1] * 45 + [0] * 105
    found = scores_with_intervals(labels, verdicts, [2] * 50 + [99] * 100, ["a"] * 50 + ["b"] * 100)
    assert found["precision"].low < 0.4


def test_without_a_positive_the_scores_are_zero_and_unknown():
    for estimate in scores_with_intervals([0] * 20, [0] * 20).values():
        assert estimate.value == 0 and estimate.low <= 0 and estimate.high == pytest.approx(1)


def test_rows_without_a_cue_hide_few_misses_unless_one_shows():
    verdicts, weights, strata = [1] * 80 + [0] * 20, [1] * 80 + [800] * 20, ["flagged"] * 80 + ["no cue"] * 20
    assert scores_with_intervals(verdicts, verdicts, weights, strata)["recall"].low > 0.7
    assert scores_with_intervals(verdicts, verdicts, weights, strata, assumes=False)["recall"].low < 0.1
    assert scores_with_intervals([*verdicts[:-1], 1], verdicts, weights, strata)["recall"].low < 0.05
