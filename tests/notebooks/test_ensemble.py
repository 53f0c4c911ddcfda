import numpy as np
import pandas as pd
import pytest
from helpers.notebook_cells import definitions

from ifonly.errors import IfonlyError
from ifonly.inference import average_predictions
from ifonly.models.thresholds import label_predictions
from ifonly.task.scores import detection_scores

ensemble = definitions("06_ensemble")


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


def test_the_cross_check_exposes_a_choice_that_memorises():
    gold = np.array([1, 0] * 20)

    def memorise(seen):
        return np.where(np.isin(np.arange(len(gold)), seen), gold, 0)

    assert ensemble.cross_checked_f1(gold, memorise) == 0
    assert ensemble.cross_checked_f1(gold, lambda seen: gold) == 1


def test_an_overconfident_vote_is_moved_to_our_scale_by_its_ranks_on_dev():
    overconfident, ours = np.array([0.9, 0.5, 0.99]), np.array([0.1, 0.8, 0.4])
    found = ensemble.match_scale(np.array([0.0, 0.7, 0.9, 1.0]), overconfident, ours)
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
    table = pd.DataFrame({"a": rng.random(500), "b": rng.random(500), "underconfident": 0.49 + 0.02 * gold})
    for members in (table, table.assign(underconfident=gold)):
        calibrated = ensemble.fit_calibration(members, gold)(members)
        assert calibrated["underconfident"].std() > 10 * calibrated[["a", "b"]].std().max()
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
