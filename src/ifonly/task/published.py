"""The published figures, in percent, as listed in published.csv.

The sources are the task's leaderboard; Ojha, Garg, Gupta and Modi (IITK-RSA); and Lu, Li, Lin, Han and
Sun (ISCAS). Precision and recall are as the papers give them. The organisers' script prints those of
subtask 2 under each other's names, so the papers probably have them swapped. IITK-RSA's Table 4 has its
F1 under the heading "Precision", and the reverse: docs/papers.md gives the evidence.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ifonly.columns import SENTENCE
from ifonly.task.scores import Scores, score
from ifonly.text.forms import has_form

IITK_SPLIT = "IITK-RSA's 75/25 split"


class Figure(NamedTuple):
    subtask: int
    system: str
    precision: float  # NaN for the leaderboard, as is recall
    recall: float
    f1: float
    exact_match: float  # NaN in subtask 1
    split: str  # "test" or IITK_SPLIT
    form: str  # the figure covers only the sentences of this form

    def score_run(
        self,
        predictions: Callable[[str], pd.DataFrame],
        test_labels: pd.DataFrame,
        quarter: pd.DataFrame | None = None,
    ) -> Scores:
        """Score a run, in percent, on rows like this figure's. `predictions` takes "dev" or "test".

        `quarter` is the run's dev set if it used the 75/25 split. Without one, it is scored on test.
        """
        subset, gold = "test", test_labels
        if self.split == IITK_SPLIT and quarter is not None:
            subset, gold = "dev", quarter
        counted = has_form(gold[SENTENCE], self.form)
        scores = score(self.subtask, gold[counted], predictions(subset)[counted])
        return {metric: 100 * value for metric, value in scores.items()}


_FIGURES = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col="source")
LEADERBOARD = [Figure(*row) for row in _FIGURES.loc["leaderboard"].itertuples(index=False)]
PAPER_ROWS = [Figure(*row) for row in _FIGURES.loc["paper"].itertuples(index=False)]
# A profile's `paper_row` is one of these names.
PAPER_ROW_BY_NAME = {figure.system: figure for figure in PAPER_ROWS}
