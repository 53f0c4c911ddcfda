"""Find out what has run in a Jupyter kernel. The notebook's file may lack the last edits, or not exist."""

import ast
import os
import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from ifonly import resuming
from ifonly.errors import IfonlyError
from ifonly.runs.hashing import NO_CODE, hash_code, parse_code
from ifonly.runs.notebooks import (
    NOT_RECORDED,
    Notebook,
    Parameters,
    find_notebook,
    keep_last,
    read_literal,
    read_notebook,
)

_PARAMETERS_TAG = re.compile(rb'"tags": \[[^]]*"parameters"')
_PAPERMILL_HEADING = "# Parameters\n"


class Kernel:
    """Create one when a run starts. `namespace` is the notebook's `globals()`."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._shell = namespace["get_ipython"]() if "get_ipython" in namespace else None
        self._first_cell = len(self.history) - 1
        self._watcher = _watch(self._shell) if self._shell else _Watcher()
        self._watcher.problems.clear()
        self._watcher.first_training.clear()

    @property
    def history(self) -> list[str]:
        """The source of every cell that has run, in order. The last one is running now."""
        return self._shell.history_manager.input_hist_raw if self._shell else []

    def list_cells(self, notebook: Notebook) -> list[str]:
        """List the cells' hashes in the order of their last runs, without those that only set parameters."""
        names = {*self.read_defaults(notebook), *NOT_RECORDED}
        hashes = [hash_code(cell) for cell in self.history if not _read_settings(cell).keys() & names]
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
        injected = [_read_settings(cell) for cell in self.history if cell.startswith(_PAPERMILL_HEADING)]
        defaults = (
            (injected[-1] if injected else {}) | notebook.defaults | self.read_parameters_cell(notebook)
        )
        return {
            name: value for name, value in defaults.items() if name in self._namespace or not self.history
        }

    def read_parameters_cell(self, notebook: Notebook) -> Parameters:
        """Read the parameters cell as it last ran, without the cells that override a few of its values."""
        cells = [_read_settings(cell) for cell in self.history if not cell.startswith(_PAPERMILL_HEADING)]
        # A user may have added or removed parameters, and on Colab the file may be another notebook's.
        known = notebook.defaults.keys()
        whole = [
            values
            for values in cells
            if len(values.keys() & known) > len(known) / 2 or values.keys() >= {"data_dir", "run_name"}
        ]
        return whole[-1] if whole else notebook.defaults

    def read_values(self) -> Parameters:
        """Return the value that a statement such as `epochs = 3` last gave to each name."""
        return {name: value for cell in self.history for name, value in _read_literals(cell).items()}

    def check_before_saving(self, notebook: Notebook, parameters: Collection[str]) -> None:
        """Raise IfonlyError if the predictions may not be those of the parameters as they are now."""
        saving_cell = hash_code(self.history[-1]) if self.history else ""
        above, in_file = notebook.cells_up_to(saving_cell), {cell.hash for cell in notebook.code}
        values: Parameters = {}
        definitions = {"globals": {"data_dir", "split"}}  # start_run reads these two from globals().
        last_runs = {}
        for number, source in enumerate(self.history):
            values |= _read_literals(source)
            used = {name: values[name] for name in _find_names_used(source, definitions) if name in values}
            last_runs[hash_code(source)] = number, source, used
        for cell, (number, source, used) in last_runs.items():
            is_unsaved = (
                cell not in in_file and number >= self._first_cell and cell not in self._watcher.edited
            )
            if cell == saving_cell or not (cell in above or is_unsaved):
                continue
            where = f"The run is not saved, because cell [{number}], `{source.strip().splitlines()[0]}`,"
            problem = self._watcher.problems.get(cell)
            if problem and (cell in above or problem != _FAILED):
                raise IfonlyError(f"{where} {problem}")
            changed = [name for name in parameters if name in used and used[name] != values[name]]
            if changed and (cell in above or _find_variables_set(source)):
                name = changed[0]
                raise IfonlyError(
                    f"{where} ran with {name} = {used[name]!r}, which is now {values[name]!r}. "
                    "Run again from that cell, or change the value back."
                )


_INTERRUPTED = "was interrupted. Run again from that cell."
_FAILED = "ended in an error. Run again from that cell."
_TRAINED_TWICE = (
    "went on training a model that it had trained before. Run again from the cell that builds it."
)


