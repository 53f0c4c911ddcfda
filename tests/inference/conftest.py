import pytest
import torch
from helpers.saved_models import MODEL, as_part

import ifonly
from ifonly.inference.record import write_model, write_speed_record
from ifonly.models.encoder import Encoder
from ifonly.models.joint import Joint
from ifonly.training import loop
from ifonly.training.onnx_export import export


@pytest.fixture(scope="module")
def saved_adapter(tmp_path_factory, tiny_backbone):
    """A tiny joint adapter that flags every sentence, and runs in int8."""
    root = tmp_path_factory.mktemp("adapter")
    Joint(Encoder(tiny_backbone("bert"), lora_rank=2), {"threshold": 0.01}, {}).save(root / "part")
    export(root / "part")
    write_model(root / "model", dict.fromkeys(["detector", "spans"], as_part(root / "part")), "own")
    check = {"sentences": 1, "changed": 0, "exact_f1": 1, "fast_f1": 1, "int8": True}
    write_speed_record(root / "model", check)
    return root / "model"


@pytest.fixture
def adapter(saved_adapter, tmp_path, monkeypatch):
    """That adapter, with an empty cache to be assembled in."""
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("IFONLY_DEVICE", "cpu")
    return saved_adapter


@pytest.fixture
def finder():
    return ifonly.load(MODEL)


@pytest.fixture(scope="module")
def with_exit(tiny_backbone, tmp_path_factory):
    """A tiny joint model with an exit after its first layer, and the folder that holds its graph."""
    loop.seed_everything(0)
    joint, folder = Joint(Encoder(tiny_backbone("bert")), {}, {}).eval(), tmp_path_factory.mktemp("exit")
    joint.head["exit_1"] = torch.nn.Linear(joint.encoder.width, 1)
    joint.save(folder)
    export(folder)
    return joint, folder
