"""`ifonly run`, from its arguments to its exit status."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from ifonly import places
from ifonly.columns import SUBTASKS
from ifonly.commands.running import summary
from ifonly.commands.running.progress import LiveProgress
from ifonly.errors import IfonlyError, NoDataError
from ifonly.runs import joining, machine
from ifonly.runs.by_hand import with_members
from ifonly.runs.folders import file_sizes
from ifonly.runs.model_parts import save_model
from ifonly.runs.outputs import Outputs
from ifonly.runs.plan import (
    Plan,
    apply_settings,
    check_needs,
    choose,
    make_folds,
    with_available_vectors,
    without_missing_subtasks,
)
from ifonly.runs.profiles import CROSS_VALIDATED, DEFAULT, FALLBACK, Profile, RunSpec, load_profile
from ifonly.runs.runner import Outcome, Result, Runner, lacks_weights
from ifonly.runs.status import Judge, State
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
    jobs: int | None = None
    own_members: Sequence[str] = ()
    slurm: Sequence[str] = ()


def run_profile(console: Console, name: str | None, options: Options) -> int:
    """Run a profile or a notebook, and return the exit status."""
    profile = load_profile(name or DEFAULT)
    outputs = Outputs.of(profile.name, options.out)
    # This comes before any download, so that a typo is caught at once.
    added = [] if outputs.is_by_hand else joining.list_own_runs(outputs)
    plan = apply_settings(choose(profile, options.only), profile, options.settings, added)
    if not outputs.is_by_hand:
        check_needs(plan, profile, added)
    slurm = None
    if options.slurm:
        from ifonly.runs.slurm import read_options  # submitit is optional

        slurm = read_options(options.slurm)
    try:
        dataset = load_dataset(options.data or profile.data, may_download=not options.dry_run)
    except NoDataError as error:
        if options.dry_run:
            console.print(f"{error} A real run would first download it.")
            runs = make_folds(plan, profile, options.folds).runs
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
    plan = with_available_vectors(without_missing_subtasks(plan, dataset.splits), outputs.folder)
    if outputs.is_by_hand:
        plan = with_members(plan, dataset, outputs, options.folds)
    if options.own_members:
        plan = _with_own_members(plan, profile, outputs, dataset, options)
    plan = make_folds(plan, profile, options.folds)
    for notice in plan.notices:
        console.print(notice, style="yellow")
    judge = Judge(outputs, profile, dataset, plan.runs)
    if options.accept:
        _accept(console, judge, plan, outputs, options)
    runner = Runner(plan, judge, dataset, outputs, options.force, slurm)
    runs, pending = runner.preview()
    _print_reasons(console, judge, pending)
    gpus = [] if slurm else _find_gpus(console, profile, pending)
    if options.dry_run:
        summary.print_plan(console, runs, pending)
        return 0
    memory_gb = max(run.memory_gb for run in plan.runs)
    jobs = options.jobs or (len(runs) if slurm else machine.default_jobs(gpus, memory_gb))
    with LiveProgress(console, runs, pending, parallel_runs=max(1, min(jobs, len(pending)))) as progress:
        outcomes = runner.run(runs, progress, gpus, jobs)
    _print_scores(console, outcomes)
    if outputs.is_by_hand:
        for outcome in [outcome for outcome in outcomes if outcome.run.name in plan.chosen]:
            _print_files(console, outcome, judge, outputs)
    else:
        with outputs.publishing():
            judge.clear_cache()  # Another command may have finished runs too.
            # A test score beside an experiment would invite choosing by it.
            shows_test = profile.is_bundled and not (options.settings or options.own_members)
            _publish(console, profile, outcomes, judge, dataset, outputs, shows_test)
    _print_disk_use(console, outputs)
    failures = [outcome for outcome in outcomes if outcome.result is Result.FAILED]
    summary.print_failures(console, failures)
    return 1 if failures else 0


def _with_own_members(
    plan: Plan, profile: Profile, outputs: Outputs, dataset: Dataset, options: Options
) -> Plan:
    if outputs.is_by_hand:
        raise IfonlyError("--with adds to a profile's ensemble. For a notebook, use --set members=[...].")
    own = [joining.find_own_run(name, profile, outputs, dataset) for name in options.own_members]
    plan = joining.with_own_members(plan, own)
    for folder in [] if options.dry_run else own:
        joining.copy_into(outputs, folder)
    return plan


def _accept(console: Console, judge: Judge, plan: Plan, outputs: Outputs, options: Options) -> None:
    names = [run.name for run in plan.runs]
    if not (options.only or options.settings or outputs.is_by_hand):
        names += outputs.names()  # These include the runs that flags have made, and those on request.
    verb = "would be" if options.dry_run else "is"
    for status in judge.accept(names, options.dry_run):
        console.print(f"{status.name} {verb} accepted as current, although {status.reason}.")


def _print_reasons(console: Console, judge: Judge, pending: Sequence[RunSpec]) -> None:
    """Say why runs that have a folder will be made again, while there is still time to stop that."""
    reasons, may_accept = {}, False
    for run in pending:
        status = judge.status(run.name)
        if status.state in (State.OUTDATED, State.DAMAGED) and not run.notebook.is_report:
            reasons[run.name] = str(status)
            may_accept |= judge.may_accept(run.name)
        elif status.folder and lacks_weights(run, status.folder):
            reasons[run.name] = "without its weights"
    summary.print_reasons(console, "To be made again:", reasons)
    if may_accept:
        advice = "If you know that the change affects no prediction, press Ctrl-C, and add --accept."
        console.print(advice, style="yellow")


def _find_gpus(console: Console, profile: Profile, pending: Sequence[RunSpec]) -> list[str]:
    """List the GPUs that torch can use. Warn if it cannot use them, or if the profile wants one."""
    gpus = machine.nvidia_gpus() if pending else []
    if gpus and (problem := machine.why_gpu_is_unused()):
        summary.print_gpu_warning(console, f"Training will use the CPU. {problem}", pending)
        return []
    if profile.wants_gpu and pending and not gpus:
        summary.print_gpu_warning(
            console, f"{profile.name} is meant for an NVIDIA GPU, and there is none.", pending
        )
    return gpus


def _print_scores(console: Console, outcomes: Sequence[Outcome]) -> None:
    summary.print_outcomes(console, outcomes)
    made = [outcome.run.name for outcome in outcomes if outcome.result is Result.DONE]
    for part in [part for outcome in outcomes if outcome.folder for part in outcome.folder.per_subtask()]:
        if part.name in made and "members" in part.record.parameters and "members" in part.record.choices:
            summary.print_ensemble(console, part)
        if part.is_cross_validated:
            console.print(f"{part.name}, subtask {part.record.subtask}: {part.record.oof_in_words}.")
        elif part.name.endswith(CROSS_VALIDATED):
            notice = "no out-of-fold score, since not all of its members are cross-validated"
            console.print(f"{part.name}, subtask {part.record.subtask}: {notice}.", style="yellow")


def _print_files(console: Console, outcome: Outcome, judge: Judge, outputs: Outputs) -> None:
    used = [outcome.run.name, *(outcome.folder.record.needs if outcome.folder else ())]
    outdated = {name: reason for name, reason in judge.not_current().items() if name in used}
    summary.print_reasons(console, "Warning:", outdated)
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
    shows_test: bool,
) -> None:
    if shows_test:
        summary.print_paper_rows(console, outcomes, dataset)
    summary.print_reasons(console, "These runs are kept, but do not compete:", judge.not_current())
    winners = outputs.publish_submissions(dataset, judge.competing())
    summary.print_submissions(console, dataset, outputs, winners, shows_test)
    for subtask in SUBTASKS:
        if subtask not in winners and (moved := outputs.withdraw_submission(subtask)):
            notice = f"Subtask {subtask} has no current run. Its earlier zip is now {places.shown(moved)}"
            console.print(notice, style="yellow")
    if any(outcome.folder and outcome.run.notebook.is_report for outcome in outcomes):
        console.print(f"Report: {places.shown(outputs.report)}")
    elif outputs.report.is_file():
        console.print("The report was not rebuilt, and may be out of date.")
    console.print(f"Run folders, with the executed notebooks: {places.shown(outputs.runs)}")
    save_model(console.print, profile.model, judge.competing(), dataset, outputs)


def _print_disk_use(console: Console, outputs: Outputs) -> None:
    for what, folder in (
        ("Earlier versions are", outputs.history),
        ("Unfinished work is", outputs.unfinished),
    ):
        if sizes := file_sizes(folder):
            megabytes = math.ceil(sum(sizes.values()) / 1e6)
            console.print(
                f"{what} kept in {places.shown(folder)} ({megabytes:,} MB). You may delete that folder."
            )
