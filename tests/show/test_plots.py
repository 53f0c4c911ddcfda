import pandas as pd
import pytest
from helpers.notebook_cells import definitions

from ifonly import show
from ifonly.columns import OFFSETS


def test_many_runs_at_one_spot_leave_the_plot_its_room():
    rows = pd.DataFrame({"name": [f"run-{number}" for number in range(60)], "f1": 80.0, "seconds": 1.0})
    figure = definitions("12_report").plot_score_against_time(rows, "Ties")
    figure.draw_without_rendering()
    [axes] = figure.axes
    [label] = axes.texts
    assert label.get_text().replace(",", " ").split() == [str(number) for number in range(1, 61)]
    assert axes.get_position().width > 0.5
    assert label.get_window_extent().x1 < axes.get_window_extent().x1


def bar_lengths(axes):
    return [bar.get_width() for bar in axes.patches]


def test_a_detectors_errors_are_counted_under_their_cue():
    sentences = ["I wish it had.", "I would have gone if asked.", "Go if you can.", "If so, stay."]
    rows = pd.DataFrame({"sentence": sentences, "gold_label": [1, 1, 0, 0], "pred_label": [0, 1, 1, 1]})
    by_cue = show.detection_errors(rows, rows).axes[0]
    assert bar_lengths(by_cue) == [1, 0, 0, 0, 0, 2]  # the misses of three cues, then their false alarms


def test_a_span_models_errors_are_counted_by_boundary():
    gold = show.own_sentences(2)
    predicted = gold[OFFSETS].copy()
    predicted.loc[0, "antecedent_endid"] -= 1
    by_kind, by_boundary, *_ = show.span_errors(gold, predicted).axes
    assert bar_lengths(by_kind) == pytest.approx([20, 0, 0, 0, 0])
    assert bar_lengths(by_boundary) == pytest.approx([0, 20, 0, 0])


def test_shared_errors_are_a_share_of_either_runs_errors():
    is_wrong = pd.DataFrame({"a": [1, 1, 0, 0], "b": [0, 1, 1, 1], "perfect": 0}).astype(bool)
    [axes] = show.shared_errors(is_wrong).axes
    assert [label.get_text() for label in axes.texts[:3]] == ["100", "25", "0"]


def test_only_the_hard_sentences_that_a_model_gets_wrong_are_shown(tmp_path):
    page = show.detections(lambda sentences: [1.0] * len(sentences), 0.5, keep_in=tmp_path)
    assert "it gets 4 wrong" in page and "a polite idiom" in page and "the condition is a noun" not in page
    [kept] = show.kept({"run": tmp_path}).values()
    kept.head(len(show.own_sentences(1))).to_csv(tmp_path / "showcase.csv", index=False)
    assert show.kept({"a run that knew no hard sentences": tmp_path}) == {}
