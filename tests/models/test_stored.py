import json
import shutil

import pytest
from helpers.tiny_training import SENTENCES, trained
from huggingface_hub import constants

from ifonly.errors import IfonlyError
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.models.heads import HEADS


def test_a_stored_model_predicts_the_same(tiny_backbone, tmp_path):
    model, _ = trained(tiny_backbone())
    model.threshold = 0.7
    model.save(tmp_path)
    loaded = Detector.load(tmp_path)
    assert loaded.threshold == 0.7
    assert loaded.probabilities(SENTENCES).tolist() == model.probabilities(SENTENCES).tolist()
    (tmp_path / "head.safetensors").write_bytes(b"cut short")
    with pytest.raises(IfonlyError, match="missing or damaged"):
        Detector.load(tmp_path)


@pytest.mark.parametrize("head", HEADS)
def test_every_head_is_stored_whole(tiny_backbone, tmp_path, head):
    model = Detector(Encoder(tiny_backbone()), head, trigrams=["words: i wish it"])
    model.save(tmp_path)
    assert (
        Detector.load(tmp_path).probabilities(SENTENCES).tolist() == model.probabilities(SENTENCES).tolist()
    )


def test_an_adapter_keeps_its_backbones_revision_when_the_branch_moves_on(
    tiny_backbone, tmp_path, monkeypatch
):
    cached = tmp_path / "models--us--tiny"
    for family, revision in (("bert", "a" * 40), ("roberta", "b" * 40)):
        shutil.copytree(tiny_backbone(family), cached / "snapshots" / revision)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("a" * 40)
    Detector(Encoder("us/tiny", lora_rank=2)).save(tmp_path / "first")
    (cached / "refs" / "main").write_text("b" * 40)
    again = Detector.load(tmp_path / "first")
    again.save(tmp_path / "second")
    first, second = (json.loads((tmp_path / name / "head.json").read_text()) for name in ("first", "second"))
    assert again.encoder.transformer.config.model_type == "bert"
    assert first["backbone"] == second["backbone"] and first["backbone"]["revision"] == "a" * 40
