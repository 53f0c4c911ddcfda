"""A profile: a TOML file that lists runs."""

import graphlib
import itertools
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationError

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.inputs import Request
from ifonly.runs.notebooks import Notebook, Parameters, as_json, find_notebook
from ifonly.runs.parameters import Amount, check_parameters, check_run_name, suffix, unknown, wrong_value
from ifonly.task.dataset import SAMPLE
from ifonly.task.published import PAPER_ROW_BY_NAME
from ifonly.task.splits import FOLDS

FORMAT_VERSION = 1
DEFAULT, FALLBACK = "quick", "smoke"
BY_HAND = "interactive"  # The runs made by hand are stored as if a profile had this name.
CROSS_VALIDATED = "+cv"
FOLD_ENDINGS = [suffix({"fold": fold}) for fold in range(1, FOLDS + 1)]
_MEMORY_GB = 5.0  # enough to train a base-size transformer on a CPU
# For each ensemble notebook, these parameters and choices of a run say how its members vote.
VOTE_SETTINGS = {
    "06_ensemble": ("vote", "threshold"),
    "11_spans_ensemble": ("no_consequent_threshold", "clean_up"),
}


@dataclass(frozen=True)
class RunSpec:
    """A run that a profile lists, or that planning has made from one. docs/runs.md explains the keys."""

    name: str
    notebook: Notebook
    parameters: Parameters  # every parameter of the notebook, defaults included
    request: Request
    needs: tuple[str, ...] = ()
    entry: str = ""  # the name of its [[run]], which all the runs of a grid share
    paper_row: str = ""
    substitute: str = ""
    minutes: float = 1.0
    megabytes: float = 1.0
    memory_gb: float = _MEMORY_GB
    folds: bool = False
    on_request: bool = False
    preferred: bool = False
    original: Path | None = None  # for a new test file, the folder with the weights to load
    is_average: bool = False  # It runs no notebook, but averages the folds that it needs.

    @property
    def names(self) -> list[str]:
        """The run's name, and with `folds = true`, the names of its folds and of their average."""
        return [self.name, *(self.name + ending for ending in (*FOLD_ENDINGS, CROSS_VALIDATED) if self.folds)]

    @property
    def request_with_needs(self) -> Request:
        return replace(self.request, needs=self.needs)

    def with_settings(self, name: str, values: Parameters, **changes: Any) -> "RunSpec":
        """Return a copy under another name, with other values for some parameters."""
        request = replace(self.request, settings=self.request.settings | as_json(values))
        return replace(self, name=name, parameters=self.parameters | values, request=request, **changes)


@dataclass(frozen=True)
class Profile:
    name: str
    runs: list[RunSpec]  # each after the runs that it needs, and not yet split into folds
    data: str | None = None
    model: dict[str, str] = field(default_factory=dict)  # the runs of the saved model, by part
    wants_gpu: bool = False
    weights_in_reference: bool = False
    is_bundled: bool = False  # whether it is one of ifonly's own

    def find(self, name: str) -> RunSpec | None:
        return next((run for run in self.runs if name in run.names), None)

    def expand(self, names: Iterable[str]) -> tuple[str, ...]:
        """Replace the name of each [[run]] that has a grid by the names of all its runs."""
        groups = ([run.name for run in self.runs if run.entry == name] or [name] for name in names)
        return tuple(dict.fromkeys(itertools.chain(*groups)))


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def read(cls, content: dict[str, Any], what: str) -> Self:
        """Check `content`. In a message, `what` says what one of its keys is."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            if key not in cls.model_fields:
                raise unknown(what, key, cls.model_fields) from None
            raise wrong_value(key, content[key], error) from None


class _ProfileTable(_Table):
    format_version: int = 1
    description: str = ""
    data: str = ""
    wants_gpu: bool = False
    weights_in_reference: bool = False
    model: dict[str, Any] = {}
    preset: dict[str, dict[str, Any]] = {}
    run: list[dict[str, Any]] = []


class _ModelTable(_Table):
    detector: str = ""
    spans: str = ""


class _RunTable(_Table):
    """A [[run]], or a preset, which may hold any of a run's keys."""

    name: str = ""
    notebook: str = ""
    parameters: Parameters = {}
    needs: list[str] = []
    paper_row: str = ""
    substitute: str = ""
    minutes: Amount = 1.0
    megabytes: Amount = 1.0
    memory_gb: PositiveFloat = _MEMORY_GB
    grid: dict[str, Any] = {}
    folds: bool = False
    on_request: bool = False
    preferred: bool = False


