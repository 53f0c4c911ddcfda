"""A hash of everything that decides a run's predictions, and of nothing else."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from ifonly import places
from ifonly.files import digest
from ifonly.runs.deciding_code import BYSTANDER_TAGS, Code, code_of
from ifonly.runs.notebooks import Notebook, Parameters, recorded
from ifonly.runs.profiles import RunSpec
from ifonly.runs.syntax import WithoutFStrings

# The modules that the fingerprints of version 1 left out.
_VERSION_1_BYSTANDERS = (
    *("ifonly.errors", "ifonly.files", "ifonly.places", "ifonly.progress", "ifonly.resuming", "ifonly.runs"),
    *("ifonly.task.dataset", "ifonly.models.spacy_model"),
    *("ifonly.show.plots", "ifonly.show.display"),
)


def fingerprint(notebook: Notebook, parameters: Parameters, data_hash: str, needs: Sequence[str] = ()) -> str:
    """`needs` are the fingerprints of the runs that this one reads."""
    return fingerprint_of(code_of(notebook), parameters, data_hash, needs)


def fingerprint_of(code: Code, parameters: Parameters, data_hash: str, needs: Sequence[str]) -> str:
    return digest([code.hash, recorded(parameters), data_hash, list(needs)])


def fingerprints(runs: Iterable[RunSpec], data_hash: str) -> dict[str, str]:
    """Give each run's fingerprint by its name. Each of `runs` must come after those that it needs."""
    found: dict[str, str] = {}
    for run in runs:
        found[run.name] = fingerprint(
            run.notebook, run.parameters, data_hash, [found[need] for need in run.needs]
        )
    return found


def report_fingerprint(run: RunSpec, what_it_shows: object) -> str:
    """A report is cheap and is all prose and plots, so any change to it or to the package rebuilds it."""
    files = [
        run.notebook.path,
        *sorted(places.PACKAGE.rglob("*.py")),
        *sorted(places.PACKAGE.rglob("*.html")),
    ]
    return digest(
        [[path.read_text(encoding="utf-8") for path in files], recorded(run.parameters), what_it_shows]
    )


def version_1_fingerprint(run: RunSpec, data_hash: str, needs: Sequence[str]) -> str:
    """Version 1 hashed whole modules. A run folder of that time is current if this still matches."""
    sources = [_normalised(cell.source) for cell in run.notebook.code if not cell.tags & BYSTANDER_TAGS]
    return digest([sources, _modules_behind(sources), recorded(run.parameters), data_hash, list(needs)])


def _modules_behind(sources: list[str]) -> dict[str, str]:
    """Collect the code of every module of ifonly that `sources` import, directly or not."""
    modules: dict[str, str] = {}
    pending = list(sources)
    while pending:
        for name in _imports(pending.pop()):
            is_bystander = any(f"{name}.".startswith(f"{bystander}.") for bystander in _VERSION_1_BYSTANDERS)
            path = _module_path(name)
            if path and not is_bystander and name not in modules:
                modules[name] = _normalised(path.read_text(encoding="utf-8"))
                pending.append(modules[name])
    return modules


def _module_path(name: str) -> Path | None:
    package, *parts = name.split(".")
    path = places.PACKAGE.joinpath(*parts).with_suffix(".py")
    return path if package == "ifonly" and parts and path.is_file() else None


@cache
def _imports(source: str) -> list[str]:
    names = []
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def _nodes(source: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except SyntaxError:
        return iter(())


@cache
def _normalised(source: str) -> str:
    """Rewrite the code without its comments, docstrings and layout."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        from IPython.core.inputtransformer2 import TransformerManager  # only a cell with magics needs it

        as_python = TransformerManager().transform_cell(source)
        return _normalised(as_python) if as_python.strip() != source.strip() else source
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return ast.unparse(WithoutFStrings().visit(tree))
