import numpy as np
import pytest
from helpers.notebook_cells import definitions
from scipy import sparse

from ifonly.errors import IfonlyError
from ifonly.models import parses
from ifonly.task.scores import detection_scores

classical = definitions("02_classical")


def test_the_skeleton_keeps_the_grammar_and_drops_the_topic():
    [parsed] = parses.parse(["If we had taken the train, they would have seen us."])
    assert " ".join(classical.skeleton(parsed)) == "if we had VBN the NN , they would have VBN us ."


def test_ngrams_are_named_by_their_view():
    assert classical.ngram_features(["Dogs bark"], ["words"], 2) == [
        ["words: dogs", "words: bark", "words: dogs bark"]
    ]
    with pytest.raises(IfonlyError, match="some of: words"):
        classical.ngram_features(["Dogs bark"], ["letters"])


@pytest.mark.parametrize(
    ("sentence", "forms"),
    [
        ("If we had left, we would have won.", ["if+past+perfect", "would+perfect"]),
        ("She is walking, and the door was opened.", ["present+progressive", "past+passive"]),
    ],
)
def test_tense_and_aspect(sentence, forms):
    assert classical.verbs(*parses.parse([sentence])) == forms


@pytest.mark.parametrize(
    ("method", "counts"),
    [
        ("none", [40, 4]),
        ("weights", [40, 4]),
        ("oversample", [40, 40]),
        ("smote", [40, 40]),
        ("undersample", [4, 4]),
    ],
)
def test_resampling_and_class_weights_balance_the_classes(method, counts):
    features, labels = (
        sparse.csr_matrix(np.random.default_rng(0).random((44, 3))),
        np.array([0] * 40 + [1] * 4),
    )
    resampled, new_labels = classical.resample(features, labels, method, seed=0)
    assert np.bincount(new_labels).tolist() == counts
    assert (len(np.unique(resampled.toarray(), axis=0)) > 44) == (method == "smote")


@pytest.mark.parametrize("method", classical.IMBALANCE_METHODS)
@pytest.mark.parametrize("model", ["svm", "boosted_trees"])
def test_classical_models_beat_flagging_everything(sample, model, method):
    train, dev = sample.splits[1].train, sample.splits[1].dev
    vectorizer = classical.new_vectorizer("binary", min_sentences=5)
    matrix = vectorizer.fit_transform(classical.ngram_features(train["sentence"], ["words"]))
    classifier = classical.fit_classifier(matrix, train["gold_label"], model, method)
    flags = classifier.predict(vectorizer.transform(classical.ngram_features(dev["sentence"], ["words"])))
    trivial = detection_scores(dev["gold_label"], np.ones(len(dev)))["f1"]
    assert detection_scores(dev["gold_label"], flags)["f1"] > trivial + 0.1


def test_a_classifier_per_group_learns_what_one_cannot():
    features = sparse.csr_matrix([[1.0, 0], [0, 1]] * 4)
    labels, groups = np.array([1, 0, 1, 0, 0, 1, 0, 1]), np.repeat(["a", "b"], 4)
    classifiers = classical.fit_per_group(features, labels, groups)
    assert (classical.predict_per_group(classifiers, features, groups) > 0.5).tolist() == labels.tolist()
