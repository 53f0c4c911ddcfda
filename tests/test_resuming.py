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
