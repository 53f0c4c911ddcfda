"""A profile: a TOML file that lists runs."""

import graphlib
import itertools
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.model_parts import VOTE_SETTINGS
from ifonly.runs.naming import suffix
from ifonly.runs.notebooks import Notebook, Parameters, find_notebook
from ifonly.runs.schema import ModelTable, ProfileTable, RunTable, checked_parameters, unknown
from ifonly.task.dataset import SAMPLE
from ifonly.task.published import PAPER_ROW_BY_NAME

FORMAT_VERSION = 1
DEFAULT, FALLBACK = "quick", "smoke"
# Other folders of outputs/ have these names.
_RESERVED = ("reference", "interactive")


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
    listed_as: str = ""  # its name in the profile, if --set or a lack of word vectors has changed that
    is_variant: bool = False  # made by --set
    on_request: bool = False  # it runs only if --only names it, or another run needs it
    preferred: bool = False  # it is submitted ahead of the other runs, whatever they score on dev


@dataclass(frozen=True)
class Profile:
    name: str
    runs: list[RunSpec]  # each after the runs that it needs
    description: str = ""
    data: str | None = None
    model: dict[str, str] = field(default_factory=dict)  # the runs of the saved model, by part
    wants_gpu: bool = False


def load_profile(name: str) -> Profile:
    """Load one of ifonly's profiles by its name, or a TOML file by its path."""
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
    """Check `values` against the notebook, and return `parameters` as they change them."""
    if "data_dir" in values:
        raise IfonlyError("data_dir is the same for every run: set it with --data.")
    return parameters | checked_parameters(notebook, values)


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
    table = ProfileTable.read(content, "key of a profile")
    if path.stem.lower() in _RESERVED:
        raise IfonlyError(f"outputs/{path.stem} has another use, so the profile needs another file name.")
    entries = [_with_preset(entry, table.preset) for entry in table.run]
    runs = _in_order(_flattened([(entry["name"], _runs(entry, path.parent)) for entry in entries]))
    model = ModelTable.read(table.model, "key of [model]").model_dump(exclude_unset=True)
    if model and set(model) != set(ModelTable.model_fields):
        raise IfonlyError("[model] must name both a detector run and a spans run.")
    by_name = {run.name: run for run in runs}
    for run_name in model.values():
        if run_name not in by_name:
            raise unknown("run of this profile", run_name, by_name)
        run = by_name[run_name]
        if run.notebook.name in VOTE_SETTINGS and run.needs:
            for need in run.needs:
                _keep_weights(by_name[need], f"[model] names {run_name!r}, which needs {need!r}")
        else:
            _keep_weights(run, f"[model] names {run_name!r}")
    data = table.data or None
    if data and data != SAMPLE:
        data = str(path.parent / Path(data).expanduser())
    return Profile(path.stem, runs, table.description, data, model, table.wants_gpu)


def _keep_weights(run: RunSpec, reason: str) -> None:
    if "keep_weights" not in run.parameters:
        raise IfonlyError(f"{reason}, whose notebook has no weights to keep.")
    if run.parameters.get("queries", "none") != "none":
        raise IfonlyError(f"{reason}, but a saved model takes one-pass pointers only.")
    run.parameters["keep_weights"] = True


def _with_preset(entry: Any, presets: dict[str, Any]) -> dict[str, Any]:
    """The entry's own keys win over its preset's, and its parameters do so one by one."""
    if isinstance(entry, dict) and "preset" in entry:
        name = str(entry.pop("preset"))
        if not isinstance(presets.get(name), dict):
            raise unknown("preset of this profile", name, presets)
        shared, own = (RunTable.read(table, "key of a run") for table in (presets[name], entry))
        entry = presets[name] | entry | {"parameters": shared.parameters | own.parameters}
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
    """Make the entry's run, or with a grid, one run for each combination of its values."""
    try:
        table = RunTable.read(entry, "key of a run")
        if not re.fullmatch(r"[A-Za-z0-9][\w.+=-]{0,99}", table.name):
            raise IfonlyError("the name becomes a folder, so use up to 100 letters, digits and . _ + = -")
        if table.paper_row and table.paper_row not in PAPER_ROW_BY_NAME:
            raise unknown("row of either paper", table.paper_row, PAPER_ROW_BY_NAME)
        notebook = find_notebook(table.notebook, beside=folder)
        own, grid = with_values(notebook, notebook.defaults, table.parameters), table.grid
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise IfonlyError("each entry of its grid must be a list of values.")
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        variants = [(table.name + suffix(point), with_values(notebook, own, point)) for point in points]
    except IfonlyError as error:
        raise IfonlyError(f"run {entry['name']!r}: {error}") from None
    notes = table.model_dump(exclude={"name", "notebook", "parameters", "needs", "grid"})
    needs = tuple(map(str, table.needs))
    return [RunSpec(name, notebook, parameters, needs, **notes) for name, parameters in variants]


def _in_order(runs: list[RunSpec]) -> list[RunSpec]:
    """Keep the file's order, but put needs before their users, and the report last."""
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
    """List `runs`, each after whatever it needs."""
    ordered: dict[str, RunSpec] = {}

    def add(run: RunSpec) -> None:
        if run.name not in ordered:
            for need in run.needs:
                add(by_name[need])
            ordered[run.name] = run

    for run in runs:
        add(run)
    return list(ordered.values())
