"""Split the passages that every reader yields into sentences, and keep the position of each in its file."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from ifonly.text.prose import is_prose
from ifonly.text.sentences import Sentence, whole_lines

Splitter = Callable[[str], Iterable[Sentence]]
_NO_OFFSETS = {"start": -1, "end": -1}
_STOP_BEFORE_LOWER_CASE = re.compile(r"(?<=\w)\.(?=(\s+)[a-z]+\b)")


@dataclass(frozen=True)
class Passage:
    """A piece of text that has one place: a cell, a paragraph, a line of a page, or a caption."""

    text: str
    place: dict[str, Any]  # Its columns in the findings, with the speaker and the time if it has them.
    continues: bool = False  # A sentence may run on into it from the passage before.
    start: int | None = None  # Its offset in the file or the cell. If None, offsets count in its paragraph.
    end: int | None = None  # Its last offset, if the source is longer than the text, as "&quot;" is.
    label_length: int = 0  # This many characters, such as "Q. ", open its first sentence but are not said.

    def without(self, count: int) -> "Passage":
        """Cut off the first characters."""
        return replace(self, text=self.text[count:], start=None if self.start is None else self.start + count)


@dataclass(frozen=True)
class Item:
    """A sentence, with the columns that stand before the model's in the findings."""

    fields: dict[str, Any]
    sentence: str
    label: int = 0  # The model does not read this many characters at its start.
    is_prose: bool = True  # False for a citation, a heading, a number or a rule of dashes.


def split_passages(passages: Iterable[Passage], split: Splitter, is_speech: bool = False) -> Iterator[Item]:
    """Yield the sentences. Each has the place of the passage in which it begins."""
    joined: list[Passage] = []
    try:
        for passage in passages:
            if not passage.continues:
                finished, joined = joined, []
                yield from _split_joined(finished, split, is_speech)
            joined.append(passage)
    except Exception:
        yield from _split_joined(joined, split, is_speech)  # What came before an error is still written.
        raise
    yield from _split_joined(joined, split, is_speech)


def keep_whole(text: str) -> list[Sentence]:
    """Take all of `text` as one sentence."""
    return [Sentence(text, 0, 1)] if text.strip() else []


def keep_trimmed(text: str) -> Iterator[Sentence]:
    """Take `text` as one sentence, without the white space around it."""
    return whole_lines([text])


def is_footnote_mark(raised: str, before: str) -> bool:
    """Tell a raised mark from a power, as in 10 to the 6th or square metres, by the text before it."""
    is_number = re.fullmatch(r"[\d*\u2020\u2021\[\],\u2013\s-]+", raised)
    return bool(is_number) and not re.search(r"(?:\d|\b[a-z]?m|\b[A-Zb-z])$", before[-3:].rjust(3))


def _split_joined(passages: list[Passage], split: Splitter, is_speech: bool) -> Iterator[Item]:
    if not passages:
        return
    text, skipped = "".join(passage.text for passage in passages), passages[0].label_length
    starts = [0, *accumulate(len(passage.text) for passage in passages[:-1])]

    def locate(offset: int) -> tuple[Passage, int]:
        at = bisect_right(starts, offset) - 1
        start = passages[at].start
        return passages[at], offset if start is None else start + offset - starts[at]

    def hide_false_stop(stop: re.Match[str]) -> str:
        """Speech recognition ends each segment with a stop, as in "It came on the." / "first day"."""
        ends_segment = bisect_right(starts, stop.start()) < bisect_right(starts, stop.end(1))
        return "," if ends_segment else "."

    has_false_stops = is_speech and not text.islower()
    to_split = _STOP_BEFORE_LOWER_CASE.sub(hide_false_stop, text) if has_false_stops else text
    sentences, is_cell = list(split(to_split[skipped:])), "row" in passages[0].place
    is_given_whole = split in (keep_whole, keep_trimmed) or (is_cell and len(sentences) == 1)
    for number, sentence in enumerate(sentences):
        first, stop = skipped + sentence.start, skipped + sentence.start + len(sentence.text)
        opening = len(text) - len(text.lstrip()) if skipped and not number else first
        (passage, start), (last, end) = locate(opening), locate(stop - 1)
        place = passage.place | {"start": start, "end": last.end or end}
        is_spoken = is_speech and bool(place["speaker"])
        counts_as_prose = is_given_whole or is_prose(sentence.text, may_be_heading=not is_spoken)
        yield Item(place, text[opening:stop], first - opening, counts_as_prose)
    if is_cell and not text.strip():  # None of the user's rows may go missing.
        yield Item(passages[0].place | ({"start": 0, "end": len(text) - 1} if text else _NO_OFFSETS), text)
