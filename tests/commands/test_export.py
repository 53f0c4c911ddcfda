"""`ifonly export`, and what plain transformers makes of its folder."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from helpers import paths
from helpers.commands import in_process
from helpers.saved_models import NO, YES, contents, write_vote
from huggingface_hub import ModelCard

import ifonly
from ifonly import models
from ifonly.files import new_file_mode
from ifonly.inference.parts import file_sizes
from ifonly.inference.record import Part, write_model
from ifonly.runs import transformers_export
from ifonly.runs.folders import RunFolder

pytestmark = pytest.mark.usefixtures("predictions_in_float32")

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
SHORT = [
    YES,
    NO,
    "“Had they asked, she’d have come.” 🙂",
    f"{SPACES}I wish{SPACES}the cafe\u0301 were open. ",
]
LONG = "If only we had known. " * 120
WITHOUT_IFONLY = """
import json, sys
sys.modules["ifonly"] = sys.modules["peft"] = None
from transformers import pipeline
print(json.dumps(pipeline("text-classification", sys.argv[1], truncation=True)(json.load(sys.stdin))))
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))


def save_model(folder, backbone, lora_rank=0, is_joint=False, name=None, data="task"):
    """Save a detector with random weights, whose threshold is far from 0.5 and flags half of SHORT."""
    torch.manual_seed(0)
    encoder = models.Encoder(backbone, lora_rank=lora_rank)
    model = models.Joint(encoder, {}, {}) if is_joint else models.Detector(encoder)
    detector = model.detector if is_joint else model
    with torch.no_grad():
        for module in encoder.modules():
            if isinstance(module, torch.nn.Linear) and module.weight.requires_grad:
                module.weight.normal_(std=0.3)  # a new adapter changes nothing
        detector.head.layers[2].bias += 1
    detector.max_length, detector.threshold = 32, float(np.median(detector.probabilities(SHORT)))
    model.save(folder / "weights")
    part = Part(folder / "weights", "run", {"backbone": name or str(backbone)}, {"f1": 0.75}, "")
    write_model(folder / "model", dict.fromkeys(["detector", "spans"][: 1 + is_joint], part), data)
    return folder / "model"


def export(model, *options, output="exported"):
    return in_process("export", model, "--output", output, *options)


def assert_refused(result, reason):
    assert result.returncode == 2 and reason in result.stderr, result.stderr


@pytest.fixture(scope="module")
def saved(tmp_path_factory, tiny_backbone):
    folder = tmp_path_factory.mktemp("saved")
    return save_model(
        folder, tiny_backbone("bert"), is_joint=True, name="google-bert/bert-base-cased", data="sample"
    )


@pytest.mark.parametrize(
    ("family", "lora_rank", "is_joint"),
    [
        ("bert", 0, True),
        ("bert", 2, False),
        ("roberta", 0, False),
        ("roberta", 2, True),
        ("albert", 0, False),
    ],
)
def test_the_pipeline_gives_ifonlys_labels_and_probabilities(
    tmp_path, tiny_backbone, family, lora_rank, is_joint
):
    model = save_model(tmp_path, tiny_backbone(family), lora_rank, is_joint)
    result = export(model)
    assert result.returncode == 0 and not result.stderr, result.stderr
    pipeline = transformers.pipeline("text-classification", "exported", truncation=True, device="cpu")
    *found, _ = rows = pipeline([*SHORT, LONG], batch_size=3)
    expected = ifonly.load(model, exact=True)(SHORT, split=False, spans=False)
    labels = [row["label"] for row in found]
    assert labels == ["counterfactual" if row.is_counterfactual else "other" for row in expected]
    assert set(labels) == {"counterfactual", "other"}
    s = np.array([row["score"] if row["label"] == "counterfactual" else 1 - row["score"] for row in rows])
    t = pipeline.model.config.threshold
    truncated = models.Detector.load(model.with_name("weights")).probabilities([LONG])[0]
    probabilities = [row.probability for row in expected] + [truncated]
    assert s * t / (s * t + (1 - s) * (1 - t)) == pytest.approx(probabilities, abs=1e-4)
    assert not any(str(tmp_path.parent).encode() in file for file in contents(tmp_path / "exported").values())


