"""The README's shell blocks, in their order, in a small copy of the repository.

To fit into a minute, the test differs from a reader's clone in these ways:

- The sample stands in for the task's data, and an untrained two-layer encoder for every backbone.
- `best` trains for one epoch and has no report, which needs a kernel. Its reference is made here.
- `ifonly` runs in this process, and notebooks run without a kernel. Every other command goes to bash.
- The lines in REPLACED are changed or skipped.
"""

import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels
from helpers.paths import TESTS

from ifonly import places

pytestmark = pytest.mark.notebooks

ROOT = TESTS.parent
README = (ROOT / "README.md").read_text(encoding="utf-8")
LINES = [
    line for block in re.findall(r"^```sh\n(.*?)^```", README, re.M | re.S) for line in block.splitlines()
]

# A part of a line, and what takes its place. None skips the line.
REPLACED = {
    # The script installs the libraries, which test_setup.py covers, and then calls `ifonly run`. Here that
    # only makes its plan: test_smoke.py runs the default command, and the fixture below trains `best`.
    "./run_all.sh": "ifonly run --dry-run",
    "./run_tests.sh": None,  # It would start this test again.
    "source .venv/bin/activate": None,  # The tests already run in that environment.
    "| ifonly predict": "| ifonly predict --model {model}",  # The shipped model needs roberta-base.
}


@pytest.fixture
def clone(tmp_path, tiny_backbone, monkeypatch):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks", ignore=shutil.ignore_patterns("mine.ipynb"))
    shutil.copytree(places.SAMPLE, tmp_path / "inputs")
    backbone = str(tiny_backbone("roberta"))
    starter, best = tmp_path / "notebooks/00_starter.ipynb", tmp_path / "notebooks/profiles/best.toml"
    substitute(starter, {r"sentence-transformers/all-MiniLM-L6-v2": backbone, r"epochs = \d+": "epochs = 1"})
    substitute(
        best,
        {
            r"FacebookAI/roberta-large": backbone,
            r"frozen_layers = \d+": "frozen_layers = 1",
            r"epochs = \d+": "epochs = 1",
            r'\[\[run\]\]\nname = "report"[^[]*': "",
            r"\[model\][^[]*": "",
        },
    )
    monkeypatch.setattr(places, "checkout", lambda: tmp_path)
    monkeypatch.setenv("IFONLY_DATA", "")  # so that whatever the README exports is undone afterwards
    monkeypatch.chdir(tmp_path)
    with without_kernels():
        paste("ifonly run best --out trained")
        paste("ifonly reference save best --out trained")
        yield tmp_path


def substitute(path, replacements):
    text = path.read_text(encoding="utf-8")
    for pattern, replacement in replacements.items():
        text, count = re.subn(pattern, replacement, text)
        assert count, f"{path.name} has no {pattern}"
    path.write_text(text, encoding="utf-8")


def bash(command):
    return subprocess.run(["bash", "-ec", command], stdout=subprocess.PIPE, check=True).stdout


def paste(line):
    """Run one line as a shell would, and return what it printed."""
    before_pipe, _, command = line.rpartition(" | ")
    program, *arguments = shlex.split(command)
    if program == "export":
        os.environ.update(argument.split("=") for argument in arguments)
    elif program == "unset":
        del os.environ[arguments[0]]
    elif program == "ifonly":
        result = in_process(*arguments, input=bash(before_pipe) if before_pipe else b"")
        assert result.returncode == 0, f"{line}\n{result.stdout}{result.stderr}"
        return result.stdout
    else:
        return bash(line).decode()
    return ""


def submitted_ids(path):
    with zipfile.ZipFile(path) as archive:
        return pd.read_csv(archive.open("subtask1.csv"))["sentenceID"].tolist()


def test_the_blocks_work_when_pasted_in_order(clone, implied_model):
    printed = {}
    for line in LINES:
        part = next((part for part in REPLACED if part in line), None)
        if part is None:
            printed[line] = paste(line)
        elif REPLACED[part]:
            printed[line] = paste(line.replace(part, REPLACED[part].format(model=implied_model)))

    assert ": done" not in printed["ifonly run best"], "The restored runs must not be trained again."
    assert "8 of 8 runs would run" in printed["./run_all.sh best --out outputs/retrained"]
    for subtask in (1, 2):
        path = Path("best", "submissions", f"subtask{subtask}.zip")
        assert (clone / "outputs" / path).read_bytes() == (clone / "trained" / path).read_bytes()
    assert "pooled = tokens[:, 0]" in (clone / "notebooks/mine.ipynb").read_text(encoding="utf-8")
    assert all(name in printed["ifonly list"] for name in ("mine+cv", "00_starter+cv"))
    assert submitted_ids("best.zip") == submitted_ids("mine.zip") == [1, 2]


def test_the_blocks_have_no_comments():
    """zsh, the shell of macOS, would take a pasted comment for more arguments."""
    assert LINES and all(shlex.split(line, comments=True) == shlex.split(line) for line in LINES)
