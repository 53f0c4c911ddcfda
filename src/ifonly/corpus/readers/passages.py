"""Every reader yields passages. Here they become sentences, each of which knows where it stands."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from ifonly.text.prose import is_prose
from ifonly.text.sentences import Sentence

Splitter = Callable[[str], Iterable[Sentence]]
_NOWHERE = {"start": -1, "end": -1}


@dataclass(frozen=True)
class Passage:
    """A piece of text that has one place: a cell, a paragraph, a line of a page, or a caption."""

    text: str
    place: dict[str, Any]  # Its columns in the findings, with the speaker and the time if it has them.
    continues: bool = False  # A sentence may run on into it from the passage before.
    start: int | None = None  # Where it is in the file or the cell. Else offsets count in its paragraph.
    end: int | None = None  # Where it ends, if it stands for something longer, such as "&quot;".
    label: int = 0  # This many characters, such as "Q. ", open its first sentence but are not said.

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


def split_passages(passages: Iterable[Passage], split: Splitter) -> Iterator[Item]:
    """Yield the sentences. Each has the place of the passage in which it begins."""
    run: list[Passage] = []
    try:
        for passage in passages:
            if not passage.continues:
                finished, run = run, []
                yield from _split_run(finished, split)
            run.append(passage)
    except Exception:
        yield from _split_run(run, split)  # What came before a fault in the file is still written.
        raise
    yield from _split_run(run, split)


def mark_prose(item: Item) -> Item:
    """Set `is_prose` for a sentence that the splitter found."""
    return item if is_prose(item.sentence[item.label :]) else replace(item, is_prose=False)


def keep_whole(text: str) -> list[Sentence]:
    """Take all of `text` as one sentence."""
    return [Sentence(text, 0, 1)] if text.strip() else []


def is_footnote_mark(raised: str, before: str) -> bool:
    """Tell a raised mark from a power, as in 10 to the 6th or square metres, by the text before it."""
    is_number = re.fullmatch(r"[\d*\u2020\u2021\[\],\u2013\s-]+", raised)
    return bool(is_number) and not re.search(r"(?:\d|\b[a-z]?m|\b[A-Zb-z])$", before[-3:].rjust(3))


def _split_run(run: list[Passage], split: Splitter) -> Iterator[Item]:
    if not run:
        return
    text, label = "".join(passage.text for passage in run), run[0].label
    starts = [0, *accumulate(len(passage.text) for passage in run[:-1])]

    def locate(offset: int) -> tuple[Passage, int]:
        at = bisect_right(starts, offset) - 1
        start = run[at].start
        return run[at], offset if start is None else start + offset - starts[at]

    for number, sentence in enumerate(split(text[label:])):
        first, stop = label + sentence.start, label + sentence.start + len(sentence.text)
        opening = len(text) - len(text.lstrip()) if label and not number else first
        (passage, start), (last, end) = locate(opening), locate(stop - 1)
        yield Item(
            passage.place | {"start": start, "end": last.end or end}, text[opening:stop], first - opening
        )
    if "row" in run[0].place and not text.strip():  # None of the user's rows may go missing.
        yield Item(run[0].place | ({"start": 0, "end": len(text) - 1} if text else _NOWHERE), text)
