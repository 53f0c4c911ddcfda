"""Read and write a saved model's folder, and the record that says what it holds."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError
from ifonly.evaluation.scores import Scores
from ifonly.files import link_or_copy, read_record, staged_folder, write_record, write_whole
from ifonly.model.card import model_card

FORMAT_VERSION = 1
RECORD, SPEED_RECORD, _CARD = "model.json", "speed.json", "README.md"
SMALL_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
SUBTASK_OF_PART = {"detector": 1, "spans": 2}


@dataclass(frozen=True)
class Part:
    """A trained model's folder, and where it came from."""

    weights: Path
    run: str
    parameters: dict[str, Any]
    dev_scores: Scores
    predictions_hash: str


def read_model_record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise IfonlyError(f"{folder} is not a saved model: it has no {RECORD}. ./run_all.sh trains one.")
    record = read_record(folder / RECORD, FORMAT_VERSION)
    if missing := [field for field in ("data", "detector") if field not in record]:
        raise DamagedError(f"{folder / RECORD} is damaged: it lacks {missing[0]!r}. Copy or train it again.")
    return record


def default_model() -> Path:
    """The newest model that a profile left. One that learned from the sample comes last."""
    found = list(places.outputs_dir().glob(f"*/model/{RECORD}"))
    if not found:
        command = "./run_all.sh" if places.checkout() else "ifonly run"
        raise IfonlyError(
            f"There is no saved model in {places.shown(places.outputs_dir())}. Name one with --model, or "
            f"train just the two models:\n  {command} quick --only roberta pointers"
        )
    return max(found, key=lambda path: (not _is_of_sample(path), path.stat().st_mtime_ns)).parent


def _is_of_sample(record: Path) -> bool:
    return read_model_record(record.parent)["data"] == "sample"


def write_model(folder: Path, parts: dict[str, Part], data: str, description: str = "") -> None:
    """Assemble `parts`, trained on the kind of `data`, in `folder`, unless they are there already.

    `description` names data that is not the task's.
    """
    record: dict[str, Any] = {"data": data} | ({"description": description} if description else {})
    for name, part in parts.items():
        record[name] = {field: value for field, value in vars(part).items() if field != "weights"}
    if (folder / RECORD).is_file() and all(_holds(folder / name, its.weights) for name, its in parts.items()):
        with suppress(DamagedError):
            if read_record(folder / RECORD, FORMAT_VERSION) == record:
                return
    with staged_folder(folder) as draft:
        for name, part in parts.items():
            shutil.copytree(part.weights, draft / name, copy_function=link_or_copy)
        (draft / _CARD).write_text(model_card(record), encoding="utf-8")
        write_record(draft / RECORD, FORMAT_VERSION, record)


def write_speed_record(folder: Path, check: dict[str, Any] | None) -> None:
    """Mark the model as accelerated. `check` is that of its short cuts, if it has them."""
    write_whole(folder / _CARD, model_card(read_model_record(folder), check))
    write_record(folder / SPEED_RECORD, FORMAT_VERSION, {"shortcuts": check})


def _holds(copy: Path, original: Path) -> bool:
    def sizes(folder: Path) -> dict[Path, int]:
        return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}

    return sizes(original).items() <= sizes(copy).items()
