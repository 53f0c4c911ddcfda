"""The shared plots."""

import pandas as pd
from helpers.notebook_cells import definitions

from ifonly import show


def test_many_runs_at_one_spot_leave_the_plot_its_room():
    rows = pd.DataFrame({"name": [f"run-{number}" for number in range(60)], "f1": 80.0, "seconds": 1.0})
    figure = definitions("12_report").plot_score_against_time(rows, "Ties")
    figure.draw_without_rendering()
    [axes] = figure.axes
    [label] = axes.texts
    assert label.get_text().replace(",", " ").split() == [str(number) for number in range(1, 61)]
    assert axes.get_position().width > 0.5
    assert label.get_window_extent().x1 < axes.get_window_extent().x1


def test_shared_errors_are_a_share_of_either_runs_errors():
    is_wrong = pd.DataFrame({"a": [1, 1, 0, 0], "b": [0, 1, 1, 1], "perfect": 0}).astype(bool)
    [axes] = show.shared_errors(is_wrong).axes
    assert [label.get_text() for label in axes.texts[:3]] == ["100", "25", "0"]
