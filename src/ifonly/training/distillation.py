"""Build a detector's short cuts, and keep them only if they agree with it on dev."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.inference.adapters import assemble_if_needed
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.shortcuts import STUDENT, Shortcuts, WordGate, word_ngrams
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.task.scores import detection_scores
from ifonly.training import loop
from ifonly.training.export import export

# Each pair is the share of dev that the SVM passes on, and the share that the detector reads without
# flagging it. The fastest pair that agrees with the detector is kept. None is tighter, since that would
# lose findings in ordinary prose even where dev agrees.
_SETTINGS = [(0.5, 0.11), (0.6, 0.14), (0.7, 0.18), (0.8, 0.22), (1.0, 0.3)]
_MOST_CHANGED = 0.03  # the verdicts that may change, as a share of the sentences that the detector flags
_MOST_F1_LOST = 0.003
_LEAST_WEIGHT = 0.002  # smaller weights of the SVM only make its file larger
_NO_CUE_PENALTY = 0.6  # a sentence without a cue then passes only if its words lean towards a counterfactual
_MOST_NEGATIVES, _MOST_UNLABELLED = 4000, 1500
# Softened, the detector's probabilities also tell the student how near the edge each sentence is.
_TEMPERATURE = 2.0
_RECIPE = loop.Recipe(learning_rate=1.5e-4, head_learning_rate=1e-3, batch_size=32)
_EPOCHS = 3
# The student of an adapter is an adapter too, so that the saved model stays small.
_LORA_RANK, _LORA_LEARNING_RATE = 16, 2e-3


@dataclass(frozen=True)
class Check:
    """How the short cuts compare with the detector alone, on dev."""

    sentences: int
    flagged: int
    changed: int
    exact_f1: float
    fast_f1: float
    student_share: float
    detector_share: float
    int8: bool = False

    @classmethod
    def of(cls, dev: pd.DataFrame, exact: np.ndarray, fast: np.ndarray, **shares: Any) -> Self:
        """Compare two sets of verdicts on `dev`. Unless `shares` say otherwise, the detector read all."""
        exact_f1, fast_f1 = (detection_scores(dev[GOLD_LABEL], verdicts)["f1"] for verdicts in (exact, fast))
        counts = len(dev), int(exact.sum()), int((fast != exact).sum())
        shares = {"student_share": 0.0, "detector_share": 1.0} | shares
        return cls(*counts, exact_f1, fast_f1, **shares)

    @property
    def agrees(self) -> bool:
        # On a dev of this task's size, a single verdict can be worth more F1 than may be lost.
        keeps_f1 = self.changed <= 1 or self.fast_f1 >= self.exact_f1 - _MOST_F1_LOST
        return self.changed <= _MOST_CHANGED * self.flagged and keeps_f1


def build_shortcuts(
    folder: Path,
    teacher: Detector,
    student: str,
    train: pd.DataFrame,
    dev: pd.DataFrame,
    unlabelled: Iterable[str],
    exact: np.ndarray,
    in_int8: GraphDetector | None,
) -> Check:
    """Build short cuts in the empty `folder` from the backbone `student`. Use them if the check agrees.

    `exact` has the teacher's probabilities on dev. `in_int8` is its graph in int8, if that is what will run.
    """
    gate = fit_gate(train)
    lessons = [*_pick_hardest(train, gate), *list(unlabelled)[:_MOST_UNLABELLED]]
    answers = in_int8.probabilities(lessons) if in_int8 else teacher.probabilities(lessons, "teaching")
    _distil(teacher, student, lessons, answers).save(folder / STUDENT)
    export(folder / STUDENT, Detector)
    graph = GraphDetector(assemble_if_needed(folder / STUDENT), int8=bool(in_int8))
    read = in_int8.probabilities(dev[SENTENCE]) if in_int8 else exact
    shortcuts, check = fastest_agreeing(gate, graph, dev, exact, read)
    shortcuts.save(folder)
    return replace(check, int8=bool(in_int8))


def fit_gate(train: pd.DataFrame) -> WordGate:
    vectorizer = CountVectorizer(analyzer=word_ngrams, binary=True, min_df=3)
    features = vectorizer.fit_transform(train[SENTENCE])
    svm = LinearSVC(C=0.01, class_weight="balanced", random_state=0).fit(features, train[GOLD_LABEL])
    weights = zip(vectorizer.get_feature_names_out(), svm.coef_[0].round(4).tolist(), strict=True)
    kept = {ngram: weight for ngram, weight in weights if abs(weight) >= _LEAST_WEIGHT}
    return WordGate(kept, float(svm.intercept_[0]), _NO_CUE_PENALTY)


def fastest_agreeing(
    gate: WordGate,
    student: GraphDetector,
    dev: pd.DataFrame,
    exact: np.ndarray,
    read: np.ndarray | None = None,
) -> tuple[Shortcuts, Check]:
    """Return the fastest setting that agrees with `exact`, the detector's probabilities on `dev`.

    `read` has those of the detector as it runs behind the short cuts, if they differ. If no setting agrees,
    return the most careful one.
    """
    sentences, threshold = dev[SENTENCE].tolist(), student.threshold
    scores, guesses = gate.scores(sentences), student.probabilities(sentences)
    read, flagged = exact if read is None else read, exact >= threshold
    for student_share, unflagged_share in _SETTINGS:
        cut = float(np.quantile(np.minimum(scores, 1e6), 1 - student_share)) if student_share < 1 else -1e6
        passed = scores >= cut
        stopped_share = max(0.0, 1 - flagged.mean() - unflagged_share)
        low = min(float(np.quantile(np.where(passed, guesses, 0), stopped_share)), threshold)
        shortcuts, is_read = Shortcuts(gate, student, cut, (low, 1.0)), passed & (guesses >= low)
        shares = {"student_share": float(passed.mean()), "detector_share": float(is_read.mean())}
        check = Check.of(dev, flagged, is_read & (read >= threshold), **shares)
        if check.agrees:
            break
    return shortcuts, check


def _pick_hardest(train: pd.DataFrame, gate: WordGate) -> list[str]:
    """Pick every positive, and the negatives that the SVM is likeliest to pass on."""
    is_positive = train[GOLD_LABEL] == 1
    negatives = train.loc[~is_positive, SENTENCE]
    order = np.argsort(-gate.scores(negatives), kind="stable")
    return [*train.loc[is_positive, SENTENCE], *negatives.iloc[order[:_MOST_NEGATIVES]]]


def _distil(teacher: Detector, backbone: str, sentences: list[str], answers: np.ndarray) -> Detector:
    loop.seed_everything(_RECIPE.seed)
    rank, recipe = 0, _RECIPE
    if teacher.encoder.has_adapter:
        rank, recipe = _LORA_RANK, replace(_RECIPE, learning_rate=_LORA_LEARNING_RATE)
    encoder = Encoder(backbone, 1, dropout=0.0, lora_rank=rank)
    student = Detector(encoder, "mean", teacher.max_length, teacher.threshold)
    targets = expit(logit(np.clip(answers, 1e-9, 1 - 1e-9)) / _TEMPERATURE)
    loop.train(student, [student.examples(sentences, targets)] * _EPOCHS, recipe=recipe)
    # Undoing the softening puts the student on the detector's scale, so one threshold serves both.
    for weights in list(student.head.parameters())[-2:]:
        weights.data *= _TEMPERATURE
    return student
