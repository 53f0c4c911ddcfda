import os
import subprocess
import sys

import pytest
from helpers.in_process_runs import outputs, run_command, submitted, without_kernels
from helpers.toy import FOLD_PARAMETERS, FOLD_RECIPE, STRONG, WEAK, write_notebook, write_profile

pytestmark = pytest.mark.notebooks


@without_kernels()
def test_a_preferred_run_is_submitted_ahead_of_a_better_one_on_dev(tmp_path):
    preferred = f"{WEAK}\npreferred = true"
    write_profile(tmp_path, weak=preferred, strong=STRONG)
    run_command(tmp_path, "--only", "strong")
    assert submitted(tmp_path) == ["strong"]
    run_command(tmp_path)
    assert submitted(tmp_path) == ["weak"]

    for weak, winner in ((WEAK, "strong"), (preferred, "weak")):
        write_profile(tmp_path, weak=weak, strong=STRONG)
        assert "weak: up to date" in run_command(tmp_path).stdout
        assert submitted(tmp_path) == [winner]

    assert "from weak+cue=would" in run_command(tmp_path, "--only", "weak", "--set", "cue=would").stdout


@without_kernels()
def test_runs_are_skipped_forced_and_compete_on_dev(tmp_path):
    write_profile(tmp_path, weak=WEAK, strong=STRONG)
    assert "2 of 2 runs would run" in run_command(tmp_path, "--dry-run").stdout
    assert not (tmp_path / "out").exists()

    assert run_command(tmp_path, "--only", "weak").returncode == 0
    assert submitted(tmp_path) == ["weak"]
    files = {path.name for path in (outputs(tmp_path).runs / "weak").iterdir()}
    assert files == {"run.json", "inputs.json", "dev.csv", "test.csv", "subtask1.zip", "notebook.ipynb"}

    second = run_command(tmp_path).stdout
    assert "[1/2] weak: up to date" in second and "[2/2] strong: done" in second
    assert submitted(tmp_path) == ["strong"]
    assert "0 of 2 runs would run" in run_command(tmp_path, "--dry-run").stdout

    assert "weak: done" in run_command(tmp_path, "--only", "weak", "--force").stdout
    assert "weak+cue=zebra: done" in run_command(tmp_path, "--only", "weak", "--set", "cue=zebra").stdout
    assert outputs(tmp_path).folder("weak").record.parameters["cue"] == "the"
    assert submitted(tmp_path) == ["strong"]

    (outputs(tmp_path).runs / "weak" / "run.json").write_text("{ damaged")
    (outputs(tmp_path).runs / "strong" / "test.csv").unlink()
    assert "2 of 2 runs would run" in run_command(tmp_path, "--dry-run").stdout


def test_a_failed_run_does_not_stop_the_others(tmp_path):
    troubles = {kind: f'parameters = {{ trouble = "{kind}" }}' for kind in ("raise", "exit", "die", "full")}
    vote = 'needs = ["raise", "strong"]'
    write_profile(tmp_path, **troubles, strong=STRONG, vote=vote, orphan='needs = ["die"]')
    result = run_command(tmp_path)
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
        assert run_command(tmp_path).returncode == 0
    assert set(outputs(tmp_path).folder("vote").record.needs) == {"raise", "strong"}


@without_kernels()
def test_runs_on_other_data_do_not_compete(tmp_path, sample_copy):
    write_profile(tmp_path, weak=WEAK, strong=STRONG)
    run_command(tmp_path, "--only", "strong")
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    assert "differ from the task's" in run_command(tmp_path, "--only", "weak", "--data", sample_copy).stdout
    assert submitted(tmp_path) == ["weak"]


def add_fake_gpus(folder, monkeypatch):
    fake = folder / "nvidia-smi"
    fake.write_text("#!/bin/sh\necho 'GPU 0: Fake'\necho 'GPU 1: Fake'\n")
    fake.chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    for variable in ("CUDA_VISIBLE_DEVICES", "IFONLY_DEVICE"):
        monkeypatch.delenv(variable, raising=False)


def on_shared_gpu(folder):
    runs = outputs(folder).folders()
    return {run.name for run in runs if run.record.hardware.endswith("; shared with other runs")}


