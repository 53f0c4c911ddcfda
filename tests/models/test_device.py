import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from helpers import paths
from helpers.tiny_training import trained

from ifonly.errors import IfonlyError
from ifonly.models import device


def megabytes_in_use():
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


@pytest.mark.parametrize(
    ("cuda", "cuda_bf16", "mps", "cpu_bf16", "expected"),
    [
        (True, True, False, False, ("cuda", "bfloat16")),
        (True, False, False, True, ("cuda", "float16")),
        (False, False, True, False, ("mps", "float32")),
        (False, False, False, True, ("cpu", "bfloat16")),
        (False, False, False, False, ("cpu", "float32")),
    ],
)
def test_the_device_and_precision_follow_the_hardware(monkeypatch, cuda, cuda_bf16, mps, cpu_bf16, expected):
    monkeypatch.delenv("IFONLY_DEVICE", raising=False)
    monkeypatch.delenv("IFONLY_PRECISION", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(device, "_try_gpu", lambda: "")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: cuda_bf16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: cpu_bf16)
    assert (device.device_type(), device.precision()) == expected


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc lets a program trim its heap")
def test_gaps_in_the_heap_go_back_to_the_system_during_training(tiny_backbone):
    survivors, megabytes = [], []

    def leave_gaps(model):
        if not survivors:
            survivors.extend([np.ones(2**17) for _ in range(400)][::10])  # 1 MB each
        megabytes.append(megabytes_in_use())
        return 0.0

    trained(tiny_backbone(), epochs=2, score=leave_gaps)
    assert megabytes[1] < megabytes[0] - 300


def megabytes_that_new_shapes_add(backbone):
    trained(backbone, epochs=1)
    layer, megabytes = torch.nn.Linear(256, 256).bfloat16(), []
    for shapes in (range(20, 170), range(170, 1000)):
        for rows in shapes:
            layer(torch.ones(rows, 256, dtype=torch.bfloat16))
        device.release_freed_memory()
        megabytes.append(megabytes_in_use())
    return megabytes[1] - megabytes[0]


@pytest.mark.skipif(
    sys.platform != "linux" or not torch.cpu._is_avx512_bf16_supported(), reason="needs bfloat16 CPU kernels"
)
def test_kernels_for_ever_new_shapes_do_not_pile_up(tiny_backbone, monkeypatch):
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        monkeypatch.delenv(variable, raising=False)  # an earlier training has set them
    script = "import sys, models.test_device as t; print(t.megabytes_that_new_shapes_add(sys.argv[1]))"
    command = [sys.executable, "-c", script, str(tiny_backbone())]
    printed = subprocess.check_output(command, cwd=paths.TESTS, text=True)
    assert float(printed.split()[-1]) < 100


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


def gpu_tokens(monkeypatch, gigabytes, trainable, frozen, is_training=True, depth=24, width=1024):
    """The limit on a mock GPU, for an encoder with so many million weights."""
    properties = SimpleNamespace(total_memory=gigabytes * 10**9)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda gpu: properties)
    weights = [torch.empty(millions * 10**6, device="meta") for millions in (trainable, frozen)]
    weights[0].requires_grad_()
    model = SimpleNamespace(encoder=SimpleNamespace(depth=depth, width=width), parameters=lambda: weights)
    return device.gpu_pass_tokens(model, torch.device("cuda"), is_training)


def test_a_gpus_pass_follows_its_memory_and_the_models_size(monkeypatch):
    adapter = gpu_tokens(monkeypatch, 15, trainable=6, frozen=355)
    tuned = gpu_tokens(monkeypatch, 15, trainable=355, frozen=0)
    albert_xxlarge = gpu_tokens(monkeypatch, 15, trainable=223, frozen=0, depth=12, width=4096)
    assert 512 < albert_xxlarge < tuned < adapter < 32 * 128
    assert adapter > 32 * 64  # so that a usual batch is not split
    assert gpu_tokens(monkeypatch, 80, trainable=355, frozen=0) > 32 * 308
    assert gpu_tokens(monkeypatch, 15, trainable=355, frozen=0, is_training=False) > 4 * tuned
    assert gpu_tokens(monkeypatch, 4, trainable=355, frozen=0) == 1


def test_a_model_of_unknown_size_and_an_apple_gpu_get_no_limit():
    assert device.gpu_pass_tokens(torch.nn.Linear(1, 1), torch.device("cuda"), True) == sys.maxsize
    model = SimpleNamespace(encoder=SimpleNamespace(depth=24, width=1024))
    assert device.gpu_pass_tokens(model, torch.device("mps"), True) == sys.maxsize


@pytest.mark.parametrize("family", ["roberta", "albert", "modernbert"])
def test_the_estimate_covers_what_a_long_sentence_keeps_for_the_backward_pass(family):
    shape = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 512}
    shape |= {"vocab_size": 9, "pad_token_id": 0, "max_position_embeddings": 514}
    config = transformers.AutoConfig.for_model(family, **shape)
    model, sizes = transformers.AutoModel.from_config(config, attn_implementation="eager").train(), {}

    def record(tensor):
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor), torch.autocast("cpu"):
        model(input_ids=torch.ones(2, 512, dtype=torch.long))
    assert 0.4 < sum(sizes.values()) / (2 * 512 * 2 * 128 * device._TRAINING_BYTES) < 1
