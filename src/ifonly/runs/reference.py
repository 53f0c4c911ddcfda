"""The committed evidence for every published figure: saved from run folders, and restored into them."""

import dataclasses
import gzip
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.files import staged_folder, write_whole
from ifonly.runs.folders import RECORD, WEIGHTS, RunFolder, checked_run, to_submit
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import Profile, RunSpec
from ifonly.runs.selection import matching
from ifonly.runs.standing import Judge
from ifonly.runs.vector_runs import with_available_vectors
from ifonly.task.dataset import DESCRIPTIONS, Dataset, load_test_labels
from ifonly.task.scores import METRICS, score
from ifonly.task.submissions import submission_zip, zip_name

RESULTS = "results.csv"
RESULT_COLUMNS = [
    *("profile", "run", "subtask", "notebook", "backbone", "split", "paper_row", "substitute"),
    *("dev_precision", "dev_recall", "dev_f1", "test_precision", "test_recall", "test_f1", "test_em"),
    *("seconds", "hardware"),
]


def save(
    profile: Profile, outputs: Outputs, dataset: Dataset, reference: Path, only: Sequence[str] = ()
) -> list[str]:
    """Copy the profile's runs into `reference`, and drop those that it no longer lists."""
    runs, every_run = _planned(profile, only, outputs.folder)
    judge, folders = Judge(every_run, dataset, outputs), []
    for run in runs:
        folder = checked_run(outputs.runs / run.name) if (outputs.runs / run.name).is_dir() else None
        if folder is None or folder.record.subtask is None:
            continue
        if change := judge.change_since(folder, run):
            raise IfonlyError(
                f"The run {run.name} is out of date: {change}. Run it again, or leave it out with --only."
            )
        folders.append(folder)
    if not folders:
        raise IfonlyError(f"There are no finished runs to save in {outputs.runs}.")
    labels = load_test_labels(dataset)
    if len(labels) < len(dataset.splits):
        raise IfonlyError(f"The reference records test scores, and {dataset.location} has no test labels.")
    kept = saved_runs(reference / profile.name)
    if other := [folder for folder in kept if folder.record.data != dataset.kind]:
        raise IfonlyError(f"{other[0].path} is on {DESCRIPTIONS[other[0].record.data]}; these runs are not.")

    for folder in folders:
        with staged_folder(reference / profile.name / folder.name) as draft:
            for part in folder.per_subtask():
                target = draft / part.path.relative_to(folder.path)
                dataclasses.replace(part.record, restored_for="").write(target)
                for half in part.tables():
                    (target / f"{half}.csv.gz").write_bytes(gzip.compress(part.csv(half), mtime=0))
    for folder in kept:
        if folder.name not in {run.name for run in (*every_run, *profile.runs)}:
            shutil.rmtree(folder.path)
    _write_summary(profile.name, dataset, labels, reference)
    return [folder.name for folder in folders]


def restore(
    profile: Profile, outputs: Outputs, dataset: Dataset, reference: Path, only: Sequence[str] = ()
) -> list[str]:
    """Make run folders from `reference`, where they replace no training. They count as up to date."""
    saved = {folder.name: folder for folder in saved_runs(reference / profile.name)}
    if not saved:
        raise IfonlyError(f"{reference} holds no runs of {profile.name}.")
    runs, every_run = _planned(profile, only, saved.get)
    judge = Judge(every_run, dataset, outputs)
    hashes = {split.hash for subtask in dataset.splits for split in dataset.every_split(subtask)}
    restored = []
    for run in runs:
        folder = saved.get(run.name)
        if folder is None or folder.record.subtask is None or not _has_room(run, outputs, judge):
            continue
        if any(part.record.split_hash not in hashes for part in folder.per_subtask()):
            raise IfonlyError(f"{folder.path} was made from other data than that in {dataset.location}.")
        # It stands for today's code, so that only a later edit retrains it; not for other parameters.
        # A parameter that the notebook has gained since then was at its default.
        is_same_run = recorded(run.notebook.defaults) | folder.record.parameters == recorded(run.parameters)
        _unpack(folder, outputs.runs / run.name, dataset, judge.fingerprint(run) if is_same_run else "")
        restored.append(run.name)
    return restored


