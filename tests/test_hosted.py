"""The set-up cell, on stand-ins for Colab and Kaggle."""

import importlib.metadata
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from ifonly import hosted, places

# test_conventions.py checks that every notebook holds this text.
setup_cell = runpy.run_path(places.home() / "scripts" / "sync_notebooks.py")["setup_cell"]
CELL = setup_cell("")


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
    """Stand in for pip, on a runtime that has torch, torchvision and protobuf, and lacks ifonly."""
    installed = {"torch": "2.10.0+cu128", "torchvision": "0.25.0", "protobuf": "5.29.6"}
    monkeypatch.setattr(importlib.metadata, "distributions", lambda name: {name} & set(installed))
    monkeypatch.setattr(importlib.metadata, "version", installed.get)
    monkeypatch.setattr("site.main", mock.Mock())
    monkeypatch.setattr(subprocess, "run", mock.Mock())
    return subprocess.run


def put_copy(folder):
    (folder / "scripts").mkdir(parents=True)
    shutil.copy(places.home() / "scripts" / "host_install.py", folder / "scripts")


@pytest.mark.parametrize("mount", ["slug", "slug/main", "datasets/owner/slug", "datasets/owner/slug/main"])
def test_a_kaggle_dataset_is_found_and_the_hosts_torch_stays(pip, tmp_path_factory, mount):
    inputs = tmp_path_factory.mktemp("kaggle")
    put_copy(inputs / mount)
    exec(CELL.replace("/kaggle/input", str(inputs)), {})
    assert pip.call_args[0][0][-1] == f"{inputs / mount}[notebooks]"
    assert [word for word in pip.call_args[0][0] if "==" in str(word)] == [
        "torch==2.10.0+cu128",
        "torchvision==0.25.0",
        "protobuf==5.29.6",
    ]


def test_without_a_copy_it_asks_for_one(pip):
    with pytest.raises(AssertionError, match="Upload"):
        exec(CELL, {})


def test_it_clones_the_address_unless_there_is_a_copy(pip, tmp_path_factory):
    origin = tmp_path_factory.mktemp("origin")
    put_copy(origin)
    git = ["git", "-C", origin, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "A copy"]):
        subprocess.check_call([*git, *arguments])
    exec(setup_cell(origin.as_uri()), {})
    assert pip.call_args[0][0][-2:] == ["-e", f"{Path.cwd()}/clone/ifonly[notebooks]"]
    put_copy(Path("my-copy"))
    exec(setup_cell(origin.as_uri()), {})
    assert pip.call_args[0][0][-1] == f"{Path.cwd()}/my-copy[notebooks]"


@pytest.mark.skipif(
    not shutil.which("unzip"), reason="Colab and Kaggle have unzip, but this machine lacks it"
)
def test_an_uploaded_zip_comes_before_the_address_and_keeps_its_edits(pip, tmp_path_factory):
    made = tmp_path_factory.mktemp("made")
    put_copy(made / "ifonly-main")
    (made / "ifonly-main" / "README.md").write_text("as uploaded")
    shutil.make_archive("ifonly", "zip", made)
    cell, copy = setup_cell((made / "absent").as_uri()), Path.cwd() / "ifonly-upload" / "ifonly-main"
    exec(cell, {})
    assert pip.call_args[0][0][-2:] == ["-e", f"{copy}[notebooks]"]
    (copy / "README.md").write_text("edited")
    exec(cell, {})
    assert (copy / "README.md").read_text() == "edited"
