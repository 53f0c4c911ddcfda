"""What libraries and hosts do, where one would expect otherwise."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from ifonly import resuming
from ifonly.errors import IfonlyError
from ifonly.inference.parts import has_graph
from ifonly.models import device
from ifonly.models.checkpoints import Checkpoint
from ifonly.models.detector import Detector
from ifonly.models.encoder import Encoder
from ifonly.training import loop
from ifonly.training.export import export


@pytest.fixture
def backbone(tiny_backbone, tmp_path):
    return shutil.copytree(tiny_backbone("bert"), tmp_path / "backbone")


def rename_weights(backbone, rename):
    weights = load_file(backbone / "model.safetensors")
    renamed = {rename(name): tensor.clone() for name, tensor in weights.items()}
    save_file(renamed, backbone / "model.safetensors", {"format": "pt"})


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


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_a_bert_with_the_hubs_old_names_can_be_exported(backbone, tmp_path, lora_rank):
    def as_on_the_hub(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    rename_weights(backbone, as_on_the_hub)
    Detector(Encoder(backbone, lora_rank=lora_rank)).save(tmp_path / "detector")
    export(tmp_path / "detector")
    assert has_graph(tmp_path / "detector")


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


@pytest.mark.parametrize("torch_sees_it", [True, False], ids=["old GPU", "old driver"])
def test_a_listed_gpu_that_cannot_compute_is_explained(monkeypatch, torch_sees_it):
    def fail(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available")

    for variable in ("IFONLY_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(device, "_try_gpu", cache(device._try_gpu.__wrapped__))
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(subprocess, "getoutput", lambda command: "GPU 0: Tesla P100")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: torch_sees_it)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.warns(device.DeviceWarning, match="no kernel image .* P100"):
        assert device.device_type() != "cuda"
    monkeypatch.setenv("IFONLY_DEVICE", "cuda")
    with pytest.raises(IfonlyError, match="Update the driver"):
        device.device_type()


def test_a_nan_gradient_is_reported_as_such_before_it_reaches_the_weights(backbone):
    model = Detector(Encoder(backbone))
    model.head.layers[0].weight.register_hook(lambda gradient: gradient * torch.nan)
    with pytest.raises(IfonlyError, match="The gradient became nan at step 1"):
        loop.train(model, [model.examples(["It rained."], [0])] * 2, recipe=loop.Recipe(1e-3))
    assert all(weights.isfinite().all() for weights in model.parameters())


def test_a_checkpoint_is_empty_by_the_time_it_is_deleted_but_shared_weights_stay(tmp_path):
    with resuming.checkpoints_in(tmp_path / "work"):
        checkpoint = Checkpoint(torch.nn.Linear(1, 1), [], None)
    checkpoint.save({"step": 1})
    # An open file outlives its deletion, as one in a drive's bin does.
    with next((tmp_path / "work").iterdir()).open("rb") as first:
        checkpoint.save({"step": 2})
        assert first.read() == b"" and checkpoint.load() == {"step": 2}
    [path] = (tmp_path / "work").iterdir()
    (tmp_path / "kept").write_text("weights")
    os.link(tmp_path / "kept", tmp_path / "work" / "model.safetensors")
    with path.open("rb") as second:
        resuming.discard(tmp_path / "work")
        assert second.read() == b""
    assert [path.read_text() for path in tmp_path.iterdir()] == ["weights"]


def test_importing_ifonly_turns_the_telemetry_of_onnx_runtime_off():
    script = "import os, ifonly; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"1"


@pytest.mark.skipif(bool(torch.version.cuda), reason="needs a CPU build of torch")
@pytest.mark.parametrize(
    ("listed", "variables", "is_explained"),
    [
        ("GPU 0: Tesla T4", {}, True),
        ("GPU 0: Tesla T4", {"IFONLY_DEVICE": "cpu"}, False),
        ("GPU 0: Tesla T4", {"CUDA_VISIBLE_DEVICES": ""}, False),
        ("No devices were found", {}, False),
        (None, {}, False),
    ],
)
def test_a_cpu_build_is_explained_only_beside_a_gpu_that_is_wanted(
    monkeypatch, listed, variables, is_explained
):
    for variable in ("IFONLY_DEVICE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(variable, raising=False)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr(device, "_try_gpu", device._try_gpu.__wrapped__)
    monkeypatch.setattr(shutil, "which", lambda name: listed and name)
    monkeypatch.setattr(subprocess, "getoutput", lambda command: listed)
    assert ("install a build of torch" in device.why_gpu_is_unused()) == is_explained
