"""The notebooks that fine-tune an encoder: the starter, a reader's own head, folds, and a table as data."""

import json

import pandas as pd
import pytest
import torch
import transformers
from helpers.by_hand import run_by_hand
from helpers.in_process_runs import load_dataset_once
from helpers.notebook_cells import definitions

from ifonly import models, places, task
from ifonly.errors import IfonlyError
from ifonly.models.batching import collate

LEARNS = {"learning_rate": 5e-3, "epochs": 4, "batch_size": 16}
BRIEF = {"frozen_layers": 1, "epochs": 1, "negatives": [10, 5, 5]}


@pytest.fixture
def run(tmp_path, monkeypatch, tiny_backbone):
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    monkeypatch.setattr("ifonly.runs.current.load_dataset", load_dataset_once)
    return lambda name, **parameters: run_by_hand(name, backbone=str(tiny_backbone()), **parameters)


@pytest.fixture
def labels_only(own_rows, tmp_path):
    own_rows[["text", "label"]].to_csv(tmp_path / "labels.csv", index=False)
    return str(tmp_path / "labels.csv")


def test_the_starter_is_short_apart_from_the_shared_setup_cell():
    cells = json.loads((places.notebooks_dir() / "00_starter.ipynb").read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert sum(len(cell["source"]) for cell in code if "setup" not in cell["metadata"].get("tags", [])) < 100


def test_the_starter_learns_without_its_fold_and_writes_both_zips(run, sample):
    starter = run("00_starter", fold=3, run_name="first", **LEARNS)
    assert starter.saved.name == "first+fold=3"
    for subtask, folder in enumerate(starter.saved.per_subtask(), start=1):
        held_out = task.without_fold(sample.splits[subtask].train, 3)[1]
        assert folder.submission.is_file() and folder.record.dev_scores["f1"] > 0.6
        assert folder.predictions("oof")["sentenceID"].tolist() == held_out["sentenceID"].tolist()
    trained_on = pd.concat(batch for batches in starter.batches_by_epoch for batch in batches)
    assert not set(trained_on["sentence"]) & set(starter.held_out["sentence"])


def test_the_starter_takes_no_fused_attention_and_no_kernels_from_the_hub(tiny_backbone, monkeypatch):
    folder, asked = tiny_backbone(), {}
    load = transformers.AutoModel.from_pretrained
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda name, **how: asked.update(how) or load(name, **how)
    )
    definitions("00_starter").Classifier(folder)
    assert (asked["attn_implementation"], asked["use_kernels"]) == ("eager", False)


def test_the_starters_rule():
    find_offsets = definitions("00_starter").find_offsets
    assert find_offsets("If we had left, we would be home.") == (0, 13, 16, 31)
    assert find_offsets("I wish it had rained.") == (2, 19, -1, -1)
    assert find_offsets("It should have rained.") == (0, 21, -1, -1)


@pytest.mark.parametrize(
    ("notebook", "parameters"),
    [("00_starter", {"epochs": 1}), ("04_transformer", BRIEF), ("16_leaders", BRIEF | {"lora_rank": 0})],
)
def test_labels_without_spans_give_a_run_of_subtask_1(run, labels_only, notebook, parameters):
    saved = run(notebook, data_dir=labels_only, fold=1, **parameters).saved
    assert [folder.record.subtask for folder in saved.per_subtask()] == [1]
    assert "fold_chose" not in saved.record.choices


@pytest.mark.parametrize(
    ("notebook", "parameters"), [("14_joint", {}), ("04_transformer", {"borrowed_positives": 5})]
)
def test_what_takes_spans_says_so(run, labels_only, notebook, parameters):
    with pytest.raises(IfonlyError, match="subtask 2"):
        run(notebook, data_dir=labels_only, **BRIEF, **parameters)


def test_a_fold_reaches_neither_the_prefilter_nor_the_trigrams_nor_the_borrowed_positives(run, sample):
    done = run("04_transformer", **BRIEF | {"epochs": 2}, fold=2, head="ngrams", borrowed_positives=999)
    rest, held_out = task.without_fold(sample.splits[1].train, 2)
    assert len(done.prefilter.training_scores) == len(rest)
    assert done.detector.trigrams == models.commonest_trigrams(rest["sentence"])
    assert task.has_copy(sample.splits[2].train["sentence"], held_out["sentence"]).any()  # it could leak
    trained_on = {tuple(example["input_ids"]) for epoch in done.examples_by_epoch for example in epoch}
    assert not trained_on & {tuple(row["input_ids"]) for row in done.detector.examples(held_out["sentence"])}
    assert done.saved.record.choices["fold_chose"] == "the checkpoint"


def test_a_head_from_a_cell_learns_and_ignores_padding(run):
    done = run("04_transformer", head="attention", frozen_layers=0, negatives=[], **LEARNS)
    assert isinstance(done.detector.head, done.AttentionHead) and done.saved.record.dev_scores["f1"] > 0.6
    detector, cpu = done.detector.cpu(), torch.device("cpu")
    examples = detector.examples(["No.", "If only they had come to see the old mill."])
    torch.testing.assert_close(detector(collate(examples, cpu))[:1], detector(collate(examples[:1], cpu)))


@pytest.mark.parametrize(
    ("notebook", "parameters"),
    [
        ("04_transformer", {"head": "attention"}),
        ("04_transformer", {"dense_layer": False}),
        ("09_spans_qa", {"queries": "name"}),
    ],
)
def test_a_model_that_predict_cannot_load_keeps_its_weights_only_for_submit(run, notebook, parameters):
    saved = run(notebook, keep_weights=True, **parameters, **BRIEF).saved
    assert saved.trained_files and not saved.weights.exists()
