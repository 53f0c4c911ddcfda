"""A saved model as torch modules, to train further or to look inside."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ifonly.data.columns import ABSENT, OFFSETS, PROBABILITY, ROLES, SENTENCE
from ifonly.model.record import read_model_record
from ifonly.moved import names_moved_from
from ifonly.spans.decoding import decode

if TYPE_CHECKING:
    from ifonly.detect.transformer import Detector
    from ifonly.spans.pointers import Pointers

__getattr__ = names_moved_from(__name__)


@dataclass(frozen=True)
class SavedModel:
    record: dict[str, Any]
    detector: "Detector"
    spans: "Pointers | None"  # None in a model that `ifonly train` made from labels alone

    def predict(self, sentences: Iterable[str]) -> pd.DataFrame:
        """A row per sentence. Only counterfactual ones get spans; the others have "" and -1."""
        texts = [sentences] if isinstance(sentences, str) else list(sentences)
        probabilities = self.detector.probabilities(texts)
        flags = probabilities >= self.detector.threshold
        flagged = [text for text, flag in zip(texts, flags, strict=True) if flag]
        found = {}
        if self.spans is not None:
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
    """The torch models, to train further or to look inside. `ifonly.load` is the faster way to predict."""
    # Imported here, so that the runner can write a model without loading torch.
    from ifonly.detect.transformer import Detector
    from ifonly.spans.pointers import Pointers

    folder = Path(folder).expanduser()
    record = read_model_record(folder)
    spans = Pointers.load(folder / "spans") if "spans" in record else None
    return SavedModel(record, Detector.load(folder / "detector"), spans)
