"""Name the runs that no profile lists, so that none takes the place of a different one."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs import machine
from ifonly.runs.folders import RunFolder, on_split, without_pooled_folds
from ifonly.runs.folds import with_folds
from ifonly.runs.notebooks import Notebook, Parameters, read_notebook, recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.parameters import LONGEST_SUFFIX, check_run_name, slug, suffix, unknown
from ifonly.runs.profiles import POOLED, RunSpec
from ifonly.runs.selection import Selection
from ifonly.runs.status import ABOUT_ACCEPT, Freshness, Judge, RunStatus, has_parameters_of
from ifonly.task.dataset import Dataset
from ifonly.task.splits import FROZEN, Split

_FIRST_NOTEBOOK = {1: "04_transformer", 2: "09_spans_qa"}


def propose_names(notebook: Notebook, parameters: Parameters, outputs: Outputs) -> Iterator[str]:
    """Yield names such as `my_idea+epochs=3`, then `my_idea-2+epochs=3`, and so on without end."""
    stem, changes = slug(notebook.name) or "run", ""
    if parameters.get("run_name"):
        stem = check_run_name(str(parameters["run_name"]))
    else:
        defaults = _find_first_defaults(notebook, outputs)
        changed = {name: value for name, value in recorded(parameters).items() if value != defaults.get(name)}
        changed.pop("fold", None)
        changes = suffix(changed)[:LONGEST_SUFFIX]
    fold = suffix({"fold": parameters["fold"]}) if parameters.get("fold") else ""
    for number in itertools.count(1):
        yield (stem if number == 1 else f"{stem}-{number}") + changes + fold


def _find_first_defaults(notebook: Notebook, outputs: Outputs) -> Parameters:
    """A reader changes a value by editing the file, so ask git or an earlier run what it was before."""
    is_ours = (places.notebooks_dir() / notebook.path.name).is_file()
    if is_ours and (committed := machine.ask_git("show", f"HEAD:notebooks/{notebook.path.name}")):
        return recorded(notebook.defaults | read_notebook(notebook.path, committed).defaults)
    first = outputs.folder(slug(notebook.name)) or outputs.folder(slug(notebook.name) + POOLED)
    return recorded(notebook.defaults) | (first.record.parameters if first else {})


def find_members(outputs: Outputs, split: Split, names: Sequence[str]) -> list[RunFolder]:
    """Open the runs in `names`, or else all on `split` but the ensembles and the folds that were pooled."""
    by_name = {folder.name: folder for folder in on_split(outputs.folders(), split)}
    if missing := [name for name in names if name not in by_name]:
        raise unknown("finished run on this split", missing[0], by_name)
    models = [
        folder
        for folder in without_pooled_folds(list(by_name.values()))
        if folder.record.is_pooled or not folder.record.needs
    ]
    if not names and not models:
        raise IfonlyError(
            f"There are no runs on this data to combine in {places.shown(outputs.runs)}: "
            f"run {_FIRST_NOTEBOOK[split.subtask]}.ipynb first."
        )
    return [by_name[name] for name in names] or models


def select_by_hand(
    run: RunSpec, dataset: Dataset, outputs: Outputs, folds: bool, accept: bool
) -> tuple[Selection, list[str]]:
    """Give the run of `ifonly run NOTEBOOK` its members, and the first name that no different run has.

    This also returns a notice, if --accept would have spared the training.
    """
    names = propose_names(run.notebook, run.parameters, outputs)
    if run.notebook.is_ensemble and run.notebook.subtasks:
        run = _with_members(run, dataset, outputs, folds)
        names = (name + POOLED if folds else name for name in names)
    outdated: RunSpec | None = None  # the last one that has these parameters, on this data
    while True:
        run = replace(run, name=next(names), listed_as="", is_variant=False)
        # A name stands for one recipe, in the plain run and in its folds alike.
        family = [run, *(fold for fold in with_folds(_select_only(run))[0].runs if not fold.is_pooled)]
        judge = Judge(family, dataset, outputs)
        taken = [member for member in family if judge.status(member.name).state is not Freshness.ABSENT]
        if not taken:
            break
        if all(_is_reusable(judge.status(member.name)) for member in taken):
            return _select_only(run), []
        if all(_is_acceptable(judge.status(member.name), member, dataset) for member in taken):
            outdated = run
    if outdated is None or accept:
        return _select_only(outdated or run), []
    notice = f"{outdated.name} is outdated, and is kept: this is the run {run.name}. {ABOUT_ACCEPT}"
    return _select_only(run), [notice]


def _select_only(run: RunSpec) -> Selection:
    return Selection([run], frozenset([run.name]))


def _is_reusable(status: RunStatus) -> bool:
    return bool(status.current_folder or (status.folder and not status.folder.record.subtask))


def _is_acceptable(status: RunStatus, run: RunSpec, dataset: Dataset) -> bool:
    folder = status.folder
    return bool(folder and folder.is_on(dataset) and has_parameters_of(folder.record, run))


def _with_members(run: RunSpec, dataset: Dataset, outputs: Outputs, folds: bool) -> RunSpec:
    names = run.parameters["members"]
    if folds:
        names = [name + POOLED if outputs.folder(name + POOLED) else name for name in names]
    split = dataset.split(min(run.notebook.subtasks), run.parameters.get("split", FROZEN))
    members = find_members(outputs, split, names)
    if folds:
        plain = [member.name for member in members if not member.is_cross_validated]
        members = [member for member in members if member.is_cross_validated]
        if plain and (names or not members):
            raise IfonlyError(
                f"{plain[0]} is not cross-validated: run it with --folds, or add it with --oof."
            )
    needs = tuple(member.name for member in members)
    return replace(run, parameters=run.parameters | {"members": names}, needs=needs)
