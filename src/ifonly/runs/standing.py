"""Judge a profile's run folders: which are current, and why each of the others is not."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ifonly.errors import DamagedError, IfonlyError
from ifonly.runs import downloads
from ifonly.runs.deciding_code import Code, code_of
from ifonly.runs.fingerprints import fingerprint_of, version_1_fingerprint
from ifonly.runs.folders import RunFolder, checked_run
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import RunSpec, with_needs
from ifonly.runs.vector_runs import TRAINED_NAME, has_other_vectors, vectors_of
from ifonly.task.dataset import Dataset

OUTDATED, DAMAGED = "outdated", "damaged"


@dataclass(frozen=True)
class Standings:
    current: list[RunFolder]  # these compete for the submissions, and appear in the report
    left_out: dict[str, str]  # the other folders, each with its fault in words


class Judge:
    """`runs` are all that the profile lists, and those that --set has added to them."""

    def __init__(self, runs: Iterable[RunSpec], dataset: Dataset, outputs: Outputs) -> None:
        self._runs, self._dataset, self._outputs = {run.name: run for run in runs}, dataset, outputs
        self._codes: dict[Path, Code] = {}
        self._fingerprints: dict[str, str] = {}

    def code(self, run: RunSpec) -> Code:
        if run.notebook.path not in self._codes:
            self._codes[run.notebook.path] = code_of(run.notebook)
        return self._codes[run.notebook.path]

    def fingerprint(self, run: RunSpec) -> str:
        if run.name not in self._fingerprints:
            needs = [self.fingerprint(self._runs[need]) for need in run.needs]
            found = fingerprint_of(self.code(run), run.parameters, self._dataset.hash, needs)
            self._fingerprints[run.name] = found
        return self._fingerprints[run.name]

    def is_of_todays_code(self, run: RunSpec, folder: RunFolder) -> bool:
        """A record of version 1 has no hash of its code alone, so its whole fingerprint must do."""
        if folder.record.code:
            return folder.record.code == self.code(run).hash
        return folder.record.fingerprint == self._version_1_fingerprint(run)

    def change_since(self, folder: RunFolder, run: RunSpec) -> str:
        """Say what has changed since `folder` was made for `run`, its needs' predictions apart."""
        record = folder.record
        if not folder.is_on(self._dataset):
            return "it was made on other data"
        claims = {record.fingerprint, record.restored_for}
        if self.fingerprint(run) in claims or (
            not record.code and self._version_1_fingerprint(run) in claims
        ):
            return "" if record.restored_for else self._change_of_downloads(folder, run)
        if recorded(run.notebook.defaults) | record.parameters != recorded(run.parameters):
            return "its parameters have changed"
        if not run.needs or (record.code and not self.is_of_todays_code(run, folder)):
            return "its code has changed"
        return (
            "a run that it needs has changed"
            if record.code
            else "its code or a run that it needs has changed"
        )

    def verdict(self, name: str, current: Mapping[str, RunFolder]) -> RunFolder | str:
        """Return the run's folder if it is current, else its fault. Without a folder, the fault is empty.

        `current` holds the runs that were found current before it.
        """
        path = self._outputs.place_of(name, self._dataset)
        if not path.is_dir():
            return ""
        try:
            folder = checked_run(path)
        except DamagedError as error:
            return f"{DAMAGED}: {error}"
        if run := self._runs.get(name):
            # A report has a fingerprint of its own, which the runner checks.
            change = "" if run.notebook.is_report else self.change_since(folder, run)
            needs = [need for need in run.needs if need in current]
        else:
            change, needs = self._change_since_variant(folder), list(folder.record.needs)
        # A member may have failed last time, or been trained again to other predictions.
        hashes = {need: current[need].all_predictions_hash for need in needs if need in current}
        if not change and folder.record.needs != hashes:
            change = "a run that it needs has changed"
        return f"{OUTDATED}: {change}" if change else folder

    def standings(self) -> Standings:
        """Judge every folder in runs/ but those of runs that predict nothing."""
        current: dict[str, RunFolder] = {}
        faults: dict[str, str] = {}
        names = sorted(path.name for path in self._outputs.runs.glob("[!.]*") if path.is_dir())
        # A run is judged after those that it needs. Among runs made by --set, that takes several rounds.
        listed = [run.name for run in with_needs(self._runs.values(), self._runs)]
        pending = [*listed, *(name for name in names if name not in self._runs)]
        while pending:
            count = len(current)
            for name in pending:
                verdict = self.verdict(name, current)
                if isinstance(verdict, RunFolder):
                    current[name] = verdict
                else:
                    faults[name] = verdict
            unlisted = [name for name in pending if name not in current and name not in self._runs]
            pending = unlisted if len(current) > count else []
        return Standings(
            [current[name] for name in names if name in current and current[name].record.subtask],
            {name: faults[name] for name in names if name not in current and self._may_predict(name)},
        )

    def _may_predict(self, name: str) -> bool:
        if name in self._runs and self._runs[name].notebook.is_report:
            return False
        folder = self._outputs.folder(name)
        return folder is None or folder.record.subtask is not None

    def _change_since_variant(self, folder: RunFolder) -> str:
        record = folder.record
        origin = next((run for run in self._runs.values() if _is_variant(folder, run)), None)
        if origin is None:
            return "it is no longer in the profile"
        if not folder.is_on(self._dataset):
            return "it was made on other data"
        # A record of version 1 cannot tell whether its code has changed, so it competes as it always did.
        if record.code and not self.is_of_todays_code(origin, folder):
            return "its code has changed"
        return self._change_of_downloads(folder, replace(origin, parameters=record.parameters))

    def _change_of_downloads(self, folder: RunFolder, run: RunSpec) -> str:
        """A finished run needs its downloads no longer, so one that is now absent is no change."""
        used = dict(folder.record.downloads)
        if not self.code(run).uses_spacy:
            used.pop(downloads.SPACY, None)
        present = downloads.identities(run.parameters) if used else {}
        if changed := [name for name, identity in used.items() if present.get(name, identity) != identity]:
            return f"its {changed[0]} has changed"
        with suppress(IfonlyError):
            if has_other_vectors(run, folder.record.choices.get("vectors")):
                return "its word vectors have changed"
        return ""

    def _version_1_fingerprint(self, run: RunSpec) -> str:
        key = f"version 1 of {run.name}"
        if key not in self._fingerprints:
            needs = [self._version_1_fingerprint(self._runs[need]) for need in run.needs]
            self._fingerprints[key] = version_1_fingerprint(run, self._dataset.hash, needs)
        return self._fingerprints[key]


def _is_variant(folder: RunFolder, run: RunSpec) -> bool:
    """Tell whether --set made `folder` from `run`. A record of version 1 shows that only by its name."""
    if folder.record.notebook != run.notebook.name:
        return False
    if folder.record.code:
        return folder.record.variant_of in (run.name, run.listed_as or run.name)
    names = {run.name, run.listed_as or run.name}
    if isinstance(vectors := vectors_of(run), str):
        names |= {name.replace(vectors, stand_in) for name in names for stand_in in ("vectors", TRAINED_NAME)}
    return any(folder.name.startswith(f"{name}+") for name in names)
