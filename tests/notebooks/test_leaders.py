"""The stages of 16_leaders: what each trains on, and what must not reach it."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import torch
from helpers.agreement import assert_same_spans
from helpers.by_hand import run_by_hand
from helpers.in_process_runs import load_dataset_once
from helpers.notebook_cells import definitions

import ifonly
from ifonly import training
from ifonly.errors import IfonlyError
from ifonly.inference.record import write_model
from ifonly.task.splits import has_copy
from ifonly.training.acceleration import accelerate

TINY = {"frozen_layers": 1, "lora_rank": 4, "epochs": 1, "negatives": [30, 5, 5]}
TINY |= {"learning_rate": 1e-2, "head_learning_rate": 1e-2, "last_fit": [], "head": "mean"}


@pytest.fixture
def train(tmp_path, monkeypatch, tiny_backbone):
    """Run the real notebook by hand. Return its variables, with the examples of each stage as `stages`."""
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("ifonly.runs.current.load_dataset", load_dataset_once)
    monkeypatch.setattr("accelerate.Accelerator.autocast", nullcontext)  # the graphs compute in float32
    real_train = training.train

    def run(**parameters):
        stages = []

        def watched(model, epochs, **options):
            stages.append([example for epoch in epochs for example in epoch])
            return real_train(model, epochs, **options)

        monkeypatch.setattr(training, "train", watched)
        return run_by_hand("16_leaders", **TINY | parameters, backbone=str(tiny_backbone()), stages=stages)

    return run


def labels_in(stage, run, rows):
    """Return the label with which `stage` trained on each of `rows`, or NaN if it did not."""
    seen = {tuple(example["input_ids"]): example["label"] for example in stage if "label" in example}
    examples = run.detector.examples(rows["sentence"])
    return pd.Series([seen.get(tuple(example["input_ids"]), np.nan) for example in examples])


def test_only_unanimous_labels_are_kept():
    verdicts = [pd.DataFrame({"pred_label": labels}) for labels in ([1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 1, 0])]
    rows = definitions("16_leaders").keep_unanimous(pd.Series(list("abcd"), index=[9, 8, 7, 6]), verdicts)
    assert rows.to_numpy().tolist() == [["a", 1], ["d", 0]]


def test_a_fold_is_taught_only_by_runs_that_held_it_out(train):
    train(fold=1, span_share=0.0)
    with pytest.raises(IfonlyError, match="need a finished run that held out that fold"):
        train(fold=2, pseudo_epochs=1)
    teacher = train(fold=2, span_share=0.0).saved
    student = train(fold=2, span_share=0.0, pseudo_epochs=1, negatives=[])
    first, second = student.stages
    for name, file in (("fold", "oof"), ("dev", "dev"), ("test", "test")):
        rows = student.held_out[name][1]
        assert labels_in(first, student, rows).tolist() == teacher.predictions(file)["pred_label"].tolist()
        assert labels_in(second, student, rows).isna().all()
    # Otherwise this test could not tell a guess from a gold label.
    assert teacher.predictions("oof")["pred_label"].tolist() != list(
        student.held_out["fold"][1]["gold_label"]
    )


def test_a_fold_that_a_teacher_has_learned_is_owned_up_to(train):
    assert "fold_chose" not in train(fold=1, span_share=0.0, last_fit=["fold"]).saved.record.choices
    assert "fold_chose" in train(fold=1, span_share=0.0, pseudo_epochs=1).saved.record.choices


def test_a_round_takes_the_models_hardest_negatives_and_the_weights_are_averaged(train):
    plain = train(span_share=0.0)
    longer = train(span_share=0.0, mining_rounds=1, mining_share=1.0)
    negatives = plain.train[1].query("gold_label == 0")
    hardest = np.argsort(-plain.detector.probabilities(negatives["sentence"]))[:25]
    assert (labels_in(longer.stages[1], longer, negatives.iloc[hardest]) == 0).all()
    assert labels_in(longer.stages[0], longer, negatives.iloc[hardest]).isna().any()
    first, last = longer.ends
    for name, weights in longer.copy_weights(longer.joint).items():
        assert torch.equal(first[name].half(), longer.copy_weights(plain.joint)[name].half())
        assert torch.equal(weights, ((first[name] + last[name]) / 2).half().float())  # as an adapter is kept
    assert not all(torch.equal(first[name], last[name]) for name in first)


@pytest.mark.parametrize("last_fit", [["dev"], ["dev", "fold"]])
def test_rows_are_scored_before_the_last_fit_learns_them(train, last_fit, monkeypatch):
    monkeypatch.setattr(training, "keep_trained", lambda model: None)  # It would round the last weights.
    plain, fitted = train(fold=1), train(fold=1, last_fit=last_fit)
    assert fitted.saved.record.choices["threshold"] == plain.saved.record.choices["threshold"]
    for name, file in (("fold", "oof"), ("dev", "dev"), ("test", "test")):
        for before, after in zip(plain.saved.per_subtask(), fitted.saved.per_subtask(), strict=True):
            assert before.predictions(file).equals(after.predictions(file)) == (name in last_fit)
        trained_on = labels_in(fitted.stages[-1], fitted, fitted.held_out[name][1]).notna()
        assert trained_on.any() == (name in last_fit)


def test_no_scored_sentence_has_its_spans_trained_on(train, sample):
    scored = sample.splits[1].test["sentence"]
    run = train()
    marked = pd.DataFrame(
        {"sentence": [scored[0].upper(), "Had the kiln been hotter, it would have cracked."]}
    )
    assert run.without_copies(marked, ["test"])["sentence"].tolist() == [marked["sentence"][1]]
    assert not has_copy(run.train[2]["sentence"], scored).any()


def test_further_rows_come_in_turns_and_hold_no_scored_sentence(train, sample, monkeypatch):
    sentences = [sample.splits[1].dev["sentence"][0], "The kiln is hot.", "Had it rained, we'd have stayed."]
    prose = pd.DataFrame({"sentence": sentences, "gold_label": [1, 0, 1]})
    monkeypatch.setattr("ifonly.task.training_prose", lambda: prose)
    monkeypatch.setattr("ifonly.task.unseen_in", lambda split, sentences: sentences)  # the sample shares all
    run = train(fold=1, span_share=0.0, prose_share=0.5, borrowed_share=0.5, epochs=2)
    assert labels_in(run.stages[0], run, prose).fillna(-1).tolist() == [-1, 0, 1]
    assert (
        len(run.borrowed) and not has_copy(run.borrowed["sentence"], pd.concat(run.scored)["sentence"]).any()
    )
    assert len(run.draw_others()) == 1 + round(len(run.borrowed) / 2)


@pytest.mark.parametrize("last_fit", [["test"], ["fold"], ["Dev"]])
def test_the_last_fit_refuses_other_rows(train, last_fit):
    with pytest.raises(IfonlyError, match="can only hold 'dev' and, in a run on a fold, 'fold'"):
        train(last_fit=last_fit)


@pytest.mark.parametrize(("head", "has_graph"), [("mix_cls", True), ("mix_cnn", False), ("ngrams", False)])
def test_a_joint_model_answers_as_its_run_with_any_head(train, tmp_path, sample, head, has_graph):
    run, said = train(head=head, epochs=4, negatives=[], span_share=0.25, keep_weights=True).saved, []
    write_model(tmp_path / "model", dict.fromkeys(["detector", "spans"], run.as_part()), "own")
    accelerate(tmp_path / "model", said.append)
    notice = f"The joint model will run on torch, which is slower: the {head} head has no graph."
    assert said == ([] if has_graph else [notice])
    found = ifonly.load(tmp_path / "model")(sample.splits[1].test["sentence"], split=False)
    expected = run.predictions("test")["probability"]
    assert found.to_frame()["probability"].tolist() == pytest.approx(expected.tolist(), abs=2e-3)
    assert expected.std() > 0.01  # a model that says the same of every sentence would prove nothing
    found = ifonly.load(tmp_path / "model", threshold=1e-12)(sample.splits[2].test["sentence"], split=False)
    assert_same_spans(found.to_frame(), run.per_subtask()[1])
