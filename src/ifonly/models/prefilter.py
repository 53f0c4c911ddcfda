"""The SVM pre-filter picks the negatives that a network trains on, and lets it skip easy sentences."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

from ifonly.errors import IfonlyError
from ifonly.models.ngrams import ngram_features

_VIEWS = ("words", "skeleton")
# A sentence that is filtered out gets a probability below this, which keeps the SVM's ranking.
FILTERED_CEILING = 1e-3


class SvmPrefilter:
    """A linear SVM that passes a sentence if it scores in the top `pass_share` of the training scores."""

    def __init__(self, sentences: Iterable[str], labels: Iterable[int], pass_share: float) -> None:
        if not 0 < pass_share <= 1:
            raise IfonlyError(f"gate_share is {pass_share}, but must be above 0 and at most 1.")
        self._vectorizer = CountVectorizer(analyzer=list, binary=True, min_df=2)
        features = self._vectorizer.fit_transform(ngram_features(sentences, _VIEWS))
        targets = np.fromiter(labels, dtype=int)
        svm = LinearSVC(C=0.01, class_weight="balanced", random_state=0)
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        # These scores are out of fold, because an SVM fits nearly all of its own training rows.
        self.training_scores = cross_val_predict(svm, features, targets, cv=folds, method="decision_function")
        # The cut is a fixed score, so that a sentence's result does not depend on the other sentences.
        self.cut = float(np.quantile(self.training_scores, 1 - pass_share)) if pass_share < 1 else -np.inf
        self._svm = svm.fit(features, targets)

    def scores(self, sentences: Iterable[str]) -> np.ndarray:
        return self._svm.decision_function(self._vectorizer.transform(ngram_features(sentences, _VIEWS)))

    def probabilities(self, sentences: Iterable[str], model: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        """Return `model`'s probability for the sentences that pass, and nearly 0 for the rest."""
        texts = list(sentences)
        if not texts:
            return np.empty(0)
        scores = self.scores(texts)
        passed = scores >= self.cut
        probabilities = FILTERED_CEILING / (1 + np.exp(-scores))
        probabilities[passed] = model([text for text, passes in zip(texts, passed, strict=True) if passes])
        return probabilities


def sample_rows(
    labels: Iterable[int], scores: np.ndarray, negatives: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Pick an epoch's rows: every positive, and `negatives` = (hard, middling, easy) by the SVM's score.

    The hard ones are the same each epoch. The middling ones are drawn from the next third of the
    negatives, and the easy ones from the rest. With `negatives` empty, every row is taken.
    """
    is_positive = np.fromiter(labels, dtype=bool)
    if not negatives:
        return np.arange(len(is_positive))
    if len(negatives) != 3 or min(negatives) < 0 or sum(negatives) == 0:
        raise IfonlyError(f"negatives is {negatives!r}, but must be three counts: hard, middling and easy.")
    hard, middling, easy = negatives
    ranked = np.flatnonzero(~is_positive)[np.argsort(-scores[~is_positive], kind="stable")]
    hardest, middle, rest = np.split(ranked, [hard, hard + len(ranked) // 3])
    drawn = [rng.permutation(middle)[:middling], rng.permutation(rest)[:easy]]
    return np.concatenate([np.flatnonzero(is_positive), hardest, *drawn])
