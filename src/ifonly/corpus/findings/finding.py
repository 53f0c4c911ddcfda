"""One row of the findings: a sentence with its place, and what the model says about it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ifonly.columns import IS_PROSE
from ifonly.corpus.counting import Counts, reason_to_leave_out
from ifonly.corpus.readers.passages import Item
from ifonly.inference.results import Result


class Finding(NamedTuple):
    item: Item
    result: Result

    @property
    def reason_left_out(self) -> str | None:
        return reason_to_leave_out(self.result.is_english, self.item.is_prose)

    @property
    def is_flagged(self) -> bool:
        """Whether the row counts as a counterfactual sentence. One that is left out does not."""
        return bool(self.result.is_counterfactual) and not self.reason_left_out

    def as_dict(self) -> dict[str, Any]:
        return self.item.fields | self.result.as_dict() | {IS_PROSE: self.item.is_prose}


def counted(findings: Iterable[Finding], counts: Counts) -> Iterator[Finding]:
    """Yield the findings, and add each to `counts`."""
    for finding in findings:
        counts.add(finding.is_flagged, finding.reason_left_out)
        yield finding
