import shutil
import sys

import pytest
from helpers.in_process_runs import load_dataset_once, run
from helpers.toy import STRONG, WEAK, WITH_WEIGHTS, write_notebook, write_profile
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from ifonly.runs.outputs import Outputs


@pytest.fixture(scope="session")
def finished_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_notebook(folder, WITH_WEIGHTS)
    write_profile(folder, weak=WEAK, strong=STRONG)
    run(folder)
    return folder


@pytest.fixture
def finished(finished_once, tmp_path):
    """A folder with a profile whose runs `weak` and `strong` are finished."""
    return shutil.copytree(finished_once, tmp_path / "copy")


@pytest.fixture
def by_hand(tmp_path, monkeypatch):
    """Work in an empty folder, and return the outputs of the runs made by hand there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    monkeypatch.setattr("ifonly.runs.current.load_dataset", load_dataset_once)
    return Outputs(tmp_path / "interactive")


@pytest.fixture
def execute(monkeypatch):
    """Run cells in one IPython shell, which is what a kernel holds."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = InteractiveShell(config=Config({"HistoryManager": {"enabled": False}}))

    def execute(*cells, cell_id=None):
        for cell in cells:
            shell.run_cell(cell, store_history=True, cell_id=cell_id).raise_error()
        return shell.user_ns.get("saved")

    return execute
