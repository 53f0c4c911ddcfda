"""The exported graphs, and the cascade in front of the detector."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from helpers import paths
from helpers.backbones import DECODERS, FAMILIES

import ifonly
from ifonly.inference.detections import Detection, probabilities_of
from ifonly.inference.engines import detect
from ifonly.inference.exported import GraphDetector, GraphPointers
from ifonly.inference.shortcuts import Shortcuts, has_any_cue, open_shortcuts
from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.joint import Joint
from ifonly.training import acceleration, loop
from ifonly.training.export import ExportError, export

RELEASED = paths.RELEASED
SENTENCES = ["Yes.", "Had they  asked, she’d have come. 🙂", "word " * 300 + "end"]


@pytest.mark.parametrize(
    ("family", "head"),
    list(zip(FAMILIES + DECODERS, ["cnn", "cls", "mean", "max", "cls", "cls"], strict=True)),
)
@pytest.mark.usefixtures("predictions_in_float32")
def test_a_graph_answers_as_torch_does(tiny_backbone, tmp_path, family, head):
    detector = Detector(Encoder(tiny_backbone(family)), head)
    detector.save(tmp_path)
    export(tmp_path)
    expected = probabilities_of(detect(detector, SENTENCES))
    assert np.allclose(GraphDetector(tmp_path).probabilities(SENTENCES), expected, atol=1e-5)
    assert (tmp_path / "graph.onnx").stat().st_size < 500_000  # the weights are not stored twice


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_stays_close_whatever_the_batch_and_cannot_overflow(tiny_backbone, sample, tmp_path, family):
    loop.seed_everything(0)
    Detector(Encoder(tiny_backbone(family)), "mean").save(tmp_path)
    export(tmp_path)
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


@pytest.mark.parametrize("family", DECODERS)
def test_a_decoder_answers_alike_in_int8(tiny_backbone, tmp_path, family):
    Detector(Encoder(tiny_backbone(family))).save(tmp_path)
    export(tmp_path)
    exact, in_int8 = (GraphDetector(tmp_path, int8).probabilities(SENTENCES) for int8 in (False, True))
    assert np.abs(in_int8 - exact).max() < 0.1 * np.ptp(exact)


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
        export(tmp_path)


def answering(answers):
    """Make a stand-in for a model. It fails on a sentence that it should not have been asked about."""
    return SimpleNamespace(detect=lambda texts: [Detection(answers[text]) for text in texts])


def test_only_sentences_with_a_cue_are_read_and_only_close_calls_twice():
    in_int8 = answering({"if far": 0.01, "if just below": 0.45, "if just above": 0.55, "if sure": 0.99})
    exact = answering({"if just below": 0.51, "if just above": 0.49})
    sentences = ["plain", "if far", "if just below", "if just above", "if sure"]
    found = probabilities_of(Shortcuts(0.5, True, in_int8).detect(sentences, exact.detect))
    assert found.tolist() == [0, 0.01, 0.51, 0.49, 0.99]


@pytest.fixture(scope="module")
def with_exit(tiny_backbone, tmp_path_factory):
    """A tiny joint model with an exit after its first layer, and the folder that holds its graph."""
    loop.seed_everything(0)
    joint, folder = Joint(Encoder(tiny_backbone("bert")), {}, {}).eval(), tmp_path_factory.mktemp("exit")
    joint.head["exit_1"] = torch.nn.Linear(joint.encoder.width, 1)
    joint.save(folder)
    export(folder)
    return joint, folder


def test_the_sentences_below_the_exit_stop_there_and_the_others_read_on(with_exit, sample):
    (joint, folder), sentences = with_exit, sample.splits[1].dev["sentence"].tolist()[:30]
    batches = [collate([example], torch.device("cpu")) for example in joint.detector.examples(sentences)]
    with torch.no_grad():
        scores = [joint.head["exit_1"](joint.encoder(batch, every_layer=True)[0]) for batch in batches]
    expected = np.array([tokens.max().sigmoid() for tokens in scores])
    early, whole = (GraphDetector(folder, True, below).probabilities(sentences) for below in (1, 0))
    assert np.abs(early - expected).max() < 0.1 * np.ptp(expected)
    exact = GraphDetector(folder).probabilities(sentences)
    assert np.abs(whole - exact).max() < 0.1 * np.ptp(exact)
    middle = np.median(early)
    found = GraphDetector(folder, True, middle).probabilities(sentences)
    assert np.allclose(found, np.where(early < middle, early, whole), rtol=0, atol=1e-7)


def test_a_lower_threshold_turns_the_cues_and_the_exit_off(with_exit):
    detector, allowed = GraphDetector(with_exit[1]), {"int8": True, "cues": True, "exit_below": 1}
    whole = GraphDetector(with_exit[1], int8=True).probabilities(SENTENCES).tolist()
    own, lower = (
        probabilities_of(open_shortcuts(detector, threshold, allowed).detect(SENTENCES, detector.detect))
        for threshold in (detector.threshold, 0.01)
    )
    assert own[0] == 0 and lower.tolist() == whole


def test_both_halves_in_int8_are_made_again_if_one_is_damaged_or_outdated(with_exit, tmp_path):
    def cut_off(path):
        os.truncate(path, 100)

    def outdate(path):
        graph = onnx.load(path, load_external_data=False)
        graph.model_version = 0
        path.write_bytes(graph.SerializeToString())

    folder = shutil.copytree(with_exit[1], tmp_path / "part")
    GraphDetector(folder, int8=True)
    for path, spoil in ((folder / "exit.onnx", cut_off), (folder / "int8.onnx", outdate)):
        whole = path.read_bytes()
        spoil(path)
        GraphDetector(folder, int8=True)
        assert path.read_bytes() == whole


@pytest.mark.parametrize(("lead", "is_kept"), [(2.0, True), (0.1, False)])
def test_spans_from_int8_are_kept_only_if_they_are_no_close_call(with_exit, lead, is_kept):
    pointers, sentence = GraphPointers(with_exit[1]), "If we had left, we would have won."
    detections = GraphDetector(with_exit[1], int8=True).detect([sentence])
    logits = detections[0].span_logits[0].logits
    logits[:] = 0
    logits[range(4), [1, 3, 6, 8]] = 20
    logits[1, 4] = 20 - lead
    assert (pointers.candidates([sentence], detections) != pointers.candidates([sentence])) == is_kept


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
    exact = ifonly.load(model, exact=True)(sentences)
    assert fast.uses_shortcuts and [row.offsets for row in fast(sentences)] == [row.offsets for row in exact]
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
    findings = [[(row.is_counterfactual, row.offsets) for row in found] for found in (fast, exact)]
    assert findings[0] == findings[1] and any(verdict for verdict, _ in findings[0])

    copy = shutil.copytree(own_model, tmp_path / "copy")
    acceleration.copy_shortcuts(model, copy)
    assert ifonly.load(copy)(sentences, split=False) == fast

    monkeypatch.setattr(Shortcuts, "detect", lambda _, sentences, exact: [Detection(0.0)] * len(sentences))
    acceleration.accelerate(model, said.append, dev)
    assert said[-1].startswith("Short cuts dropped") and not ifonly.load(model).uses_shortcuts
