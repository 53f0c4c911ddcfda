"""Hash files, and hash code so that its comments, docstrings and layout do not count."""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.files import digest

# The parts of ifonly that can change a run's predictions. Nothing else in the package outdates a run.
COMPUTING_CODE = (
    *(f"{package}/*.py" for package in ("training", "models", "task", "inference", "tables", "text")),
    *("task/prose_labels/*.csv", "columns.py", "runs/folds.py", "runs/more_rows.py"),
)
REPORT_CODE = (*COMPUTING_CODE, "show/*.py", "runs/report.*", "runs/results.py", "task/published.csv")
_CELL_MAGIC = re.compile(r"\A\s*%%(?:time|capture|prun)\b.*")  # These run the rest of the cell as Python.
NO_CODE = digest([])


def hash_package(patterns: Sequence[str] = COMPUTING_CODE) -> str:
    paths = [path for pattern in patterns for path in places.PACKAGE.glob(pattern)]
    return digest({path.relative_to(places.PACKAGE).as_posix(): hash_code_file(path) for path in paths})


def hash_file(path: Path) -> str:
    """Hash the file's bytes. Return "" if there is no such file."""
    return _hash_with_cache(_hash_bytes, path)


def hash_code_file(path: Path) -> str:
    """Hash the code in a Python file or a notebook, or else the file's bytes. Return "" if it is missing."""
    return _hash_with_cache(_hash_code_in, path)


@cache
def hash_code(source: str) -> str:
    """Hash a module or a notebook's cell. One that holds only comments gives NO_CODE."""
    tree = parse_code(source)
    return digest(_describe_node(tree.body) if tree else source.strip())


def parse_code(source: str) -> ast.Module | None:
    """Parse Python, or a cell with IPython's % and ! commands. Return None if it has a syntax error."""
    source = _CELL_MAGIC.sub("", source)
    with suppress(SyntaxError, ValueError):
        return ast.parse(source)
    from IPython.core.inputtransformer2 import TransformerManager  # slow to import

    with suppress(SyntaxError, ValueError):
        return ast.parse(TransformerManager().transform_cell(source))
    return None


def _describe_node(node: Any) -> Any:
    """Turn a syntax tree into lists. Empty fields are left out, since each new Python adds some."""
    if isinstance(node, list):
        return [_describe_node(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value is not None and value != []]
    return [type(node).__name__, {name: _describe_node(value) for name, value in fields}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _hash_bytes(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_code_in(path: Path) -> str:
    with suppress(ValueError, KeyError, TypeError):  # The file is not UTF-8, or not a notebook.
        if path.suffix == ".py":
            return hash_code(path.read_text(encoding="utf-8-sig"))
        if path.suffix == ".ipynb":
            cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
            return digest([hash_code("".join(cell["source"])) for cell in cells])
    return _hash_bytes(path)


def _hash_with_cache(function: Callable[[Path], str], path: Path) -> str:
    if not path.is_file():
        return ""
    status = path.stat()
    return _hash_version(function, path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash_version(function: Callable[[Path], str], path: Path, version: tuple[int, ...]) -> str:
    """`version` is only part of the cache's key, so that an edited file is read again."""
    return function(path)
