"""Read and write a saved model's folder: its parts, the record that lists them, and its card."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.errors import DamagedError, IfonlyError
from ifonly.files import (
    digest,
    link_or_copy,
    new_file_mode,
    read_record,
    staged_folder,
    write_record,
    write_whole,
)
from ifonly.inference.backbones import hash_file
from ifonly.inference.parts import JOINT, file_sizes

FORMAT_VERSION, _SPEED_VERSION = 2, 3
RECORD, SPEED_RECORD, _CARD = "model.json", "speed.json", "README.md"
MEMBERS = "members"
DEFAULT_SHIPPED = "base"
SUBTASK_OF_PART = {"detector": 1, "spans": 2}
DESCRIPTIONS = {
    "task": "the SemEval-2020 Task 5 data",
    "sample": "the bundled, model-labelled sample (not the task's data)",
    "other": "files that differ from the task's official release",
    "table": "a labelled table (not the task's data)",
}
_METRICS = {"f1": "F1", "exact_match": "exact match"}

# These files and the card belong to the model. Any other file in its folder is the user's.
# Only a model from an earlier release has shortcuts/, which is no longer read.
_PART_FILES = ("head.json", "head.safetensors", "graph.onnx", "int8.onnx", "exit.onnx", "unbound.onnx")
_MODEL_FILES = [RECORD, SPEED_RECORD, "shortcuts/shortcuts.json"] + [
    f"{part}/{file}"
    for part in (*SUBTASK_OF_PART, JOINT, f"{MEMBERS}/*", "shortcuts/student")
    for file in (*_PART_FILES, "encoder/*", "adapter/*")
]
_INCOMING = ".incoming-model"


@dataclass(frozen=True)
class Part:
    """A trained model's folder, with the run that it came from."""

    weights: Path
    run: str
    parameters: dict[str, Any]
    dev_scores: dict[str, float]
    predictions_hash: str


@dataclass(frozen=True)
class Vote:
    """An ensemble in place of a part: each member's weights by name, and the ensemble's run."""

    members: dict[str, Path]
    settings: dict[str, Any]
    run: str
    parameters: dict[str, Any]
    dev_scores: dict[str, float]
    predictions_hash: str


def find_model(name: str | Path | None) -> Path:
    """Resolve a folder, or a shipped model's name, or None for the shipped default.

    A saved model's folder takes precedence over a shipped model of the same name.
    """
    if name is None:
        return places.SHIPPED / DEFAULT_SHIPPED
    folder = Path(name).expanduser()
    is_shipped = len(folder.parts) == 1 and (places.SHIPPED / folder / RECORD).is_file()
    return places.SHIPPED / folder if is_shipped and not (folder / RECORD).is_file() else folder


def read_model_record(folder: Path) -> dict[str, Any]:
    _finish_replacement(folder)
    if not (folder / RECORD).is_file():
        shipped = ", ".join(sorted(path.parent.name for path in places.SHIPPED.glob(f"*/{RECORD}")))
        raise IfonlyError(
            f"{folder} is not a saved model: it has no {RECORD}. The shipped ones are: {shipped}."
        )
    record = read_record(folder / RECORD, FORMAT_VERSION)
    if missing := [field for field in ("data", "detector") if field not in record]:
        raise DamagedError(f"{folder / RECORD} is damaged: it lacks {missing[0]!r}. Copy or train it again.")
    return record


def is_vote(record: dict[str, Any], part: str) -> bool:
    return MEMBERS in record.get(part, {})


def part_folders(folder: Path, part: str) -> list[Path]:
    """List where a saved model keeps its "detector" or its "spans": one folder, or one for each voter."""
    record = read_model_record(folder)
    if is_vote(record, part):
        return [folder / MEMBERS / name for name in record[part][MEMBERS]]
    return [folder / (JOINT if record.get("joint") else part)]


def part_folder(folder: Path, part: str) -> Path:
    """Return the one folder of a part, and refuse a vote."""
    if is_vote(read_model_record(folder), part):
        raise IfonlyError(
            f"The {part} part of {folder} is a vote among several models, but this takes a single one. "
            "Name one member in the profile's [model], and run the profile again."
        )
    return part_folders(folder, part)[0]


def model_version(folder: Path) -> str:
    """Name the model in `folder`, with a hash of its parts' weights."""
    parts = {path for part in SUBTASK_OF_PART for path in part_folders(folder, part)}
    weights = sorted(path for part in parts for path in part.rglob("*.safetensors"))
    # Every profile saves its model in a folder called "model", so the profile's name tells them apart.
    name = f"{folder.parent.name}/model" if folder.name == "model" else folder.name
    return f"{name}@{digest([hash_file(path) for path in weights])[:8]}"


def read_speed_check(folder: Path) -> dict[str, Any] | None:
    """Read which short cuts the model may take ("int8", "cues", "exit_below"), and how they did on dev."""
    path = folder / SPEED_RECORD
    return read_record(path, _SPEED_VERSION).get("shortcuts") if path.is_file() else None


def write_speed_record(folder: Path, check: dict[str, Any] | None) -> None:
    """Mark the model as accelerated. `check` says how its short cuts did, if it has them."""
    if not _has_users_readme(folder):
        write_whole(folder / _CARD, model_card(read_model_record(folder), check))
    write_record(folder / SPEED_RECORD, _SPEED_VERSION, {"shortcuts": check})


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
    with suppress(IfonlyError):
        if read_model_record(folder) == record and all(
            file_sizes(source).items() <= file_sizes(folder / name).items()
            for name, source in sources.items()
        ):
            return
    with _staged_model(folder) as draft:
        for name, source in sources.items():
            shutil.copytree(source, draft / name, copy_function=_add_file)
        (draft / _CARD).write_text(model_card(record), encoding="utf-8")
        write_record(draft / RECORD, FORMAT_VERSION, record)


