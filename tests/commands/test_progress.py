"""The progress of runs in a terminal, a log file and a notebook's cell."""

import dataclasses
import io

import pytest
from rich.console import Console

from ifonly.commands.running import progress
from ifonly.runs.profiles import load_profile

HALF_DONE = {"step": "training", "done": 5, "total": 10, "seconds": 30.0, "note": "loss 0.200"}


def shown(monkeypatch, *, is_tty, in_notebook, has_estimates=True):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("JPY_PARENT_PID", raising=False)
    if in_notebook:
        monkeypatch.setenv("JPY_PARENT_PID", "1")
    file = io.StringIO()
    file.isatty = lambda: is_tty
    # A kernel sets FORCE_COLOR, which makes rich take any stream for a terminal.
    console = Console(file=file, force_terminal=True, highlight=False, markup=False, width=200)
    runs = load_profile("smoke").runs[:1]
    with progress.LiveProgress(console, runs, runs if has_estimates else []) as live:
        live.start(runs[0])
        live.update({runs[0].name: HALF_DONE})
    return file.getvalue()


@pytest.mark.parametrize(("is_tty", "in_notebook"), [(False, False), (False, True), (True, True)])
def test_a_log_or_a_cell_gets_plain_lines(monkeypatch, is_tty, in_notebook):
    text = shown(monkeypatch, is_tty=is_tty, in_notebook=in_notebook)
    assert "training 50%, 30 s left; loss 0.200; about" in text
    assert "\x1b" not in text


def test_the_total_time_left_is_never_less_than_one_runs(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", -1)
    file = io.StringIO()
    run = dataclasses.replace(load_profile("smoke").runs[0], minutes=0)
    with progress.LiveProgress(Console(file=file, width=200), [run], [run], parallel_runs=4) as live:
        live.start(run)
        live.update({run.name: HALF_DONE})
    assert "30 s left; loss 0.200; about 30 s left in all" in file.getvalue()


def test_a_terminal_gets_bars(monkeypatch):
    text = shown(monkeypatch, is_tty=True, in_notebook=False)
    assert "all runs" in text and "\x1b[2K" in text


@pytest.mark.parametrize("is_tty", [False, True])
def test_no_total_time_is_promised_without_estimates(monkeypatch, is_tty):
    text = shown(monkeypatch, is_tty=is_tty, in_notebook=False, has_estimates=False)
    assert "training 50%" in text and "about" not in text
