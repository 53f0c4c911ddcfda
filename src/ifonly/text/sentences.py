"""Split running text into sentences, and keep the position of each."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ifonly.text.boundaries import sentence_spans
from ifonly.text.line_breaks import mark_wrapped_lines

_LONGEST_SENTENCE = 3_000  # Anything with more characters is hardly one sentence.
_LONGEST_PASSAGE = 20_000  # At most this many characters are buffered until the passage ends.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class LongSentenceWarning(UserWarning):
    """A stretch of text was taken as one sentence, but is far longer than any real one."""


@dataclass(frozen=True)
class Sentence:
    text: str
    start: int  # This many characters of the whole text come before it.
    line: int  # It begins on this line, counted from 1.


def split_text(text: str) -> Iterator[Sentence]:
    """Yield the sentences of `text`."""
    return split_lines(line[0] for line in _LINE.finditer(text))


def split_lines(lines: Iterable[str]) -> Iterator[Sentence]:
    """Yield the sentences of a text that arrives as `lines`, each with its own ending."""
    buffered: list[str] = []
    size, start, first_line = 0, 0, 1
    for number, (line, continues) in enumerate(mark_wrapped_lines(lines), start=1):
        buffered.append(line)
        size += len(line)
        if continues and size < _LONGEST_PASSAGE:
            continue
        sentences = list(_split_passage("".join(buffered), start, first_line))
        end = start + size
        if continues and sentences and end - sentences[-1].start < _LONGEST_PASSAGE // 2:
            # The passage goes on, so its last sentence waits for the lines that finish it.
            unfinished = sentences.pop()
            buffered = ["".join(buffered)[unfinished.start - start :]]
            size, start, first_line = end - unfinished.start, unfinished.start, unfinished.line
        else:
            buffered, size, start, first_line = [], 0, end, number + 1
        yield from map(_warn_if_too_long, sentences)


def whole_lines(lines: Iterable[str]) -> Iterator[Sentence]:
    """Yield each line that is not blank as one sentence."""
    start = 0
    for number, line in enumerate(lines, start=1):
        if line.strip():
            yield _warn_if_too_long(Sentence(line.strip(), start + len(line) - len(line.lstrip()), number))
        start += len(line)


def _split_passage(passage: str, start: int, line: int) -> Iterator[Sentence]:
    if not passage.strip():
        return
    counted = 0
    for first, end in sentence_spans(passage):
        line, counted = line + len(_LINE_BREAK.findall(passage, counted, first)), first
        yield Sentence(passage[first:end], start + first, line)


def _warn_if_too_long(sentence: Sentence) -> Sentence:
    if len(sentence.text) > _LONGEST_SENTENCE:
        message = (
            f"Line {sentence.line}: {len(sentence.text):,} characters, from {sentence.text[:30]!r} on, "
            "were read as one sentence. Any sentences within them go uncounted. "
            "Add full stops, or put each sentence on a line of its own."
        )
        warnings.warn(message, LongSentenceWarning, stacklevel=2)
    return sentence
