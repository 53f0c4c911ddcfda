import os
import tempfile
import time
from pathlib import Path

import torch

from ifonly import resuming
from ifonly.models.checkpoints import Checkpoint


def test_on_kaggle_checkpoints_stay_out_of_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    folder, model = tmp_path / "working" / "unfinished" / "run", torch.nn.Linear(1, 1)
    resuming.keep_checkpoints_in(folder, time.time() - 100)
    Checkpoint(model, [], None).save({"step": 1})
    assert not (tmp_path / "working").exists() and list(tmp_path.rglob("*.pt"))
    assert Checkpoint(model, [], None).load() == {"step": 1} and resuming.seconds_before(folder) >= 100
    resuming.discard(folder)
    assert not list(filter(Path.is_file, tmp_path.rglob("*")))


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
