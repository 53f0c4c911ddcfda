"""The committed evidence for every published figure: saved from run folders, and restored into them."""

import dataclasses
import gzip
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from ifonly.errors import IfonlyError
from ifonly.files import staged_folder, write_whole
from ifonly.inference.record import DESCRIPTIONS
from ifonly.runs.folders import RECORD, WEIGHTS, Contents, RunFolder, to_submit, without_pooled_folds
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import Profile, RunSpec
from ifonly.runs.selection import Selection, match_runs
from ifonly.runs.status import Freshness, Judge, RunStatus, has_parameters_of
from ifonly.runs.vector_runs import with_available_vectors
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
    """Copy the profile's runs into `reference`. What they replace, or it no longer lists, is moved out."""
    runs, every_run = _name_runs(profile, only, outputs.folder)
    judge, folders = Judge(every_run, dataset, outputs), []
    for status in (judge.status(run.name) for run in runs):
        if status.state is Freshness.ABSENT or (status.folder and status.folder.record.subtask is None):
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

    listed = {run.name for run in (*every_run, *profile.runs)}
    new_hashes = {folder.name: folder.all_predictions_hash for folder in folders}
    for folder in kept:
        old_hash = folder.all_predictions_hash
        if folder.name not in listed or new_hashes.get(folder.name, old_hash) != old_hash:
            outputs.retire(folder.path)
    # A pool has all that its folds predicted out of fold, in a third of the space.
    needed_alone = {need for run in every_run if not run.is_pooled for need in run.needs}
    to_keep = needed_alone | {folder.name for folder in without_pooled_folds(folders)}
    folders = [folder for folder in folders if folder.name in to_keep]
    for folder in folders:
        with staged_folder(reference / profile.name / folder.name) as draft:
            for part in folder.per_subtask():
                target = draft / part.path.relative_to(folder.path)
                dataclasses.replace(part.record, restored_for="").write(target)
                for half in part.tables():
                    (target / f"{half}.csv.gz").write_bytes(gzip.compress(part.csv(half), mtime=0))
    _write_summary(profile.name, dataset, labels, reference)
    return [folder.name for folder in folders]


def restore(
    profile: Profile, outputs: Outputs, dataset: Dataset, reference: Path, only: Sequence[str] = ()
) -> list[RunFolder]:
    """Make run folders from `reference`, where they replace no training. They count as up to date."""
    saved = {folder.name: folder for folder in saved_runs(reference / profile.name)}
    if not saved:
        raise IfonlyError(f"{reference} holds no runs of {profile.name}.")
    runs, every_run = _name_runs(profile, only, saved.get)
    judge, restored = Judge(every_run, dataset, outputs), []
    for run in runs:
        folder = saved.get(run.name)
        if folder is None or folder.record.subtask is None or not _has_room(judge.status(run.name), outputs):
            continue
        # It stands for today's code, so that only a later edit retrains it; not for other parameters.
        today = dataclasses.replace(judge.as_of_today(folder, run), needs=folder.record.needs)
        restored_for = today.hash_inputs() if has_parameters_of(folder.record, run) else ""
        contents = [_unpack(part, dataset, restored_for) for part in folder.per_subtask()]
        restored.append(outputs.write_run(run.name, contents))
        judge.forget()
    return restored


def skip_restored_folds(selection: Selection, judge: Judge, force: bool) -> Selection:
    """Leave out the folds for which a restored pool stands, unless they are forced or needed alone."""
    forced = selection.chosen if force else frozenset()

    def stands_for_folds(run: RunSpec) -> bool:
        if not run.is_pooled or run.name in forced:
            return False
        folder = judge.status(run.name).current_folder
        return bool(folder and folder.record.restored_for)

    folds = {need for run in selection.runs if stands_for_folds(run) for need in run.needs}
    needed_alone = {need for run in selection.runs if not stands_for_folds(run) for need in run.needs}
    skipped = folds - needed_alone - forced
    return dataclasses.replace(selection, runs=[run for run in selection.runs if run.name not in skipped])


def group_by_commit(restored: Sequence[RunFolder]) -> dict[str, list[str]]:
    """Group the runs that today's code did not make by their commit, which may be unknown: ""."""
    by_commit = defaultdict(list)
    for folder in restored:
        if folder.record.restored_for != folder.record.hash_inputs():
            by_commit[folder.record.commit].append(folder.name)
    return dict(by_commit)


def _has_room(status: RunStatus, outputs: Outputs) -> bool:
    """An outdated folder that was itself restored holds nothing that the reference lacks."""
    if status.folder is None:
        return not (outputs.runs / status.name / WEIGHTS).is_dir()
    return status.state is Freshness.OUTDATED and bool(status.folder.record.restored_for)


def _unpack(saved: RunFolder, dataset: Dataset, restored_for: str) -> Contents:
    if (split := saved.find_split(dataset)) is None:
        raise IfonlyError(f"{saved.path} was made from other data than that in {dataset.location}.")
    files = {f"{half}.csv": saved.csv(half) for half in saved.tables()}
    files[zip_name(split.subtask)] = submission_zip(split.subtask, split.test, saved.predictions("test"))
    return Contents(dataclasses.replace(saved.record, restored_for=restored_for), files)


def of_subtask(folders: Sequence[RunFolder], subtask: int) -> list[RunFolder]:
    return [part for folder in folders for part in folder.per_subtask() if part.record.subtask == subtask]


def _name_runs(
    profile: Profile, only: Sequence[str], is_finished: Callable[[str], object]
) -> tuple[list[RunSpec], list[RunSpec]]:
    """List the chosen runs and all runs, as the runner would name them here."""
    runs, new_names, _ = with_available_vectors(profile.runs, is_finished)
    chosen = {new_names[run.name] for run in match_runs(profile, only)}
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
