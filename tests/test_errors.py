"""A full disk or a read-only folder gives one message."""

import errno
import os
import resource

from helpers.commands import ifonly, in_process


def test_a_full_disk_gives_one_message_and_keeps_the_earlier_file(own_model, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # under the limit, Python would keep cut-off bytecode

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    (tmp_path / "out.csv").write_text("earlier")
    arguments = ["predict", "--model", own_model, "--output", tmp_path / "out.csv", "--force"]
    result = ifonly(*arguments, input="It left at six. " * 500, preexec_fn=small_disk)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert "The disk is full" in result.stderr and "out.csv" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_read_only_folder_is_named(tmp_path, monkeypatch):
    def refuse(path, *arguments):  # the tests may run as root, whom no permission stops
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    monkeypatch.setattr(os, "mkdir", refuse)
    result = in_process("run", "smoke", "--out", tmp_path)
    assert result.returncode == 2
    assert "choose another" in result.stderr and str(tmp_path / "smoke") in result.stderr
