"""Classify sentences by their n-grams, with linear SVMs or boosted trees."""

import copy
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from ifonly.errors import IfonlyError
from ifonly.models.imbalance import rebalance

MODELS = ("svm", "boosted_trees")
WEIGHTINGS = ("binary", "tfidf")
# The trees need a dense matrix, so they get only the n-grams that tell most about the label.
_FEATURES_FOR_TREES = 1000


def new_vectorizer(weighting: str, min_sentences: int) -> Any:
    """Make a vectorizer that turns the lists of `ngram_features` into a sparse matrix."""
    if weighting not in WEIGHTINGS:
        raise IfonlyError(f"weighting is {weighting!r}, but must be one of: {', '.join(WEIGHTINGS)}.")
    if weighting == "tfidf":
        return TfidfVectorizer(analyzer=list, min_df=min_sentences)
    return CountVectorizer(analyzer=list, min_df=min_sentences, binary=True, dtype=np.float64)


class Classifier:
    """A classifier is a model with a cure for imbalance, which touches only the rows given to `fit`."""

    def __init__(self, model: str = "svm", imbalance: str = "weights", c: float = 1.0, seed: int = 0) -> None:
        if model not in MODELS:
            raise IfonlyError(f"model is {model!r}, but must be one of: {', '.join(MODELS)}.")
        self.model, self.imbalance, self.c, self.seed = model, imbalance, c, seed

    def fit(self, features: Any, labels: Any) -> Self:
        if len(set(labels)) < 2:
            raise IfonlyError(
                f"All {len(labels)} training rows have one label, so there is nothing to learn."
            )
        features, labels = rebalance(features, np.asarray(labels), self.imbalance, self.seed)
        class_weight = "balanced" if self.imbalance == "weights" else None
        if self.model == "svm":
            self.estimator = LinearSVC(
                C=self.c, class_weight=class_weight, random_state=self.seed, max_iter=20000
            )
        else:
            self.estimator = make_pipeline(
                SelectKBest(chi2, k=min(_FEATURES_FOR_TREES, features.shape[1])),
                FunctionTransformer(lambda sparse: sparse.toarray()),
                HistGradientBoostingClassifier(
                    max_iter=200, class_weight=class_weight, early_stopping=False, random_state=self.seed
                ),
            )
        self.estimator.fit(features, labels)
        return self

    def probabilities(self, features: Any) -> np.ndarray:
        """Return each row's probability. An SVM's is its margin, squashed around 0.5, and not calibrated."""
        return expit(self.estimator.decision_function(features))

    def feature_weights(self) -> np.ndarray:
        """Return the SVM's coefficients or, for trees, the chi-squared scores that chose their features."""
        return self.estimator.coef_[0] if self.model == "svm" else np.nan_to_num(self.estimator[0].scores_)


class ClassifierPerGroup:
    """This fits a classifier to each group of rows, such as each sentence form. One group is usual."""

    def __init__(self, template: Classifier) -> None:
        self._template = template

    def fit(self, features: Any, labels: Any, groups: Any) -> Self:
        labels, groups = np.asarray(labels), np.asarray(groups)
        self.overall = copy.copy(self._template).fit(features, labels)
        names = np.unique(groups)
        # A group with a single class has nothing to learn from, and falls back on the overall classifier.
        self._by_group = {
            name: copy.copy(self._template).fit(features[groups == name], labels[groups == name])
            for name in names
            if len(names) > 1 and len(set(labels[groups == name])) > 1
        }
        return self

    def probabilities(self, features: Any, groups: Any) -> np.ndarray:
        groups, probabilities = np.asarray(groups), np.zeros(features.shape[0])
        for name in np.unique(groups):
            classifier = self._by_group.get(name, self.overall)
            probabilities[groups == name] = classifier.probabilities(features[groups == name])
        return probabilities
