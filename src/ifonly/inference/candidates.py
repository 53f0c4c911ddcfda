"""Candidates are a model's beliefs about spans. They count in characters, so any two models can be mixed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ifonly.columns import ABSENT, Offsets

if TYPE_CHECKING:
    import pandas as pd

BOUNDARIES = ["antecedent_starts", "antecedent_ends", "consequent_starts", "consequent_ends"]
NO_CONSEQUENT = "no_consequent"

_KEPT = 8
_LEAST_PROBABILITY = 1e-3
_DIGITS = 4

Distribution = dict[int, float]
# These are the chances, for one role, of each start, of each end, and of there being no such span.
RoleBeliefs = tuple[Distribution, Distribution, float]


@dataclass(frozen=True)
class Candidates:
    """This holds the likeliest characters for each of the four offsets, and the chance of no consequent.

    The consequent's probabilities assume that there is one.
    """

    boundaries: tuple[Distribution, ...]
    no_consequent: float

    @classmethod
    def likeliest(cls, boundaries: Iterable[Mapping[int, float]], no_consequent: float) -> Self:
        """Prune and round candidates as a run folder stores them, so that a reloaded run decodes the same."""
        return cls(tuple(map(_pruned, boundaries)), round(float(no_consequent), _DIGITS))

    @classmethod
    def of_roles(cls, antecedent: RoleBeliefs, consequent: RoleBeliefs) -> Self:
        """Join beliefs found for each role apart. There is always an antecedent, whatever they say."""
        return cls.likeliest([*antecedent[:2], *consequent[:2]], consequent[2])

    @classmethod
    def certain(cls, offsets: Offsets) -> Self:
        """Make the candidates of a method without probabilities, such as a rule."""
        boundaries = tuple({} if offset == ABSENT else {offset: 1.0} for offset in offsets)
        return cls(boundaries, float(offsets[2] == ABSENT))


def average(members: Sequence[Candidates]) -> Candidates:
    """Average several models' beliefs. One that doubts the consequent has less say on where it lies."""
    boundaries = []
    for boundary in range(len(BOUNDARIES)):
        summed: Distribution = defaultdict(float)
        for member in members:
            weight = 1.0 if boundary < 2 else max(1 - member.no_consequent, _LEAST_PROBABILITY)
            for character, probability in member.boundaries[boundary].items():
                summed[character] += weight * probability
        boundaries.append(summed)
    return Candidates.likeliest(boundaries, sum(member.no_consequent for member in members) / len(members))


def to_columns(candidates: Sequence[Candidates]) -> "pd.DataFrame":
    """Make a table with a row for each sentence. A boundary is written like "12:0.9731 0:0.0214"."""
    import pandas as pd  # slow to import, and `ifonly predict` does without it

    columns: dict[str, list[str] | list[float]] = {
        name: [
            " ".join(f"{at}:{chance:g}" for at, chance in row.boundaries[index].items()) for row in candidates
        ]
        for index, name in enumerate(BOUNDARIES)
    }
    columns[NO_CONSEQUENT] = [row.no_consequent for row in candidates]
    return pd.DataFrame(columns)


def from_columns(rows: "pd.DataFrame") -> list[Candidates]:
    return [
        Candidates(tuple(map(_distribution, cells)), float(no_consequent))
        for *cells, no_consequent in rows[[*BOUNDARIES, NO_CONSEQUENT]].itertuples(index=False)
    ]


def _distribution(cell: str) -> Distribution:
    pairs = (entry.split(":") for entry in cell.split())
    return {int(character): float(probability) for character, probability in pairs}


def _pruned(weights: Mapping[int, float]) -> Distribution:
    total = sum(weights.values())
    if total <= 0:
        return {}
    ranked = sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:_KEPT]
    least = min(_LEAST_PROBABILITY * total, ranked[0][1])
    return {int(at): round(float(weight / total), _DIGITS) for at, weight in ranked if weight >= least}
