"""`ifonly run --with`: add runs of your own to a profile's ensembles."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from ifonly.errors import IfonlyError
from ifonly.files import link_or_copy, staged_folder
from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.runs.parameters import short_suffix, unknown
from ifonly.runs.plan import Plan, as_variant, change_runs
from ifonly.runs.profiles import Profile, RunSpec, list_members
from ifonly.runs.status import Judge
from ifonly.task.dataset import Dataset


def list_own_runs(outputs: Outputs) -> list[str]:
    """List the runs among a profile's that `ifonly add` or `--with` has put there."""
    return [
        folder.name
        for folder in outputs.folders()
        if folder.record.is_added or (folder.inputs.request and folder.inputs.request.is_by_hand)
    ]


def find_own_run(name: str, profile: Profile, outputs: Outputs, dataset: Dataset) -> RunFolder:
    """Find a current run that was made by hand, or else one that was added to the profile."""
    if profile.find(name):
        raise IfonlyError(f"{profile.name} has its own run named {name!r}. List that in --set members=[...].")
    by_hand = Outputs.of(out=outputs.root.parent)
    place = by_hand if name in by_hand.names() else outputs
    if name not in (known := [*by_hand.names(), *list_own_runs(outputs)]):
        raise unknown("run that was made by hand or added", name, known)
    status = Judge(place, dataset=dataset).status(name)
    if status.current_folder is None:
        raise IfonlyError(f"{name} is {status}. Run it again first.")
    return status.current_folder


def copy_into(outputs: Outputs, folder: RunFolder) -> None:
    """Copy a run made by hand, and the runs that it read, among a profile's. Large files are linked."""
    for need in folder.record.needs:
        if (folder.path.parent / need).is_dir():
            copy_into(outputs, RunFolder.open(folder.path.parent / need))
    target, earlier = outputs.runs / folder.name, outputs.folder(folder.name)
    if earlier and replace(earlier, path=folder.path) == folder:
        return
    with outputs.locked(folder.name):
        if target.exists():
            outputs.archive(target)
        with staged_folder(target) as draft:
            shutil.copytree(folder.path, draft, copy_function=link_or_copy, dirs_exist_ok=True)


def with_own_members(plan: Plan, own: Sequence[RunFolder]) -> Plan:
    """Replace each chosen ensemble by one that also has those of the `own` runs that serve its subtask."""
    unused = {folder.name for folder in own}

    def join(run: RunSpec, has_new_need: bool) -> RunSpec:
        is_open = run.notebook.is_ensemble and run.name in plan.chosen
        served = {folder.name: {part.record.subtask for part in folder.per_subtask()} for folder in own}
        names = [name for name in served if is_open and served[name] & run.notebook.subtasks]
        if not names and not has_new_need:
            return run
        unused.difference_update(names)
        # The ensemble would otherwise drop a new member that is weak on dev.
        values = {"always": [*run.parameters["always"], *names]} if "always" in run.parameters else {}
        members = {"members": [*listed, *names]} if (listed := list_members(run.parameters)) else {}
        name = run.name + short_suffix({"with": " ".join(served)}, is_unique=False)
        return as_variant(run, name, values | members, needs=(*run.needs, *names), substitute="")

    joined = change_runs(plan, join)
    if unused:
        raise IfonlyError(f"No chosen run is an ensemble for the subtask of {min(unused)}.")
    return joined
