"""A profile's folder of outputs, and what is published in it from its runs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ifonly.data.dataset import Dataset
from ifonly.evaluation.submissions import submission_zip, zip_name
from ifonly.files import locked, write_whole
from ifonly.runs.folders import REPORT, RunFolder, run_folders, to_submit, whole_run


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
        """Where a notebook is saved while it runs, and stays if it fails. Checkpoints are here too."""
        return self.root / "unfinished"

    def unfinished_notebook(self, run: str) -> Path:
        return self.unfinished / f"{run}.ipynb"

    def checkpoints(self, run: str) -> Path:
        return self.unfinished / f"{run}.checkpoints"

    def folder(self, run: str) -> RunFolder | None:
        return whole_run(self.runs / run)

    def folders(self) -> list[RunFolder]:
        return run_folders(self.runs)

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.root, f"Another ifonly is writing to {self.root}.")

    def publish_submissions(self, dataset: Dataset) -> dict[int, RunFolder]:
        """Make each subtask's submission that of its best run on dev, and return those runs."""
        winners = {}
        folders = self.folders()
        for subtask, split in dataset.splits.items():
            if best := to_submit(folders, dataset.every_split(subtask)):
                winners[subtask] = best
                _update(
                    self.submission(subtask), submission_zip(subtask, split.test, best.predictions("test"))
                )
        return winners

    def publish_report(self, folder: RunFolder) -> None:
        _update(self.report, (folder.path / REPORT).read_bytes())


def _update(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        write_whole(path, content)
