"""The set-up cell, on stand-ins for Colab and Kaggle."""

import importlib.metadata
import os
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from ifonly import hosted, places

# test_conventions.py checks that every notebook holds this text.
CELL = runpy.run_path(places.home() / "scripts" / "sync_notebooks.py")["SETUP"].format(repository="")


@pytest.fixture
def colab(tmp_path, monkeypatch):
    """Returns Google's `drive`, whose user agrees to mount it."""
    drive = mock.Mock()
    drive.mount.side_effect = lambda path: (tmp_path / "drive" / "MyDrive").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(drive=drive))
    monkeypatch.setattr(hosted, "DRIVE", tmp_path / "drive")
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, COLAB_RELEASE_TAG="a release"):
        yield drive


def test_outputs_go_to_the_drive_if_the_user_agrees(colab, tmp_path):
    exec(CELL, {})
    assert places.outputs_dir() == tmp_path / "drive" / "MyDrive" / "ifonly-outputs"


def test_declining_the_drive_stops_nothing(colab, capsys):
    colab.mount.side_effect = ValueError("mount failed")
    exec(CELL, {})
    assert "end with this runtime" in capsys.readouterr().out and "IFONLY_OUT" not in os.environ


@pytest.mark.parametrize("variable", ["KAGGLE_KERNEL_RUN_TYPE", "IFONLY_ASSIGNMENT"])
def test_kaggle_and_the_runner_never_ask_for_a_drive(colab, variable):
    os.environ[variable] = "set"
    exec(CELL, {})
    colab.mount.assert_not_called()


@pytest.fixture
def pip(colab, monkeypatch):
    """Stand in for pip, on a runtime that has torch and torchvision, and lacks ifonly."""
    installed = {"torch": "2.10.0+cu128", "torchvision": "0.25.0"}
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: {name} & set(installed))
    monkeypatch.setattr(importlib.metadata, "version", installed.get)
    monkeypatch.setattr("site.main", mock.Mock())
    monkeypatch.setattr(subprocess, "run", mock.Mock())
    return subprocess.run


@pytest.mark.parametrize("mount", ["slug", "slug/main", "datasets/owner/slug", "datasets/owner/slug/main"])
def test_a_kaggle_dataset_is_found_and_the_hosts_torch_stays(pip, tmp_path_factory, mount):
    inputs = tmp_path_factory.mktemp("kaggle")
    (inputs / mount / "src" / "ifonly").mkdir(parents=True)
    exec(CELL.replace("/kaggle/input", str(inputs)), {})
    assert pip.call_args[0][0][-1] == inputs / mount
    assert [word for word in pip.call_args[0][0] if "==" in str(word)] == [
        "torch==2.10.0+cu128",
        "torchvision==0.25.0",
    ]


def test_it_installs_from_an_upload_else_from_the_address(pip, tmp_path):
    address = next(line for line in CELL.splitlines() if line.startswith("repository = "))
    with pytest.raises(RuntimeError, match="Upload"):
        exec(CELL.replace(address, "repository = ''"), {})
    exec(CELL.replace(address, "repository = 'https://example.org/ifonly'"), {})
    assert pip.call_args[0][0][-1] == "git+https://example.org/ifonly"

    (tmp_path / "made" / "ifonly-main" / "src" / "ifonly").mkdir(parents=True)
    shutil.make_archive(tmp_path / "ifonly", "zip", tmp_path / "made")
    shutil.rmtree(tmp_path / "made")
    exec(CELL, {})
    assert pip.call_args[0][0][-2:] == ["-e", tmp_path / "ifonly" / "ifonly-main"]
