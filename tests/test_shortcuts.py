"""The exported graphs, and the cascade in front of the detector."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from helpers.backbones import FAMILIES

import ifonly
from ifonly.inference import shortcuts
from ifonly.inference.engines import detect
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.shortcuts import Shortcuts, has_any_cue
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import acceleration, loop
from ifonly.training.export import ExportError, export

RELEASED = Path(__file__).with_name("released")
SENTENCES = ["Yes.", "Had they  asked, she’d have come. 🙂", "word " * 300 + "end"]


@pytest.mark.parametrize(("family", "head"), list(zip(FAMILIES, ["cnn", "cls", "mean", "max"], strict=True)))
@pytest.mark.usefixtures("predictions_in_float32")
def test_a_graph_answers_as_torch_does(tiny_backbone, tmp_path, family, head):
    detector = Detector(Encoder(tiny_backbone(family)), head)
    detector.save(tmp_path)
    export(tmp_path, Detector)
    expected = detect(detector, SENTENCES)
    assert np.allclose(GraphDetector(tmp_path).probabilities(SENTENCES), expected, atol=1e-5)
    assert (tmp_path / "graph.onnx").stat().st_size < 500_000  # the weights are not stored twice


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_stays_close_whatever_the_batch_and_cannot_overflow(tiny_backbone, sample, tmp_path, family):
    loop.seed_everything(0)
    Detector(Encoder(tiny_backbone(family)), "mean").save(tmp_path)
    export(tmp_path, Detector)
    sentences = sample.splits[1].test["sentence"].tolist()
    exact, in_int8 = GraphDetector(tmp_path).probabilities(sentences), GraphDetector(tmp_path, int8=True)
    together = in_int8.probabilities(sentences)
    assert np.abs(together - exact).max() < 0.1 * np.ptp(exact)
    alone = [in_int8.probabilities([sentence])[0] for sentence in sentences]
    assert np.allclose(alone, together, rtol=0, atol=1e-7)
    stored = onnx.load(tmp_path / "int8.onnx", load_external_data=False).graph.initializer
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in stored if tensor.data_type == tensor.INT8]
    # AVX2 adds the products of two neighbouring channels in 16 bits. Each byte of a token can be 0 or 255.
    first, second = (
        np.concatenate([matrix[at::2].ravel() for matrix in weights]).astype(int) for at in (0, 1)
    )
    assert 2**14 < 255 * np.abs([first, second, first + second]).max() < 2**15
    assert np.abs(first).max() > 64


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_threads_follow_the_affinity():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "os.environ['OMP_NUM_THREADS'] = '';"
        "from ifonly.inference.graphs import core_count; print(core_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


def test_a_head_without_a_graph_is_refused(tiny_backbone, tmp_path):
    Detector(Encoder(tiny_backbone()), "mix_cnn").save(tmp_path)
    with pytest.raises(ExportError, match="mix_cnn"):
        export(tmp_path, Detector)


def answering(answers):
    """Make a stand-in for a model. It fails on a sentence that it should not have been asked about."""
    return SimpleNamespace(probabilities=lambda texts: np.array([answers[text] for text in texts]))


def test_each_stage_reads_only_what_the_one_before_left_and_only_the_last_can_say_yes():
    in_int8 = answering({"if far": 0.01, "if near": 0.3, "if sure": 0.99})
    exact = answering({"if near": 0.6, "if sure": 0.4})
    sentences = ["plain", "if far", "if near", "if sure"]
    found = Shortcuts(0.5, True, in_int8).probabilities(sentences, exact.probabilities)
    assert found.tolist() == [0, 0.01, 0.6, 0.4]


def test_counterfactuals_without_an_if_or_a_modal_have_a_cue():
    cued = [
        "The sale was off, had anyone asked.",
        "Were it not for Ana, no show.",
        "Without the map, we were lost.",
        "You needn’t have come.",
        "Absent the storm, the match goes ahead.",
        "Imagine a town with no bridge.",
        "I'da stayed.",
        "In better circumstances, we win.",
    ]
    assert all(map(has_any_cue, cued))
    assert not any(map(has_any_cue, ["We have two cats.", "The idea came to Ida.", "It opens in May."]))


def test_a_model_that_an_earlier_release_accelerated_loses_nothing(tmp_path):
    model = shutil.copytree(RELEASED / "model", tmp_path / "model")
    shutil.copytree(model / "detector", model / "shortcuts" / "student")
    shutil.copy(RELEASED / "shortcuts.json", model / "shortcuts")  # its SVM stops all these sentences
    (model / "speed.json").write_text(json.dumps({"format_version": 2, "shortcuts": {"int8": True}}))
    fast, sentences = ifonly.load(model), ["The shop opens at nine.", "It left at six."]
    assert fast.uses_shortcuts and fast(sentences) == ifonly.load(model, exact=True)(sentences)
    assert all(result.is_counterfactual for result in fast(sentences))


def test_short_cuts_are_checked_used_turned_off_and_dropped(own_model, sample, tmp_path, monkeypatch):
    model, said, dev = shutil.copytree(own_model, tmp_path / "model"), [], sample.splits[1].dev
    acceleration.accelerate(model, said.append, dev)
    assert "positives in dev" in said[-1] and not ifonly.load(model).uses_shortcuts
    monkeypatch.setattr(acceleration, "_FEWEST_POSITIVES", 1)
    acceleration.accelerate(model, said.append, dev)
    assert said[-1].startswith("Short cuts kept") and "short cuts" in (model / "README.md").read_text()
    sentences = sample.splits[1].test["sentence"]
    fast, exact, before = (
        ifonly.load(*how)(sentences, split=False) for how in ((model,), (model, True), (own_model,))
    )
    assert exact == before != fast
    findings = [[result for result in found if result.is_counterfactual] for found in (fast, exact)]
    assert findings[0] == findings[1] != []

    copy = shutil.copytree(own_model, tmp_path / "copy")
    acceleration.copy_shortcuts(model, copy)
    assert ifonly.load(copy)(sentences, split=False) == fast

    monkeypatch.setattr(shortcuts, "_INT8_MARGIN", 1e-9)
    acceleration.accelerate(model, said.append, dev)
    assert said[-1].startswith("Short cuts dropped") and not ifonly.load(model).uses_shortcuts
