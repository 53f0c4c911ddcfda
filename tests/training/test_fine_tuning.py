import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.implied import AS_FINDING, IN_TASK, LONE, offsets_found
from helpers.saved_models import YES
from safetensors.numpy import load_file

import ifonly
from ifonly import task
from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.tables.labels import read_own_labels
from ifonly.text import sentence_key
from ifonly.training import fine_tuning

pytestmark = pytest.mark.filterwarnings("ignore::ifonly.inference.finder.SampleModelWarning")


def record(model):
    return json.loads((model / "model.json").read_text())


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        rows.to_csv(tmp_path / "labels.csv", index=False)
        return tmp_path / "labels.csv"

    return save


def train(folder, spans, *options):
    """Train on variants of the sentences in `spans`."""
    # With more than ten, the variants count as a template, which the split may divide.
    endings = ["", "So it goes.", "Ah well.", "Who knew?", "That is all.", "Never mind."]
    endings += ["Too bad.", "Oh dear.", "Indeed.", "Quite so.", "Alas."]
    rows = [[f"{sentence} {ending}", *offsets] for sentence, offsets in spans.items() for ending in endings]
    pd.DataFrame(rows, columns=["text", *task.OFFSETS]).to_csv(folder / "labels.csv", index=False)
    result = in_process("train", folder / "labels.csv", "--out", folder / "new", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_model_learned_and_its_card_says_from_what(own_model):
    import transformers

    assert record(own_model)["detector"]["dev_scores"]["f1"] > 0.7
    assert record(own_model)["spans"]["dev_scores"]["f1"] > 0.6
    card = (own_model / "README.md").read_text()
    assert "rows of labels.csv" in card and "English" in card
    assert sorted(path.name for path in own_model.parent.iterdir()) == ["labels.csv", "model"]
    assert transformers.AutoModel.from_pretrained(own_model / "detector" / "encoder").config.hidden_size == 32


def test_spans_as_text_and_as_offsets_are_the_same(own_rows, sample, saved):
    by_text = read_own_labels(saved(own_rows))
    offsets = sample.labelled[2].rename(columns={"sentence": "text"})[["text", *OFFSETS]]
    by_offsets = read_own_labels(saved(own_rows[["text"]].merge(offsets, how="left")))
    assert by_text.train.equals(by_offsets.train) and by_text.has_spans


def test_columns_are_found_by_content_or_named(own_rows, saved):
    expected = read_own_labels(saved(own_rows[["text", "label"]]))
    odd = pd.DataFrame({"said": own_rows["text"], "is it?": own_rows["label"].map({0: "No", 1: "yes"})})
    assert read_own_labels(saved(odd)).train.equals(expected.train)
    path = saved(odd.assign(verified=1))
    with pytest.raises(IfonlyError, match="--label-column"):
        read_own_labels(path)
    assert read_own_labels(path, label="is it?").train.equals(expected.train)


def test_dev_shares_no_sentence_with_train_and_repeated_ids_are_reported(own_rows, saved):
    said = []
    labels = read_own_labels(saved(pd.concat([own_rows, own_rows])), say=said.append)
    assert not set(labels.dev["sentence"].map(sentence_key)) & set(labels.train["sentence"].map(sentence_key))
    assert re.search(rf"labels.csv, row {len(own_rows) + 2}: id \w+ is already in row 2", said[-1])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"label": "maybe"}, "row 2: label is 'maybe'"),
        ({"text": " "}, "row 2: text is empty"),
        ({"antecedent": "Had we"}, "row 2: the antecedent 'Had we' is not in the sentence"),
        ({"antecedent": "we"}, "row 2: the antecedent 'we' is in the sentence twice"),
        ({"antecedent": "If we", "label": 0}, "row 2: it has spans, but label"),
        (dict(zip(OFFSETS, (0, 99, -1, -1), strict=True)), "row 2: the offset 99 is past"),
        (
            dict(zip(OFFSETS, (0, 7, -1, -1), strict=True), antecedent="If we"),
            "row 2: the antecedent is 'If we'",
        ),
    ],
)
def test_a_bad_row_is_named(own_rows, saved, row, message):
    first = pd.DataFrame([{"id": "x", "text": YES, "label": 1} | row])
    with pytest.raises(IfonlyError, match=f"labels.csv, {message}"):
        read_own_labels(saved(pd.concat([first, own_rows])))


