"""Draw the plots that notebooks and the report share. Each function returns its figure."""

from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, precision_recall_curve

BLUE, ORANGE, GREY = "#1f66b3", "#d9822b", "#7f7f7f"


def canvas(columns: int = 1, width: float = 6.5, height: float = 3.2, rows: int = 1) -> tuple[Figure, Any]:
    """Make a figure and its axes, in the project's style."""
    sns.set_theme(style="whitegrid", palette="colorblind", font_scale=0.85)
    figure, axes = plt.subplots(rows, columns, figsize=(width, height), layout="constrained")
    plt.close(figure)  # Jupyter would otherwise show it twice
    return figure, axes


def loss_curve(history: pd.DataFrame) -> Figure:
    figure, axes = canvas(height=3)
    _draw_loss(axes, history)
    return figure


def _draw_loss(axes: Any, history: pd.DataFrame) -> None:
    axes.plot(history["step"], history["loss"], color=BLUE, alpha=0.15)
    axes.plot(history["step"], _smooth(history["loss"]), color=BLUE)
    axes.set(title="Training loss", xlabel="step", ylim=(0, None))


def _smooth(losses: pd.Series) -> pd.Series:
    return losses.rolling(max(1, len(losses) // 25), min_periods=1, center=True).mean()


def compared_curves(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw each run's loss and held-out score. A run's trainings follow each other."""
    figure, (left, right) = canvas(2, width=8, height=3.2 + 0.1 * len(histories))
    for name, history in histories.items():
        steps = history.set_axis(range(1, len(history) + 1))
        [line] = left.plot(_smooth(steps["loss"]), label=name)
        right.plot(100 * steps["score"].dropna(), "o-", color=line.get_color())
    left.set(title="Training loss", xlabel="step", ylim=(0, None))
    right.set(title="Held-out score (%)", xlabel="step", xlim=left.get_xlim())
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def training_curves(history: pd.DataFrame, score_name: str) -> Figure:
    figure, (left, right) = canvas(2, width=8, height=3)
    _draw_loss(left, history)
    evaluations = history.dropna(subset="score")
    kept = evaluations[evaluations["kept"]].iloc[-1]
    right.plot(evaluations["step"], 100 * evaluations["score"], "o-", color=BLUE)
    right.plot(kept["step"], 100 * kept["score"], "*", color=ORANGE, markersize=15)
    right.annotate(
        "kept", (kept["step"], 100 * kept["score"]), (0, 10), textcoords="offset points", ha="center"
    )
    right.set(title=score_name, xlabel="step", xlim=left.get_xlim())
    right.margins(y=0.2)
    return figure


def confusion(gold: Iterable[int], predicted: Iterable[int], title: str = "Dev sentences") -> Figure:
    figure, axes = canvas(width=3.8, height=3)
    counts, names = confusion_matrix(list(gold), list(predicted), labels=[0, 1]), ["other", "counterfactual"]
    # A cell is shaded by its share of the row, since the negatives far outnumber the positives.
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    sns.heatmap(shares, annot=counts, fmt="d", cmap="Blues", vmin=0, vmax=1, cbar=False, ax=axes)
    axes.set(title=title, xlabel="predicted", ylabel="gold", xticklabels=names, yticklabels=names)
    return figure


def f1_by_threshold(gold: Iterable[int], probabilities: Any, chosen: float) -> Figure:
    figure, axes = canvas(height=3)
    precision, recall, thresholds = precision_recall_curve(list(gold), probabilities)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    axes.step(thresholds, 100 * f1[:-1], color=BLUE)
    axes.axvline(chosen, color=ORANGE, linestyle="--", label=f"chosen: {chosen:.3f}")
    axes.set(title="F1 on dev (%)", xlabel="threshold", xlim=(0, 1), ylim=(0, 100))
    axes.legend(loc="lower center")
    return figure


def shared_errors(is_wrong: pd.DataFrame) -> Figure:
    """Plot the share of errors that each pair of runs has in common. `is_wrong` has a column for each run."""
    side = 0.7 + 0.42 * len(is_wrong.columns) + 0.085 * max(map(len, is_wrong.columns))  # room for the names
    figure, axes = canvas(width=side + 2.5, height=side + 0.7)
    both = is_wrong.T.astype(int) @ is_wrong.astype(int)
    either = np.add.outer(np.diag(both), np.diag(both)) - both
    shares = 100 * both / either.clip(lower=1)
    sns.heatmap(
        shares, annot=True, fmt=".0f", cmap="Blues", vmin=0, vmax=100, cbar=False, square=True, ax=axes
    )
    axes.set_title("Of the dev sentences that either run gets wrong,\nthe share that both do (%)")
    axes.tick_params(axis="x", rotation=90)
    axes.tick_params(axis="y", rotation=0)
    return figure


def bars(values: pd.Series, title: str, xlabel: str, decimals: int = 0) -> Figure:
    """Draw a labelled horizontal bar for each value, from the top down."""
    figure, axes = canvas(height=1 + 0.24 * len(values))
    labels = [str(name).replace("$", r"\$") for name in values.index]  # matplotlib reads $ as LaTeX
    drawn = axes.barh(
        range(len(values)), values, color=np.where(values >= 0, BLUE, ORANGE), tick_label=labels
    )
    axes.bar_label(drawn, fmt=f"%.{decimals}f", padding=3)
    axes.set(title=title, xlabel=xlabel)
    axes.margins(x=0.12, y=0.02)
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    return figure


def ranking(rows: pd.DataFrame, title: str) -> Figure:
    """Rank systems by F1. `rows` has `name`, `f1`, the interval's `low` and `high`, and `is_ours`."""
    rows = rows.sort_values("f1", kind="stable").reset_index(drop=True)
    figure, axes = canvas(height=1.3 + 0.26 * len(rows))
    ours, theirs = rows[rows["is_ours"]], rows[~rows["is_ours"]]
    axes.hlines(ours.index, ours["low"], ours["high"], color=BLUE)
    axes.plot(ours["f1"], ours.index, "o", color=BLUE, label="ifonly, with its 95% interval")
    if not theirs.empty:
        axes.plot(theirs["f1"], theirs.index, "D", color=ORANGE, label="leaderboard")
    for position, row in rows.iterrows():
        right_edge = row["high"] if row["is_ours"] else row["f1"]
        axes.annotate(f"{row['f1']:.1f}", (right_edge, position), (7, -3), textcoords="offset points")
    axes.set_yticks(rows.index, rows["name"])
    axes.set(title=title, xlabel="F1 (%)", ylim=(-0.7, len(rows) - 0.3))
    axes.margins(x=0.15)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