def load_profile(name: str) -> Profile:
    """Load one of ifonly's profiles by name, a TOML file, or a notebook as a profile of one run by hand."""
    if name.endswith(".ipynb"):
        notebook = find_notebook(str(Path(name).expanduser()), beside=Path.cwd())
        run = RunSpec(notebook.name, notebook, notebook.defaults, Request(str(notebook.path), notebook.name))
        return Profile(BY_HAND, [run], notebook.defaults.get("data_dir"))
    path = _find_profile(name)
    try:
        source = name if name == path.stem else str(path)
        return _build_profile(path, source, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IfonlyError(f"{path} is not valid TOML: {error}") from None
    except IfonlyError as error:
        raise IfonlyError(f"{path}: {error}") from None


def check_settings(notebook: Notebook, values: Parameters) -> Parameters:
    if "data_dir" in values:
        raise IfonlyError("data_dir is the same for every run: set it with --data.")
    return check_parameters(notebook, values)


def with_needs(runs: Iterable[RunSpec], find: Callable[[str], RunSpec | None]) -> list[RunSpec]:
    """List `runs`, each after the runs that it needs. `find` looks those up by name."""
    ordered: dict[str, RunSpec] = {}

    def add(run: RunSpec) -> None:
        if run.name not in ordered:
            for need in filter(None, map(find, run.needs)):
                add(need)
            ordered[run.name] = run

    for run in runs:
        add(run)
    return list(ordered.values())


def _find_profile(name: str) -> Path:
    bundled = {path.stem: path for path in (places.notebooks_dir() / "profiles").glob("*.toml")}
    if name in bundled:
        return bundled[name]
    path = Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    if path.suffix == ".toml":
        raise IfonlyError(f"The profile {path} does not exist.")
    raise unknown("profile", name, bundled)


def _build_profile(path: Path, source: str, content: dict[str, Any]) -> Profile:
    version = content.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise IfonlyError(
            f"it is in format {version}; this ifonly reads up to {FORMAT_VERSION}. Upgrade ifonly."
        )
    table = _ProfileTable.read(content, "key of a profile")
    if path.stem.lower() in ("reference", BY_HAND):
        raise IfonlyError(f"outputs/{path.stem} has another use, so the profile needs another file name.")
    # Each notebook is read once, so that all of its runs have the same version of it.
    find = cache(partial(find_notebook, beside=path.parent))
    runs = [
        run for entry in table.run for run in _expand_grid(_apply_preset(entry, table.preset), source, find)
    ]
    model = _ModelTable.read(table.model, "key of [model]").model_dump(exclude_unset=True)
    data = table.data if table.data in ("", SAMPLE) else str(path.parent / Path(table.data).expanduser())
    profile = Profile(path.stem, runs, data or None, model, table.wants_gpu, table.weights_in_reference)
    runs = [replace(run, needs=profile.expand(run.needs)) for run in runs]
    profile = replace(profile, runs=runs, is_bundled=source == path.stem)
    _keep_model_weights(profile)
    return replace(profile, runs=_put_in_order(profile))


def _keep_model_weights(profile: Profile) -> None:
    """Set `keep_weights` in the runs that the saved model is made of."""
    if profile.model and set(profile.model) != set(_ModelTable.model_fields):
        raise IfonlyError("[model] must name both a detector run and a spans run.")
    for name in profile.model.values():
        if (part := profile.find(name)) is None:
            raise unknown("run of this profile", name, [run.name for run in profile.runs])
        members = part.needs if part.notebook.name in VOTE_SETTINGS else ()
        for member in members or [name]:
            reason = f"[model] names {name!r}" + (f", which needs {member!r}" if members else "")
            if (run := profile.find(member)) is None or "keep_weights" not in run.parameters:
                raise IfonlyError(f"{reason}, whose notebook has no weights to keep.")
            if run.folds and member.removeprefix(run.name) not in FOLD_ENDINGS:
                raise IfonlyError(f"{reason}, a cross-validated run, which has no weights. Name its folds.")
            if run.parameters.get("queries", "none") != "none":
                raise IfonlyError(f"{reason}, but a saved model takes one-pass pointers only.")
            run.parameters["keep_weights"] = True


def _apply_preset(entry: dict[str, Any], presets: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The entry's own keys override those of its preset. Parameters are merged one by one."""
    if "preset" in entry:
        name = str(entry.pop("preset"))
        if name not in presets:
            raise unknown("preset of this profile", name, presets)
        shared, own = (_RunTable.read(table, "key of a run") for table in (presets[name], entry))
        entry = presets[name] | entry | {"parameters": shared.parameters | own.parameters}
    if not {"name", "notebook"} <= set(entry):
        raise IfonlyError("each [[run]] needs a name and a notebook.")
    return entry


def _expand_grid(entry: dict[str, Any], source: str, find: Callable[[str], Notebook]) -> list[RunSpec]:
    """Make the entry's run, or with a grid, one run for each combination of its values."""
    try:
        table = _RunTable.read(entry, "key of a run")
        check_run_name(table.name)
        if table.paper_row and table.paper_row not in PAPER_ROW_BY_NAME:
            raise unknown("row of either paper", table.paper_row, PAPER_ROW_BY_NAME)
        notebook = find(table.notebook)
        own, grid = notebook.defaults | check_settings(notebook, table.parameters), table.grid
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise IfonlyError("each entry of its grid must be a list of values.")
        if table.folds and (own.get("fold") != 0 or "fold" in grid):
            raise IfonlyError("folds = true takes a notebook with the parameter `fold`, left at 0.")
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        variants = [(table.name + suffix(point), own | check_settings(notebook, point)) for point in points]
    except IfonlyError as error:
        raise IfonlyError(f"run {entry['name']!r}: {error}") from None
    keys = table.model_dump(exclude={"name", "notebook", "parameters", "needs", "grid"})
    runs = []
    for name, parameters in variants:
        needs = (*list_members(parameters), *table.needs)
        runs.append(RunSpec(name, notebook, parameters, Request(source, name), needs, table.name, **keys))
    return runs


def list_members(parameters: Parameters) -> list[str]:
    """List the runs that an ensemble names in its parameter `members`. It needs them."""
    members = parameters.get("members")
    return [str(name) for name in members] if isinstance(members, list) else []


def _put_in_order(profile: Profile) -> list[RunSpec]:
    """Keep the file's order, but put each run after those that it needs, and the report last."""
    runs = profile.runs
    if not runs:
        raise IfonlyError("it lists no [[run]].")
    names = [name for run in runs for name in run.names]
    counts = Counter(name.lower() for name in names)  # On macOS, folders' names ignore case.
    if repeated := [name for name in names if counts[name.lower()] > 1]:
        raise IfonlyError(f"two runs are named {repeated[0]!r}.")
    needs = {run.name: [need.name for need in map(profile.find, run.needs) if need] for run in runs}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise IfonlyError(f"these runs need each other: {' -> '.join(error.args[1])}.") from None
    return with_needs(sorted(runs, key=lambda run: run.notebook.is_report), profile.find)
