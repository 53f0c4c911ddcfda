"""A profile: a TOML file that lists runs."""

import difflib
import graphlib
import itertools
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.data.dataset import SAMPLE
from ifonly.errors import IfonlyError
from ifonly.evaluation.published import PAPER_ROW_BY_NAME
from ifonly.runs.naming import suffix
from ifonly.runs.notebooks import Notebook, Parameters, find_notebook

FORMAT_VERSION = 1
DEFAULT, FALLBACK = "quick", "smoke"
# Other folders of outputs/ have these names.
_RESERVED = ("reference", "interactive")

# The keys of each table, with a value of the right type.
_PROFILE_KEYS = {"format_version": 1, "description": "", "data": "", "wants_gpu": False}
_PROFILE_KEYS |= {"model": {}, "preset": {}, "run": []}
_MODEL_KEYS = {"detector": "", "spans": ""}
_RUN_KEYS: dict[str, Any] = {"name": "", "notebook": "", "parameters": {}, "needs": [], "paper_row": ""}
_RUN_KEYS |= {"substitute": "", "minutes": 0.0, "megabytes": 0.0, "grid": {}}
_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list"}


@dataclass(frozen=True)
class RunSpec:
    name: str
    notebook: Notebook
    parameters: Parameters  # every parameter of the notebook, defaults included
    needs: tuple[str, ...] = ()
    paper_row: str = ""
    substitute: str = ""
    minutes: float = 1.0  # estimates, for --dry-run and the time left
    megabytes: float = 1.0


@dataclass(frozen=True)
class Profile:
    name: str
    runs: list[RunSpec]  # each after the runs that it needs
    description: str = ""
    data: str | None = None
    model: dict[str, str] = field(default_factory=dict)  # the runs of the saved model, by part
    wants_gpu: bool = False


def load_profile(name: str) -> Profile:
    """`name` is one of ifonly's profiles, or the path of a TOML file."""
    path = _profile_path(name)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IfonlyError(f"{path} is not valid TOML: {error}") from None
    try:
        return _profile(path, content)
    except IfonlyError as error:
        raise IfonlyError(f"{path}: {error}") from None


def with_values(notebook: Notebook, parameters: Parameters, values: Parameters) -> Parameters:
    """`parameters` changed by `values`, each of which must be the notebook's and of its default's type."""
    if "data_dir" in values:
        raise IfonlyError("data_dir is the same for every run: set it with --data.")
    return parameters | _checked(values, notebook.defaults, f"parameter of {notebook.name}")


def unknown(what: str, name: str, known: Iterable[str]) -> IfonlyError:
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(choices)}."
    return IfonlyError(f"{name!r} is not a {what}. {hint}")


def _profile_path(name: str) -> Path:
    bundled = {path.stem: path for path in (places.notebooks_dir() / "profiles").glob("*.toml")}
    if name in bundled:
        return bundled[name]
    path = Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    if path.suffix == ".toml":
        raise IfonlyError(f"The profile {path} does not exist.")
    raise unknown("profile", name, bundled)


def _profile(path: Path, content: dict[str, Any]) -> Profile:
    version = content.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise IfonlyError(
            f"it is in format {version}; this ifonly reads up to {FORMAT_VERSION}. Upgrade ifonly."
        )
    content = _checked(content, _PROFILE_KEYS, "key of a profile")
    if path.stem.lower() in _RESERVED:
        raise IfonlyError(f"outputs/{path.stem} has another use, so the profile needs another file name.")
    entries = [_with_preset(entry, content.get("preset", {})) for entry in content.get("run", [])]
    runs = _in_order(_flattened([(entry["name"], _runs(entry, path.parent)) for entry in entries]))
    model = _checked(content.get("model", {}), _MODEL_KEYS, "key of [model]")
    if model and set(model) != set(_MODEL_KEYS):
        raise IfonlyError("[model] must name both a detector run and a spans run.")
    by_name = {run.name: run for run in runs}
    for run_name in model.values():
        if run_name not in by_name:
            raise unknown("run of this profile", run_name, by_name)
        if "keep_weights" not in by_name[run_name].parameters:
            raise IfonlyError(f"[model] names {run_name!r}, whose notebook has no weights to keep.")
        if by_name[run_name].parameters.get("queries", "none") != "none":
            raise IfonlyError(f"[model] names {run_name!r}, but a saved model takes one-pass pointers only.")
        by_name[run_name].parameters["keep_weights"] = True
    data = content.get("data")
    if data and data != SAMPLE:
        data = str(path.parent / Path(data).expanduser())
    return Profile(
        path.stem, runs, content.get("description", ""), data, model, content.get("wants_gpu", False)
    )


