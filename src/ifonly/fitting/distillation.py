"""Build a detector's short cuts, and keep them only if they agree with it on dev."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from ifonly.data.columns import GOLD_LABEL, SENTENCE
from ifonly.detect.transformer import Detector
from ifonly.evaluation.scores import detection_scores
from ifonly.fitting.export import export
from ifonly.model.graphs import GraphDetector
from ifonly.model.shortcuts import STUDENT, Shortcuts, WordGate, word_ngrams
from ifonly.training import loop
from ifonly.training.encoder import Encoder

# Each pair is the share of dev that the SVM passes on, and the share that reaches the detector.
# The fastest pair that agrees with the detector is kept.
_SETTINGS = [(0.55, 0.10), (0.6, 0.13), (0.7, 0.18), (0.8, 0.25), (1.0, 0.35)]
_MOST_CHANGED = 0.03  # the verdicts that may change, as a share of the sentences that the detector flags
_MOST_F1_LOST = 0.005
_MOST_NEGATIVES, _MOST_UNLABELLED = 4000, 1500
# Softened, the detector's probabilities also tell the student how near the edge each sentence is.
_TEMPERATURE = 2.0
_RECIPE = loop.Recipe(learning_rate=1.5e-4, head_learning_rate=1e-3, batch_size=32, checkpoint_margin=1.0)
_EPOCHS = 3


@dataclass(frozen=True)
class Check:
    """A check compares the short cuts with the detector alone, on dev."""

    sentences: int
    flagged: int
    changed: int
    exact_f1: float
    fast_f1: float
    student_share: float
    detector_share: float

    @property
    def agrees(self) -> bool:
        return self.changed <= _MOST_CHANGED * self.flagged and self.fast_f1 >= self.exact_f1 - _MOST_F1_LOST


def build_shortcuts(
    folder: Path,
    teacher: Detector,
    student: str,
    train: pd.DataFrame,
    dev: pd.DataFrame,
    unlabelled: Iterable[str],
) -> Check:
    """Build short cuts in the empty `folder` from the backbone `student`. Use them if the check agrees."""
    gate = fit_gate(train)
    lessons = [*_hardest(train, gate), *list(unlabelled)[:_MOST_UNLABELLED]]
    _distil(teacher, student, lessons).save(folder / STUDENT)
    export(folder / STUDENT, Detector)
    exact = teacher.probabilities(dev[SENTENCE], "checking")
    shortcuts, check = fastest_agreeing(gate, GraphDetector(folder / STUDENT), dev, exact)
    shortcuts.save(folder)
    return check


def fit_gate(train: pd.DataFrame) -> WordGate:
    vectorizer = CountVectorizer(analyzer=word_ngrams, binary=True, min_df=3)
    features = vectorizer.fit_transform(train[SENTENCE])
    svm = LinearSVC(C=0.01, class_weight="balanced", random_state=0).fit(features, train[GOLD_LABEL])
    weights = zip(vectorizer.get_feature_names_out(), svm.coef_[0].round(4).tolist(), strict=True)
    return WordGate({ngram: weight for ngram, weight in weights if weight}, float(svm.intercept_[0]))


def fastest_agreeing(
    gate: WordGate, student: GraphDetector, dev: pd.DataFrame, exact: np.ndarray
) -> tuple[Shortcuts, Check]:
    """Return the fastest setting that agrees with `exact`, the detector's probabilities on `dev`.

    If none agrees, return the most careful one.
    """
    sentences, threshold = dev[SENTENCE].tolist(), student.threshold
    scores, guesses = gate.scores(sentences), student.probabilities(sentences)
    known = dict(zip(sentences, exact, strict=True))
    for student_share, detector_share in _SETTINGS:
        cut = float(np.quantile(np.minimum(scores, 1e6), 1 - student_share)) if student_share < 1 else -1e6
        distances = np.where(scores >= cut, np.abs(_logits(guesses) - _logits(threshold)), 1e6)
        margin = np.quantile(distances, detector_share)
        low, high = expit(_logits(threshold) + np.array([-margin, margin])).tolist()
        shortcuts = Shortcuts(gate, student, cut, (low, high))
        fast = shortcuts.probabilities(sentences, lambda doubted: np.array([known[text] for text in doubted]))
        check = Check(
            sentences=len(dev),
            flagged=int((exact >= threshold).sum()),
            changed=int(((fast >= threshold) != (exact >= threshold)).sum()),
            exact_f1=detection_scores(dev[GOLD_LABEL], exact >= threshold)["f1"],
            fast_f1=detection_scores(dev[GOLD_LABEL], fast >= threshold)["f1"],
            student_share=float((scores >= cut).mean()),
            detector_share=float((distances <= margin).mean()),
        )
        if check.agrees:
            break
    return shortcuts, check


def _hardest(train: pd.DataFrame, gate: WordGate) -> list[str]:
    """Pick every positive, and the negatives that the SVM is likeliest to pass on."""
    is_positive = train[GOLD_LABEL] == 1
    negatives = train.loc[~is_positive, SENTENCE]
    order = np.argsort(-gate.scores(negatives), kind="stable")
    return [*train.loc[is_positive, SENTENCE], *negatives.iloc[order[:_MOST_NEGATIVES]]]


def _distil(teacher: Detector, backbone: str, sentences: list[str]) -> Detector:
    loop.seed_everything(_RECIPE.seed)
    student = Detector(Encoder(backbone, 1, dropout=0.0), "mean", teacher.max_length, teacher.threshold)
    targets = expit(_logits(teacher.probabilities(sentences, "teaching")) / _TEMPERATURE)
    loop.train(student, [student.examples(sentences, targets)] * _EPOCHS, lambda: 0.0, _RECIPE)
    # Undoing the softening puts the student on the detector's scale, so one threshold serves both.
    for weights in list(student.head.parameters())[-2:]:
        weights.data *= _TEMPERATURE
    return student


def _logits(probabilities: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(probabilities, 1e-9, 1 - 1e-9))
