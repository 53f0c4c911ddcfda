"""Decide which rows of the findings count in totals, samples and rates."""

from collections import Counter
from dataclasses import dataclass, field

NOT_ENGLISH, NOT_PROSE = "not English", "not prose"


def reason_to_leave_out(is_english: bool, is_prose: bool) -> str | None:
    """Return why a row does not count, or None if it does. A citation is not prose, in any language."""
    if not is_prose:
        return NOT_PROSE
    return None if is_english else NOT_ENGLISH


@dataclass
class Counts:
    """The sentences that count, those of them that are flagged, and the rows left out for each reason."""

    sentences: int = 0
    flagged: int = 0
    left_out: Counter[str] = field(default_factory=Counter)

    def add(self, is_flagged: bool, reason_left_out: str | None) -> None:
        if reason_left_out:
            self.left_out[reason_left_out] += 1
        else:
            self.sentences += 1
            self.flagged += is_flagged

    def describe(self, with_rate: bool = False) -> str:
        total = f"Counterfactual: {self.flagged:,} of {self.sentences:,} sentences"
        if with_rate and self.flagged:
            total += f", or {1000 * self.flagged / self.sentences:,.1f} per 1,000"
        return " ".join([f"{total}.", *describe_left_out(self.left_out)])


def describe_left_out(left_out: Counter[str]) -> list[str]:
    """Write a sentence for each reason."""
    return [
        f"Left out {count:,} {'row that is' if count == 1 else 'rows that are'} {reason}."
        for reason, count in sorted(left_out.items())
    ]
