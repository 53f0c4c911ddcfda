import pandas as pd

from ifonly.show import plots


def test_many_runs_at_one_spot_leave_the_plot_its_room():
    rows = pd.DataFrame({"name": [f"run-{number}" for number in range(60)], "f1": 80.0, "seconds": 1.0})
    figure = plots.score_against_time(rows, "Ties")
    figure.draw_without_rendering()
    [axes] = figure.axes
    [label] = axes.texts
    assert label.get_text().replace(",", " ").split() == [str(number) for number in range(1, 61)]
    assert axes.get_position().width > 0.5
    assert label.get_window_extent().x1 < axes.get_window_extent().x1
