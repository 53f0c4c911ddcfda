"""`ifonly run`, from its arguments to its exit status."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from ifonly import places
from ifonly.columns import SUBTASKS
from ifonly.errors import IfonlyError, NoDataError
from ifonly.runs import machine, summary
from ifonly.runs.by_hand import select_by_hand
from ifonly.runs.folders import file_sizes
from ifonly.runs.folds import with_folds
from ifonly.runs.live import LiveProgress
from ifonly.runs.model_parts import save_model
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import DEFAULT, FALLBACK, POOLED, Profile, RunSpec, load_profile
from ifonly.runs.reference import skip_restored_folds
from ifonly.runs.runner import Outcome, Runner, State, lacks_weights
from ifonly.runs.selection import Selection, select
from ifonly.runs.status import ABOUT_ACCEPT, Freshness, Judge, list_runs_here
from ifonly.runs.vector_runs import with_available_vectors
from ifonly.task.dataset import SAMPLE, Dataset, load_dataset


@dataclass(frozen=True)
class Options:
    """The flags of `ifonly run`."""

    data: str | None = None
    out: Path | None = None
    only: Sequence[str] = ()
    settings: Sequence[str] = ()
    folds: bool = False
    accept: bool = False
    force: bool = False
    dry_run: bool = False


def run_profile(console: Console, name: str | None, options: Options) -> int:
    """Run a profile or a notebook, and return the exit status."""
    profile = load_profile(name or DEFAULT)
    outputs = Outputs.of(profile.name, options.out)
    # This comes before any download, so that a typo is caught at once.
    added = [run.name for run in outputs.folders() if run.record.is_added]
    selection = select(profile, options.only, options.settings, None if outputs.is_by_hand else added)
    try:
        dataset = load_dataset(options.data or profile.data, may_download=not options.dry_run)
    except NoDataError as error:
        if options.dry_run:
            console.print(f"{error} A real run would first download it.")
            runs = with_folds(selection, profile.runs)[0].runs if options.folds else selection.runs
            summary.print_plan(console, runs, runs)
            return 0
        if name:
            raise
        notice = f"{error}\nWithout it, the profile is {FALLBACK}, on the bundled, model-labelled sample."
        console.print(notice + "\n", style="yellow")
        status = run_profile(console, FALLBACK, replace(options, data=SAMPLE))
        console.print("\n" + notice, style="yellow")
        return status

    subject = f"Notebook {profile.runs[0].name}" if outputs.is_by_hand else f"Profile {profile.name}"
    console.print(f"{subject}, on {dataset.description}, into {places.shown(outputs.root)}")
    selection = _fit_selection(console, selection, profile, dataset, outputs, options)
    listed = [] if outputs.is_by_hand else list_runs_here(profile, outputs)
    judge = Judge([*listed, *selection.runs], dataset, outputs)
    selection = skip_restored_folds(selection, judge, options.force)
    runner = Runner(selection, judge, dataset, outputs, options.force)
    with nullcontext() if options.dry_run else outputs.locked():
        if options.accept:
            _accept(console, judge, selection, outputs, options)
        pending, gpus = runner.plan(), machine.nvidia_gpus()
        _print_reasons(console, judge, pending, dataset)
        if profile.wants_gpu and pending and not gpus:
            summary.print_gpu_warning(console, profile.name, pending)
        if options.dry_run:
            summary.print_plan(console, selection.runs, pending)
            return 0
        with LiveProgress(console, selection.runs, pending, lanes=max(1, len(gpus))) as progress:
            outcomes = runner.run(progress, gpus)
        _print_scores(console, outcomes)
        if outputs.is_by_hand:
            _print_files(console, outcomes[-1], outputs)
        else:
            _publish(console, profile, outcomes, judge, dataset, outputs)
    _print_leftovers(console, outputs)
    failures = [outcome for outcome in outcomes if outcome.state is State.FAILED]
    summary.print_failures(console, failures)
    return 1 if failures else 0


def _fit_selection(
    console: Console,
    selection: Selection,
    profile: Profile,
    dataset: Dataset,
    outputs: Outputs,
    options: Options,
) -> Selection:
    """Fit the runs to the data's subtasks, to the word vectors that can be had, and to --folds."""
    lacking = [run for run in selection.runs if not run.notebook.subtasks <= set(dataset.splits)]
    if lacking:
        [subtask] = set(SUBTASKS) - set(dataset.splits)
        names = ", ".join(run.name for run in lacking)
        notice = f"Left out, as the data has no labels for subtask {subtask}: {names}."
        if len(lacking) == len(selection.runs):
            raise IfonlyError(notice)
        console.print(notice, style="yellow")
    runs = [run for run in selection.runs if run not in lacking]
    runs, new_names, notices = with_available_vectors(runs, outputs.folder)
    selection = Selection(runs, frozenset(new_names[name] for name in selection.chosen if name in new_names))
    if outputs.is_by_hand:
        selection, about_name = select_by_hand(runs[0], dataset, outputs, options.folds, options.accept)
        notices += about_name
    if options.folds:
        selection, about_folds = with_folds(selection, [] if outputs.is_by_hand else profile.runs)
        notices += about_folds
    for notice in notices:
        console.print(notice, style="yellow")
    return selection


