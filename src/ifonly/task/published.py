"""This module lists the published figures, in percent.

The sources are the task's leaderboard; Ojha, Garg, Gupta and Modi (IITK-RSA); and Lu, Li, Lin, Han and
Sun (ISCAS). Only F1 and exact match are kept: the organisers' script prints precision and recall of
subtask 2 under each other's names, so published tables may have them swapped.
"""

from typing import NamedTuple

TEST = "test"
IITK_SPLIT = "IITK-RSA's 75/25 split"


class Figure(NamedTuple):
    subtask: int
    system: str
    f1: float
    exact_match: float | None = None
    split: str = TEST
    form: str = "any"  # the figure covers only the sentences of this form


LEADERBOARD = [
    Figure(1, "HIT-SCIR (winner)", 90.9),
    Figure(1, "ISCAS", 90.0),
    Figure(1, "IITK-RSA", 89.3),
    Figure(1, "Organisers' baseline", 19.7),
    Figure(2, "BUT-FIT (winner)", 88.2, 57.5),
    Figure(2, "ISCAS", 87.5, 54.6),
    Figure(2, "Organisers' baseline", 55.5, 34.3),
    Figure(2, "IITK-RSA", 48.3, 3.1),
]

# A profile's `paper_row` is one of these systems.
PAPER_ROWS = [
    Figure(1, "ISCAS: BERT-large-WWM, CLS", 87.7),
    Figure(1, "ISCAS: BERT-large-WWM, CNN", 88.0),
    Figure(1, "ISCAS: RoBERTa-large, CLS", 89.8),
    Figure(1, "ISCAS: RoBERTa-large, CNN", 89.7),
    Figure(1, "ISCAS: ALBERT-xxlarge, CLS", 90.0),
    Figure(1, "ISCAS: ALBERT-xxlarge, CNN", 89.0),
    Figure(1, "ISCAS: ALBERT-xxlarge, CLS and CNN", 90.0),
    *(
        Figure(1, f"IITK-RSA: {system}", f1, split=IITK_SPLIT)
        for system, f1 in {
            "organisers' baseline": 14.20,
            "SVM, tf-idf": 47.73,
            "SVM, trigrams": 59.95,
            "SVM, trigrams and POS": 65.10,
            "CNN, word2vec": 69.63,
            "CNN, GloVe": 72.20,
            "BERT-large": 85.67,
            "RoBERTa-large": 88.98,
            "XLNet-large": 88.12,
            "BERT-base, CNN": 87.04,
            "RoBERTa-large, CNN": 86.08,
            "RoBERTa-base, n-grams": 87.20,
            "RoBERTa-large, n-grams": 88.65,
            "discourse, word vectors": 70.59,
            "discourse, RoBERTa": 87.54,
            "first vote": 89.27,
            "second vote": 91.18,
        }.items()
    ),
    Figure(1, "IITK-RSA: SVM, wish sentences only", 90.32, split=IITK_SPLIT, form="wish"),
    Figure(2, "ISCAS: BERT-base-cased, name", 86.3, 51.6),
    Figure(2, "ISCAS: BERT-base-uncased, name", 86.6, 51.9),
    Figure(2, "ISCAS: BERT-base-cased, definition", 86.3, 52.4),
    Figure(2, "ISCAS: BERT-base-uncased, definition", 86.8, 52.5),
    Figure(2, "ISCAS: BERT-large-WWM, name", 87.3, 54.4),
    Figure(2, "ISCAS: BERT-large-WWM, definition", 87.5, 54.6),
    # The paper's table heads this column "Precision"; its text and the leaderboard show that it is F1.
    Figure(2, "IITK-RSA: RoBERTa-large tagger", 45.8, 3.5),
    Figure(2, "IITK-RSA: tagger and dependency rule", 48.3, 3.2),
]
PAPER_ROW_BY_NAME = {figure.system: figure for figure in PAPER_ROWS}
