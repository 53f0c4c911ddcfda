"""Read and write a saved model's folder, and the record that says what it holds."""

import hashlib
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import link_or_copy, read_record, staged_folder, write_record, write_whole
from ifonly.inference.card import model_card
from ifonly.inference.parts import JOINT

FORMAT_VERSION = 2
RECORD, SPEED_RECORD, _CARD = "model.json", "speed.json", "README.md"
MEMBERS = "members"
SMALL_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_SHIPPED = "base"
SUBTASK_OF_PART = {"detector": 1, "spans": 2}
_DECIDING = ("head.safetensors", "adapter/*.safetensors", "encoder/*.safetensors")


@dataclass(frozen=True)
class Part:
    """A part is a trained model's folder, with the run that it came from."""

    weights: Path
    run: str
    parameters: dict[str, Any]
    dev_scores: dict[str, float]
    predictions_hash: str


@dataclass(frozen=True)
class Vote:
    """A vote stands in for a part. It has the weights of each member, by name, and the ensemble's run."""

    members: dict[str, Path]
    settings: dict[str, Any]
    run: str
    parameters: dict[str, Any]
    dev_scores: dict[str, float]
    predictions_hash: str


def read_model_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        shipped = ", ".join(sorted(path.parent.name for path in places.SHIPPED.glob(f"*/{RECORD}")))
        raise IfonlyError(
            f"{folder} is not a saved model: it has no {RECORD}. The shipped ones are: {shipped}."
        )
    record = read_record(folder / RECORD, FORMAT_VERSION)
    if missing := [field for field in ("data", "detector") if field not in record]:
        raise DamagedError(f"{folder / RECORD} is damaged: it lacks {missing[0]!r}. Copy or train it again.")
    return record


def part_folder(folder: Path, part: str) -> Path:
    """Return where the saved model in `folder` keeps its "detector" or its "spans"."""
    record = read_model_record(folder)
    if is_vote(record, part):
        raise IfonlyError(
            f"The {part} part of {folder} is a vote among several models, but this takes a single one. "
            "Name one member in the profile's [model], and run the profile again."
        )
    return folder / (JOINT if record.get("joint") else part)


def part_folders(folder: Path, part: str) -> list[Path]:
    """List the folder of each member of a vote, or else the one folder of the part."""
    record = read_model_record(folder)
    if is_vote(record, part):
        return [folder / MEMBERS / name for name in record[part][MEMBERS]]
    return [part_folder(folder, part)]


def is_vote(record: dict[str, Any], part: str) -> bool:
    return MEMBERS in record.get(part, {})


def model_version(folder: Path) -> str:
    """Name the model in `folder`, with a hash of its parts' weights."""
    record, hashed = read_model_record(folder), hashlib.sha256()
    parts = {path for part in SUBTASK_OF_PART if part in record for path in part_folders(folder, part)}
    for path in sorted(path for part in parts for name in _DECIDING for path in part.glob(name)):
        with path.open("rb") as file:
            hashed.update(hashlib.file_digest(file, "sha256").digest())
    # Every profile saves its model in a folder called "model", so the profile's name tells them apart.
    name = f"{folder.parent.name}/model" if folder.name == "model" else folder.name
    return f"{name}@{hashed.hexdigest()[:8]}"


def find_model(name: str | Path | None) -> Path:
    """Resolve a folder, or a shipped model's name, or None for the default. A folder wins over a name."""
    if name is None:
        return default_model()
    folder = Path(name).expanduser()
    is_shipped = len(folder.parts) == 1 and (places.SHIPPED / folder / RECORD).is_file()
    return places.SHIPPED / folder if is_shipped and not folder.is_dir() else folder


def default_model() -> Path:
    """Return the newest model that a profile trained on more than the sample, or else the shipped one."""
    records = places.outputs_dir().glob(f"*/model/{RECORD}")
    for record in sorted(records, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        if read_model_record(record.parent)["data"] != "sample":
            return record.parent
    return places.SHIPPED / DEFAULT_SHIPPED


def write_model(folder: Path, parts: Mapping[str, Part | Vote], data: str, description: str = "") -> None:
    """Save `parts` as a model in `folder`, unless they are there already. `data` is their kind of data.

    `description` names data that is not the task's. Two parts with the same weights make a joint model.
    """
    record: dict[str, Any] = {"data": data} | ({"description": description} if description else {})
    for name, part in parts.items():
        record[name] = {field: value for field, value in vars(part).items() if field != "weights"}
    sources = {name: part.weights for name, part in parts.items() if isinstance(part, Part)}
    if len(set(sources.values())) < len(sources):
        record["joint"], sources = True, {JOINT: sources["detector"]}
    for name, part in parts.items():
        if isinstance(part, Vote):
            record[name][MEMBERS] = list(part.members)
            # A joint member of both votes is stored once.
            sources |= {f"{MEMBERS}/{member}": weights for member, weights in part.members.items()}
    if (folder / RECORD).is_file() and all(_holds(folder / name, source) for name, source in sources.items()):
        with suppress(DamagedError):
            if read_record(folder / RECORD, FORMAT_VERSION) == record:
                return
    with staged_folder(folder) as draft:
        for name, source in sources.items():
            shutil.copytree(source, draft / name, copy_function=link_or_copy)
        (draft / _CARD).write_text(model_card(record), encoding="utf-8")
        write_record(draft / RECORD, FORMAT_VERSION, record)


def runs_in_int8(folder: Path) -> bool:
    """Say whether the model's verdicts were checked in int8, and held."""
    if not (folder / SPEED_RECORD).is_file():
        return False
    return bool((read_record(folder / SPEED_RECORD, FORMAT_VERSION).get("shortcuts") or {}).get("int8"))


def write_speed_record(folder: Path, check: dict[str, Any] | None) -> None:
    """Mark the model as accelerated. `check` says how its short cuts did, if it has them."""
    write_whole(folder / _CARD, model_card(read_model_record(folder), check))
    write_record(folder / SPEED_RECORD, FORMAT_VERSION, {"shortcuts": check})


def _holds(copy: Path, original: Path) -> bool:
    def sizes(folder: Path) -> dict[Path, int]:
        return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}

    return sizes(original).items() <= sizes(copy).items()
