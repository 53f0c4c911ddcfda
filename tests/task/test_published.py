"""The published figures, and a run's scores on rows like theirs."""

import pandas as pd
import pytest

from ifonly.task.published import PAPER_ROW_BY_NAME, PAPER_ROWS


def test_precision_and_recall_give_the_published_f1_of_subtask_1():
    mismatched = [
        row.system
        for row in PAPER_ROWS
        if row.subtask == 1
        and row.f1 != pytest.approx(2 * row.precision * row.recall / (row.precision + row.recall), abs=0.06)
    ]
    assert mismatched == [
        "IITK-RSA: second vote"
    ]  # the paper prints 91.18, and its 90.04 and 93.24 give 91.61


@pytest.mark.parametrize(
    ("system", "has_quarter", "precision", "recall"),
    [
        ("IITK-RSA: SVM, trigrams", True, 100, 50),
        ("IITK-RSA: SVM, wish sentences only", True, 100, 100),
        ("IITK-RSA: SVM, trigrams", False, 50, 100),
        ("ISCAS: RoBERTa-large, CLS", True, 50, 100),
    ],
)
def test_a_run_is_scored_on_rows_like_the_figures(system, has_quarter, precision, recall):
    sentences = ["I wish it had rained.", "Had it rained, we would know."]
    quarter = pd.DataFrame({"sentence": sentences, "gold_label": [1, 1]})
    test_labels = pd.DataFrame({"sentence": sentences, "gold_label": [1, 0]})
    predictions = {"dev": pd.DataFrame({"pred_label": [1, 0]}), "test": pd.DataFrame({"pred_label": [1, 1]})}
    scores = PAPER_ROW_BY_NAME[system].score_run(
        predictions.get, test_labels, quarter if has_quarter else None
    )
    assert (scores["precision"], scores["recall"]) == (precision, recall)
