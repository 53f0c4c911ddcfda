"""A profile: a TOML file that lists runs."""

import graphlib
import itertools
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.model_parts import VOTE_SETTINGS
from ifonly.runs.notebooks import Notebook, Parameters, find_notebook
from ifonly.runs.outputs import BY_HAND
from ifonly.runs.parameters import Amount, check_parameters, check_run_name, suffix, unknown, wrong_value
from ifonly.task.dataset import SAMPLE
from ifonly.task.published import PAPER_ROW_BY_NAME
from ifonly.task.splits import FOLDS

FORMAT_VERSION = 1
DEFAULT, FALLBACK = "quick", "smoke"
POOLED = "+cv"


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
    on_request: bool = False  # it runs only if --only names it, or another run needs it
    preferred: bool = False  # it is submitted ahead of the other runs, whatever they score on dev
    listed_as: str = ""  # its name in the profile, if a flag or a lack of word vectors has changed that
    is_variant: bool = False  # made by --set or --folds
    is_pooled: bool = False  # it runs no notebook, but pools the folds that it needs

    def vary(self, name: str, **changes: Any) -> "RunSpec":
        """Make a variant of this run, which stands for no published system."""
        variant = replace(
            self, name=name, paper_row="", listed_as=self.listed_as or self.name, is_variant=True
        )
        return replace(variant, **changes)

    def as_pool(self, name: str, folds: Iterable["RunSpec"]) -> "RunSpec":
        """Make the run that pools `folds`, the five trainings of this recipe."""
        parameters, needs = self.parameters | {"fold": 0}, tuple(fold.name for fold in folds)
        return replace(
            self, name=name, parameters=parameters, needs=needs, is_pooled=True, minutes=0.1, megabytes=1
        )


@dataclass(frozen=True)
class Profile:
    name: str
    runs: list[RunSpec]  # each after the runs that it needs
    data: str | None = None
    model: dict[str, str] = field(default_factory=dict)  # the runs of the saved model, by part
    wants_gpu: bool = False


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
    grid: dict[str, Any] = {}
    folds: bool = False
    on_request: bool = False
    preferred: bool = False


