"""What a killed writer leaves is cleared away, and nothing else is."""

import pytest

from ifonly import files
from ifonly.files import staged_folder


def test_a_sweep_leaves_the_hidden_files_of_others(tmp_path):
    theirs = {".notes.partial", ".notes.previous"}
    for name in (*theirs, ".0123456789ab.partial"):
        (tmp_path / name).write_text("text")
    files.sweep(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == theirs


def test_a_folder_is_whole_or_as_it_was(tmp_path):
    with staged_folder(tmp_path / "run") as draft:
        (draft / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path / "run") as draft:
        (draft / "file").write_text("new")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "file").read_text() == "old"


def test_what_a_killed_writer_left_is_cleared_or_put_back(tmp_path):
    for name in (".run.previous", ".done.previous", "done", ".0123456789ab.partial"):
        (tmp_path / "runs" / name).mkdir(parents=True)
        (tmp_path / "runs" / name / "file").write_text(name)
    with files.locked(tmp_path, "Busy."):
        found = {path.parent.name: path.read_text() for path in tmp_path.glob("runs/*/file")}
    assert found == {"run": ".run.previous", "done": "done"}
