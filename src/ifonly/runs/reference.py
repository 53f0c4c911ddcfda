"""The committed evidence for every published figure: saved from run folders, and restored into them."""

import dataclasses
import gzip
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.files import staged_folder, write_whole
from ifonly.inference.record import DESCRIPTIONS
from ifonly.runs import inputs
from ifonly.runs.folders import (
    NOTEBOOK,
    RECORD,
    TRAINED,
    WEIGHTS,
    Contents,
    RunFolder,
    to_submit,
    without_averaged_folds,
)
from ifonly.runs.inputs import Inputs
from ifonly.runs.outputs import Outputs
from ifonly.runs.plan import choose, list_all_runs, make_folds, with_available_vectors
from ifonly.runs.profiles import Profile, RunSpec
from ifonly.runs.reuse import TEST_HASHES, list_test_hashes
from ifonly.runs.status import Judge, RunStatus, State, hash_recorded_inputs
from ifonly.task.dataset import Dataset, load_test_labels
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
    """Copy the profile's runs into `reference`. Those that are replaced or not listed go to history/."""
    runs, every_run = _list_runs(profile, only, outputs.folder)
    judge, folders = Judge(outputs, profile, dataset, every_run), []
    for status in (judge.status(run.name) for run in runs):
        if status.state is State.ABSENT or (status.folder and status.folder.record.subtask is None):
            continue
        if status.current_folder is None:
            raise IfonlyError(
                f"The run {status.name} is {status}. Run it again, or leave it out with --only."
            )
        folders.append(status.current_folder)
    if not folders:
        sought = " or ".join(map(repr, only)) if only else f"the profile {profile.name}"
        raise IfonlyError(f"Nothing is saved, since {outputs.runs} has no finished run of {sought}.")
    labels = load_test_labels(dataset)
    if len(labels) < len(dataset.splits):
        raise IfonlyError(f"The reference records test scores, and {dataset.location} has no test labels.")
    kept = saved_runs(reference / profile.name)
    if other := [folder for folder in kept if not folder.is_on(dataset)]:
        raise IfonlyError(f"{other[0].path} is on other data than these runs. Name another --reference.")

    listed = {run.name for run in (*every_run, *list_all_runs(profile))}
    new_hashes = {folder.name: folder.all_predictions_hash for folder in folders}
    for folder in kept:
        old_hash = folder.all_predictions_hash
        if folder.name not in listed or new_hashes.get(folder.name, old_hash) != old_hash:
            outputs.archive(folder.path)
    # A cross-validated run has all of its folds' out-of-fold predictions, in a third of the space.
    needed_alone = {need for run in every_run if not run.is_average for need in run.needs}
    to_keep = needed_alone | {folder.name for folder in without_averaged_folds(folders)}
    folders = [folder for folder in folders if folder.name in to_keep]
    for folder in folders:
        _pack(folder, reference / profile.name / folder.name, profile.weights_in_reference)
    _write_summary(profile.name, dataset, labels, reference)
    return [folder.name for folder in folders]


def restore(
    profile: Profile, outputs: Outputs, dataset: Dataset, reference: Path, only: Sequence[str] = ()
) -> tuple[list[str], bool, list[str]]:
    """Make run folders from `reference`, where no training is lost by that. They count as current.

    Return their names, whether today's code made all of them, and the outdated runs that stay in their place.
    """
    saved = {folder.name: folder for folder in saved_runs(reference / profile.name)}
    if not saved:
        raise IfonlyError(f"{reference} holds no runs of {profile.name}.")
    runs, every_run = _list_runs(profile, only, saved.get)
    judge, restored, is_same_code = Judge(outputs, profile, dataset, every_run), [], True
    for run in runs:
        folder = saved.get(run.name)
        if (
            folder is None
            or folder.record.subtask is None
            or not _may_replace(judge.status(run.name), outputs)
        ):
            continue
        hashes = judge.expected_inputs(run, folder)
        is_same_code &= all(
            folder.inputs.hashes.get(key) == hashes[key] for key in (inputs.CODE, inputs.PACKAGE)
        )
        # It counts as made by today's code, but only from its own parameters and from the runs that it read.
        hashes |= hash_recorded_inputs(folder.record, run)
        contents = [_unpack(part, dataset) for part in folder.per_subtask()]
        if folder.trained_files:
            contents[0].files.update(
                {f"{TRAINED}/{path.name}": path.read_bytes() for path in folder.trained_files}
            )
            contents[0].files[TEST_HASHES] = list_test_hashes(dataset)
        with outputs.locked(run.name):
            outputs.write_run(run.name, contents, Inputs(hashes, run.request_with_needs, is_restored=True))
        restored.append(run.name)
        judge.clear_cache()
    outdated = [
        run.name for run in runs if run.name in saved and judge.status(run.name).state is State.OUTDATED
    ]
    return restored, is_same_code, [name for name in outdated if name not in restored]


