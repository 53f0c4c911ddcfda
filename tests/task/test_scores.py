"""The official scores."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from ifonly.columns import OFFSETS
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.scores import detection_scores, score, span_scores, span_scores_by_row
from ifonly.task.submissions import score_files

SENTENCE = "If we had left earlier, we would have caught the train."
GOLD = (0, 21, 24, 53)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_detection_scores_agree_with_scikit_learn(pairs):
    gold, predicted = np.array(pairs).T
    expected = precision_recall_fscore_support(gold, predicted, average="binary", zero_division=0)[:3]
    assert list(detection_scores(gold, predicted).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (GOLD, (1, 1, 1, 1)),
        ((0, 21, -1, -1), (1, 5 / 11, 10 / 16, 0)),
        ((0, 54, 0, 54), (11 / 22, 1, 22 / 33, 0)),
        ((24, 53, 0, 21), (0, 0, 0, 0)),
        # The scorer drops a span's last character, so the lone "e" of "earlier" is no word.
        ((0, 15, 24, 53), (1, 10 / 11, 20 / 21, 0)),
    ],
)
def test_span_scores_pool_both_spans(predicted, expected):
    assert span_scores(SENTENCE, GOLD, predicted) == pytest.approx(expected)


@pytest.mark.parametrize(
    "illegal", [(-1, -1, 24, 53), (0, 21, 24, -1), (5, 5, 24, 53), (0, 21, 53, 24), (0, 21, -2, -2)]
)
def test_an_illegal_row_scores_zero(illegal):
    assert span_scores(SENTENCE, GOLD, illegal) == (0, 0, 0, 0)


@given(st.tuples(*[st.integers(-2, 60)] * 4))
def test_span_scores_are_fractions(predicted):
    precision, recall, f1, _ = span_scores(SENTENCE, GOLD, predicted)
    assert 0 <= min(precision, recall) <= f1 + 1e-12 <= max(precision, recall) + 2e-12 <= 1 + 2e-12


def test_every_row_agrees_with_the_organisers_scorer(task_data):
    cases_file = task_data.parent / "scorer" / "subtask2_train_cases.csv"
    if not cases_file.is_file():
        pytest.skip("needs the organisers' scores: scorer/subtask2_train_cases.csv beside IFONLY_DATA")
    gold_file = task_data / "Subtask-2" / "subtask2_train.csv"
    cases, metrics = pd.read_csv(cases_file), ["precision", "recall", "f1"]
    ours = span_scores_by_row(pd.read_csv(gold_file), cases)
    np.testing.assert_allclose(ours[metrics], cases[metrics], atol=1e-6)
    means = score_files(gold_file, cases_file).scores
    assert list(means.values()) == pytest.approx([0.570988, 0.557813, 0.533310, 0.163334], abs=1e-6)


def test_the_whole_sentence_gets_its_known_score(task_data):
    gold = load_test_labels(load_dataset(task_data))[2]
    whole = pd.DataFrame([(0, len(text) - 1) * 2 for text in gold["sentence"]], columns=OFFSETS)
    assert 100 * score(2, gold, whole)["f1"] == pytest.approx(51.9, abs=0.1)
