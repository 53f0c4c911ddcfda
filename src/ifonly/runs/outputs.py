"""A profile's folder of outputs. runs/NAME is the newest version of a run, and history/ has the others."""

import glob
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

from filelock import FileLock, Timeout

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import link_or_copy, sweep, write_whole
from ifonly.runs.folders import (
    HISTORY,
    REPORT,
    SECOND_SUBTASK,
    WEIGHTS,
    Contents,
    RunFolder,
    file_sizes,
    find_whole_run,
    to_submit,
)
from ifonly.runs.inputs import Inputs
from ifonly.runs.parameters import unknown
from ifonly.runs.profiles import BY_HAND
from ifonly.task.dataset import Dataset
from ifonly.task.submissions import submission_zip, zip_name

_LOCK_WAIT_SECONDS = 3  # A command that was just stopped has ended after this long.


class Saveable(Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Outputs:
    root: Path  # <out>/<profile>

    @classmethod
    def of(cls, profile: str = BY_HAND, out: Path | None = None) -> Self:
        return cls((out.expanduser().resolve() if out else places.outputs_dir()) / profile)

    @property
    def is_by_hand(self) -> bool:
        return self.root.name == BY_HAND

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def history(self) -> Path:
        return self.root / "history"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def report(self) -> Path:
        return self.root / REPORT

    @property
    def unfinished(self) -> Path:
        """A notebook is saved here while it runs, and stays if it fails. Checkpoints are here too."""
        return self.root / "unfinished"

    def submission(self, subtask: int) -> Path:
        return self.root / "submissions" / zip_name(subtask)

    def unfinished_notebook(self, run: str) -> Path:
        return self.unfinished / f"{run}.ipynb"

    def unfinished_history(self, run: str) -> Path:
        return self.unfinished / f"{run}.{HISTORY}"

    def names(self) -> list[str]:
        return sorted(path.name for path in self.runs.glob("[!.]*") if path.is_dir())

    def folder(self, run: str) -> RunFolder | None:
        """Open the newest version of a run. A damaged one counts as absent."""
        return find_whole_run(self.runs / run)

    def folders(self) -> list[RunFolder]:
        return [folder for name in self.names() if (folder := self.folder(name))]

    def earlier_versions(self, run: str) -> list[Path]:
        """List a run's other folders, newest first. Earlier releases used other-data/ and replaced/."""
        of_releases = [
            path for place in ("other-data", "replaced") for path in self.root.glob(f"{place}/*/{run}")
        ]
        return [path for _, path in sorted(self._number_versions(run).items(), reverse=True)] + of_releases

    def lock(self, run: str) -> FileLock:
        """Whoever writes, moves or trains a run holds its lock, so several commands can share this folder."""
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".locks" / run)

    def locked(self, run: str) -> AbstractContextManager[object]:
        try:
            return self.lock(run).acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise IfonlyError(f"Another ifonly is making the run {run}. Wait until it has ended.") from None

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """Lock the submissions, the report and the saved model, and delete a killed command's drafts."""
        with self.lock(".publishing"):
            for folder in (self.root, self.root / "submissions"):
                sweep(folder, is_recursive=False)
            sweep(self.model)
            yield

    def write_run(
        self, run: str, contents: Sequence[Contents], inputs: Inputs, model: Saveable | None = None
    ) -> RunFolder:
        """Write a run's folder, whole or not at all. `contents` has an item for each of its subtasks.

        The folder that was there goes to history/, unless the new one has all that it had.
        """
        path, draft, earlier = self.runs / run, self.unfinished / f"{run}.draft", self.folder(run)
        old = [part.record.predictions_hash for part in earlier.per_subtask()] if earlier else []
        new = [part.record.predictions_hash for part in contents]
        has_same_inputs = earlier is not None and earlier.inputs.hashes == inputs.hashes
        if earlier and has_same_inputs and model is None and len(old) > len(new) and old[0] == new[0]:
            return earlier  # A notebook that saves subtask 1, and later both subtasks, is running again.
        adds_subtask = len(old) == 1 < len(new) and old[0] == new[0]
        is_repeat = (
            old == [""] or adds_subtask or (has_same_inputs and old == new)
        )  # "" is for no predictions.
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            if model is not None:
                model.save(draft / WEIGHTS)
            elif is_repeat and (path / WEIGHTS).is_dir():
                shutil.copytree(path / WEIGHTS, draft / WEIGHTS, copy_function=link_or_copy)
            weight_files = file_sizes(draft / WEIGHTS)
            for folder, part in zip((draft, draft / SECOND_SUBTASK), contents, strict=False):
                replace(part.record, is_joint=len(contents) > 1, weight_files=weight_files).write(folder)
                for name, content in part.files.items():
                    (folder / name).parent.mkdir(exist_ok=True)
                    (folder / name).write_bytes(content)
            inputs.write(draft)
            archived = self._make_newest(run, draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if archived and is_repeat:
            shutil.rmtree(archived)
        return RunFolder.open(path)

    def bring_back(self, run: str, version: RunFolder) -> RunFolder:
        """Make `version`, which may be one of the run's `earlier_versions`, its newest."""
        if version.path != self.runs / run:
            self._make_newest(run, version.path)
        return RunFolder.open(self.runs / run)

    def remove(self, names: Sequence[str]) -> Iterator[tuple[str, Path]]:
        """Move runs to history/, a cross-validated run with its folds. Yield each name with its new place."""
        existing = self.names()
        if missing := [name for name in names if name not in existing]:
            raise unknown(f"run in {places.shown(self.runs)}", missing[0], existing)
        averages = [folder for name in names if (folder := self.folder(name)) and folder.record.is_pooled]
        folds = [fold for folder in averages for fold in folder.record.needs if fold in existing]
        for name in dict.fromkeys([*names, *folds]):
            with self.locked(name):
                yield name, self.archive(self.runs / name)

    def archive(self, path: Path) -> Path:
        """Move a folder to history/, where it stays until the user deletes it. Return its new place."""
        return Path(shutil.move(path, self._next_version(path.name)))

    def back_up_model(self) -> None:
        copy = self._next_version(self.model.name)
        shutil.copytree(self.model, copy, symlinks=True, copy_function=link_or_copy)

    def publish_submissions(self, dataset: Dataset, competing: Sequence[RunFolder]) -> dict[int, RunFolder]:
        """Submit each subtask's best run on dev, and return those runs."""
        winners = {}
        for subtask, split in dataset.splits.items():
            if best := to_submit(competing, dataset.every_split(subtask)):
                winners[subtask] = best
                submission = submission_zip(subtask, split.test, best.predictions("test"))
                _write_if_changed(self.submission(subtask), submission)
        return winners

    def withdraw_submission(self, subtask: int) -> Path | None:
        """Rename a zip that comes from no current run, and return its new path."""
        path = self.submission(subtask)
        return path.replace(path.with_suffix(".outdated.zip")) if path.is_file() else None

    def publish_report(self, folder: RunFolder) -> None:
        _write_if_changed(self.report, (folder.path / REPORT).read_bytes())

    def _make_newest(self, run: str, source: Path) -> Path | None:
        """If the process is killed between the two renames, the earlier version is whole in history/."""
        archived = self.archive(self.runs / run) if (self.runs / run).exists() else None
        self.runs.mkdir(exist_ok=True)
        source.rename(self.runs / run)
        return archived

    def _number_versions(self, name: str) -> dict[int, Path]:
        numbered = (
            (path.name.rpartition("@")[2], path) for path in self.history.glob(f"{glob.escape(name)}@*")
        )
        return {int(number): path for number, path in numbered if number.isdecimal()}

    def _next_version(self, name: str) -> Path:
        self.history.mkdir(parents=True, exist_ok=True)
        return self.history / f"{name}@{max(self._number_versions(name), default=0) + 1}"


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