def _with_preset(entry: Any, presets: dict[str, Any]) -> dict[str, Any]:
    """The entry's own keys win over its preset's, and its parameters do so one by one."""
    if isinstance(entry, dict) and "preset" in entry:
        name = str(entry.pop("preset"))
        if not isinstance(presets.get(name), dict):
            raise unknown("preset of this profile", name, presets)
        shared, own = (_checked(table, _RUN_KEYS, "key of a run") for table in (presets[name], entry))
        entry = shared | own | {"parameters": shared.get("parameters", {}) | own.get("parameters", {})}
    if not isinstance(entry, dict) or not {"name", "notebook"} <= set(entry):
        raise IfonlyError("each [[run]] needs a name and a notebook.")
    return entry


def _flattened(entries: list[tuple[str, list[RunSpec]]]) -> list[RunSpec]:
    """To need an entry with a grid is to need all of its runs."""
    names = {name: [run.name for run in runs] for name, runs in entries}
    return [
        replace(run, needs=tuple(name for need in run.needs for name in names.get(need, [need])))
        for _, runs in entries
        for run in runs
    ]


def _runs(entry: dict[str, Any], folder: Path) -> list[RunSpec]:
    """One run; or, with a grid, one for each combination of its values."""
    try:
        entry = _checked(entry, _RUN_KEYS, "key of a run")
        if not re.fullmatch(r"[A-Za-z0-9][\w.+=-]{0,99}", entry["name"]):
            raise IfonlyError("the name becomes a folder, so use up to 100 letters, digits and . _ + = -")
        if entry.get("paper_row") and entry["paper_row"] not in PAPER_ROW_BY_NAME:
            raise unknown("row of either paper", entry["paper_row"], PAPER_ROW_BY_NAME)
        notebook = find_notebook(entry["notebook"], beside=folder)
        own = with_values(notebook, notebook.defaults, entry.get("parameters", {}))
        grid = entry.pop("grid", {})
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise IfonlyError("each entry of its grid must be a list of values.")
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        variants = [(entry["name"] + suffix(point), with_values(notebook, own, point)) for point in points]
    except IfonlyError as error:
        raise IfonlyError(f"run {entry['name']!r}: {error}") from None
    entry |= {"notebook": notebook, "needs": tuple(map(str, entry.get("needs", ()))), "parameters": own}
    return [replace(RunSpec(**entry), name=name, parameters=parameters) for name, parameters in variants]


def _in_order(runs: list[RunSpec]) -> list[RunSpec]:
    """The file's order, but with needs before their users, and the report last."""
    if not runs:
        raise IfonlyError("it lists no [[run]].")
    folded = [run.name.lower() for run in runs]  # macOS folders ignore case
    if repeated := [run.name for run in runs if folded.count(run.name.lower()) > 1]:
        raise IfonlyError(f"two runs are named {repeated[0]!r}.")
    by_name = {run.name: run for run in runs}
    for run in runs:
        if missing := [need for need in run.needs if need not in by_name]:
            raise unknown(f"run of this profile, yet {run.name!r} needs it", missing[0], by_name)
    try:
        graphlib.TopologicalSorter({run.name: run.needs for run in runs}).prepare()
    except graphlib.CycleError as error:
        raise IfonlyError(f"these runs need each other: {' -> '.join(error.args[1])}.") from None
    return with_needs(sorted(runs, key=lambda run: run.notebook.is_report), by_name)


def with_needs(runs: Iterable[RunSpec], by_name: dict[str, RunSpec]) -> list[RunSpec]:
    """`runs`, each preceded by whatever it needs that has not come yet."""
    ordered: dict[str, RunSpec] = {}

    def add(run: RunSpec) -> None:
        if run.name not in ordered:
            for need in run.needs:
                add(by_name[need])
            ordered[run.name] = run

    for run in runs:
        add(run)
    return list(ordered.values())


def _checked(values: dict[str, Any], examples: dict[str, Any], what: str) -> dict[str, Any]:
    checked = {}
    for name, value in values.items():
        if name not in examples:
            raise unknown(what, name, examples)
        expected = type(examples[name])
        checked[name] = float(value) if expected is float and type(value) is int else value
        if examples[name] is not None and type(checked[name]) is not expected:
            raise IfonlyError(f"{name} is {value!r}, but must be {_TYPE_NAMES.get(expected, 'a table')}.")
    return checked
