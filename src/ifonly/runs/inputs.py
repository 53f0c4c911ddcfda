"""What a run was asked for, and a hash of each of its inputs. A run folder stores both in inputs.json."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ifonly.errors import IfonlyError
from ifonly.files import digest, write_record
from ifonly.inference.backbones import local_folder
from ifonly.models import spacy_model
from ifonly.models.vector_sources import find_source
from ifonly.runs.hashing import hash_file
from ifonly.runs.notebooks import Parameters, recorded
from ifonly.task.dataset import Dataset

INPUTS, FORMAT_VERSION = "inputs.json", 1
Hashes = dict[str, str]
# The keys of `Inputs.hashes`. Those that end in a space are prefixes, which a name follows.
DATA, CODE, PACKAGE, NEEDS, REPORTED = "data", "code", "package", "needs", "reported"
LABELLED = "labelled"  # the part of DATA that is not the test files
BACKBONE, VECTORS, MORE_ROWS, SPACY = "backbone", "vectors", "more_rows", "spacy"
PARAMETER, MODULE, TABLE, RUN = "parameter ", "module ", "table ", "run "
OTHER_DATA, EARLIER_VERSION = "it was made on other data", "it was made by an earlier version of ifonly"
_REASONS = {
    DATA: OTHER_DATA,
    LABELLED: OTHER_DATA,
    PARAMETER: "its parameter {} has changed",
    CODE: "its code has changed",
    MODULE: "the module {} has changed",
    BACKBONE: "its backbone has changed",
    VECTORS: "its file of word vectors has changed",
    MORE_ROWS: "its table of more rows has changed",
    TABLE: "the table {} has changed",
    SPACY: "its spaCy model has changed",
    PACKAGE: "ifonly's own code has changed",
    NEEDS: "its list of needs has changed",
    RUN: "a run that it needs, {}, has changed or is not current",
    REPORTED: "the runs or the test labels that it reports have changed",
}
# After such a change, run.json would describe another experiment than the one that was asked for.
NEVER_ACCEPTED = (DATA, LABELLED, PARAMETER, NEEDS, RUN, REPORTED)
# A configuration, weights and a tokenizer end in these. A model card does not.
_BACKBONE_SUFFIXES = (".json", ".safetensors", ".bin", ".txt", ".model")


@dataclass(frozen=True)
class Request:
    """What was asked for. With the profile as it is now, this says what the run's inputs should be."""

    profile: str  # the name of one of ifonly's profiles, or the path of a TOML file or of a notebook
    run: str  # the run's name in that profile
    settings: Parameters = field(default_factory=dict)  # the values that replace the profile's
    folds: bool = False  # whether the run is part of a cross-validation
    needs: tuple[str, ...] = ()  # the runs that it was given to read

    @property
    def is_by_hand(self) -> bool:
        return self.profile.endswith(".ipynb")


@dataclass(frozen=True)
class Inputs:
    hashes: Hashes = field(default_factory=dict)
    request: Request | None = None  # None in a run that was added, or stored before version 4 of run.json
    cells: list[str] = field(
        default_factory=list
    )  # hashes of the cells that ran, if not the saved notebook's
    accepted: list[str] = field(default_factory=list)  # the date and the change, for each --accept
    keep_weights: bool = False  # whether it ran with that parameter
    is_restored: bool = False  # whether it was copied from the reference

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Inputs":
        return INPUTS_TYPE.validate_python(content)

    def write(self, folder: Path) -> None:
        write_record(folder / INPUTS, FORMAT_VERSION, self.as_dict())


INPUTS_TYPE = TypeAdapter(Inputs)


def find_changes(stored: Mapping[str, str], expected: Mapping[str, str]) -> dict[str, str]:
    """Describe each input that has changed, by its key. An input counts only if both sides have its hash."""
    changed = [key for key in expected if key in stored and stored[key] != expected[key]]
    return {
        key: reason.format(key.removeprefix(kind))
        for kind, reason in _REASONS.items()
        for key in changed
        if key.startswith(kind)
    }


def hash_data(dataset: Dataset) -> Hashes:
    return {DATA: dataset.hash, LABELLED: dataset.labelled_hash}


def hash_parameters(parameters: Parameters) -> Hashes:
    return {PARAMETER + name: digest(value) for name, value in recorded(parameters).items()}


def name_checkpoints(run: str, hashes: Hashes) -> str:
    """Return the start of the name of a run's checkpoints. It omits the backbone, which may arrive later."""
    kinds = (DATA, PARAMETER, CODE, PACKAGE, RUN)
    return f"{run}.{digest({key: value for key, value in hashes.items() if key.startswith(kinds)})}"


def hash_resources(parameters: Parameters) -> Hashes:
    """Identify the backbone, the word vectors, the table of more rows and spaCy's model.

    Those that are not on this machine are left out, so that deleting one outdates no finished run.
    """
    found = {
        BACKBONE: _identify_backbone(parameters.get(BACKBONE)),
        VECTORS: _identify_vectors(vectors_of(parameters)),
        MORE_ROWS: hash_file(Path(str(parameters.get(MORE_ROWS, ""))).expanduser()),
        SPACY: spacy_model.installed_version(),
    }
    return {key: value for key, value in found.items() if value}


def vectors_of(parameters: Parameters) -> str:
    """Return "" for a run that reads no word vectors. With a backbone, 05_discourse_bilstm reads none."""
    vectors = parameters.get(VECTORS)
    return vectors if isinstance(vectors, str) and not parameters.get(BACKBONE) else ""


def _identify_vectors(name: str) -> str:
    with suppress(IfonlyError):
        if name and (source := find_source(name)):
            return source.identity
    return ""


def _identify_backbone(name: object) -> str:
    if not name or not isinstance(name, str):
        return ""
    with suppress(OSError, ValueError):  # In a user's notebook, `backbone` may be any text.
        if folder := local_folder(name):
            files = [path for path in folder.glob("[!.]*") if path.suffix in _BACKBONE_SUFFIXES]
            return "files " + digest({path.name: hash_file(path) for path in files if path.is_file()})
        from huggingface_hub import try_to_load_from_cache  # slow to import

        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return f"revision {Path(config).parent.name}"
    return ""
