"""Show a model at work on sentences of our own, which unlike the task's may be published."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, ID, OFFSETS, PRED_LABEL, PROBABILITY, ROLES, SENTENCE
from ifonly.files import write_whole
from ifonly.inference.highlights import Html
from ifonly.show import display
from ifonly.show.breakdowns import span_outcomes

# A run leaves its predictions for these sentences in its folder, since an ensemble has no model to ask.
KEPT = "showcase.csv"
# In subtask 1, each counterfactual is followed by a plain sentence with a like cue.
_SHOWN = {1: [900005, 900052, 900017, 900098, 900065, 900033], 2: [950005, 950006, 950017, 950018, 950011]}
_WHY = "why it is hard"


def own_sentences(subtask: int) -> pd.DataFrame:
    """Return a few model-labelled rows of the bundled sample, each of another kind."""
    rows = pd.read_csv(places.SAMPLE / f"Subtask-{subtask}" / f"subtask{subtask}_train.csv")
    return rows.set_index(ID).loc[_SHOWN[subtask]].reset_index()


def hard_sentences(subtask: int) -> pd.DataFrame:
    """Return model-labelled rows that were written to mislead a model, each with the reason."""
    rows = pd.read_csv(Path(__file__).with_name("hard_sentences.csv"))
    rows = rows[rows[ROLES[0]].notna()] if subtask == 2 else rows
    for role in ROLES if subtask == 2 else ():
        starts = [sentence.index(text) for sentence, text in zip(rows[SENTENCE], rows[role], strict=True)]
        rows = rows.assign(**{f"{role}_startid": starts, f"{role}_endid": rows[role].str.len() + starts - 1})
    return rows.assign(**{ID: [f"hard-{number}" for number in rows.index]})


def detections(
    probabilities: Callable[[pd.Series], Iterable[float]],
    threshold: float,
    keep_in: Path | None = None,
    beside: pd.DataFrame | None = None,
) -> Html:
    """Show a detector's verdicts on the plain sentences, and then its errors on the hard ones.

    `probabilities` takes a column of sentences, `keep_in` is the run's folder, and `beside` has more columns.
    """
    rows = pd.concat([own_sentences(1), hard_sentences(1)], ignore_index=True)
    rows[PROBABILITY] = [float(value) for value in probabilities(rows[SENTENCE])]
    rows[PRED_LABEL] = (rows[PROBABILITY] >= threshold).astype(int)
    _keep(rows[[ID, PRED_LABEL, PROBABILITY]], keep_in)
    words = {1: "yes", 0: "no"}
    shown = pd.concat([rows[SENTENCE], beside, rows[PROBABILITY]], axis=1)
    shown["flagged"], shown["should be"] = rows[PRED_LABEL].map(words), rows[GOLD_LABEL].map(words)
    is_hard = rows[_WHY].notna()
    errors = shown.join(rows[_WHY])[is_hard & (rows[PRED_LABEL] != rows[GOLD_LABEL])]
    return display.table(shown[~is_hard], 3) + _count(len(errors), is_hard.sum()) + display.table(errors, 3)


def spans(predict: Callable[[pd.DataFrame], pd.DataFrame], keep_in: Path | None = None) -> Html:
    """Show the spans that `predict` marks in the plain sentences, and then its errors on the hard ones."""
    rows = pd.concat([own_sentences(2), hard_sentences(2)], ignore_index=True)
    predictions = predict(rows[[ID, SENTENCE]])
    _keep(predictions.assign(**{ID: rows[ID]}), keep_in)
    is_hard, outcomes = rows[_WHY].notna(), span_outcomes(rows, predictions)
    errors = (outcomes.astype(str) + ": " + rows[_WHY])[is_hard & (outcomes != "exact")].rename("error")
    plain = display.marked_sentences(predictions[OFFSETS].join(rows[SENTENCE])[~is_hard])
    return plain + _count(len(errors), is_hard.sum()) + display.compared_spans(rows, predictions, errors)


def kept(folders: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Read what each run made of these sentences. The result is empty unless all runs kept them all."""
    paths = {name: folder / KEPT for name, folder in folders.items()}
    if not all(path.is_file() for path in paths.values()):
        return {}
    tables = {name: pd.read_csv(path, keep_default_na=False) for name, path in paths.items()}
    return tables if all(str(rows[ID].iloc[-1]).startswith("hard") for rows in tables.values()) else {}


def _count(errors: int, sentences: int) -> Html:
    return Html("<p>Of {} sentences that were written to be hard, it gets {} wrong.</p>").format(
        sentences, errors
    )


def _keep(predictions: pd.DataFrame, folder: Path | None) -> None:
    if folder:
        write_whole(folder / KEPT, predictions.to_csv(index=False, lineterminator="\n"))
