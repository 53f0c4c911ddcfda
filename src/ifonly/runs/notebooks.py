"""Read a notebook's code and parameters from its file."""

import ast
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.runs.hashing import NO_CODE, hash_code

Parameters = dict[str, Any]
# These say where the data is, what to keep and under which name. They change no prediction.
NOT_RECORDED = ("data_dir", "keep_weights", "run_name")
# The parameters cell is hashed by its values, so a default that a run overrides is free to change.
_NOT_CODE = frozenset({"setup", "parameters", "display"})
_BUNDLED = (
    *("00_starter", "01_eda", "02_classical", "03_cnn_word_vectors", "04_transformer", "05_discourse_bilstm"),
    *("06_ensemble", "07_spans_ner", "08_spans_crf", "09_spans_qa", "10_spans_deptree", "11_spans_ensemble"),
    *("12_report", "13_your_own_text", "14_joint", "15_corpus_study", "16_leaders"),
    *("17_shipped_models", "18_prompted_baseline", "19_inference"),
)


@dataclass(frozen=True)
class Cell:
    source: str
    tags: frozenset[str]

    @property
    def hash(self) -> str:
        return hash_code(self.source)

    @property
    def computes(self) -> bool:
        return not self.tags & _NOT_CODE and self.hash != NO_CODE


@dataclass(frozen=True)
class Notebook:
    path: Path
    code: list[Cell]
    defaults: Parameters
    is_report: bool = False  # It reads every run of its profile, and the test labels.
    text: str = field(default="", repr=False)  # The runner executes this, whatever happens to the file.

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_bundled(self) -> bool:
        """Whether this is one of ifonly's own notebooks, and not a user's copy."""
        return self.path.parent == places.notebooks_dir() and self.name in _BUNDLED

    @property
    def is_ensemble(self) -> bool:
        return "members" in self.defaults

    @property
    def subtasks(self) -> set[int]:
        """The subtasks whose labels it requires, as its calls of start_run and save_joint show."""
        source = "\n".join(cell.source for cell in self.code)
        if named := re.search(r"start_run\(.*subtask ?= ?([12])", source):
            return {int(named[1])}
        return {1, 2} if self.may_be_joint else set()

    @property
    def may_be_joint(self) -> bool:
        return any(".save_joint(" in cell.source for cell in self.code)

    @property
    def code_hash(self) -> str:
        # A report's result is what its display cells show.
        return digest([cell.hash for cell in self.code if cell.computes or self.is_report])

    def without_display_cells(self) -> "Notebook":
        content = json.loads(self.text)
        content["cells"] = [
            cell for cell in content["cells"] if "display" not in cell["metadata"].get("tags", [])
        ]
        return replace(self, text=json.dumps(content))

    def cells_up_to(self, last: str) -> list[str]:
        """List the hashes of the computing cells, from the top to the cell `last` if there is one."""
        hashes = [cell.hash for cell in self.code if cell.computes]
        return keep_last(hashes[: hashes.index(last) + 1] if last in hashes else hashes)

    def ran_as_saved(self, ran: Sequence[str]) -> bool:
        """Tell whether the cells that ran last were this notebook's, in order, from the top to `ran[-1]`."""
        expected = self.cells_up_to(ran[-1]) if ran else []
        ignored = {cell.hash for cell in self.code} - set(expected)
        return bool(expected) and [cell for cell in ran if cell not in ignored][-len(expected) :] == expected


def keep_last(cells: Sequence[str]) -> list[str]:
    """Keep only the last of the cells that are the same."""
    return list(reversed(dict.fromkeys(reversed(cells))))


def recorded(parameters: Parameters) -> Parameters:
    """Return the parameters that can change a prediction, as run.json holds them."""
    return as_json({name: value for name, value in parameters.items() if name not in NOT_RECORDED})


def as_json(parameters: Parameters) -> Parameters:
    return json.loads(json.dumps(parameters, default=repr))


def find_notebook(name: str, beside: Path) -> Notebook:
    """`name` is a notebook in the folder `beside`, or one of ifonly's, with or without its extension."""
    file_name = name if name.endswith(".ipynb") else f"{name}.ipynb"
    for folder in (beside, places.notebooks_dir()):
        if (folder / file_name).is_file():
            return read_notebook((folder / file_name).resolve())
    known = ", ".join(sorted(path.stem for path in places.notebooks_dir().glob("*.ipynb")))
    raise IfonlyError(f"There is no notebook {name!r}. The notebooks are: {known}.")


def read_notebook(path: Path, text: str = "") -> Notebook:
    """If `text` is given, it is read in place of the file."""
    try:
        text = text or path.read_text(encoding="utf-8-sig")
        content = json.loads(text)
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
        defaults = dict(map(read_literal, ast.parse(tagged[0].source).body))
    except (SyntaxError, ValueError) as error:
        raise IfonlyError(
            f"{path}: each line of the parameters cell must be `name = literal` ({error})."
        ) from None
    is_report = content.get("metadata", {}).get("ifonly", {}).get("report", False)
    return Notebook(path, code, defaults, is_report, text)


def read_literal(statement: ast.stmt) -> tuple[str, Any]:
    """Return the name and the value in a statement such as `epochs = 3`. Raise ValueError for any other."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, ast.literal_eval(value)
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, ast.literal_eval(value)
    raise ValueError(ast.unparse(statement))
