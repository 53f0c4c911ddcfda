"""Show a model at work on a few sentences of the bundled sample, which unlike the task's may be published."""

from collections.abc import Callable, Iterable

import pandas as pd

from ifonly import places
from ifonly.data.columns import GOLD_LABEL, ID, PROBABILITY, SENTENCE
from ifonly.evaluation import display

# In subtask 1, each counterfactual is followed by a plain sentence with a like cue.
_SHOWN = {
    1: [900005, 900052, 900017, 900098, 900065, 900033],
    2: [950005, 950006, 950017, 950018, 950011],
}


def own_sentences(subtask: int) -> pd.DataFrame:
    """Return a few model-labelled rows, each of another kind."""
    rows = pd.read_csv(places.SAMPLE / f"Subtask-{subtask}" / f"subtask{subtask}_train.csv")
    return rows.set_index(ID).loc[_SHOWN[subtask]].reset_index()


def detections(probabilities: Callable[[pd.Series], Iterable[float]], threshold: float) -> display.Html:
    """Show what a detector makes of these sentences. `probabilities` takes a column of them."""
    rows = own_sentences(1)
    rows[PROBABILITY] = [float(value) for value in probabilities(rows[SENTENCE])]
    rows["flagged"] = (rows[PROBABILITY] >= threshold).map({True: "yes", False: "no"})
    rows["should be"] = rows[GOLD_LABEL].map({1: "yes", 0: "no"})
    return display.table(rows[[SENTENCE, PROBABILITY, "flagged", "should be"]], digits=3)


def spans(predict: Callable[[pd.DataFrame], pd.DataFrame]) -> display.Html:
    """Show the spans that `predict` marks in these sentences. It takes rows, and gives their offsets."""
    rows = own_sentences(2)[[ID, SENTENCE]]
    return display.marked_sentences(predict(rows).assign(**{SENTENCE: rows[SENTENCE]}))
