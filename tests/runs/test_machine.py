"""What a run records about the machine and the checkout."""

import subprocess
from types import SimpleNamespace

import pytest
from helpers.in_process_runs import outputs, run
from helpers.toy import write_profile

from ifonly import places
from ifonly.runs import machine


def test_a_run_records_its_commit_and_whether_the_code_was_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(places, "checkout", lambda: tmp_path)
    assert machine.commit() == ""
    git = ["git", "-C", tmp_path, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init", "-q"], ["commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    head = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    write_profile(tmp_path, toy="")
    run(tmp_path)
    assert outputs(tmp_path).folder("toy").record.commit == head
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "new.py").touch()
    assert machine.commit() == f"{head}+edits"


@pytest.mark.parametrize(
    ("gpus", "cores", "free_gb", "jobs"),
    [([], 16, 22, 4), ([], 2, 22, 2), ([], 8, 3, 1), (["0", "1", "2"], 2, 3, 3)],
)
def test_the_default_jobs_fit_the_cores_and_the_memory(monkeypatch, gpus, cores, free_gb, jobs):
    monkeypatch.setenv("OMP_NUM_THREADS", str(cores))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free_gb * 1e9))
    assert machine.default_jobs(gpus, gigabytes=5) == jobs
