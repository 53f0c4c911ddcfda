"""A profile's folder of outputs, and what is published in it from its runs."""

import itertools
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from ifonly.errors import DamagedError
from ifonly.files import locked, write_whole
from ifonly.runs.folders import RECORD, REPORT, RunFolder, run_folders, to_submit, whole_run
from ifonly.task.dataset import Dataset
from ifonly.task.submissions import submission_zip, zip_name


@dataclass(frozen=True)
class Outputs:
    root: Path  # <out>/<profile>

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def report(self) -> Path:
        return self.root / REPORT

    def submission(self, subtask: int) -> Path:
        return self.root / "submissions" / zip_name(subtask)

    @property
    def unfinished(self) -> Path:
        """A notebook is saved here while it runs, and stays if it fails. Checkpoints are here too."""
        return self.root / "unfinished"

    def unfinished_notebook(self, run: str) -> Path:
        return self.unfinished / f"{run}.ipynb"

    def checkpoints(self, run: str) -> Path:
        return self.unfinished / f"{run}.checkpoints"

    def folder(self, run: str) -> RunFolder | None:
        return whole_run(self.runs / run)

    def folders(self) -> list[RunFolder]:
        return run_folders(self.runs)

    @property
    def other_data(self) -> Path:
        """A run waits here while a run on other data has its name."""
        return self.root / "other-data"

    def place_of(self, run: str, dataset: Dataset) -> Path:
        """Find the folder that `run` has on `dataset`: the one in runs/, unless it was set aside."""
        aside = [shelf / run for shelf in sorted(self.other_data.glob("*"))]
        for path in [self.runs / run, *aside] if aside else []:
            if (folder := _readable(path)) and folder.is_on(dataset):
                return path
        return self.runs / run

    def set_aside(self, run: str, dataset: Dataset) -> Path | None:
        """If the folder of `run` holds predictions on other data, move it away and return its new place."""
        folder = _readable(self.runs / run)
        if folder is None or folder.record.subtask is None or folder.is_on(dataset):
            return None
        shelves = (self.other_data / f"{folder.record.data}-{number}" for number in itertools.count(1))
        shelf = next(shelf for shelf in shelves if not (shelf / run).exists())
        shelf.mkdir(parents=True, exist_ok=True)
        return folder.path.rename(shelf / run)

    def bring_back(self, dataset: Dataset) -> dict[str, Path | None]:
        """Put the runs on `dataset` back in runs/. Return each with the place of the run that made room."""
        returned = {}
        for run in sorted({path.name for path in self.other_data.glob("*/*")}):
            place, home = self.place_of(run, dataset), self.runs / run
            if place != home:
                displaced = self.set_aside(run, dataset)
                shutil.rmtree(home, ignore_errors=True)  # only a folder with no readable record is left
                self.runs.mkdir(exist_ok=True)
                place.rename(home)
                returned[run] = displaced
        return returned

    def withdraw_submission(self, subtask: int) -> Path | None:
        """Move a zip that no current run stands behind out of the way, and return its new place."""
        path = self.submission(subtask)
        return path.replace(path.with_suffix(".outdated.zip")) if path.is_file() else None

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.root, f"Another ifonly is writing to {self.root}.")

    def publish_submissions(
        self, dataset: Dataset, competing: Sequence[RunFolder] | None = None
    ) -> dict[int, RunFolder]:
        """Submit each subtask's best run on dev, and return those runs. By default all compete."""
        winners = {}
        folders = self.folders() if competing is None else competing
        for subtask, split in dataset.splits.items():
            if best := to_submit(folders, dataset.every_split(subtask)):
                winners[subtask] = best
                _update(
                    self.submission(subtask), submission_zip(subtask, split.test, best.predictions("test"))
                )
        return winners

    def publish_report(self, folder: RunFolder) -> None:
        _update(self.report, (folder.path / REPORT).read_bytes())


def _readable(path: Path) -> RunFolder | None:
    with suppress(DamagedError):
        if (path / RECORD).is_file():
            return RunFolder.open(path)
    return None


def _update(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
