"""`ifonly submit`, from its arguments to its exit status."""

import shutil
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from ifonly import places
from ifonly.columns import ID
from ifonly.commands.running import summary
from ifonly.commands.running.progress import LiveProgress
from ifonly.errors import IfonlyError
from ifonly.files import digest, write_whole
from ifonly.runs import machine
from ifonly.runs.comparison import find_run, load_dataset_of
from ifonly.runs.folders import RunFolder, to_submit
from ifonly.runs.new_test import plan_new_test
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import BY_HAND, DEFAULT, load_profile
from ifonly.runs.runner import Result, Runner
from ifonly.runs.status import Judge
from ifonly.task.dataset import CHECK_PREFIX, Dataset, load_dataset
from ifonly.task.submissions import submission_zip


def write_submission(
    console: Console,
    name: str | None,
    profile: str | None,
    subtask: int | None,
    test: Path,
    output: Path,
    data: str | None,
    out: Path | None,
) -> int:
    judge, dataset, chosen = _choose_run(name, profile, subtask, data, out)
    plan = plan_new_test(chosen.name, judge)
    assert chosen.record.subtask is not None
    dataset = dataset.with_test_file(test, chosen.record.subtask)
    for notice in plan.notices:
        console.print(notice, style="yellow")
    # The runs on the new file are written beside the unfinished work, so that the command can be resumed.
    version = digest([dataset.hash, chosen.name, chosen.all_predictions_hash])
    scratch = Outputs(judge.outputs.unfinished / f"submit-{version}")
    runner = Runner(plan, Judge(scratch, dataset=dataset, planned=plan.runs), dataset, scratch)
    runs, pending = runner.preview()
    gpus = machine.nvidia_gpus() if pending else []
    jobs = machine.default_jobs(gpus, max(run.memory_gb for run in runs))
    with LiveProgress(console, runs, []) as progress:
        outcomes = runner.run(runs, progress, gpus, jobs)
    if failures := [outcome for outcome in outcomes if outcome.result is Result.FAILED]:
        summary.print_failures(console, failures)
        return 1
    parts = RunFolder.open(scratch.runs / chosen.name).per_subtask()
    [new] = [part for part in parts if part.record.subtask == chosen.record.subtask]
    if new.record.dev_scores != chosen.record.dev_scores:
        scores = " to ".join(summary.format_scores(run.record.dev_scores) for run in (chosen, new))
        console.print(f"A model was fitted again, which changed the dev score from {scores}.", style="yellow")
    rows = dataset.splits[chosen.record.subtask].test
    is_new = ~rows[ID].str.startswith(CHECK_PREFIX)
    write_whole(output, submission_zip(chosen.record.subtask, rows[is_new], new.predictions("test")[is_new]))
    console.print(f"Subtask {new.record.subtask}: {places.shown(output)}, from {chosen.name}")
    shutil.rmtree(scratch.root)
    with suppress(OSError):
        judge.outputs.unfinished.rmdir()
    return 0


def _choose_run(
    name: str | None, profile: str | None, subtask: int | None, data: str | None, out: Path | None
) -> tuple[Judge, Dataset, RunFolder]:
    """Find the run that is named, or else the one that the profile submits, in the folder of its subtask."""
    loaded = load_profile(profile or DEFAULT) if (profile or not name) and profile != BY_HAND else None
    data = data or (loaded.data if loaded else None)
    if name:
        folder = RunFolder.open(find_run(name, profile, out).resolve())
        if folder.path.parent.name != "runs":
            raise IfonlyError(f"{name} is not in a profile's runs/ folder, so it is not the newest version.")
        dataset = load_dataset_of([folder], data)
        judge, options = Judge(Outputs(folder.path.parents[1]), loaded, dataset), folder.per_subtask()
    else:
        dataset = load_dataset(data)
        judge = Judge(Outputs.of(loaded.name if loaded else BY_HAND, out), loaded, dataset)
        best = (to_submit(judge.competing(), dataset.every_split(number)) for number in dataset.splits)
        options = [folder for folder in best if folder]
    options = [
        folder for folder in options if folder.record.subtask and subtask in (None, folder.record.subtask)
    ]
    if not options:
        which = f" for subtask {subtask}" if subtask else ""
        raise IfonlyError(
            f"{name} has no predictions{which}."
            if name
            else f"{places.shown(judge.outputs.runs)} has no current run{which}."
        )
    if len(options) > 1:
        raise IfonlyError("Both subtasks are possible. Choose one with --subtask 1 or --subtask 2.")
    return judge, dataset, options[0]
