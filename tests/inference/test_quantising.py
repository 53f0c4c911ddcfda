import numpy as np
import onnx
import pytest
import torch
from helpers.backbones import DECODERS, FAMILIES
from helpers.saved_models import OF_ALL_LENGTHS

from ifonly.inference.exported import GraphDetector
from ifonly.models.batching import collate
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import loop
from ifonly.training.onnx_export import export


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
    exact, in_int8 = (GraphDetector(tmp_path, int8).probabilities(OF_ALL_LENGTHS) for int8 in (False, True))
    assert np.abs(in_int8 - exact).max() < 0.1 * np.ptp(exact)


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