def load_profile(name: str) -> Profile:
    """Load one of ifonly's profiles by name, a TOML file, or a notebook as a profile of one run by hand."""
    if name.endswith(".ipynb"):
        notebook = find_notebook(str(Path(name).expanduser()), beside=Path.cwd())
        run = RunSpec(notebook.name, notebook, notebook.defaults)
        return Profile(BY_HAND, [run], notebook.defaults.get("data_dir"))
    path = _find_profile(name)
    try:
        return _build_profile(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IfonlyError(f"{path} is not valid TOML: {error}") from None
    except IfonlyError as error:
        raise IfonlyError(f"{path}: {error}") from None


def with_values(notebook: Notebook, parameters: Parameters, values: Parameters) -> Parameters:
    """Check `values` against the notebook, and return `parameters` as they change them."""
    if "data_dir" in values:
        raise IfonlyError("data_dir is the same for every run: set it with --data.")
    return parameters | check_parameters(notebook, values)


def with_needs(runs: Iterable[RunSpec], by_name: Mapping[str, RunSpec]) -> list[RunSpec]:
    """List `runs`, each after those of `by_name` that it needs."""
    ordered: dict[str, RunSpec] = {}

    def add(run: RunSpec) -> None:
        if run.name not in ordered:
            for need in run.needs:
                if need in by_name:
                    add(by_name[need])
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


def _build_profile(path: Path, content: dict[str, Any]) -> Profile:
    version = content.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise IfonlyError(
            f"it is in format {version}; this ifonly reads up to {FORMAT_VERSION}. Upgrade ifonly."
        )
    table = _ProfileTable.read(content, "key of a profile")
    if path.stem.lower() in ("reference", BY_HAND):
        raise IfonlyError(f"outputs/{path.stem} has another use, so the profile needs another file name.")
    entries = [_apply_preset(entry, table.preset) for entry in table.run]
    expanded = [(entry, _expand_grid(entry, path.parent)) for entry in entries]
    # To need an entry with a grid is to need all of its runs.
    names = {entry["name"]: [run.name for run in runs] for entry, runs in expanded}
    runs = [
        replace(run, needs=tuple(name for need in run.needs for name in names.get(need, [need])))
        for _, runs in expanded
        for run in runs
    ]
    runs = _expand_folds(runs, {run.name for entry, runs in expanded if entry.get("folds") for run in runs})
    model = _ModelTable.read(table.model, "key of [model]").model_dump(exclude_unset=True)
    _keep_model_weights(model, {run.name: run for run in runs})
    data = table.data if table.data in ("", SAMPLE) else str(path.parent / Path(table.data).expanduser())
    return Profile(path.stem, _put_in_order(runs), data or None, model, table.wants_gpu)


def _keep_model_weights(model: dict[str, str], by_name: dict[str, RunSpec]) -> None:
    if model and set(model) != set(_ModelTable.model_fields):
        raise IfonlyError("[model] must name both a detector run and a spans run.")
    for name in model.values():
        if name not in by_name:
            raise unknown("run of this profile", name, by_name)
        members = by_name[name].needs if by_name[name].notebook.name in VOTE_SETTINGS else ()
        for member in members or [name]:
            reason = f"[model] names {name!r}" + (f", which needs {member!r}" if members else "")
            if member not in by_name or "keep_weights" not in by_name[member].parameters:
                raise IfonlyError(f"{reason}, whose notebook has no weights to keep.")
            if by_name[member].is_pooled:
                raise IfonlyError(f"{reason}, a pool, which has no weights. Name its folds instead.")
            if by_name[member].parameters.get("queries", "none") != "none":
                raise IfonlyError(f"{reason}, but a saved model takes one-pass pointers only.")
            by_name[member].parameters["keep_weights"] = True


def _apply_preset(entry: dict[str, Any], presets: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The entry's own keys win over its preset's, and its parameters do so one by one."""
    if "preset" in entry:
        name = str(entry.pop("preset"))
        if name not in presets:
            raise unknown("preset of this profile", name, presets)
        shared, own = (_RunTable.read(table, "key of a run") for table in (presets[name], entry))
        entry = presets[name] | entry | {"parameters": shared.parameters | own.parameters}
    if not {"name", "notebook"} <= set(entry):
        raise IfonlyError("each [[run]] needs a name and a notebook.")
    return entry


def _expand_grid(entry: dict[str, Any], folder: Path) -> list[RunSpec]:
    """Make the entry's run, or with a grid, one run for each combination of its values."""
    try:
        table = _RunTable.read(entry, "key of a run")
        check_run_name(table.name)
        if table.paper_row and table.paper_row not in PAPER_ROW_BY_NAME:
            raise unknown("row of either paper", table.paper_row, PAPER_ROW_BY_NAME)
        notebook = find_notebook(table.notebook, beside=folder)
        own, grid = with_values(notebook, notebook.defaults, table.parameters), table.grid
        if not all(isinstance(values, list) and values for values in grid.values()):
            raise IfonlyError("each entry of its grid must be a list of values.")
        if table.folds and (own.get("fold") != 0 or "fold" in grid):
            raise IfonlyError("folds = true takes a notebook with the parameter `fold`, left at 0.")
        points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
        variants = [(table.name + suffix(point), with_values(notebook, own, point)) for point in points]
    except IfonlyError as error:
        raise IfonlyError(f"run {entry['name']!r}: {error}") from None
    notes = table.model_dump(exclude={"name", "notebook", "parameters", "needs", "grid", "folds"})
    return [RunSpec(name, notebook, parameters, tuple(table.needs), **notes) for name, parameters in variants]


def _expand_folds(runs: list[RunSpec], cross_validated: set[str]) -> list[RunSpec]:
    """Turn each of the runs named in `cross_validated` into its folds and their pool."""

    def needs_of(run: RunSpec, ending: str) -> tuple[str, ...]:
        return tuple(need + ending if need in cross_validated else need for need in run.needs)

    def on_fold(run: RunSpec, fold: int) -> RunSpec:
        ending, parameters = suffix({"fold": fold}), run.parameters | {"fold": fold}
        # What a fold learns from other runs must not come from a model that has seen that fold.
        needs = needs_of(run, ending)
        return replace(run, name=run.name + ending, parameters=parameters, needs=needs, paper_row="")

    expanded = []
    for run in runs:
        if run.name in cross_validated:
            folds = [on_fold(run, fold) for fold in range(1, FOLDS + 1)]
            expanded += [*folds, run.as_pool(run.name + POOLED, folds)]
        else:
            expanded.append(replace(run, needs=needs_of(run, POOLED)))
    return expanded


def _put_in_order(runs: list[RunSpec]) -> list[RunSpec]:
    """Keep the file's order, but put needs before their users, and the report last."""
    if not runs:
        raise IfonlyError("it lists no [[run]].")
    folded = [run.name.lower() for run in runs]  # macOS folders ignore case
    if repeated := [run.name for run in runs if folded.count(run.name.lower()) > 1]:
        raise IfonlyError(f"two runs are named {repeated[0]!r}.")
    try:
        graphlib.TopologicalSorter({run.name: run.needs for run in runs}).prepare()
    except graphlib.CycleError as error:
        raise IfonlyError(f"these runs need each other: {' -> '.join(error.args[1])}.") from None
    return with_needs(sorted(runs, key=lambda run: run.notebook.is_report), {run.name: run for run in runs})
