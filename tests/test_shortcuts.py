"""The exported graphs, and the cascade in front of the detector."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
from helpers.backbones import FAMILIES

import ifonly
from ifonly.inference.graphs import GraphDetector
from ifonly.inference.shortcuts import Shortcuts, WordGate, word_ngrams
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import acceleration, distillation, loop
from ifonly.training.export import ExportError, export

SENTENCES = ["Yes.", "Had they  asked, she’d have come. 🙂", "word " * 300]


@pytest.mark.parametrize(("family", "head"), list(zip(FAMILIES, ["cnn", "cls", "mean", "max"], strict=True)))
@pytest.mark.usefixtures("predictions_in_float32")
def test_a_graph_answers_as_torch_does(tiny_backbone, tmp_path, family, head):
    detector = Detector(Encoder(tiny_backbone(family)), head)
    detector.save(tmp_path)
    export(tmp_path, Detector)
    expected = detector.probabilities(SENTENCES)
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
        "from ifonly.inference.sessions import core_count; print(core_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


def test_a_head_without_a_graph_is_refused(tiny_backbone, tmp_path):
    Detector(Encoder(tiny_backbone()), "mix_cnn").save(tmp_path)
    with pytest.raises(ExportError, match="mix_cnn"):
        export(tmp_path, Detector)


def test_ngrams_come_once_each_and_in_a_fixed_order():
    assert word_ngrams("If if’") == ["if", "'", "if if", "if '", "if if '"]


def student_of(answers):
    return SimpleNamespace(
        threshold=0.5, probabilities=lambda texts: np.array([answers[text] for text in texts])
    )


def test_each_stage_reads_only_what_the_one_before_left_and_a_cue_passes_the_gate():
    gate = WordGate({"had": 2.0, "wish": -9.0}, bias=-1.0)
    student = student_of({"had sure": 0.99, "had unsure": 0.6, "I wish": 0.02})
    detector = student_of({"had sure": 0.12, "had unsure": 0.3}).probabilities
    found = Shortcuts(gate, student, 0.0, (0.1, 0.9)).probabilities(
        ["plain", "had sure", "had unsure", "I wish"], detector
    )
    assert found[0] < 1e-3 and found[1:].tolist() == [0.12, 0.3, 0.02]  # the student flags nothing alone


def test_a_sentence_without_any_cue_needs_more_to_pass_the_gate():
    gate = WordGate({"picked": 2.0}, bias=-0.5, no_cue_penalty=1.0)
    assert gate.scores(["We left.", "We might leave.", "id picked it"]).tolist() == [-1.5, -0.5, 0.5]


@pytest.mark.parametrize(("changed", "agrees"), [(1, True), (2, False)])
def test_one_verdict_alone_cannot_fail_the_check(changed, agrees):
    assert distillation.Check(1500, 174, changed, 0.889, 0.885, 0.0, 1.0).agrees == agrees


@pytest.mark.parametrize(("noise", "agrees"), [(0.01, True), (30, False)])
def test_only_short_cuts_that_agree_with_the_detector_pass(noise, agrees):
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 3, 500)
    dev = pd.DataFrame({"sentence": [f"s{n}" for n in range(500)], "gold_label": (logits > 0).astype(int)})
    guesses = 1 / (1 + np.exp(-logits - rng.normal(0, noise, 500)))
    student = student_of(dict(zip(dev["sentence"], guesses, strict=True)))
    gate = WordGate(dict(zip(dev["sentence"], logits, strict=True)), 0.0)
    _, check = distillation.fastest_agreeing(gate, student, dev, 1 / (1 + np.exp(-logits)))
    assert check.agrees == agrees and (check.detector_share < check.flagged / 500 + 0.12) == agrees


@pytest.mark.usefixtures("predictions_in_float32")
def test_short_cuts_are_built_used_turned_off_and_dropped(own_model, sample, tmp_path, monkeypatch):
    model, said = shutil.copytree(own_model, tmp_path / "model"), []
    student = str(own_model / "detector" / "encoder")
    monkeypatch.setattr(distillation, "_RECIPE", distillation.loop.Recipe(1e-3, 1e-2, checkpoint_margin=1))
    acceleration.accelerate_on_task(model, said.append, sample, student)
    assert said[-1].startswith("Short cuts kept") and "short cuts" in (model / "README.md").read_text()
    sentences = sample.splits[1].test["sentence"]
    fast, exact, before = (
        ifonly.load(*how)(sentences, split=False) for how in ((model,), (model, True), (own_model,))
    )
    assert exact == before != fast
    # On dev, the short cuts change exactly the verdicts that their check has counted.
    dev, check = sample.splits[1].dev["sentence"], json.loads((model / "speed.json").read_text())["shortcuts"]
    with_them, without = (ifonly.load(model, exact)(dev, split=False).to_frame() for exact in (False, True))
    changed = (with_them["is_counterfactual"] != without["is_counterfactual"]).sum()
    assert changed == check["changed"] <= 0.03 * check["flagged"] and check["int8"]
    flagged = with_them["is_counterfactual"]
    assert flagged.any() and np.allclose(
        with_them["probability"][flagged], without["probability"][flagged], atol=0.05
    )
    # A lower threshold needs the detector's word on the sentences that the short cuts would stop.
    lower = ifonly.load(model, threshold=1e-9)(dev, split=False).to_frame()
    assert np.allclose(lower["probability"], without["probability"], atol=0.05)

    copy = shutil.copytree(own_model, tmp_path / "copy")
    acceleration.copy_shortcuts(model, copy)
    assert ifonly.load(copy)(sentences, split=False) == fast

    monkeypatch.setattr(distillation, "_MOST_CHANGED", -1)
    acceleration.accelerate_on_task(model, said.append, sample, student)
    assert said[-1].startswith("Short cuts dropped") and not ifonly.load(model).uses_shortcuts
    assert json.loads((model / "speed.json").read_text())["shortcuts"] is None
