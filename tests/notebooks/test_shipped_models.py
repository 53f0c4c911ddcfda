import numpy as np
import pandas as pd
import pytest
from helpers.by_hand import run_by_hand
from helpers.notebook_cells import definitions
from scipy.special import expit

from ifonly import task
from ifonly.errors import IfonlyError
from ifonly.models import predict_logits

NOTEBOOK = "17_shipped_models"


def test_the_threshold_rises_where_counterfactuals_are_rare():
    notebook = definitions(NOTEBOOK)
    text = pd.DataFrame({"gold_label": [1, 1, 0, 0], "probability": [0.9, 0.6, 0.7, 0.1]})
    texts = [
        text.assign(weight=notebook.weights_at_rate(text["gold_label"], [1, 1, 1, 9], rate))
        for rate in (0.5, 0.01)
    ]
    assert [notebook.shared_threshold([text]) for text in texts] == pytest.approx([0.35, 0.8])


def test_each_text_has_equal_weight_in_the_threshold_whatever_its_size():
    shared_threshold = definitions(NOTEBOOK).shared_threshold
    overconfident = pd.DataFrame(
        {"gold_label": [1, 1, 0, 0], "probability": [0.99, 0.9, 0.8, 0.7], "weight": 1.0}
    )
    underconfident = overconfident.assign(probability=[0.4, 0.3, 0.2, 0.1])
    assert shared_threshold([overconfident, underconfident]) == pytest.approx(0.55)
    assert shared_threshold([overconfident.assign(weight=100.0), underconfident]) == pytest.approx(0.55)


def test_teachers_share_a_labelled_target_and_decide_an_unlabelled_one():
    targets = definitions(NOTEBOOK).mix_targets(np.array([1, 0, np.nan]), np.log([1, 3, 3]), 0.4)
    assert targets == pytest.approx([0.8, 0.3, 0.75])


@pytest.mark.parametrize(("action", "labels"), [("keep", [0, 0]), ("drop", [0]), ("relabel", [1, 0])])
def test_a_negative_that_our_guideline_calls_counterfactual(action, labels, tmp_path, monkeypatch):
    rows = pd.DataFrame(
        {"sentence": ["A bridge would have been cheaper.", "It would rain."], "gold_label": 0}
    )
    second_reading = pd.DataFrame({"hash": rows["sentence"].map(task.hash_sentence), "gold_label": [1, 0]})
    second_reading.to_csv(tmp_path / "hard_negatives.csv")
    monkeypatch.setattr(task, "PROSE_LABELS", tmp_path)
    assert definitions(NOTEBOOK).with_missed_positives(rows, action)["gold_label"].tolist() == labels


def test_a_student_learns_its_teachers_probabilities_and_its_exit_loses_no_finding(
    tiny_backbone, tmp_path, monkeypatch
):
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    recipe = {"backbone": str(tiny_backbone()), "sources": ["pairs"], "tuning_texts": ["dev"], "epochs": 1}
    recipe |= {"batch_size": 64}
    recipe |= {"frozen_layers": 0, "learning_rate": 1e-2, "head_learning_rate": 1e-2}
    teacher = run_by_hand(NOTEBOOK, exit_layer=0, head="mean", **recipe)
    student = run_by_hand(NOTEBOOK, exit_layer=1, teacher_weight=1.0, **recipe)
    assert list(student.saved.record.needs) == [teacher.saved.name]
    examples = [example for example in student.examples_by_epoch[0] if "label" in example]
    taught = expit(predict_logits(teacher.detector, examples))
    assert [example["label"] for example in examples] == pytest.approx(taught, abs=2e-3)
    assert taught.std() > 5e-3
    stops = student.at_exit < student.saved.record.choices["exit_below"]
    assert student.is_flagged.any() and not (stops & student.is_flagged).any()
    assert "exit_1.weight" in student.joint.head.state_dict()


def test_the_pool_is_found_by_hash_and_never_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_PROSE", str(tmp_path))
    with pytest.raises(IfonlyError, match="does not download it"):
        task.pool_prose("tune")
    sentences = ["If it had rained, we would have stayed.", "It may rain.", "This one was never labelled."]
    labels = {"hash": map(task.hash_sentence, [*sentences[:2], "Lost."]), "part": ["tune", "train", "tune"]}
    pd.DataFrame(labels).assign(gold_label=[1, 0, 0]).to_csv(tmp_path / "pool_labels.csv", index=False)
    pd.DataFrame({"sentence": sentences}).replace(" ", "  ", regex=True).to_csv(tmp_path / "pool.csv")
    monkeypatch.setattr("ifonly.task.prose.PROSE_LABELS", tmp_path)
    with pytest.warns(UserWarning, match="1 of 2 labelled sentences"):
        assert task.pool_prose("tune")[["sentence", "gold_label"]].values.tolist() == [[sentences[0], 1]]


def test_no_unseen_genre_is_in_the_training_part():
    labels = pd.read_csv(task.PROSE_LABELS / "pool_labels.csv")
    genres = labels.groupby("part")["genre"].agg(set)
    assert genres["tune"] == genres["final"] == {"encyclopaedia", "forum", "oral_history"}
    assert not genres["train"] & genres["final"]