def _accept(console: Console, judge: Judge, selection: Selection, outputs: Outputs, options: Options) -> None:
    names = [run.name for run in selection.runs]
    if not (options.only or options.settings or outputs.is_by_hand):
        names += outputs.names()  # also those that flags have made, and those on request
    accepted = [status for name in names for status in judge.accept(name, options.dry_run)]
    verb = "would be" if options.dry_run else "is"
    for status in accepted:
        console.print(f"{status.name} {verb} accepted as current, although {status.reason}.")


def _print_reasons(console: Console, judge: Judge, pending: Sequence[RunSpec], dataset: Dataset) -> None:
    """Say why runs that have a folder will be made again, while there is time to stop that."""
    faults, may_accept = {}, False
    for run in pending:
        status = judge.status(run.name)
        if status.state in (Freshness.OUTDATED, Freshness.DAMAGED):
            faults[run.name] = str(status)
            may_accept |= bool(status.folder and status.folder.is_on(dataset))
        elif status.folder and lacks_weights(run, status.folder):
            faults[run.name] = "without its weights"
    summary.print_faults(console, "To be made again:", faults)
    if may_accept:
        console.print(ABOUT_ACCEPT, style="yellow")


def _print_scores(console: Console, outcomes: Sequence[Outcome]) -> None:
    summary.print_outcomes(console, outcomes)
    for part in [part for outcome in outcomes if outcome.folder for part in outcome.folder.per_subtask()]:
        if part.is_cross_validated:
            console.print(f"{part.name}, subtask {part.record.subtask}: {part.record.oof_in_words}.")
        elif part.name.endswith(POOLED):
            notice = "no out-of-fold score, since not all of its members are cross-validated"
            console.print(f"{part.name}, subtask {part.record.subtask}: {notice}.", style="yellow")


def _print_files(console: Console, outcome: Outcome, outputs: Outputs) -> None:
    if outcome.folder:
        console.print(f"Run folder: {places.shown(outcome.folder.path)}")
        for part in outcome.folder.per_subtask():
            if part.record.subtask:
                console.print(f"Subtask {part.record.subtask}: {places.shown(part.submission)}")
        if outcome.run.notebook.is_report:
            console.print(f"Report: {places.shown(outputs.report)}")


def _publish(
    console: Console,
    profile: Profile,
    outcomes: list[Outcome],
    judge: Judge,
    dataset: Dataset,
    outputs: Outputs,
) -> None:
    summary.print_paper_rows(console, outcomes, dataset)
    summary.print_faults(console, "These runs are kept, but do not compete:", judge.left_out())
    winners = outputs.publish_submissions(dataset, judge.competing())
    summary.print_submissions(console, dataset, outputs, winners)
    for subtask in SUBTASKS:
        if subtask not in winners and (moved := outputs.withdraw_submission(subtask)):
            notice = f"Subtask {subtask} has no current run. Its earlier zip is now {places.shown(moved)}"
            console.print(notice, style="yellow")
    if any(outcome.folder and outcome.run.notebook.is_report for outcome in outcomes):
        console.print(f"Report: {places.shown(outputs.report)}")
    elif outputs.report.is_file():
        console.print("The report was not rebuilt, and may be out of date.")
    console.print(f"Run folders, with the executed notebooks: {places.shown(outputs.runs)}")
    save_model(console, profile.model, judge.competing(), dataset, outputs)


def _print_leftovers(console: Console, outputs: Outputs) -> None:
    for what, folder in (("What was replaced", outputs.replaced), ("Unfinished work", outputs.unfinished)):
        if sizes := file_sizes(folder):
            megabytes = math.ceil(sum(sizes.values()) / 1e6)
            console.print(
                f"{what} is kept in {places.shown(folder)} ({megabytes:,} MB), until you delete it."
            )
