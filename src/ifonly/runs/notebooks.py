"""What the runner needs to know about a notebook, read without running it."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import IfonlyError

Parameters = dict[str, Any]
# These say where the data lies and what to keep. They change no prediction, and are not recorded.
HOUSEKEEPING = ("data_dir", "keep_weights")


@dataclass(frozen=True)
class Cell:
    source: str
    tags: frozenset[str]


@dataclass(frozen=True)
class Notebook:
    path: Path
    code: list[Cell]
    defaults: Parameters
    is_report: bool  # reads every run of its profile, and the test labels

    @property
    def name(self) -> str:
        return self.path.stem


def find_notebook(name: str, beside: Path) -> Notebook:
    """`name` is a notebook in the folder `beside`, or one of ifonly's, with or without its extension."""
    file_name = name if name.endswith(".ipynb") else f"{name}.ipynb"
    for folder in (beside, places.notebooks_dir()):
        if (folder / file_name).is_file():
            return read_notebook((folder / file_name).resolve())
    known = ", ".join(sorted(path.stem for path in places.notebooks_dir().glob("*.ipynb")))
    raise IfonlyError(f"There is no notebook {name!r}. The notebooks are: {known}.")


def read_notebook(path: Path) -> Notebook:
    try:
        content = json.loads(path.read_bytes())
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
    is_report = content.get("metadata", {}).get("ifonly", {}).get("report", False)
    return Notebook(path, code, _defaults(tagged[0].source, path), is_report)


def recorded(parameters: Parameters) -> Parameters:
    return {name: value for name, value in parameters.items() if name not in HOUSEKEEPING}


def _defaults(source: str, path: Path) -> Parameters:
    defaults = {}
    try:
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    defaults[name] = ast.literal_eval(value)
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    defaults[name] = ast.literal_eval(value)
                case _:
                    raise ValueError(ast.unparse(statement))
    except (SyntaxError, ValueError) as error:
        raise IfonlyError(
            f"{path}: each line of the parameters cell must be `name = literal` ({error})."
        ) from None
    return defaults
