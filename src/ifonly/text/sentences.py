"""Split running text into sentences, and keep where each one stands."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import sentencex

# A line this long that stops without a full stop was wrapped. A shorter one is a heading or a list item.
_WRAPPED_WIDTH = 45
_LONGEST_PASSAGE = 20_000
_CLOSED = re.compile(r"[.!?\u2026][\"'\u201d\u2019)\]]*$")
# With a capital these open a sentence, even after a line without a full stop, as in a list of answers.
_OPENER = re.compile(
    r"(The|An?|I|If|It|We|You|He|She|They|This|That|These|There|My|Our|But|Had|Wish|Would|Should|Could|Not?)\b"
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Sentence:
    text: str
    start: int  # characters before it in the whole text
    line: int  # where it begins, counted from 1


def split_text(text: str) -> Iterator[Sentence]:
    return split_lines(line[0] for line in _LINE.finditer(text))


def split_lines(lines: Iterable[str]) -> Iterator[Sentence]:
    """The sentences of a text that arrives as `lines`, each with its own ending."""
    for passage in _passages(lines):
        plain, positions = plain_text(passage.text)
        line, counted = passage.line, 0
        for boundary in sentencex.get_sentence_boundaries("en", plain):
            found = plain[boundary["start_index"] : boundary["end_index"]]
            if not found.strip():
                continue
            first = positions[boundary["start_index"] + len(found) - len(found.lstrip())]
            last = positions[boundary["start_index"] + len(found.rstrip()) - 1]
            line, counted = line + len(_LINE_BREAK.findall(passage.text, counted, first)), first
            yield Sentence(passage.text[first : last + 1], passage.start + first, line)


def whole_lines(lines: Iterable[str]) -> Iterator[Sentence]:
    """Each line that is not blank, as one sentence."""
    start = 0
    for number, line in enumerate(lines, start=1):
        if line.strip():
            yield Sentence(line.strip(), start + len(line) - len(line.lstrip()), number)
        start += len(line)


def plain_text(text: str) -> tuple[str, range | list[int]]:
    """`text` with one space between words, and the position in `text` of each character of that.

    Models read this form, so that the way a text was wrapped does not change their answer.
    """
    plain = _SURROGATE.sub("\ufffd", " ".join(text.split()))  # half an emoji is no character to a tokenizer
    if len(plain) == len(text):
        return plain, range(len(text))
    positions = [at for word in re.finditer(r"\S+", text) for at in range(word.start(), word.end() + 1)]
    return plain, positions[: len(plain)]


def _passages(lines: Iterable[str]) -> Iterator[Sentence]:
    """Lines joined where a sentence runs on from one to the next."""
    text, previous, start, first_line = "", "", 0, 1
    for number, line in enumerate(lines, start=1):
        if text and (len(text) > _LONGEST_PASSAGE or not _runs_on(previous.strip(), line.strip())):
            yield Sentence(text, start, first_line)
            text, start, first_line = "", start + len(text), number
        text, previous = text + line, line
    yield Sentence(text, start, first_line)


def _runs_on(line: str, following: str) -> bool:
    if not line or not following or _OPENER.match(following):
        return False
    is_open = not _CLOSED.search(line[-10:]) and (len(line) >= _WRAPPED_WIDTH or line.endswith(","))
    return is_open or following[0].islower()