def made_by_other_code(
    profile: Profile, outputs: Outputs, dataset: Dataset, names: Sequence[str]
) -> dict[str, list[str]]:
    """Group the named runs that today's code did not make by their commit, which may be unknown: ""."""
    _, every_run = _planned(profile, (), outputs.folder)
    judge, by_commit = Judge(every_run, dataset, outputs), defaultdict(list)
    for run in every_run:
        if run.name in names:
            folder = RunFolder.open(outputs.runs / run.name)
            if not judge.is_of_todays_code(run, folder):
                by_commit[folder.record.commit].append(run.name)
    return dict(by_commit)


def _has_room(run: RunSpec, outputs: Outputs, judge: Judge) -> bool:
    """An outdated folder that was itself restored holds nothing that the reference lacks."""
    folder = outputs.folder(run.name)
    if folder is None:
        return not (outputs.runs / run.name / WEIGHTS).is_dir()
    return bool(folder.record.restored_for and judge.change_since(folder, run))


def _unpack(saved: RunFolder, path: Path, dataset: Dataset, restored_for: str) -> None:
    with staged_folder(path) as draft:
        for subtask, split in dataset.splits.items():
            for part in of_subtask([saved], subtask):
                target = draft / part.path.relative_to(saved.path)
                dataclasses.replace(part.record, restored_for=restored_for).write(target)
                for half in part.tables():
                    (target / f"{half}.csv").write_bytes(part.csv(half))
                submission = submission_zip(subtask, split.test, part.predictions("test"))
                (target / zip_name(subtask)).write_bytes(submission)


def of_subtask(folders: Sequence[RunFolder], subtask: int) -> list[RunFolder]:
    return [part for folder in folders for part in folder.per_subtask() if part.record.subtask == subtask]


def _planned(
    profile: Profile, only: Sequence[str], is_finished: Callable[[str], object]
) -> tuple[list[RunSpec], list[RunSpec]]:
    """List the chosen runs and all runs, as the runner would name them here."""
    runs, new_names, _ = with_available_vectors(profile.runs, is_finished)
    chosen = {new_names[run.name] for run in matching(profile, only)}
    return [run for run in runs if run.name in chosen], runs


def saved_runs(folder: Path) -> list[RunFolder]:
    return [RunFolder.open(record.parent) for record in sorted(folder.glob(f"[!.]*/{RECORD}"))]


def _write_summary(profile: str, dataset: Dataset, labels: dict[int, pd.DataFrame], reference: Path) -> None:
    rows = []
    for subtask, split in dataset.splits.items():
        folders = of_subtask(saved_runs(reference / profile), subtask)
        rows += [_result_row(profile, folder, labels[subtask], subtask) for folder in folders]
        if best := to_submit(folders, dataset.every_split(subtask)):
            submission = submission_zip(subtask, split.test, best.predictions("test"))
            write_whole(reference / profile / zip_name(subtask), submission)
    if (reference / RESULTS).is_file():
        earlier = pd.read_csv(reference / RESULTS, dtype=str, keep_default_na=False)
        rows += earlier[earlier["profile"] != profile].to_dict("records")
    results = pd.DataFrame(rows, columns=RESULT_COLUMNS).sort_values(["profile", "subtask", "run"])
    write_whole(reference / RESULTS, results.to_csv(index=False, lineterminator="\n"))


def _result_row(profile: str, folder: RunFolder, gold: pd.DataFrame, subtask: int) -> dict[str, str]:
    record = folder.record
    test_scores = score(subtask, gold, folder.predictions("test"))
    substitutes = [record.substitutes, "" if record.data == "task" else DESCRIPTIONS[record.data]]
    row = {
        "profile": profile,
        "run": folder.name,
        "subtask": str(subtask),
        "notebook": record.notebook,
        "backbone": record.parameters.get("backbone", ""),
        "split": record.split,
        "paper_row": record.paper_row,
        "substitute": "; ".join(filter(None, substitutes)),
        "test_em": f"{100 * test_scores['exact_match']:.2f}" if subtask == 2 else "",
        "seconds": f"{record.seconds:.0f}",
        "hardware": record.hardware,
    }
    for half, scores in (("dev", record.dev_scores), ("test", test_scores)):
        row |= {f"{half}_{metric}": f"{100 * scores[metric]:.2f}" for metric in METRICS[1]}
    return row
