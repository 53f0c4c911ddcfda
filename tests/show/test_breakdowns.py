"""Errors by group and by kind."""

import pandas as pd
import pytest

from ifonly import show
from ifonly.columns import OFFSETS
from ifonly.show.breakdowns import detection_by_group, span_outcomes

GOLD = (0, 21, 24, 53)


@pytest.mark.parametrize(
    ("gold", "predicted", "outcome"),
    [
        (GOLD, GOLD, "exact"),
        (GOLD, (3, 21, 24, 54), "boundary"),
        (GOLD, (0, 21, -1, -1), "missed consequent"),
        ((0, 21, -1, -1), GOLD, "invented consequent"),
        (GOLD, (24, 53, 0, 21), "swapped roles"),
        ((0, 21, -1, -1), (24, 53, -1, -1), "wrong place"),
    ],
)
def test_span_errors_are_told_apart(gold, predicted, outcome):
    frames = [pd.DataFrame([row], columns=OFFSETS) for row in (gold, predicted)]
    assert span_outcomes(*frames).tolist() == [outcome]


def test_errors_are_counted_by_group():
    rows = pd.DataFrame({"gold_label": [1, 1, 0, 0], "pred_label": [1, 0, 1, 0]})
    by_group = detection_by_group(rows, rows, pd.Series(["a", "a", "b", "b"]), "group")
    assert by_group[["false alarms", "missed"]].values.tolist() == [[0, 1], [1, 0]]
    assert by_group["F1"][0] == pytest.approx(200 / 3)


def bar_lengths(axes):
    return [bar.get_width() for bar in axes.patches]


def test_a_detectors_errors_are_counted_under_their_cue():
    sentences = ["I wish it had.", "I would have gone if asked.", "Go if you can.", "If so, stay."]
    rows = pd.DataFrame({"sentence": sentences, "gold_label": [1, 1, 0, 0], "pred_label": [0, 1, 1, 1]})
    by_cue = show.detection_errors(rows, rows).axes[0]
    assert bar_lengths(by_cue) == [1, 0, 0, 0, 0, 2]  # the misses of three cues, then their false alarms


def test_a_span_models_errors_are_counted_by_boundary():
    gold = show.example_sentences(2)
    predicted = gold[OFFSETS].copy()
    predicted.loc[0, "antecedent_endid"] -= 1
    by_kind, by_boundary, *_ = show.span_errors(gold, predicted).axes
    assert bar_lengths(by_kind) == pytest.approx([20, 0, 0, 0, 0])
    assert bar_lengths(by_boundary) == pytest.approx([0, 20, 0, 0])
