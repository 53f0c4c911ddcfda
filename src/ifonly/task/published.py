"""The published figures, in percent, as listed in published.csv.

The sources are the task's leaderboard; Ojha, Garg, Gupta and Modi (IITK-RSA); and Lu, Li, Lin, Han and
Sun (ISCAS). Only F1 and exact match are kept: the organisers' script prints precision and recall of
subtask 2 under each other's names, so published tables may have them swapped. IITK-RSA's table for
subtask 2 heads its F1 "Precision"; the paper's text and the leaderboard show that it is F1.
"""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

IITK_SPLIT = "IITK-RSA's 75/25 split"


class Figure(NamedTuple):
    subtask: int
    system: str
    f1: float
    exact_match: float  # NaN in subtask 1
    split: str  # "test" or IITK_SPLIT
    form: str  # the figure covers only the sentences of this form


_FIGURES = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col="source")
LEADERBOARD = [Figure(*row) for row in _FIGURES.loc["leaderboard"].itertuples(index=False)]
PAPER_ROWS = [Figure(*row) for row in _FIGURES.loc["paper"].itertuples(index=False)]
# A profile's `paper_row` is one of these names.
PAPER_ROW_BY_NAME = {figure.system: figure for figure in PAPER_ROWS}
