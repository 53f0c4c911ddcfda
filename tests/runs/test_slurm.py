"""`--slurm`, with scripts in place of Slurm's commands. benchmarks/slurm.py uses a real Slurm."""

import os

import pytest
from helpers.in_process_runs import outputs, run_command
from helpers.toy import STRONG, write_profile

from ifonly.runs import slurm

pytestmark = pytest.mark.notebooks

# A job has a file in QUEUE while it runs. The first LOST jobs end just after they set up their kernel.
SBATCH = """cat "$1" >> "$JOBS"
export SLURM_JOB_ID=$(grep -c '^#!' "$JOBS")
if [ "$SLURM_JOB_ID" -gt "$LOST" ]; then
  touch "$QUEUE/$SLURM_JOB_ID"
  script=$(cat "$1")
  (bash -c "$script"; rm "$QUEUE/$SLURM_JOB_ID") > /dev/null 2>&1 &
else
  mkdir -p "$(dirname "$1")/kernels/python3"
fi
echo "Submitted batch job $SLURM_JOB_ID"
"""
SRUN = 'while [[ "$1" == --* ]]; do if [ "$1" = --unbuffered ]; then shift; else shift 2; fi; done; exec "$@"'


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """The file that gets the script of each job."""
    (tmp_path / "bin").mkdir()
    for name, script in {"sbatch": SBATCH, "srun": SRUN, "squeue": 'ls "$QUEUE"', "scancel": ""}.items():
        (tmp_path / "bin" / name).write_text(f"#!/usr/bin/env bash\n{script}")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "queue").mkdir()
    monkeypatch.setenv("QUEUE", str(tmp_path / "queue"))
    monkeypatch.setenv("JOBS", str(tmp_path / "jobs.txt"))
    monkeypatch.setattr(slurm, "_POLL_SECONDS", 0.2)
    return tmp_path / "jobs.txt"


def test_runs_go_in_the_order_of_their_needs_and_a_lost_job_is_sent_again(tmp_path, monkeypatch, jobs):
    monkeypatch.setenv("LOST", "1")
    write_profile(tmp_path, last='needs = ["first"]', first=STRONG)
    result = run_command(tmp_path, "--slurm", "partition=gpu", "gpus_per_node=1")
    assert result.returncode == 0, result.stdout + result.stderr
    names = [line.partition("=")[2] for line in jobs.read_text().splitlines() if "--job-name" in line]
    assert names == ["first", "first", "last"]
    assert jobs.read_text().count("--partition=gpu") == jobs.read_text().count("--gpus-per-node=1") == 3
    assert list(outputs(tmp_path).folder("last").record.needs) == ["first"]
    assert not outputs(tmp_path).unfinished.exists()


def test_a_job_that_is_always_lost_fails_in_the_end(tmp_path, monkeypatch, jobs):
    monkeypatch.setenv("LOST", "99")
    monkeypatch.setattr(slurm, "_MOST_JOBS", 2)
    write_profile(tmp_path, first=STRONG)
    result = run_command(tmp_path, "--slurm", "partition=gpu")
    assert result.returncode == 1 and "Slurm has ended its job 2 times" in result.stdout


@pytest.mark.parametrize(("option", "message"), [("partiton=gpu", "partiton"), ("time=1:00:00", "minutes")])
def test_a_wrong_option_is_refused_before_any_job(tmp_path, jobs, option, message):
    write_profile(tmp_path, first=STRONG)
    result = run_command(tmp_path, "--slurm", option)
    assert result.returncode == 2 and message in result.stderr and not jobs.exists()
