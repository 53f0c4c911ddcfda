"""Label sentences by the agreement of finished runs, as the winner of subtask 1 did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ifonly.columns import GOLD_LABEL, PRED_LABEL, SENTENCE


def agreed(sentences: pd.Series, predictions: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the `sentences` to which all `predictions` give one label, with that label for a gold one."""
    labels = np.array([table[PRED_LABEL] for table in predictions])
    rows = pd.DataFrame({SENTENCE: sentences.to_numpy(), GOLD_LABEL: labels[0]})
    return rows[(labels == labels[0]).all(axis=0)]
