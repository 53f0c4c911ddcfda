"""Two counterfactuals. One states its antecedent, and the other only implies it."""

import pandas as pd

import ifonly
from ifonly import task

STATED, LONE = "If we had left, we would have won.", "By then a taxi would have been cheaper."
IN_TASK = {STATED: (0, 13, 16, 32), LONE: (8, 13, 15, 37)}
AS_FINDING = {STATED: IN_TASK[STATED], LONE: (-1, -1, 8, 37)}
ROWS = pd.DataFrame(
    [[STATED, *IN_TASK[STATED], -1, -1], [LONE, *IN_TASK[LONE], 8, 37]],
    columns=["sentence", *task.OFFSETS, *task.LONE_OFFSETS],
)
CONSEQUENT = "a taxi would have been cheaper"


def offsets_found(model):
    return {result.sentence: result.offsets for result in ifonly.load(model)(list(IN_TASK))}
