"""Show a model at work on a few sentences of the bundled sample, which unlike the task's may be published."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, ID, PRED_LABEL, PROBABILITY, SENTENCE
from ifonly.files import write_whole
from ifonly.show import display

# A run leaves its predictions for these sentences in its folder, since an ensemble has no model to ask.
KEPT = "showcase.csv"
# In subtask 1, each counterfactual is followed by a plain sentence with a like cue.
_SHOWN = {
    1: [900005, 900052, 900017, 900098, 900065, 900033],
    2: [950005, 950006, 950017, 950018, 950011],
}


def own_sentences(subtask: int) -> pd.DataFrame:
    """Return a few model-labelled rows, each of another kind."""
    rows = pd.read_csv(places.SAMPLE / f"Subtask-{subtask}" / f"subtask{subtask}_train.csv")
    return rows.set_index(ID).loc[_SHOWN[subtask]].reset_index()


def detections(
    probabilities: Callable[[pd.Series], Iterable[float]],
    threshold: float,
    keep_in: Path | None = None,
    beside: pd.DataFrame | None = None,
) -> display.Html:
    """Show what a detector makes of these sentences. `probabilities` takes a column of them.

    `keep_in` is the run's folder, and `beside` holds further columns to show.
    """
    rows = own_sentences(1)
    rows[PROBABILITY] = [float(value) for value in probabilities(rows[SENTENCE])]
    rows[PRED_LABEL] = (rows[PROBABILITY] >= threshold).astype(int)
    _keep(rows[[ID, PRED_LABEL, PROBABILITY]], keep_in)
    words = {1: "yes", 0: "no"}
    verdicts = pd.DataFrame(
        {"flagged": rows[PRED_LABEL].map(words), "should be": rows[GOLD_LABEL].map(words)}
    )
    return display.table(pd.concat([rows[SENTENCE], beside, rows[PROBABILITY], verdicts], axis=1), digits=3)


def spans(predict: Callable[[pd.DataFrame], pd.DataFrame], keep_in: Path | None = None) -> display.Html:
    """Show the spans that `predict` marks in these sentences. It takes rows, and gives their offsets."""
    rows = own_sentences(2)[[ID, SENTENCE]]
    predictions = predict(rows)
    _keep(predictions.assign(**{ID: rows[ID]}), keep_in)
    return display.marked_sentences(predictions.assign(**{SENTENCE: rows[SENTENCE]}))


def kept(folders: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Read what each run made of these sentences. If one run kept nothing, the result is empty."""
    paths = {name: folder / KEPT for name, folder in folders.items()}
    if not all(path.is_file() for path in paths.values()):
        return {}
    return {name: pd.read_csv(path, keep_default_na=False) for name, path in paths.items()}


def _keep(predictions: pd.DataFrame, folder: Path | None) -> None:
    if folder:
        write_whole(folder / KEPT, predictions.to_csv(index=False, lineterminator="\n"))