class _Watcher:
    """Note the cells whose last execution did not end, or trained the same model a second time."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by the cell's hash
        self.edited: set[str] = set()  # the hashes of cells that have run again with other code
        self.overwritten: set[str] = set()  # those of them whose new code sets every variable that they set
        self.first_training: dict[str, int] = {}  # for each cell's id, its place in the kept weights
        self._trainings_before = 0
        self._source_by_id: dict[str, str] = {}
        self._cell_id, self._execution = "", 0
        self._step_hook: object = None

    def before_cell(self, info: Any) -> None:
        cell = hash_code(info.raw_cell)
        self._cell_id = getattr(info, "cell_id", None) or cell  # Some editors send no id.
        self._execution += 1
        earlier = self._source_by_id.get(self._cell_id, info.raw_cell)
        self._source_by_id[self._cell_id] = info.raw_cell
        self.edited.add(hash_code(earlier))
        if _find_variables_set(earlier) and _find_variables_set(earlier) <= _find_variables_set(
            info.raw_cell
        ):
            self.overwritten.add(hash_code(earlier))
        self.edited.discard(cell)
        self.overwritten.discard(cell)
        self.problems.pop(cell, None)
        if kept := resuming.kept_weights:
            # A cell that trains again replaces the weights that it had kept, and those of later trainings.
            del kept.saved[self.first_training.pop(self._cell_id, len(kept.saved)) :]
            self._trainings_before = len(kept.saved)
        if "torch.optim" in sys.modules and self._step_hook is None:
            from torch.optim.optimizer import register_optimizer_step_pre_hook

            self._step_hook = register_optimizer_step_pre_hook(self._before_step)

    def after_cell(self, result: Any) -> None:
        if resuming.kept_weights and len(resuming.kept_weights.saved) > self._trainings_before:
            self.first_training[self._cell_id] = self._trainings_before
        if result and result.error_in_exec:
            is_interrupted = isinstance(result.error_in_exec, KeyboardInterrupt)
            self.problems[hash_code(result.info.raw_cell)] = _INTERRUPTED if is_interrupted else _FAILED

    def _before_step(self, optimizer: Any, *_: Any) -> None:
        # The model's first tensor remembers in which execution of each cell it was first trained.
        trained_in = vars(optimizer.param_groups[0]["params"][0]).setdefault("_ifonly_trained_in", {})
        cell = hash_code(self._source_by_id.get(self._cell_id, ""))
        if (
            trained_in.setdefault(self._cell_id, self._execution) != self._execution
            and cell not in self.problems
        ):
            self.problems[cell] = _TRAINED_TWICE
            print(f"Warning: this run cannot be saved, because this cell {_TRAINED_TWICE}")


@cache
def _watch(shell: Any) -> _Watcher:
    watcher = _Watcher()
    shell.events.register("pre_run_cell", watcher.before_cell)
    shell.events.register("post_run_cell", watcher.after_cell)
    return watcher


@cache
def _parse_statements(source: str) -> list[ast.stmt]:
    tree = parse_code(source)
    return tree.body if tree else []


def _read_literals(source: str) -> Parameters:
    """Return the values that the cell's statements of the form `name = literal` set."""
    values: Parameters = {}
    for statement in _parse_statements(source):
        with suppress(ValueError, TypeError):
            values.update([read_literal(statement)])
    return values


def _read_settings(source: str) -> Parameters:
    """Return the values that a cell sets, if it has only statements of the form `name = literal`."""
    with suppress(ValueError, TypeError):
        return dict(map(read_literal, _parse_statements(source)))
    return {}


def _find_names(node: ast.AST, context: type[ast.expr_context]) -> set[str]:
    return {
        name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, context)
    }


def _find_variables_set(source: str) -> set[str]:
    names = set()
    for statement in _parse_statements(source):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        else:
            names |= _find_names(statement, ast.Store)
    return names


def _find_names_used(source: str, definitions: dict[str, set[str]]) -> set[str]:
    """Return the names that a cell reads, itself or through a function or a class.

    `definitions` has the names that each function and class reads. This adds those of the cell to it.
    """
    used: set[str] = set()
    for statement in _parse_statements(source):
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            arguments = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
            definitions[statement.name] = _find_names(statement, ast.Load) - arguments
        else:
            used |= _find_names(statement, ast.Load)
    while more := {name for caller in used for name in definitions.get(caller, ())} - used:
        used |= more
    return used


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
