"""Let the members of a saved model vote on new text, as the ensemble notebooks let their runs vote."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ifonly.inference.candidates import Candidates, average
from ifonly.inference.record import MEMBERS, part_folders, read_model_record


@dataclass
class VotingDetector:
    members: list[Any]
    vote: str
    threshold: float

    def probabilities(self, sentences: Iterable[str]) -> np.ndarray:
        # These load pandas and scikit-learn, which would delay the first answer of a single model.
        from ifonly.models.thresholds import label_predictions
        from ifonly.models.votes import ballots, tally

        texts = list(sentences)
        opinions = {
            str(number): label_predictions(member.probabilities(texts), member.threshold)
            for number, member in enumerate(self.members)
        }
        return tally(ballots(opinions, self.vote), self.vote)


@dataclass
class VotingPointers:
    members: list[Any]
    no_consequent_threshold: float
    clean_up: str

    def candidates(self, sentences: Iterable[str]) -> list[Candidates]:
        texts = list(sentences)
        beliefs = [member.candidates(texts) for member in self.members]
        return [average(opinions) for opinions in zip(*beliefs, strict=True)]


def open_part(folder: Path, part: str, open_one: Callable[[Path], Any]) -> Any:
    """Open the "detector" or the "spans" of the saved model in `folder`, be it one model or a vote."""
    entry = read_model_record(folder)[part]
    models = [open_one(path) for path in part_folders(folder, part)]
    if MEMBERS not in entry:
        return models[0]
    return (VotingDetector if part == "detector" else VotingPointers)(models, **entry["settings"])
