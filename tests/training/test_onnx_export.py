import shutil

import numpy as np
import pytest
from helpers.backbones import DECODERS, FAMILIES, rename_weights
from helpers.saved_models import OF_ALL_LENGTHS

from ifonly.inference.detections import probabilities_of
from ifonly.inference.engines import detect
from ifonly.inference.exported import GraphDetector
from ifonly.inference.parts import has_graph
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training.onnx_export import ExportError, export


@pytest.fixture
def backbone(tiny_backbone, tmp_path):
    return shutil.copytree(tiny_backbone("bert"), tmp_path / "backbone")


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_a_bert_with_the_hubs_old_names_can_be_exported(backbone, tmp_path, lora_rank):
    def as_on_the_hub(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    rename_weights(backbone, as_on_the_hub)
    Detector(Encoder(backbone, lora_rank=lora_rank)).save(tmp_path / "detector")
    export(tmp_path / "detector")
    assert has_graph(tmp_path / "detector")


@pytest.mark.parametrize(
    ("family", "head"),
    list(zip(FAMILIES + DECODERS, ["cnn", "cls", "mean", "max", "cls", "cls"], strict=True)),
)
@pytest.mark.usefixtures("predictions_in_float32")
def test_a_graph_answers_as_torch_does(tiny_backbone, tmp_path, family, head):
    detector = Detector(Encoder(tiny_backbone(family)), head)
    detector.save(tmp_path)
    export(tmp_path)
    expected = probabilities_of(detect(detector, OF_ALL_LENGTHS))
    assert np.allclose(GraphDetector(tmp_path).probabilities(OF_ALL_LENGTHS), expected, atol=1e-5)
    assert (tmp_path / "graph.onnx").stat().st_size < 500_000  # the weights are not stored twice


def test_a_head_without_a_graph_is_refused(tiny_backbone, tmp_path):
    Detector(Encoder(tiny_backbone()), "mix_cnn").save(tmp_path)
    with pytest.raises(ExportError, match="mix_cnn"):
        export(tmp_path)
