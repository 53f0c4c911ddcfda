"""A profile's folder of outputs. Nothing in it is deleted to make room: what must go is moved aside."""

import itertools
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

from ifonly import places
from ifonly.errors import DamagedError
from ifonly.files import link_or_copy, locked, staged_folder, write_whole
from ifonly.runs.folders import (
    REPORT,
    SECOND_SUBTASK,
    WEIGHTS,
    Contents,
    RunFolder,
    file_sizes,
    find_whole_run,
    to_submit,
)
from ifonly.task.dataset import Dataset
from ifonly.task.submissions import submission_zip, zip_name

BY_HAND = "interactive"  # the runs made by hand lie where a profile of this name would
_LONGEST_SAVE_SECONDS = 3600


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
    def model(self) -> Path:
        return self.root / "model"

    @property
    def report(self) -> Path:
        return self.root / REPORT

    @property
    def unfinished(self) -> Path:
        """A notebook is saved here while it runs, and stays if it fails. Checkpoints are here too."""
        return self.root / "unfinished"

    @property
    def other_data(self) -> Path:
        """A run waits here while a run on other data has its name."""
        return self.root / "other-data"

    @property
    def replaced(self) -> Path:
        """A run or a model comes here when a different one takes its place."""
        return self.root / "replaced"

    def submission(self, subtask: int) -> Path:
        return self.root / "submissions" / zip_name(subtask)

    def unfinished_notebook(self, run: str) -> Path:
        return self.unfinished / f"{run}.ipynb"

    def checkpoints(self, run: str, fingerprint: str) -> Path:
        return self.unfinished / f"{run}.{fingerprint}.checkpoints"

    def locked(self) -> AbstractContextManager[None]:
        # A notebook in Jupyter takes no lock, so a recent draft may be its run or its checkpoint.
        spare_seconds = _LONGEST_SAVE_SECONDS if self.is_by_hand else 0
        return locked(self.root, f"Another ifonly is writing to {self.root}.", spare_seconds=spare_seconds)

    def names(self) -> list[str]:
        """Name the folders in runs/. Hidden ones are drafts."""
        return sorted(path.name for path in self.runs.glob("[!.]*") if path.is_dir())

    def folder(self, run: str) -> RunFolder | None:
        """Open a run. A damaged one counts as absent."""
        return find_whole_run(self.runs / run)

    def folders(self) -> list[RunFolder]:
        return [folder for name in self.names() if (folder := self.folder(name))]

    def loses_nothing(self, run: str, contents: Sequence[Contents]) -> bool:
        """Tell whether `contents` have all the predictions that the folder of `run` now holds."""
        if (earlier := self.folder(run)) is None:
            return not (self.runs / run).exists()
        kept = {"", *(part.record.predictions_hash for part in contents)}
        return all(part.record.predictions_hash in kept for part in earlier.per_subtask())

    def write_run(self, run: str, contents: Sequence[Contents], model: Saveable | None = None) -> RunFolder:
        """Write a run's folder, whole or not at all. `contents` has an item for each of its subtasks."""
        path, is_repeat = self.runs / run, self.loses_nothing(run, contents)
        with staged_folder(path) as draft:
            if model is not None:
                model.save(draft / WEIGHTS)
            elif is_repeat and (path / WEIGHTS).is_dir():
                shutil.copytree(path / WEIGHTS, draft / WEIGHTS, copy_function=link_or_copy)
            weight_files = file_sizes(draft / WEIGHTS)
            for folder, part in zip((draft, draft / SECOND_SUBTASK), contents, strict=False):
                replace(part.record, is_joint=len(contents) > 1, weight_files=weight_files).write(folder)
                for name, content in part.files.items():
                    (folder / name).write_bytes(content)
            if not is_repeat:
                self.retire(path)
        return RunFolder.open(path)

    def retire(self, path: Path) -> None:
        """Move a folder to replaced/, where it stays until the user deletes it."""
        shutil.move(path, _find_free_place(self.replaced, "version", path.name))

    def back_up_model(self) -> None:
        copy = _find_free_place(self.replaced, "version", self.model.name)
        shutil.copytree(self.model, copy, symlinks=True, copy_function=link_or_copy)

    def place_of(self, run: str, dataset: Dataset) -> Path:
        """Find the folder that `run` has on `dataset`: the one in runs/, unless it was set aside."""
        aside = [shelf / run for shelf in sorted(self.other_data.glob("*"))]
        for path in [self.runs / run, *aside] if aside else []:
            if (folder := _open_if_readable(path)) and folder.is_on(dataset):
                return path
        return self.runs / run

    def set_aside(self, run: str, dataset: Dataset) -> Path | None:
        """If the folder of `run` holds predictions on other data, move it away and return its new place."""
        folder = _open_if_readable(self.runs / run)
        if folder is None or folder.record.subtask is None or folder.is_on(dataset):
            return None
        return folder.path.rename(_find_free_place(self.other_data, folder.record.data, run))

    def bring_back(self, dataset: Dataset) -> dict[str, Path | None]:
        """Put the runs on `dataset` back in runs/. Return each with the place of the run that made room."""
        returned = {}
        for run in sorted({path.name for path in self.other_data.glob("*/*")}):
            place, home = self.place_of(run, dataset), self.runs / run
            if place != home:
                returned[run] = self.set_aside(run, dataset)
                if home.exists():  # it has no readable record
                    self.retire(home)
                self.runs.mkdir(exist_ok=True)
                place.rename(home)
        return returned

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
        """Move a zip that no current run stands behind out of the way, and return its new place."""
        path = self.submission(subtask)
        return path.replace(path.with_suffix(".outdated.zip")) if path.is_file() else None

    def publish_report(self, folder: RunFolder) -> None:
        _write_if_changed(self.report, (folder.path / REPORT).read_bytes())


def _find_free_place(parent: Path, label: str, name: str) -> Path:
    paths = (parent / f"{label}-{number}" / name for number in itertools.count(1))
    path = next(path for path in paths if not path.exists())
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _open_if_readable(path: Path) -> RunFolder | None:
    with suppress(DamagedError):
        return RunFolder.open(path)
    return None


def _write_if_changed(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
