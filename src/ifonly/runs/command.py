"""`ifonly run`, from its arguments to its exit status."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from ifonly import places
from ifonly.errors import IfonlyError, NoDataError
from ifonly.inference.record import SPEED_RECORD, SUBTASK_OF_PART, is_vote, read_model_record, write_model
from ifonly.runs import machine, summary
from ifonly.runs.folders import RunFolder, on_split
from ifonly.runs.live import LiveProgress
from ifonly.runs.model_parts import as_part_or_vote, runs_with_weights
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import DEFAULT, FALLBACK, Profile, RunSpec, load_profile
from ifonly.runs.runner import Outcome, Runner, State
from ifonly.runs.selection import Selection, select
from ifonly.runs.standing import Standings
from ifonly.runs.vector_runs import TRAINED_NAME, with_available_vectors
from ifonly.task.dataset import Dataset, load_dataset


def run_profile(
    console: Console,
    name: str | None = None,
    data: str | None = None,
    out: Path | None = None,
    only: Sequence[str] = (),
    settings: Sequence[str] = (),
    force: bool = False,
    dry_run: bool = False,
) -> int:
    profile = load_profile(name or DEFAULT)
    selection = select(profile, only, settings)  # before any download, so that a typo is caught at once
    notice = ""
    try:
        dataset = load_dataset(data or profile.data, may_download=not dry_run)
    except NoDataError as error:
        if dry_run:
            console.print(f"{error} A real run would first download it.")
            summary.print_plan(console, selection.runs, selection.runs)
            return 0
        if name:
            raise
        notice = f"{error}\nWithout it, the profile is {FALLBACK}, on the bundled, model-labelled sample."
        console.print(notice + "\n", style="yellow")
        profile = load_profile(FALLBACK)
        selection = select(profile, only, settings)
        dataset = load_dataset(profile.data)

    outputs = profile_outputs(profile, out)
    console.print(f"Profile {profile.name}, on {dataset.description}, into {places.shown(outputs.root)}")
    selection = _with_available_vectors(console, selection, outputs)
    runner = Runner(selection, dataset, outputs, force, _as_named_here(profile, outputs))
    (pending, faults), gpus = runner.plan(), machine.nvidia_gpus()
    summary.print_faults(console, "To be made again:", faults)
    if profile.wants_gpu and pending and not gpus:
        summary.print_gpu_warning(console, profile.name, pending)
    if dry_run:
        summary.print_plan(console, selection.runs, pending)
        return 0
    with outputs.locked():
        with LiveProgress(console, selection.runs, pending, lanes=max(1, len(gpus))) as progress:
            outcomes = runner.run(progress, gpus)
        succeeded = _wrap_up(console, profile, outcomes, dataset, outputs, runner.standings())
    if notice:
        console.print("\n" + notice, style="yellow")
    return 0 if succeeded else 1


def profile_outputs(profile: Profile, out: Path | None) -> Outputs:
    return Outputs((out.expanduser().resolve() if out else places.outputs_dir()) / profile.name)


def _with_available_vectors(console: Console, selection: Selection, outputs: Outputs) -> Selection:
    runs, new_names, notices = with_available_vectors(selection.runs, outputs.folder)
    for notice in notices:
        console.print(notice, style="yellow")
    return Selection(runs, frozenset(new_names[name] for name in selection.chosen))


def _as_named_here(profile: Profile, outputs: Outputs) -> list[RunSpec]:
    """Asking which word vectors can be had may take seconds, so ask only if a run went without."""
    if any(outputs.runs.glob(f"*{TRAINED_NAME}*")):
        return with_available_vectors(profile.runs, outputs.folder)[0]
    return profile.runs


def _wrap_up(
    console: Console,
    profile: Profile,
    outcomes: list[Outcome],
    dataset: Dataset,
    outputs: Outputs,
    standings: Standings,
) -> bool:
    summary.print_outcomes(console, outcomes)
    summary.print_paper_rows(console, outcomes, dataset)
    summary.print_faults(console, "These runs are kept, but do not compete:", standings.left_out)
    winners = outputs.publish_submissions(dataset, standings.current)
    summary.print_submissions(console, dataset, outputs, winners)
    for subtask in dataset.splits:
        if subtask not in winners and (moved := outputs.withdraw_submission(subtask)):
            notice = f"Subtask {subtask} has no current run. Its earlier zip is now {places.shown(moved)}"
            console.print(notice, style="yellow")
    if any(outcome.folder and outcome.run.notebook.is_report for outcome in outcomes):
        console.print(f"Report: {places.shown(outputs.report)}")
    elif outputs.report.is_file():
        console.print("The report was not rebuilt, and may be out of date.")
    console.print(f"Run folders, with the executed notebooks: {places.shown(outputs.runs)}")
    _save_model(console, profile, dataset, outputs, standings)
    failures = [outcome for outcome in outcomes if outcome.state is State.FAILED]
    summary.print_failures(console, failures)
    return not failures


def _save_model(
    console: Console, profile: Profile, dataset: Dataset, outputs: Outputs, standings: Standings
) -> None:
    current = {folder.name: folder for folder in standings.current}
    folders: dict[str, RunFolder] = {}
    for part, run in profile.model.items():
        folder, subtask = current.get(run), SUBTASK_OF_PART[part]
        if folder is None:
            continue
        if subtask not in [served.record.subtask for served in folder.per_subtask()]:
            raise IfonlyError(f"The profile's [model] {part} must be a run of subtask {subtask}, not {run}.")
        if on_this_data := on_split([folder], *dataset.every_split(subtask)):
            folders[part] = on_this_data[0]
    if len(folders) < len(SUBTASK_OF_PART):
        if outputs.model.is_dir() and set(profile.model.values()) & set(standings.left_out):
            console.print("The saved model was not rebuilt, and is that of earlier runs.", style="yellow")
        return
    trained = {name for folder in folders.values() for name in runs_with_weights(folder)}
    if bare := sorted(name for name in trained if not current[name].weights.is_dir()):
        console.print(
            f"No model saved: restored runs have no weights. To train them: --force --only {' '.join(bare)}"
        )
        return
    parts = {part: as_part_or_vote(folder, current) for part, folder in folders.items()}
    write_model(outputs.model, parts, dataset.kind)
    if not (outputs.model / SPEED_RECORD).is_file():
        _export(console, outputs)
    console.print(f"Saved model: {places.shown(outputs.model)}")


def _export(console: Console, outputs: Outputs) -> None:
    console.print("Exporting the saved model. The submissions and the report are done.")
    from ifonly.training.acceleration import accelerate  # it loads torch

    try:
        accelerate(outputs.model, console.print)
    except IfonlyError as error:
        console.print(f"Warning: the model works, but on torch, which is slower. {error}", style="yellow")
    if not is_vote(read_model_record(outputs.model), "detector"):
        console.print(
            f"For large inputs, add its short cuts: ifonly accelerate {places.shown(outputs.model)}"
        )
