"""Read a notebook's code and parameters: from its file, or from the kernel that is running it."""

import ast
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import digest

Parameters = dict[str, Any]
# These say where the data lies, what to keep and under which name. They change no prediction.
HOUSEKEEPING = ("data_dir", "keep_weights", "run_name")
# The parameters cell counts through its values, so a default that a run overrides is free to change.
_NOT_CODE = frozenset({"setup", "parameters", "display"})
_PAPERMILL_HEADING = "# Parameters\n"


@dataclass(frozen=True)
class Cell:
    source: str
    tags: frozenset[str]

    @property
    def computes(self) -> bool:
        return bool(self.source.strip()) and not self.tags & _NOT_CODE


@dataclass(frozen=True)
class Notebook:
    path: Path
    code: list[Cell]
    defaults: Parameters
    is_report: bool = False  # reads every run of its profile, and the test labels

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_ensemble(self) -> bool:
        return "members" in self.defaults

    @property
    def subtasks(self) -> set[int]:
        """The subtasks that it cannot do without, as its calls of start_run and save_joint show."""
        source = "\n".join(cell.source for cell in self.code)
        if named := re.search(r"start_run\(.*subtask ?= ?([12])", source):
            return {int(named[1])}
        return {1, 2} if self.may_be_joint else set()

    @property
    def may_be_joint(self) -> bool:
        return any(".save_joint(" in cell.source for cell in self.code)

    @property
    def cell_hashes(self) -> list[str]:
        return [digest(cell.source.strip()) for cell in self.code if cell.computes]

    @property
    def code_hash(self) -> str:
        return digest(self.cell_hashes)

    def ran_as_saved(self, ran: Sequence[str]) -> bool:
        """Tell whether the cells that ran last, given by hash, are this notebook's from its top, in order."""
        own = self.cell_hashes
        ignored = {digest(cell.source.strip()) for cell in self.code if not cell.computes}
        ran = [cell for cell in ran if cell not in ignored]
        return any(ran[-count:] == own[:count] for count in range(1, len(own) + 1))


def recorded(parameters: Parameters) -> Parameters:
    """Return the parameters that count, as run.json holds them."""
    kept = {name: value for name, value in parameters.items() if name not in HOUSEKEEPING}
    return json.loads(json.dumps(kept, default=repr))


def find_notebook(name: str, beside: Path) -> Notebook:
    """`name` is a notebook in the folder `beside`, or one of ifonly's, with or without its extension."""
    file_name = name if name.endswith(".ipynb") else f"{name}.ipynb"
    for folder in (beside, places.notebooks_dir()):
        if (folder / file_name).is_file():
            return read_notebook((folder / file_name).resolve())
    known = ", ".join(sorted(path.stem for path in places.notebooks_dir().glob("*.ipynb")))
    raise IfonlyError(f"There is no notebook {name!r}. The notebooks are: {known}.")


def read_notebook(path: Path, text: str = "") -> Notebook:
    """`text` stands in for the file's content, if it is given."""
    try:
        content = json.loads(text or path.read_bytes())
        code = [
            Cell("".join(cell["source"]), frozenset(cell["metadata"].get("tags", [])))
            for cell in content["cells"]
            if cell["cell_type"] == "code"
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise IfonlyError(f"{path} is not a readable notebook: {error}") from None
    tagged = [cell for cell in code if "parameters" in cell.tags]
    if len(tagged) != 1:
        raise IfonlyError(f"{path} must have one cell tagged 'parameters', but has {len(tagged)}.")
    try:
        defaults = _read_literals(tagged[0].source)
    except (SyntaxError, ValueError) as error:
        raise IfonlyError(
            f"{path}: each line of the parameters cell must be `name = literal` ({error})."
        ) from None
    return Notebook(path, code, defaults, content.get("metadata", {}).get("ifonly", {}).get("report", False))


def _read_literals(source: str) -> Parameters:
    values = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                values[name] = ast.literal_eval(value)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                values[name] = ast.literal_eval(value)
            case _:
                raise ValueError(ast.unparse(statement))
    return values


class Kernel:
    """What has run in a notebook so far. Its file may lack the last edits, and on Colab there is no file."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        shell = namespace["get_ipython"]() if "get_ipython" in namespace else None
        history = [cell.strip() for cell in shell.history_manager.input_hist_raw] if shell else []
        # A cell that ran several times stands where it ran last.
        cells = reversed(dict.fromkeys(filter(None, reversed(history))))
        self._literals = {cell: _literals_if_any(cell) for cell in cells}
        self.cell_hashes = [
            digest(cell)
            for cell, values in self._literals.items()
            if not (values and cell.startswith(_PAPERMILL_HEADING))
        ]

    def find_notebook(self, name: str) -> Notebook:
        """Find the file that is running. It may be a renamed copy of the notebook `name`."""
        in_editor = [os.environ.get("JPY_SESSION_NAME", ""), self._namespace.get("__vsc_ipynb_file__", "")]
        opened = _read_all([Path(path) for path in in_editor])
        if self.cell_hashes:
            # papermill tells a kernel nothing, so look at its command line, and then at the files nearby.
            nearby = [Path(f"{name}.ipynb"), *Path().glob("*.ipynb"), *Path().glob("notebooks/*.ipynb")]
            unexecuted = [
                path for path in nearby if path.is_file() and b'"papermill"' not in path.read_bytes()
            ]
            for notebook in [*opened, *_read_all([*_launcher_arguments(), *unexecuted])]:
                [parameters] = [cell.source.strip() for cell in notebook.code if "parameters" in cell.tags]
                if parameters in self._literals and notebook.ran_as_saved(self.cell_hashes):
                    return notebook
        if opened:
            return opened[0]
        try:
            return find_notebook(name, beside=Path.cwd())
        except IfonlyError:
            if not self.cell_hashes:
                raise
            return Notebook(Path.cwd() / f"{name}.ipynb", [], {})

    def read_defaults(self, notebook: Notebook) -> Parameters:
        """Read the parameters cell as it ran: a cell of literals that sets one of the known parameters."""
        defaults = dict(notebook.defaults)
        for cell, values in self._literals.items():
            if values.keys() & {*defaults, *HOUSEKEEPING}:
                defaults = values | defaults if cell.startswith(_PAPERMILL_HEADING) else defaults | values
        return {
            name: value for name, value in defaults.items() if name in self._namespace or not self._literals
        }


def _literals_if_any(source: str) -> Parameters:
    with suppress(SyntaxError, ValueError, TypeError):
        return _read_literals(source)
    return {}


def _launcher_arguments() -> list[Path]:
    with suppress(psutil.Error):
        launcher = psutil.Process(os.getppid())
        return [Path(launcher.cwd(), word) for word in launcher.cmdline() if word.endswith(".ipynb")][:1]
    return []


def _read_all(paths: Sequence[Path]) -> list[Notebook]:
    notebooks = []
    for path in paths:
        with suppress(IfonlyError, OSError):  # such as a scratch notebook, which has no parameters cell
            notebooks.append(read_notebook(path.resolve()))
    return notebooks
