"""Load a saved model as torch modules, to train further or to look inside."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ifonly.inference import pipeline
from ifonly.inference.engines import VotingDetector, VotingPointers, detect, open_part
from ifonly.inference.record import find_model, part_folder, read_model_record
from ifonly.inference.results import Results
from ifonly.models.detector import Detector
from ifonly.models.joint import Joint
from ifonly.models.pointers import Pointers


@dataclass(frozen=True)
class SavedModel:
    record: dict[str, Any]
    detector: Detector | VotingDetector
    spans: Pointers | VotingPointers | None  # None in a model that `ifonly train` made from labels alone

    def predict(self, sentences: Iterable[str]) -> pd.DataFrame:
        """Predict as `ifonly predict --exact --no-split` does, with these modules as they are now."""
        texts = [sentences] if isinstance(sentences, str) else list(sentences)
        spans = self.spans
        pointers = None if spans is None else lambda: spans
        results = pipeline.predict(texts, partial(detect, self.detector), self.detector.threshold, pointers)
        return Results(results).to_frame().drop(columns="start").reset_index(drop=True)


def load_model(folder: str | Path | None = None) -> SavedModel:
    """Load the torch modules of a saved or a shipped model. `ifonly.load` is the faster way to predict."""
    folder = find_model(folder)
    record = read_model_record(folder)
    if record.get("joint"):
        joint = Joint.load(part_folder(folder, "detector"))
        return SavedModel(record, joint.detector, joint.pointers)
    spans = open_part(folder, "spans", on_torch=True) if "spans" in record else None
    return SavedModel(record, open_part(folder, "detector", on_torch=True), spans)
