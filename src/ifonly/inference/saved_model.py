"""The saved model: one detector and one span model in a self-contained, versioned folder."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.data.columns import ABSENT, OFFSETS, PROBABILITY, ROLES, SENTENCE
from ifonly.data.dataset import DESCRIPTIONS
from ifonly.errors import DamagedError, IfonlyError
from ifonly.evaluation.scores import Scores
from ifonly.files import link_or_copy, read_record, staged_folder, write_record
from ifonly.spans.decoding import decode

if TYPE_CHECKING:
    from ifonly.detect.transformer import Detector
    from ifonly.spans.pointers import Pointers

FORMAT_VERSION = 1
RECORD = "model.json"
SUBTASK_OF_PART = {"detector": 1, "spans": 2}


@dataclass(frozen=True)
class Part:
    """A trained model's folder, and where it came from."""

    weights: Path
    run: str
    parameters: dict[str, Any]
    dev_scores: Scores
    predictions_hash: str


@dataclass(frozen=True)
class SavedModel:
    record: dict[str, Any]
    detector: "Detector"
    spans: "Pointers"

    def predict(self, sentences: Iterable[str]) -> pd.DataFrame:
        """A row per sentence. Only counterfactual ones get spans; the others have "" and -1."""
        texts = [sentences] if isinstance(sentences, str) else list(sentences)
        probabilities = self.detector.probabilities(texts)
        flags = probabilities >= self.detector.threshold
        flagged = [text for text, flag in zip(texts, flags, strict=True) if flag]
        found = {
            text: decode(text, candidates, self.spans.no_consequent_threshold)
            for text, candidates in zip(flagged, self.spans.candidates(flagged), strict=True)
        }
        offsets = pd.DataFrame([found.get(text, (ABSENT,) * 4) for text in texts], columns=OFFSETS)
        rows = pd.DataFrame({SENTENCE: texts, "is_counterfactual": flags, PROBABILITY: probabilities})
        for role in ROLES:
            spans = zip(texts, offsets[f"{role}_startid"], offsets[f"{role}_endid"], strict=True)
            rows[role] = ["" if start == ABSENT else text[start : end + 1] for text, start, end in spans]
        return rows.join(offsets)


def load_model(folder: str | Path) -> SavedModel:
    # Imported here, so that the runner can write a model without loading torch.
    from ifonly.detect.transformer import Detector
    from ifonly.spans.pointers import Pointers

    folder = Path(folder).expanduser()
    if not (folder / RECORD).is_file():
        raise IfonlyError(f"{folder} is not a saved model: it has no {RECORD}. ./run_all.sh trains one.")
    record = read_record(folder / RECORD, FORMAT_VERSION)
    return SavedModel(record, Detector.load(folder / "detector"), Pointers.load(folder / "spans"))


def write_model(folder: Path, parts: dict[str, Part], data: str) -> None:
    """Assemble `parts`, trained on the kind of `data`, in `folder`, unless they are there already."""
    record: dict[str, Any] = {"data": data}
    for name, part in parts.items():
        record[name] = {field: value for field, value in vars(part).items() if field != "weights"}
    if (folder / RECORD).is_file() and all(
        _same_files(part.weights, folder / name) for name, part in parts.items()
    ):
        with suppress(DamagedError):
            if read_record(folder / RECORD, FORMAT_VERSION) == record:
                return
    with staged_folder(folder) as draft:
        for name, part in parts.items():
            shutil.copytree(part.weights, draft / name, copy_function=link_or_copy)
        (draft / "README.md").write_text(_model_card(parts, data), encoding="utf-8")
        write_record(draft / RECORD, FORMAT_VERSION, record)


def _same_files(first: Path, second: Path) -> bool:
    def sizes(folder: Path) -> dict[Path, int]:
        return {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}

    return sizes(first) == sizes(second)


def _model_card(parts: dict[str, Part], data: str) -> str:
    rows = [
        f"| `{name}/` | {part.parameters.get('backbone', '')} | "
        + ", ".join(
            f"{metric.replace('_', ' ')} {100 * value:.1f}" for metric, value in part.dev_scores.items()
        )
        + " |"
        for name, part in parts.items()
    ]
    return "\n".join(
        [
            "# An ifonly model",
            "",
            "It finds counterfactual sentences, and marks their antecedent and consequent.",
            f"It was trained on {DESCRIPTIONS[data]}.",
            "",
            "| Part | Backbone | Scores on dev, which also chose the checkpoint and the threshold |",
            "|---|---|---|",
            *rows,
            "",
            "It reads English, a sentence at a time. Expect lower scores on text unlike its training data;",
            "the task's data is news.",
            "",
            "Load it with `ifonly.inference.saved_model.load_model`.",
            "Each `encoder/` loads with plain transformers.",
            "",
        ]
    )