def _add_file(source: Any, target: Any) -> None:
    """Link a file into a model, or copy it if a link would keep other permissions than the umask's."""
    has_default_mode = Path(source).stat().st_mode & 0o777 == new_file_mode()
    (link_or_copy if has_default_mode else shutil.copyfile)(source, target)


def copy_model(source: Path, target: Path, copy: Callable[[Any, Any], object] = _add_file) -> None:
    """Replace the model in `target` with the one in `source`. The user's files in both are left alone."""
    card = model_card(read_model_record(source), read_speed_check(source))
    with _staged_model(target) as draft:
        (draft / _CARD).write_text(card, encoding="utf-8")
        for name in _list_model_files(source):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            copy(source / name, draft / name)


@contextmanager
def _staged_model(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for a model, whose files replace those of the one in `folder`, and no others.

    A single rename commits the change. Before it, the old model is untouched. After it, the next reader of
    `folder` finishes the replacement, so an interruption never leaves a mixture of the two models.
    """
    _finish_replacement(folder)
    with staged_folder(folder / _INCOMING) as incoming:
        (draft := incoming / "new").mkdir()
        yield draft
        if _has_users_readme(folder):
            (draft / _CARD).unlink()
        for path in draft.rglob("*"):
            place = folder / path.relative_to(draft)
            if (place.exists() and place.is_dir() != path.is_dir()) or (path.is_dir() and place.is_symlink()):
                raise IfonlyError(f"{place} is in the way of the model's files. Move it, and try again.")
        old = filter(partial(_is_inside, folder), _list_model_files(folder))
        outdated = [name for name in old if not (draft / name).exists()]
        (incoming / "outdated.json").write_text(json.dumps(outdated))
    _finish_replacement(folder)


def _finish_replacement(folder: Path) -> None:
    """Finish replacing the model in `folder`. Each step may be repeated, by several processes at once."""
    incoming = folder / _INCOMING
    try:
        outdated = json.loads((incoming / "outdated.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return
    new = [path.relative_to(incoming / "new") for path in incoming.glob("new/**/*") if path.is_file()]
    if not all(_is_inside(folder, name) for name in (f"{_INCOMING}/new/{RECORD}", *outdated, *new)):
        raise DamagedError(f"{incoming} leads out of the model's folder. Delete it.")
    for name in outdated:
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (folder / parent).rmdir()
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            (incoming / "new" / name).replace(folder / name)
    shutil.rmtree(incoming, ignore_errors=True)


def _is_inside(folder: Path, name: str | Path) -> bool:
    """Say whether the file `name` is inside `folder`, once symbolic links to folders are resolved."""
    return (folder / name).parent.resolve().is_relative_to(folder.resolve())


def _list_model_files(folder: Path) -> list[str]:
    paths = (path for pattern in _MODEL_FILES for path in folder.glob(pattern) if path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def _has_users_readme(folder: Path) -> bool:
    """Say whether the folder's README is anything but the card that ifonly wrote for the model there."""
    with suppress(IfonlyError, OSError, ValueError):
        card = model_card(read_model_record(folder), read_speed_check(folder))
        return (folder / _CARD).read_text(encoding="utf-8") != card
    return (folder / _CARD).exists()


def training_data(record: dict[str, Any]) -> str:
    """Say in words what a model was trained on."""
    return record.get("description") or DESCRIPTIONS.get(record["data"], "unknown data")


def model_card(record: dict[str, Any], check: dict[str, Any] | None = None) -> str:
    """Describe the model. `check` says how its short cuts did on dev, if it has them."""
    marks = ", and marks their antecedent and consequent" if "spans" in record else ". It has no span model"
    lines = [
        "# An ifonly model",
        "",
        f"It finds counterfactual sentences{marks}.",
        f"It was trained on {training_data(record)}.",
        "",
        "| Part | Backbone | Scores on dev, which also chose the checkpoint and the threshold |",
        "|---|---|---|",
        *(_card_row(name, record[name]) for name in SUBTASK_OF_PART if name in record),
        "",
    ]
    if check and "changed" in check:
        lines += [
            f"Its short cuts change {check['changed']} of {check['sentences']:,} verdicts on dev, and F1 "
            f"from {100 * check['exact_f1']:.1f} to {100 * check['fast_f1']:.1f}.",
            "`--exact` turns them off.\n",
        ]
    lines += [
        "It reads English, a sentence at a time. Expect lower scores on text unlike its training data;",
        "the task's data is news.",
        "",
        "Use it with `ifonly predict FILE --model THIS_FOLDER`, or `ifonly.load(THIS_FOLDER)` in Python.",
        "An `encoder/` loads with plain transformers, and an `adapter/` with peft, over its backbone.\n",
    ]
    return "\n".join(lines)


def _card_row(name: str, part: dict[str, Any]) -> str:
    scores = [f"{_METRICS.get(key, key)} {100 * value:.1f}" for key, value in part["dev_scores"].items()]
    voters = ", ".join(part.get(MEMBERS, []))
    backbone = f"a vote of the runs {voters}" if voters else part["parameters"].get("backbone", "")
    return f"| {name} | {backbone} | {', '.join(scores)} |"
