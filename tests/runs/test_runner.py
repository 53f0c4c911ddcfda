import json
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import outputs, without_kernels
from helpers.toy import write_notebook, write_profile

from ifonly.errors import IfonlyError
from ifonly.files import staged_folder
from ifonly.runs.folders import RunFolder
from ifonly.runs.worker import wait_for_end_of

pytestmark = pytest.mark.notebooks

WEAK, STRONG = 'parameters = { cue = "the" }', 'parameters = { cue = "have" }'


def run(folder, *arguments):
    return in_process("run", folder / "mine.toml", "--out", folder / "out", *arguments)


def submitted(folder):
    """The runs whose zip is the published one."""
    published = outputs(folder).submission(1).read_bytes()
    return [run.name for run in outputs(folder).folders() if run.submission.read_bytes() == published]


@without_kernels()
def test_a_preferred_run_is_submitted_ahead_of_a_better_one_on_dev(tmp_path):
    preferred = f"{WEAK}\npreferred = true"
    write_profile(tmp_path, weak=preferred, strong=STRONG)
    run(tmp_path, "--only", "strong")
    assert submitted(tmp_path) == ["strong"]
    run(tmp_path)
    assert submitted(tmp_path) == ["weak"]

    for weak, winner in ((WEAK, "strong"), (preferred, "weak")):
        write_profile(tmp_path, weak=weak, strong=STRONG)
        assert "weak: up to date" in run(tmp_path).stdout
        assert submitted(tmp_path) == [winner]

    assert "from weak+cue=would" in run(tmp_path, "--only", "weak", "--set", "cue=would").stdout


@without_kernels()
def test_runs_are_skipped_forced_and_compete_on_dev(tmp_path):
    write_profile(tmp_path, weak=WEAK, strong=STRONG)
    assert "2 of 2 runs would run" in run(tmp_path, "--dry-run").stdout
    assert not (tmp_path / "out").exists()

    assert run(tmp_path, "--only", "weak").returncode == 0
    assert submitted(tmp_path) == ["weak"]
    files = {path.name for path in (outputs(tmp_path).runs / "weak").iterdir()}
    assert files == {"run.json", "dev.csv", "test.csv", "subtask1.zip", "notebook.ipynb"}

    second = run(tmp_path).stdout
    assert "[1/2] weak: up to date" in second and "[2/2] strong: done" in second
    assert submitted(tmp_path) == ["strong"]
    assert "0 of 2 runs would run" in run(tmp_path, "--dry-run").stdout

    assert "weak: done" in run(tmp_path, "--only", "weak", "--force").stdout
    assert "weak+cue=zebra: done" in run(tmp_path, "--only", "weak", "--set", "cue=zebra").stdout
    assert outputs(tmp_path).folder("weak").record.parameters["cue"] == "the"
    assert submitted(tmp_path) == ["strong"]

    (outputs(tmp_path).runs / "weak" / "run.json").write_text("{ damaged")
    (outputs(tmp_path).runs / "strong" / "test.csv").unlink()
    assert "2 of 2 runs would run" in run(tmp_path, "--dry-run").stdout


def test_a_failed_run_does_not_stop_the_others(tmp_path):
    troubles = {kind: f'parameters = {{ trouble = "{kind}" }}' for kind in ("raise", "exit", "die", "full")}
    vote = 'needs = ["raise", "strong"]'
    write_profile(tmp_path, **troubles, strong=STRONG, vote=vote, orphan='needs = ["die"]')
    result = run(tmp_path)
    assert result.returncode == 1
    for message in (
        "The run raise failed: ValueError: the toy broke",
        "The run exit failed: The notebook ended without saving",
        "The run die failed: The kernel died",
        "The run full failed: The disk is full. Free some space",
        "The run orphan failed: Not started: it needs die",
        str(outputs(tmp_path).unfinished_notebook("raise")),
    ):
        assert message in result.stdout
    assert "the toy broke" in outputs(tmp_path).unfinished_notebook("raise").read_text()
    assert [folder.name for folder in outputs(tmp_path).folders()] == ["strong", "vote"]

    write_profile(tmp_path, **{"raise": WEAK}, strong=STRONG, vote=vote)
    with without_kernels():
        assert run(tmp_path).returncode == 0
    assert set(outputs(tmp_path).folder("vote").record.needs) == {"raise", "strong"}


def test_a_broken_plot_or_braces_in_a_path_do_not_cost_the_predictions(tmp_path):
    tmp_path /= "{rate} and {"
    tmp_path.mkdir()
    (tmp_path / "beside.py").write_text("")
    write_notebook(tmp_path, plot="1 / 0", definitions="import beside")
    write_profile(tmp_path, strong=STRONG)
    result = run(tmp_path)
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stdout and "so it is kept" in result.stdout
    assert list(outputs(tmp_path).folder("strong").record.modules) == ["beside.py"]
    assert submitted(tmp_path) == ["strong"]


@without_kernels()
def test_runs_on_other_data_do_not_compete(tmp_path, sample_copy):
    write_profile(tmp_path, weak=WEAK, strong=STRONG)
    run(tmp_path, "--only", "strong")
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    assert "differ from the task's" in run(tmp_path, "--only", "weak", "--data", sample_copy).stdout
    assert submitted(tmp_path) == ["weak"]


def test_an_interruption_ends_the_kernel_and_keeps_the_first_zip(tmp_path):
    path = write_profile(tmp_path, strong=STRONG, slow='parameters = { trouble = "hang" }')
    pid_file = tmp_path / "pid"
    command = [sys.executable, "-m", "ifonly", "run", path, "--out", tmp_path / "out"]
    with subprocess.Popen(command, env=os.environ | {"TOY_PID_FILE": str(pid_file)}) as runner:
        while runner.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(0.1)
        kernel = psutil.Process(int(pid_file.read_text()))
        second = run(tmp_path)
        runner.send_signal(signal.SIGTERM)
    assert "Another ifonly is writing" in second.stderr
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
    assert run(tmp_path).returncode == 0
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


def test_with_several_gpus_each_gets_one_run(tmp_path, monkeypatch):
    fake = tmp_path / "nvidia-smi"
    fake.write_text("#!/bin/sh\necho 'GPU 0: Fake'\necho 'GPU 1: Fake'\n")
    fake.chmod(0o700)
    (tmp_path / "meeting").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("TOY_MEETING", str(tmp_path / "meeting"))
    for variable in ("CUDA_VISIBLE_DEVICES", "IFONLY_DEVICE"):
        monkeypatch.delenv(variable, raising=False)
    meet = 'parameters = { trouble = "meet" }'
    write_profile(tmp_path, first=meet, second=meet, last='needs = ["first", "second"]')
    assert run(tmp_path).returncode == 0
    assert {path.name for path in (tmp_path / "meeting").iterdir()} == {"0", "1"}
    assert set(outputs(tmp_path).folder("last").record.needs) == {"first", "second"}


def test_a_mistake_stops_everything_before_it_starts(tmp_path):
    write_profile(tmp_path, good=STRONG, bad="parameters = { epochs = 2 }")
    result = run(tmp_path)
    assert result.returncode == 2
    assert "'epochs' is not a parameter of toy" in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_folder_is_whole_or_as_it_was(tmp_path):
    with staged_folder(tmp_path / "run") as draft:
        (draft / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged_folder(tmp_path / "run") as draft:
        (draft / "file").write_text("new")
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "file").read_text() == "old"


def test_a_run_from_a_newer_ifonly_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(IfonlyError, match="Upgrade ifonly"):
        RunFolder.open(tmp_path)
