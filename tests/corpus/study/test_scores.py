import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.study import SAMPLE, checked_sample, scores
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score, recall_score

from ifonly.commands.evaluate import evaluate
from ifonly.corpus.study.scores import scores_with_intervals, weighted_scores
from ifonly.errors import IfonlyError


@pytest.mark.parametrize(
    ("label", "neighbours"),
    [("checked", []), ("Checked", []), ("label", ["previous_sentence", "next_sentence"])],
)
def test_a_sample_without_its_ids_is_scored_unweighted_only_on_request(label, neighbours, capsys):
    rows = checked_sample()[["sentence", "checked", *neighbours]]
    rows.rename(columns={"checked": label}).to_csv(SAMPLE, index=False)
    with pytest.raises(IfonlyError, match=f"put its column finding_id back.*add --label-column {label}"):
        evaluate(SAMPLE)
    evaluate(SAMPLE, label_column=label, as_json=True)
    shown = capsys.readouterr()
    assert "the rows count equally" in shown.err and '"weighted": false' in shown.out


def test_any_labelled_table_is_scored_without_weights(capsys):
    sentences = [f"It scores {score} here" for score in (0.9, 0.8, 0.7, 0.35, 0.1, 0.1)]
    table = pd.DataFrame({"text": sentences, "label": [1, 0, 1, 1, 1, 0], "weight": range(6), "stratum": "A"})
    table.to_csv("mine.csv", index=False)
    report = scores(capsys, "mine.csv")
    assert (report.precision, report.recall, report.f1, report.kappa) == pytest.approx((2 / 3, 0.5, 4 / 7, 0))
    assert not report.weighted and [error["row"] for error in report.worst_misses] == [6, 5]
    assert [row["recall"] for row in report.thresholds if row["threshold"] == 0.3] == [0.75]
    evaluate(Path("mine.csv"))
    assert re.search(r"Precision +66\.67(.|\n)*row 3 +0\.800  It scores 0\.8", capsys.readouterr().out)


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
