"""The process that executes a notebook, with a real kernel."""

import os
import signal
import subprocess
import sys
import threading
import time

import pandas as pd
import psutil
import pytest
from helpers.in_process_runs import outputs, run_command, submitted
from helpers.toy import STRONG, write_notebook, write_profile

from ifonly.runs import plot_curves
from ifonly.runs.worker import wait_for_end_of

pytestmark = pytest.mark.notebooks


def test_a_broken_plot_or_braces_in_a_path_do_not_cost_the_predictions(tmp_path):
    tmp_path /= "{rate} and {"
    tmp_path.mkdir()
    (tmp_path / "beside.py").write_text("")
    write_notebook(tmp_path, plot="1 / 0", definitions="import beside")
    write_profile(tmp_path, strong=STRONG)
    result = run_command(tmp_path)
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stdout and "so it is kept" in result.stdout
    hashes = outputs(tmp_path).folder("strong").inputs.hashes
    assert [key for key in hashes if key.startswith("module ")] == ["module beside.py"]
    assert submitted(tmp_path) == ["strong"]


def test_an_interruption_ends_the_kernel_and_keeps_the_first_zip(tmp_path):
    path = write_profile(tmp_path, strong=STRONG, slow='parameters = { trouble = "hang" }')
    pid_file = tmp_path / "pid"
    command = [sys.executable, "-m", "ifonly", "run", path, "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ | {"TOY_PID_FILE": str(pid_file)}) as runner:
        while runner.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(0.1)
        kernel = psutil.Process(int(pid_file.read_text()))
        runner.send_signal(signal.SIGTERM)
    assert runner.returncode == 130
    _, alive = psutil.wait_procs([kernel], timeout=10)
    assert not alive or kernel.status() == psutil.STATUS_ZOMBIE
    assert submitted(tmp_path) == ["strong"]


def test_after_sigkill_the_kernel_ends_and_the_training_goes_on(tmp_path, monkeypatch):
    path = write_profile(tmp_path, slow='parameters = { trouble = "train" }')
    pid_file = tmp_path / "pid"
    monkeypatch.setenv("TOY_PID_FILE", str(pid_file))
    monkeypatch.setenv("IFONLY_CHECKPOINT_SECONDS", "0")
    with subprocess.Popen([sys.executable, "-m", "ifonly", "run", path, "--out", tmp_path / "out"]) as runner:
        while runner.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(0.1)
        kernel = psutil.Process(int(pid_file.read_text()))
        runner.kill()
    _, alive = psutil.wait_procs([kernel], timeout=10)
    assert not alive or kernel.status() == psutil.STATUS_ZOMBIE
    assert pd.read_csv(outputs(tmp_path).unfinished_history("slow"))["step"].tolist() == [1]
    assert (
        plot_curves("slow", profile="mine", out=tmp_path / "out").axes[0].lines[0].get_label()
        == "slow (unfinished)"
    )
    assert run_command(tmp_path).returncode == 0
    assert pd.read_csv(outputs(tmp_path).runs / "slow" / "history.csv")["step"].tolist() == [1, 2, 3]
    assert "after step 1 of 3" in (outputs(tmp_path).runs / "slow" / "notebook.ipynb").read_text()
    assert not outputs(tmp_path).unfinished.exists()


def test_the_worker_outlives_a_launcher_but_not_its_runner():
    """On Windows the runner is not the worker's parent. Here it is not either."""
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as runner:
        watcher = threading.Thread(target=wait_for_end_of, args=(runner.pid,), daemon=True)
        watcher.start()
        watcher.join(0.5)
        assert watcher.is_alive()
        runner.kill()
        watcher.join(30)
        assert not watcher.is_alive()