def of_subtask(folders: Sequence[RunFolder], subtask: int) -> list[RunFolder]:
    return [part for folder in folders for part in folder.per_subtask() if part.record.subtask == subtask]


def saved_runs(folder: Path) -> list[RunFolder]:
    return [RunFolder.open(record.parent) for record in sorted(folder.glob(f"[!.]*/{RECORD}"))]


def _list_runs(
    profile: Profile, only: Sequence[str], is_finished: Callable[[str], object]
) -> tuple[list[RunSpec], list[RunSpec]]:
    """List the chosen runs with their folds, and all runs, as the runner would name them here."""
    chosen, every = (
        make_folds(with_available_vectors(choose(profile, globs), is_finished), profile)
        for globs in (only or ["*"], ["*"])
    )
    folds = [
        need for run in chosen.runs if run.is_average and run.name in chosen.chosen for need in run.needs
    ]
    return [run for run in every.runs if run.name in (*chosen.chosen, *folds)], every.runs


def _may_replace(status: RunStatus, outputs: Outputs) -> bool:
    """A run that was trained here on this data stays even if it is outdated, since it may be accepted."""
    is_trained_here = any((outputs.runs / status.name / name).exists() for name in (NOTEBOOK, WEIGHTS))
    return not status.current_folder and (not is_trained_here or status.reason == inputs.OTHER_DATA)


def _pack(folder: RunFolder, target: Path, with_weights: bool) -> None:
    # A restored run has today's hashes. Those that made it are still in the reference, if anywhere.
    made_from = folder.inputs
    if made_from.is_restored:
        made_from = RunFolder.open(target).inputs if target.is_dir() else Inputs()
    with staged_folder(target) as draft:
        for part in folder.per_subtask():
            place = draft / part.path.relative_to(folder.path)
            write_whole(place / RECORD, (part.path / RECORD).read_bytes())
            for subset in part.tables():
                (place / f"{subset}.csv.gz").write_bytes(gzip.compress(part.csv(subset), mtime=0))
        for path in folder.trained_files if with_weights else []:
            write_whole(draft / TRAINED / path.name, path.read_bytes())
        if inputs.CODE in made_from.hashes:
            dataclasses.replace(made_from, request=None).write(draft)  # A request may hold a local path.


def _unpack(saved: RunFolder, dataset: Dataset) -> Contents:
    if (split := saved.find_split(dataset)) is None:
        raise IfonlyError(f"{saved.path} was made from other data than that in {dataset.location}.")
    files = {f"{subset}.csv": saved.csv(subset) for subset in saved.tables()}
    files[zip_name(split.subtask)] = submission_zip(split.subtask, split.test, saved.predictions("test"))
    # The record is copied as it is, since an earlier version has fields that RunRecord does not.
    return Contents(saved.record, files | {RECORD: (saved.path / RECORD).read_bytes()})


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
    for subset, scores in (("dev", record.dev_scores), ("test", test_scores)):
        row |= {f"{subset}_{metric}": f"{100 * scores[metric]:.2f}" for metric in METRICS[1]}
    return row