def test_it_loads_without_ifonly_and_has_a_card_and_normal_permissions(saved, tmp_path):
    assert "Expect many errors" in export(saved).stderr
    command = [sys.executable, "-c", WITHOUT_IFONLY, "exported"]
    printed = subprocess.run(command, input=json.dumps(SHORT), capture_output=True, text=True, check=True)
    detector = models.Detector.load(saved / "joint")
    flags = [row["label"] == "counterfactual" for row in json.loads(printed.stdout)]
    assert flags == list(detector.probabilities(SHORT) >= detector.threshold)
    card = ModelCard.load(tmp_path / "exported" / "README.md")
    assert card.data.base_model == "google-bert/bert-base-cased"
    for fact in ("model-labelled sample", "Expect many errors", "F1 75.0", f"{detector.threshold:.6g}"):
        assert fact in card.text
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "exported").iterdir()} == {new_file_mode()}


def test_a_run_is_found_by_its_folder_or_its_name(saved, tmp_path):
    run = tmp_path / "out" / "mine" / "runs" / "joint+seed=1"
    released = paths.RELEASED / "67bc6ac" / "runs" / run.name
    shutil.copytree(released, run, ignore=shutil.ignore_patterns("weights"))
    assert_refused(export(run), "it has no weights/")
    shutil.copytree(saved.with_name("weights"), run / "weights")
    RunFolder.open(run).update_record(weight_files=file_sizes(run / "weights"))
    by_folder = export(run)
    assert by_folder.returncode == 0 and f"Warning: {run} is " in by_folder.stderr, by_folder.stderr
    assert export(run.name, "--profile", "mine", "--out", "out", output="named").returncode == 0
    assert contents(tmp_path / "named") == contents(tmp_path / "exported")
    assert_refused(export("nameless", "--out", "out"), "No saved model is called nameless")


def test_another_head_a_vote_and_another_backbone_are_refused_by_name(saved, tmp_path, tiny_backbone):
    write_vote(tmp_path / "vote", dict.fromkeys("ab", saved / "joint"))
    assert_refused(export("large"), "its head is mean")
    assert_refused(export("vote"), "it is a vote")
    assert_refused(export(save_model(tmp_path, tiny_backbone("xlnet"))), "of the type xlnet")
    assert not (tmp_path / "exported").exists()


def test_only_an_unchanged_export_is_replaced_without_force(saved, tmp_path):
    assert export(saved).returncode == export(saved).returncode == 0
    before = contents(tmp_path / "exported")
    (notes := tmp_path / "exported" / "notes.txt").write_text("mine")
    assert_refused(export(saved), "add --force")
    assert notes.read_text() == "mine"
    assert export(saved, "--force").returncode == 0 and contents(tmp_path / "exported") == before


def test_not_even_force_replaces_the_model_its_backbone_or_the_current_folder(tmp_path, tiny_backbone):
    backbone = shutil.copytree(tiny_backbone("bert"), tmp_path / "backbone")
    model = save_model(tmp_path / "mine", backbone, lora_rank=2)
    before = contents(tmp_path)
    for output in (".", model, model.parent, model / "detector"):
        assert_refused(export(model, "--force", output=output), "overlaps the model")
    assert_refused(export(model, "--force", output=backbone), "holds the model's backbone")
    assert_refused(export(model, "--force", output=backbone / "config.json"), "is a file")
    assert contents(tmp_path) == before


def test_a_copy_that_gives_other_logits_is_not_written(saved, tmp_path, monkeypatch):
    convert = transformers_export._as_classifier
    monkeypatch.setattr(transformers_export, "_as_classifier", lambda model, cutoff: convert(model, -cutoff))
    (tmp_path / "exported").mkdir()
    (tmp_path / "exported" / "notes.txt").write_text("mine")
    assert_refused(export(saved, "--force"), "other logits")
    assert contents(tmp_path) == {"exported/notes.txt": b"mine"}
