"""Show a model's predictions for the bundled example sentences, which unlike the task's may be published."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, ID, OFFSETS, PRED_LABEL, PROBABILITY, ROLES, SENTENCE
from ifonly.files import write_whole
from ifonly.inference.highlights import Html
from ifonly.show import display
from ifonly.show.breakdowns import span_outcomes

# A run saves its predictions for the examples in this file, so that an ensemble can combine them.
_FILE_NAME = "showcase.csv"
# In subtask 1, each counterfactual is followed by a negative with a similar cue.
_EXAMPLE_IDS = {
    1: [900005, 900052, 900017, 900098, 900065, 900033],
    2: [950005, 950006, 950017, 950018, 950011],
}
_WHY = "why it is hard"


def example_sentences(subtask: int) -> pd.DataFrame:
    """Return a few model-labelled rows of the bundled sample, each of a different kind."""
    rows = pd.read_csv(places.SAMPLE / f"Subtask-{subtask}" / f"subtask{subtask}_train.csv")
    return rows.set_index(ID).loc[_EXAMPLE_IDS[subtask]].reset_index()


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
    """Show a detector's predictions for the easy examples, and then its errors on the hard ones.

    `probabilities` takes a column of sentences. The predictions are saved in the run's folder, `keep_in`.
    `beside` has more columns to show.
    """
    rows = pd.concat([example_sentences(1), hard_sentences(1)], ignore_index=True)
    rows[PROBABILITY] = [float(value) for value in probabilities(rows[SENTENCE])]
    rows[PRED_LABEL] = (rows[PROBABILITY] >= threshold).astype(int)
    _save(rows[[ID, PRED_LABEL, PROBABILITY]], keep_in)
    words = {1: "yes", 0: "no"}
    shown = pd.concat([rows[SENTENCE], beside, rows[PROBABILITY]], axis=1)
    shown["flagged"], shown["should be"] = rows[PRED_LABEL].map(words), rows[GOLD_LABEL].map(words)
    is_hard = rows[_WHY].notna()
    errors = shown.join(rows[_WHY])[is_hard & (rows[PRED_LABEL] != rows[GOLD_LABEL])]
    summary = _describe_errors(len(errors), is_hard.sum())
    return display.table(shown[~is_hard], 3) + summary + display.table(errors, 3)


def spans(predict: Callable[[pd.DataFrame], pd.DataFrame], keep_in: Path | None = None) -> Html:
    """Show the spans that `predict` marks in the easy examples, and then its errors on the hard ones."""
    rows = pd.concat([example_sentences(2), hard_sentences(2)], ignore_index=True)
    predictions = predict(rows[[ID, SENTENCE]])
    _save(predictions.assign(**{ID: rows[ID]}), keep_in)
    is_hard, outcomes = rows[_WHY].notna(), span_outcomes(rows, predictions)
    errors = (outcomes.astype(str) + ": " + rows[_WHY])[is_hard & (outcomes != "exact")].rename("error")
    easy = display.marked_sentences(predictions[OFFSETS].join(rows[SENTENCE])[~is_hard])
    summary = _describe_errors(len(errors), is_hard.sum())
    return easy + summary + display.compared_spans(rows, predictions, errors)


def load_showcase(folders: Mapping[str, Path]) -> dict[str, pd.DataFrame]:
    """Read each run's saved predictions for the examples. Return {} unless every run has all of them."""
    paths = {name: folder / _FILE_NAME for name, folder in folders.items()}
    if not all(path.is_file() for path in paths.values()):
        return {}
    tables = {name: pd.read_csv(path, keep_default_na=False) for name, path in paths.items()}
    # Runs of earlier releases have no predictions for the hard sentences.
    return tables if all(str(rows[ID].iloc[-1]).startswith("hard") for rows in tables.values()) else {}


def _describe_errors(errors: int, sentences: int) -> Html:
    return Html(f"<p>Of {sentences} sentences that were written to be hard, it gets {errors} wrong.</p>")


def _save(predictions: pd.DataFrame, folder: Path | None) -> None:
    if folder:
        write_whole(folder / _FILE_NAME, predictions.to_csv(index=False, lineterminator="\n"))
