""""""

import json
import shutil

import pytest
import torch
import transformers
from helpers.backbones import rename_weights
from huggingface_hub import constants

from ifonly.errors import IfonlyError
from ifonly.models.encoder import Encoder


@pytest.fixture
def backbone(tiny_backbone, tmp_path):
    return shutil.copytree(tiny_backbone("bert"), tmp_path / "backbone")


def test_an_encoder_for_cuda_takes_no_fused_attention_and_no_kernels_from_the_hub(tiny_backbone, monkeypatch):
    folder, asked, load = tiny_backbone(), {}, transformers.AutoModel.from_pretrained
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda name, **how: asked.update(how) or load(name, **how)
    )
    Encoder(folder)
    assert (asked["attn_implementation"], asked["use_kernels"]) == ("eager", False)


@pytest.mark.parametrize("family", ["bert", "roberta", "albert"])
def test_a_backbone_without_tokenizer_files_is_refused(tiny_backbone, tmp_path, family):
    bare = shutil.copytree(
        tiny_backbone(family), tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*")
    )
    with pytest.raises(IfonlyError, match="no tokenizer files"):
        Encoder(bare)


def test_a_backbone_with_weights_under_other_names_is_refused(backbone):
    rename_weights(backbone, lambda name: f"my_wrapper.{name}")
    with pytest.raises(IfonlyError, match="under other names"):
        Encoder(backbone)


def test_a_tokenizer_that_is_only_a_sentencepiece_model_loads(tmp_path, sample):
    import sentencepiece

    pieces = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    pieces |= {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "vocab_size": 200, "minloglevel": 2}
    sentences = iter(sample.labelled[1]["sentence"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_prefix=tmp_path / "spm", **pieces
    )
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.DebertaV2Model(transformers.DebertaV2Config(vocab_size=210, **shape)).save_pretrained(
        tmp_path
    )
    tokenizer = Encoder(tmp_path).tokenizer
    assert (
        tokenizer.decode(tokenizer("If we had left")["input_ids"], skip_special_tokens=True)
        == "If we had left"
    )


def test_an_unknown_kind_of_model_and_a_missing_library_are_not_called_damage(backbone, monkeypatch):
    def lacks_a_library(name, **options):
        raise ImportError("You need to install fugashi")

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", lacks_a_library)
    with pytest.raises(IfonlyError, match=r"needs a library .* fugashi"):
        Encoder(backbone)
    (backbone / "config.json").write_text(json.dumps({"model_type": "not-invented-yet"}))
    with pytest.raises(IfonlyError, match="does not know its kind"):
        Encoder(backbone)


def test_a_mistyped_backbone_is_named_and_a_damaged_one_fetched_again(tiny_backbone, tmp_path, monkeypatch):
    tiny_backbone("bert")  # its tokenizer comes from the real cache
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(IfonlyError, match="Check the name and the connection"):
        Encoder("us/tiny")
    cached = tmp_path / "models--us--tiny"
    snapshot = shutil.copytree(tiny_backbone("bert"), cached / "snapshots" / ("a" * 40))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("a" * 40)
    assert Encoder("us/tiny").depth == 2
    (snapshot / "model.safetensors").unlink()
    (snapshot / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(IfonlyError, match="damaged, and cannot be fetched again"):
        Encoder("us/tiny")

    def download(name, file, revision, force_download):
        assert force_download
        shutil.copy(tiny_backbone("bert") / file, cached / "snapshots" / revision)

    monkeypatch.setattr("ifonly.models.pretrained.hf_hub_download", download)
    assert Encoder("us/tiny").depth == 2
