"""Small labelled tables."""

import pandas as pd

from ifonly.inference.results import Result, Span
from ifonly.tables.labels import read_labelled_rows

YES, NO = "Had we run, we would have won.", "The shop is shut."
SPANS, NONE = [0, 9, 12, 28], [-1] * 4


def findings(sentences=(YES, YES, NO)):
    spans = Span("Had we run", 0, 9), Span("we would have won", 12, 28)
    results = [
        Result(text, True, 0.9, *spans) if text.startswith(YES) else Result(text, False, 0.1)
        for text in sentences
    ]
    return pd.DataFrame({"row": 1, "start": 0, "end": 1} | result.as_dict() for result in results)


def labels_of(path, **options):
    return read_labelled_rows(path, **options).rows["gold_label"].tolist()
