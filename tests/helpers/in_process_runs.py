"""Run a profile as `ifonly run` does, but with each notebook's cells in this process: a kernel is slow."""

import os
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from helpers.commands import in_process
from ifonly import places
from ifonly.runs import user_code
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.outputs import Outputs
from ifonly.task.dataset import SAMPLE, load_dataset


@cache
def _sample():
    return load_dataset(SAMPLE)


def load_dataset_once(data_dir, **options):
    """Read the sample only once, since that takes longer than a toy's run."""
    return _sample() if data_dir in (SAMPLE, str(places.SAMPLE)) else load_dataset(data_dir, **options)


class WithoutKernel:
    """This stands in for `Execution`. It leaves out the set-up cell and the display cells."""

    def __init__(self, assignment, text, parameters, executed, variables):
        executed.parent.mkdir(parents=True, exist_ok=True)
        executed.write_text("{}")
        user_code.executed.clear()  # as in a new kernel
        self._error, namespace = None, dict(parameters)
        with mock.patch.dict(os.environ, assignment.as_environment()):
            try:
                for cell in read_notebook(Path(assignment.notebook), text).code:
                    if cell.computes:
                        exec(cell.source, namespace)
            except Exception as error:
                self._error = f"{type(error).__name__}: {error}"

    def has_ended(self):
        return True

    def error(self):
        return self._error

    def close(self):
        pass


@contextmanager
def without_kernels():
    with (
        mock.patch("ifonly.runs.runner.Execution", WithoutKernel),
        mock.patch("ifonly.commands.running.steps.load_dataset", load_dataset_once),
        mock.patch("ifonly.runs.current.load_dataset", load_dataset_once),
    ):
        yield


def run(folder, *arguments, status=0):
    """Run the profile that `write_profile` left in `folder`, and return what it printed."""
    with without_kernels():
        result = in_process("run", folder / "mine.toml", "--out", folder / "out", *arguments)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def reference(direction, folder, *arguments, out="out"):
    options = ["--out", folder / out, "--reference", folder / "reference", *arguments]
    return in_process("reference", direction, folder / "mine.toml", *options)


def outputs(folder, out="out"):
    return Outputs(folder / out / "mine")


def run_command(folder, *arguments):
    """Run the profile in `folder`, with real kernels unless `without_kernels` is on."""
    return in_process("run", folder / "mine.toml", "--out", folder / "out", *arguments)


def submitted(folder):
    """The runs whose zip is the published one."""
    published = outputs(folder).submission(1).read_bytes()
    return [run.name for run in outputs(folder).folders() if run.submission.read_bytes() == published]
