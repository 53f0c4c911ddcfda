"""Find out what has run in a Jupyter kernel. The notebook's file may lack the last edits, or not exist."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ifonly.errors import IfonlyError
from ifonly.runs.cell_code import find_names_used, find_variables_set, read_literals, read_settings
from ifonly.runs.cell_watcher import FAILED, CellWatcher, watch
from ifonly.runs.hashing import NO_CODE, hash_code
from ifonly.runs.notebooks import (
    NOT_RECORDED,
    Notebook,
    Parameters,
    find_notebook,
    keep_last,
    read_notebook,
)

_PARAMETERS_TAG = re.compile(rb'"tags": \[[^]]*"parameters"')
_PLAIN_TYPES = (str, int, float, list, tuple, dict, type(None))
_PAPERMILL_HEADING = "# Parameters\n"


class Kernel:
    """Create one when a run starts. `namespace` is the notebook's `globals()`."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._shell = namespace["get_ipython"]() if "get_ipython" in namespace else None
        self._first_values = {
            name: value for name, value in namespace.items() if isinstance(value, _PLAIN_TYPES)
        }
        self._first_cell = len(self.history) - 1
        self._watcher = watch(self._shell) if self._shell else CellWatcher()
        self._watcher.problems.clear()
        self._watcher.first_training.clear()

    @property
    def history(self) -> list[str]:
        """The source of every cell that has run, in order. The last one is running now."""
        return self._shell.history_manager.input_hist_raw if self._shell else []

    def list_cells(self, notebook: Notebook) -> list[str]:
        """List the cells' hashes in the order of their last runs, without those that only set parameters."""
        names = {*self.read_defaults(notebook), *NOT_RECORDED}
        hashes = [hash_code(cell) for cell in self.history if not read_settings(cell).keys() & names]
        return [cell for cell in keep_last(hashes) if cell not in (NO_CODE, *self._watcher.overwritten)]

    def find_notebook(self, name: str) -> Notebook:
        """Find the file that is running. It may be a renamed copy of the notebook `name`."""
        in_editor = [os.environ.get("JPY_SESSION_NAME", ""), self._namespace.get("__vsc_ipynb_file__", "")]
        # A scratch notebook has no parameters cell. If there is one, an error in it must be shown.
        files = [Path(path).resolve() for path in in_editor if Path(path).is_file()]
        opened = [read_notebook(path) for path in files if _PARAMETERS_TAG.search(path.read_bytes())]
        if self.history:
            # papermill tells a kernel nothing, so look at its command line, and then at the files nearby.
            nearby = [Path(f"{name}.ipynb"), *Path().glob("*.ipynb"), *Path().glob("notebooks/*.ipynb")]
            unexecuted = [
                path for path in nearby if path.is_file() and b'"papermill"' not in path.read_bytes()
            ]
            ran = set(map(hash_code, self.history))
            for notebook in [*opened, *_read_all([*_read_launcher_arguments(), *unexecuted])]:
                [parameters] = [cell.hash for cell in notebook.code if "parameters" in cell.tags]
                if parameters in ran and notebook.ran_as_saved(self.list_cells(notebook)):
                    return notebook
        if opened:
            return opened[0]
        try:
            return find_notebook(name, beside=Path.cwd())
        except IfonlyError:
            if not self.history:
                raise
            return Notebook(Path.cwd() / f"{name}.ipynb", [], {})

    def read_defaults(self, notebook: Notebook) -> Parameters:
        """Find the parameters: those of the parameters cell, and any that papermill has added."""
        injected = [read_settings(cell) for cell in self.history if cell.startswith(_PAPERMILL_HEADING)]
        defaults = notebook.defaults | self.read_parameters_cell(notebook)
        defaults = injected[-1] | defaults if injected else defaults
        if self.history:
            return {name: value for name, value in defaults.items() if name in self._namespace}
        return defaults

    def read_parameters_cell(self, notebook: Notebook) -> Parameters:
        """Read the parameters cell as it last ran, without the cells that override a few of its values."""
        cells = [read_settings(cell) for cell in self.history if not cell.startswith(_PAPERMILL_HEADING)]
        # A user may have added or removed parameters, and on Colab the file may be another notebook's.
        known = notebook.defaults.keys()
        whole = [
            values
            for values in cells
            if len(values.keys() & known) > len(known) / 2 or values.keys() >= {"data_dir", "run_name"}
        ]
        return whole[-1] if whole else notebook.defaults

    def read_values(self) -> Mapping[str, Any]:
        """Return the variables as they were at the start, with what lines such as `epochs = 3` set since.

        So a loop that reuses a parameter's name does not change what the run records.
        """
        if not self.history:
            return self._namespace
        since = self.history[self._first_cell + 1 :]
        return self._first_values | {
            name: value for cell in since for name, value in read_literals(cell).items()
        }

    def check_before_saving(self, notebook: Notebook, parameters: Collection[str]) -> None:
        """Raise IfonlyError if the predictions may not be those of the parameters as they are now."""
        saving_cell = hash_code(self.history[-1]) if self.history else ""
        above, in_file = notebook.cells_up_to(saving_cell), {cell.hash for cell in notebook.code}
        values: Parameters = {}
        definitions = {"globals": {"data_dir", "split"}}  # start_run reads these two from globals().
        last_runs = {}
        for number, source in enumerate(self.history):
            values |= read_literals(source)
            used = {name: values[name] for name in find_names_used(source, definitions) if name in values}
            last_runs[hash_code(source)] = number, source, used
        for cell, (number, source, used) in last_runs.items():
            is_unsaved = (
                cell not in in_file and number >= self._first_cell and cell not in self._watcher.edited
            )
            if cell == saving_cell or not (cell in above or is_unsaved):
                continue
            where = f"The run is not saved, because cell [{number}], `{source.strip().splitlines()[0]}`,"
            problem = self._watcher.problems.get(cell)
            if problem and (cell in above or problem != FAILED):
                raise IfonlyError(f"{where} {problem}")
            changed = [name for name in parameters if name in used and used[name] != values[name]]
            if changed and (cell in above or find_variables_set(source)):
                name = changed[0]
                raise IfonlyError(
                    f"{where} ran with {name} = {used[name]!r}, which is now {values[name]!r}. "
                    "Run again from that cell, or change the value back."
                )


def _read_launcher_arguments() -> list[Path]:
    with suppress(psutil.Error):
        launcher = psutil.Process(os.getppid())
        return [Path(launcher.cwd(), word) for word in launcher.cmdline() if word.endswith(".ipynb")][:1]
    return []


def _read_all(paths: list[Path]) -> list[Notebook]:
    notebooks = []
    for path in paths:
        with suppress(IfonlyError, OSError):  # such as a scratch notebook, which has no parameters cell
            notebooks.append(read_notebook(path.resolve()))
    return notebooks