def test_a_single_class_and_too_few_rows_are_refused(own_rows, saved):
    with pytest.raises(IfonlyError, match=r"labels\.csv has a single class"):
        read_own_labels(saved(own_rows[own_rows["label"] == 1]))
    with pytest.raises(IfonlyError, match=r"labels\.csv has too few rows to split"):
        read_own_labels(saved(own_rows.groupby("label").head(3)))


def test_labels_alone_give_a_detector_and_from_a_model_keep_its_spans(
    own_rows, own_model, tiny_backbone, saved, tmp_path
):
    train = ["train", saved(own_rows[["text", "label"]]), "--out", tmp_path / "new", "--epochs", "2"]
    result = in_process(*train, "--backbone", tiny_backbone("bert"), "--learning-rate", "5e-3")
    assert re.search(r"Detector, on dev\n.*F1 +\d+\.\d\d", result.stdout, re.DOTALL)
    [found] = ifonly.load(tmp_path / "new")(YES)
    assert found.is_counterfactual and found.antecedent is None

    assert "--force" in in_process(*train, "--from", own_model).stderr
    assert in_process(*train, "--from", own_model, "--force").returncode == 0
    assert ifonly.load(tmp_path / "new")(YES)[0].antecedent == ifonly.load(own_model)(YES)[0].antecedent
    assert record(tmp_path / "new")["spans"] == record(own_model)["spans"]


def test_spans_alone_keep_the_earlier_detector(own_rows, own_model, saved, tmp_path):
    path = saved(own_rows[own_rows["label"] == 1].drop(columns="label"))
    result = in_process("train", path, "--out", tmp_path / "new", "--from", own_model, "--epochs", "1")
    assert "Spans, on dev" in result.stdout and "Detector" not in result.stdout
    assert record(tmp_path / "new")["detector"] == record(own_model)["detector"]


def test_a_folder_of_other_files_is_never_replaced(own_rows, saved, tmp_path):
    result = in_process("train", saved(own_rows), "--out", tmp_path, "--force")
    assert "is not a saved model" in result.stderr and (tmp_path / "labels.csv").is_file()


def test_force_replaces_the_models_files_and_no_others(own_rows, own_model, tiny_backbone, saved, tmp_path):
    out = shutil.copytree(own_model, tmp_path / "model")
    names = ["README.md", "notes/ideas.txt", "spans/errors.csv", "../model.unfinished/best.safetensors"]
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(f"My own {name}")
    train = ["train", saved(own_rows[["text", "label"]]), "--out", out, "--force", "--epochs", "1"]
    assert in_process(*train, "--backbone", tiny_backbone("bert"), "--lora-rank", "2").returncode == 0
    assert in_process("accelerate", out).returncode == 0
    assert [(out / name).read_text() for name in names] == [f"My own {name}" for name in names]
    assert "spans" not in record(out) and not list(out.glob("*/encoder"))
    assert [path.name for path in (tmp_path / "model.unfinished").iterdir()] == ["best.safetensors"]


def test_training_needs_neither_spacy_nor_jupyter():
    program = "import sys, ifonly.commands.train, ifonly.training.fine_tuning; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"spacy", "IPython", "papermill"} & set(loaded)


def test_an_interrupted_training_goes_on(own_rows, tiny_backbone, saved, tmp_path, monkeypatch):
    train = ["train", saved(own_rows[["text", "label"]]), "--out", tmp_path / "new", "--epochs", "1"]
    train += ["--backbone", tiny_backbone("bert")]

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fine_tuning, "write_model", interrupt)
        assert in_process(*train).returncode == 130
    assert not (tmp_path / "new").exists()
    assert "Going on from a checkpoint" in in_process(*train).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.csv", "new"]


def test_the_recipes_options_reach_the_model(own_rows, own_model, tiny_backbone, saved, tmp_path):
    train = ["train", saved(own_rows[["text", "label"]]), "--out", tmp_path / "new", "--epochs", "1"]
    assert "Give --dropout or --from" in in_process(*train, "--from", own_model, "--dropout", "0.2").stderr
    train += ["--backbone", tiny_backbone("bert")]
    assert "--dropout" in in_process(*train, "--dropout", "1").stderr
    assert "layer_decay is 2.0" in in_process(*train, "--layer-decay", "2").stderr
    assert (
        in_process(*train, "--dropout", "0.2", "--frozen-layers", "1", "--layer-decay", "0.5").returncode == 0
    )
    encoder = tmp_path / "new" / "detector" / "encoder"
    assert json.loads((encoder / "config.json").read_text())["hidden_dropout_prob"] == 0.2
    before, after = (load_file(folder / "model.safetensors") for folder in (tiny_backbone("bert"), encoder))
    lowest, top = (f"encoder.layer.{layer}.output.dense.weight" for layer in (0, 1))
    assert (before[lowest] == after[lowest]).all() and (before[top] != after[top]).any()


