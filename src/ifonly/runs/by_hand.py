"""Find the members of an ensemble that is run by hand, and for which no profile lists any needs."""

from collections.abc import Sequence
from dataclasses import replace

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.folders import RunFolder, on_split, without_averaged_folds
from ifonly.runs.outputs import Outputs
from ifonly.runs.parameters import unknown
from ifonly.runs.plan import Plan, change_runs
from ifonly.runs.profiles import CROSS_VALIDATED, RunSpec, list_members
from ifonly.task.dataset import Dataset
from ifonly.task.splits import FROZEN, Split

_FIRST_NOTEBOOK = {1: "04_transformer", 2: "09_spans_qa"}


def find_members(
    outputs: Outputs,
    split: Split,
    names: Sequence[str],
    own_name: str,
    own_notebook: str,
    folds: bool = False,
) -> list[RunFolder]:
    """Open the runs in `names`, or else every model's run on `split`.

    A name stands for NAME+cv with `folds`, or if there is no run of that name itself.
    """
    by_name = {folder.name: folder for folder in on_split(outputs.folders(), split)}
    members = []
    for name in names:
        options = [name + CROSS_VALIDATED, name] if folds else [name, name + CROSS_VALIDATED]
        if not (found := [by_name[option] for option in options if option in by_name]):
            raise unknown("finished run on this split", name, by_name)
        members.append(found[0])
    if not names:
        finished = without_averaged_folds(list(by_name.values()))
        members = [run for run in finished if _is_default_member(run, own_name, own_notebook)]
    if not members:
        raise IfonlyError(
            f"There are no runs on this data to combine in {places.shown(outputs.runs)}: "
            f"run {_FIRST_NOTEBOOK[split.subtask]}.ipynb first."
        )
    return members


def _is_default_member(folder: RunFolder, own_name: str, own_notebook: str) -> bool:
    """Ensembles are no default members. Nor is the run itself, one that learnt from it, or a variant."""
    record = folder.record
    is_ensemble = "members" in record.parameters or "members" in record.choices
    is_variant = record.notebook == own_notebook and record.needs and not record.is_pooled
    return not (is_ensemble or is_variant or own_name in (folder.name, *record.needs))


def with_members(plan: Plan, dataset: Dataset, outputs: Outputs, folds: bool) -> Plan:
    """Give the ensemble of `ifonly run NOTEBOOK` its members. With `folds`, they must be cross-validated."""
    notebook = plan.runs[0].notebook
    if not (notebook.is_ensemble and notebook.subtasks):
        return plan
    return change_runs(plan, lambda run, _: _with_needs(run, dataset, outputs, folds))


def _with_needs(run: RunSpec, dataset: Dataset, outputs: Outputs, folds: bool) -> RunSpec:
    names, name = list_members(run.parameters), run.name + (CROSS_VALIDATED if folds else "")
    split = dataset.split(min(run.notebook.subtasks), run.parameters.get("split", FROZEN))
    members = find_members(outputs, split, names, name, run.notebook.name, folds)
    if folds:
        plain = [member.name for member in members if not member.is_cross_validated]
        members = [member for member in members if member.is_cross_validated]
        if plain and (names or not members):
            raise IfonlyError(
                f"{plain[0]} is not cross-validated: run it with --folds, or add it with --oof."
            )
    needs = tuple(member.name for member in members)
    return replace(run, name=name, needs=needs, request=replace(run.request, folds=folds))
