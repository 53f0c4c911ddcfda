import numpy as np
import pandas as pd
import pytest
from helpers.notebook_cells import definitions
from scipy import sparse

from ifonly import models, task
from ifonly.errors import IfonlyError
from ifonly.inference import average_predictions
from ifonly.models.prefilter import FILTERED_CEILING, SvmPrefilter, sample_rows
from ifonly.models.thresholds import choose_threshold, label_predictions
from ifonly.task.scores import detection_scores

classical, ensemble = definitions("02_classical"), definitions("06_ensemble")


@pytest.mark.parametrize(("rule", "flagged"), [("half", 5), ("prevalence", 3), ("best_f1", 4)])
def test_threshold_rules(rule, flagged):
    labels, probabilities = [1, 1, 0, 1, 0, 0], np.array([0.99, 0.9, 0.8, 0.7, 0.6, 0.1])
    threshold = choose_threshold(labels, probabilities, rule)
    assert label_predictions(probabilities, threshold)["pred_label"].sum() == flagged


@pytest.mark.parametrize(
    ("cure", "counts"),
    [
        ("none", [40, 4]),
        ("weights", [40, 4]),
        ("oversample", [40, 40]),
        ("smote", [40, 40]),
        ("undersample", [4, 4]),
    ],
)
def test_cures_balance_the_classes(cure, counts):
    features, labels = (
        sparse.csr_matrix(np.random.default_rng(0).random((44, 3))),
        np.array([0] * 40 + [1] * 4),
    )
    resampled, new_labels = classical.resample(features, labels, cure, seed=0)
    assert np.bincount(new_labels).tolist() == counts
    assert (len(np.unique(resampled.toarray(), axis=0)) > 44) == (cure == "smote")


@pytest.mark.parametrize("cure", classical.IMBALANCE_METHODS)
@pytest.mark.parametrize("model", ["svm", "boosted_trees"])
def test_classical_models_beat_flagging_everything(sample, model, cure):
    train, dev = sample.splits[1].train, sample.splits[1].dev
    vectorizer = classical.new_vectorizer("binary", min_sentences=5)
    matrix = vectorizer.fit_transform(classical.ngram_features(train["sentence"], ["words"]))
    classifier = classical.fit_classifier(matrix, train["gold_label"], model, cure)
    flags = classifier.predict(vectorizer.transform(classical.ngram_features(dev["sentence"], ["words"])))
    trivial = detection_scores(dev["gold_label"], np.ones(len(dev)))["f1"]
    assert detection_scores(dev["gold_label"], flags)["f1"] > trivial + 0.1


def test_the_gate_spares_the_model_the_easy_sentences(sample):
    train, dev = sample.splits[1].train, sample.splits[1].dev
    gate = SvmPrefilter(train["sentence"], train["gold_label"], pass_share=0.6)

    def always_sure(sentences):
        return np.ones(len(sentences))

    probabilities = gate.probabilities(dev["sentence"], always_sure)
    stopped = probabilities < 1
    assert 0.25 < stopped.mean() < 0.55
    assert dev["gold_label"][stopped].sum() <= 1
    assert (probabilities[stopped] > 0).all() and (probabilities[stopped] < FILTERED_CEILING).all()
    assert [gate.probabilities([text], always_sure)[0] for text in dev["sentence"]] == pytest.approx(
        probabilities
    )


def test_an_epoch_has_every_positive_and_the_hardest_negatives():
    labels, scores, rng = [1] * 5 + [0] * 90, -np.arange(95.0), np.random.default_rng(0)
    first, second = (sample_rows(labels, scores, [10, 6, 3], rng) for _ in range(2))
    assert first[:15].tolist() == list(range(15))
    assert all(15 <= row < 45 for row in first[15:21]) and all(row >= 45 for row in first[21:])
    assert len(set(first)) == 24
    assert set(first) != set(second)
    assert sorted(sample_rows(labels, scores, [1500, 900, 300], rng)) == list(range(95))


def test_a_hard_vote_counts_labels():
    members = {
        name: pd.DataFrame({"pred_label": labels})
        for name, labels in zip("abc", np.tri(4, 3, -1).T, strict=True)
    }
    shares = average_predictions(ensemble.member_predictions(members, "hard"), "hard")
    for needed in (1, 2, 3):
        labels = label_predictions(shares, ensemble.count_threshold(needed, 3, "hard"))["pred_label"]
        assert labels.tolist() == [int(yeses >= needed) for yeses in range(4)]
    with pytest.raises(IfonlyError, match="there are 3 members"):
        ensemble.count_threshold(4, 3, "hard")