def test_a_decoder_is_refused_for_spans_before_anything_trains(
    own_rows, tiny_backbone, saved, tmp_path, monkeypatch
):
    monkeypatch.delattr(fine_tuning.loop, "train")
    result = in_process(
        "train", saved(own_rows), "--out", tmp_path / "new", "--backbone", tiny_backbone("gpt2")
    )
    assert "is a decoder, so it cannot mark spans" in result.stderr


@pytest.mark.parametrize("umask", [0o002, 0o077])
@pytest.mark.parametrize("rank", ["0", "2"])
def test_every_saved_file_follows_the_umask(
    own_rows, own_model, tiny_backbone, saved, tmp_path, monkeypatch, umask, rank
):
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    train = ["train", saved(own_rows[["text", "label"]][::4]), "--out", tmp_path / "new", "--epochs", "1"]
    train += ["--from", own_model] if rank == "0" else ["--backbone", tiny_backbone(), "--lora-rank", rank]
    before = os.umask(umask)
    try:
        assert in_process(*train).returncode == 0
        ifonly.load(tmp_path / "new")
    finally:
        os.umask(before)
    paths = [*tmp_path.glob("new/**/*"), *tmp_path.glob("cache/models/*/assembled/**/*")]
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o777 & ~umask, 0o666 & ~umask}


def test_train_says_why_a_gpu_is_unused(own_rows, tiny_backbone, saved, tmp_path, monkeypatch):
    monkeypatch.setattr("ifonly.models.device.why_gpu_is_unused", lambda: "The driver is old.")
    monkeypatch.delenv("IFONLY_DEVICE", raising=False)
    train = ["train", saved(own_rows[["text", "label"]][::4]), "--out", tmp_path / "new", "--epochs", "1"]
    result = in_process(*train, "--backbone", tiny_backbone())
    assert result.stderr.count("The driver is old. The CPU is used") == 1


def test_train_learns_implied_antecedents_from_a_table(tiny_backbone, tmp_path):
    rows = AS_FINDING | {"It rains.": [-1] * 4}
    train(tmp_path, rows, "--backbone", tiny_backbone(), "--learning-rate", "5e-3", "--epochs", "20")
    assert offsets_found(tmp_path / "new") == AS_FINDING
    assert ifonly.load(tmp_path / "new").record["spans"]["dev_scores"]["exact_match"] == 1


def test_a_table_in_the_tasks_convention_is_scored_so_and_unteaches_nothing(implied_model, tmp_path):
    train(tmp_path, IN_TASK, "--from", implied_model, "--learning-rate", "2e-3", "--epochs", "15")
    assert offsets_found(tmp_path / "new") == AS_FINDING
    assert ifonly.load(tmp_path / "new").record["spans"]["dev_scores"]["exact_match"] == 1


def test_a_model_with_four_pointers_goes_on_marking_antecedents(own_model, tmp_path):
    assert "always marks an antecedent" in train(tmp_path, AS_FINDING, "--from", own_model, "--epochs", "1")
    assert ifonly.load(tmp_path / "new", threshold=1e-6)(LONE)[0].antecedent


def test_train_makes_an_adapter_on_request(own_rows, tiny_backbone, tmp_path):
    own_rows[["text", "label"]].to_csv(tmp_path / "labels.csv", index=False)
    options = [
        "--backbone",
        tiny_backbone("bert"),
        "--lora-rank",
        "2",
        "--learning-rate",
        "1e-2",
        "--epochs",
        "2",
    ]
    assert in_process("train", tmp_path / "labels.csv", "--out", tmp_path / "new", *options).returncode == 0
    assert (
        json.loads((tmp_path / "new" / "detector" / "adapter" / "adapter_config.json").read_text())["r"] == 2
    )
    with pytest.warns(UserWarning, match="sample"):
        assert ifonly.load(tmp_path / "new")(YES)[0].is_counterfactual
