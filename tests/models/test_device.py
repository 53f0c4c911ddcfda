import platform
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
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