def test_weak_members_are_left_out():
    assert models.keep_near_best(pd.Series({"svm": 0.75, "first": 0.93, "second": 0.94}), 0.03) == [
        "first",
        "second",
    ]


def test_class_weights_are_inverse_to_the_shares():
    weighted = models.with_class_weights([{"label": label} for label in (1, 0, 0, 0)])
    assert [example["weight"] for example in weighted] == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])


def test_a_classifier_per_group_learns_what_one_cannot():
    features = sparse.csr_matrix([[1.0, 0], [0, 1]] * 4)
    labels, groups = np.array([1, 0, 1, 0, 0, 1, 0, 1]), np.repeat(["a", "b"], 4)
    classifiers = classical.fit_per_group(features, labels, groups)
    assert (classical.predict_per_group(classifiers, features, groups) > 0.5).tolist() == labels.tolist()


def test_the_cross_check_exposes_a_choice_that_memorises():
    gold = np.array([1, 0] * 20)

    def memorise(seen):
        return np.where(np.isin(np.arange(len(gold)), seen), gold, 0)

    assert ensemble.cross_checked_f1(gold, memorise) == 0
    assert ensemble.cross_checked_f1(gold, lambda seen: gold) == 1


def test_a_vote_of_log_odds_hears_how_sure_each_member_is():
    votes = pd.DataFrame({"a": [0.9999, 1.0, 0.9], "b": [0.1, 0.0, 0.9], "c": [0.1, 0.5, 0.9]})
    assert average_predictions(votes, "soft")[0] < 0.5 < average_predictions(votes, "log_odds")[0]
    assert average_predictions(votes, "log_odds")[1:] == pytest.approx([0.5, 0.9])


def test_a_bolder_vote_is_moved_to_our_scale_by_its_ranks_on_dev():
    bold, ours = np.array([0.9, 0.5, 0.99]), np.array([0.1, 0.8, 0.4])
    found = ensemble.match_scale(np.array([0.0, 0.7, 0.9, 1.0]), bold, ours)
    assert found == pytest.approx([0.1, 0.25, 0.4, 0.8])


def test_only_members_that_held_out_a_fold_judge_it():
    members = {"a": {"fold": 2}, "whole": {"fold": 0}, "svm": {}, "b": {"fold": 1}, "c": {"fold": 2}}
    assert ensemble.group_by_fold(members, "soft") == {1: ["b"], 2: ["a", "c"]}
    assert ensemble.group_by_fold(members, "soft", cross_validated=["whole"])[0] == ["whole"]
    with pytest.raises(IfonlyError, match="which a hard vote lacks"):
        ensemble.group_by_fold(members, "hard")
    with pytest.raises(IfonlyError, match="needs a member that held out a fold"):
        ensemble.group_by_fold({"whole": {"fold": 0}, "svm": {}}, "soft")


def test_a_stack_trusts_the_member_that_knows_even_if_it_has_bare_labels():
    rng = np.random.default_rng(0)
    gold, folds = rng.integers(0, 2, 500), np.arange(500) % 5
    table = pd.DataFrame({"a": rng.random(500), "b": rng.random(500), "shy": 0.49 + 0.02 * gold})
    for members in (table, table.assign(shy=gold)):
        calibrated = ensemble.fit_calibration(members, gold)(members)
        assert calibrated["shy"].std() > 10 * calibrated[["a", "b"]].std().max()
    stack, mean = (
        ensemble.nested_predictions(fit, table, gold, folds, "half")["pred_label"]
        for fit in (ensemble.learned_weights, lambda *_: lambda rows: rows.mean(axis=1).to_numpy())
    )
    assert stack.tolist() == gold.tolist() and detection_scores(gold, mean)["f1"] < 0.6


def test_a_folds_labels_reach_neither_its_weights_nor_its_threshold():
    rng = np.random.default_rng(0)
    gold, folds = rng.integers(0, 2, 200), np.arange(200) % 5
    table = pd.DataFrame(0.7 * rng.random((200, 3)) + 0.3 * gold[:, None])
    before, after = (
        ensemble.nested_predictions(ensemble.learned_weights, table, labels, folds, "prevalence")
        for labels in (gold, np.where(folds == 2, 1, gold))
    )
    assert before[folds == 2].equals(after[folds == 2]) and not before.equals(after)


def test_rows_are_numbered_by_the_fold_that_holds_them_out(sample):
    train = sample.splits[1].train
    numbers = models.fold_numbers(train)
    assert set(numbers) == {1, 2, 3, 4, 5}
    assert train[numbers == 4].reset_index(drop=True).equals(task.without_fold(train, 4)[1])