def test_with_several_gpus_each_gets_one_run(tmp_path, monkeypatch):
    add_fake_gpus(tmp_path, monkeypatch)
    monkeypatch.setattr("ifonly.runs.machine.why_gpu_is_unused", lambda: "")
    (tmp_path / "meeting").mkdir()
    monkeypatch.setenv("TOY_MEETING", str(tmp_path / "meeting"))
    meet = 'parameters = { trouble = "meet" }'
    write_profile(tmp_path, first=meet, second=meet, last='needs = ["first", "second"]')
    assert run_command(tmp_path).returncode == 0
    assert {path.name for path in (tmp_path / "meeting").iterdir()} == {"0", "1"}
    assert set(outputs(tmp_path).folder("last").record.needs) == {"first", "second"}
    assert on_shared_gpu(tmp_path) == set()


def test_runs_that_share_a_gpu_say_so_in_their_records(tmp_path, monkeypatch):
    add_fake_gpus(tmp_path, monkeypatch)
    monkeypatch.setattr("ifonly.runs.machine.why_gpu_is_unused", lambda: "")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,0")
    write_profile(tmp_path, first=WEAK, second=STRONG, last='needs = ["first", "second"]')
    assert run_command(tmp_path).returncode == 0
    assert on_shared_gpu(tmp_path) == {"first", "second"}


def test_jobs_run_side_by_side_and_share_the_cores(tmp_path, monkeypatch):
    (tmp_path / "meeting").mkdir()
    monkeypatch.setenv("TOY_MEETING", str(tmp_path / "meeting"))
    monkeypatch.setenv("OMP_NUM_THREADS", "6")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    write_profile(tmp_path, toy='parameters = { trouble = "meet" }')
    result = run_command(tmp_path, "--jobs", "2", "--set", "cue=have,would")
    assert result.returncode == 0 and "in subtask 1" in result.stdout and "test F1" not in result.stdout
    assert {path.name: path.read_text() for path in (tmp_path / "meeting").iterdir()} == {
        "have": "3",
        "would": "3",
    }


def test_a_mistake_stops_everything_before_it_starts(tmp_path):
    write_profile(tmp_path, good=STRONG, bad="parameters = { epochs = 2 }")
    result = run_command(tmp_path)
    assert result.returncode == 2
    assert "'epochs' is not a parameter of toy" in result.stderr
    assert not (tmp_path / "out").exists()


def test_two_commands_share_a_folder_and_make_each_run_once(tmp_path, monkeypatch):
    (tmp_path / "meeting").mkdir()
    meet = 'parameters = { trouble = "meet" }'
    command = [sys.executable, "-m", "ifonly", "run", write_profile(tmp_path, first=meet, second=meet)]
    environments = [
        os.environ | {"TOY_MEETING": str(tmp_path / "meeting"), "CUDA_VISIBLE_DEVICES": name} for name in "01"
    ]
    processes = [
        subprocess.Popen(
            [*command, "--out", tmp_path / "out"], env=environment, stdout=subprocess.PIPE, text=True
        )
        for environment in environments
    ]
    screens = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert [(screen.count(": done"), screen.count(": up to date")) for screen in screens] == [(1, 1)] * 2


def test_a_notebook_that_is_saved_during_its_folds_runs_as_it_was_at_the_start(tmp_path):
    edited = write_notebook(
        tmp_path, FOLD_RECIPE.replace("0.6", "0.7"), parameters=FOLD_PARAMETERS, name="edited"
    )
    save_edit = f"import shutil\nshutil.copy({str(edited)!r}, {str(tmp_path / 'toy.ipynb')!r})"
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS, definitions=save_edit)
    write_profile(tmp_path, toy="folds = true")
    assert run_command(tmp_path, "--only", "toy+fold=[12]").returncode == 0
    highest = [folder.predictions("test")["probability"].max() for folder in outputs(tmp_path).folders()]
    assert highest == pytest.approx([0.61, 0.62])
    assert "toy+fold=2 is outdated: its code has changed" in run_command(tmp_path, "--dry-run").stdout


def test_a_gpu_that_torch_cannot_use_is_announced_before_the_first_run(tmp_path, monkeypatch):
    add_fake_gpus(tmp_path, monkeypatch)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")  # so that it also fails on a machine with a real GPU
    write_profile(tmp_path, toy="minutes = 30")
    with without_kernels():
        before_run = run_command(tmp_path).stdout.partition("toy: running")[0]
    assert "Training will use the CPU" in before_run and "cannot use this GPU" in before_run
    assert "about 30 min" in before_run
