"""Keep a model's answers while an output is unfinished, so that a repeated command need not ask again.

The model answers a batch of sentences at a time. Its answer is filed under a hash of the model, the options
and those very sentences, so it can never be taken for the answer to anything else.
"""

import json
import os
import shutil
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ifonly import __version__, places
from ifonly.documents.documents import Item
from ifonly.files import digest, locked
from ifonly.inference.finder import Finder
from ifonly.inference.results import Result, Span
from ifonly.text.language import LanguageWarning

UNFINISHED = ".unfinished"
_ANSWERS = "answers"
_LONGEST_NAME = 240  # With the suffix, this many bytes still make a valid file name.
# Small batches come first, for an early answer. Large ones can be sorted by length, which saves padding.
_FIRST_BATCHES = (32, 128)
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCH_CHARACTERS = 256, 2048, 500_000
_ODDS_OF_AN_END = 768


@dataclass(frozen=True)
class Batch:
    """The model reads these sentences together, unless their answer was kept."""

    items: list[Item]
    sentences: list[str]
    kept_answer: str | None


Answerer = Callable[[Finder, bool, Iterable[Batch]], Iterator[tuple[Batch, str]]]


def _cut(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Cut `items` into batches, at places that the sentences themselves choose.

    An answer is kept for a whole batch. If the batches were counted off instead, one added sentence would
    shift and spoil all those after it.
    """
    limits = iter(_FIRST_BATCHES)
    batch, characters, limit = [], 0, next(limits)
    for item in items:
        batch.append(item)
        characters += len(item.sentence)
        is_end = zlib.crc32(item.sentence.encode(errors="replace")) % _ODDS_OF_AN_END == 0
        if (
            (is_end and len(batch) >= _SMALLEST_BATCH)
            or len(batch) == limit
            or characters > _BATCH_CHARACTERS
        ):
            yield batch
            batch, characters, limit = [], 0, next(limits, _LARGEST_BATCH)
    if batch:
        yield batch


def answer_each(finder: Finder, spans: bool, batches: Iterable[Batch]) -> Iterator[tuple[Batch, str]]:
    """Yield each batch with its answer, and ask the model only for those that were not kept."""
    for batch in batches:
        yield batch, batch.kept_answer or ask(finder, batch.sentences, spans)


def ask(finder: Finder, sentences: list[str], spans: bool) -> str:
    """Get the model's answer to a batch, as JSON. It holds numbers, and none of the text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LanguageWarning)
        results = finder(sentences, split=False, spans=spans)
    others = [warning for warning in caught if warning.category is not LanguageWarning]
    for warning in others:
        warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    rows = [[result.is_counterfactual, result.probability, *result.offsets] for result in results]
    return json.dumps({"is_english": len(others) == len(caught), "rows": rows})


def read_answer(answer: str, sentences: list[str]) -> tuple[list[Result], bool]:
    """Turn an answer back into the results for `sentences`, and say whether they all seemed to be English."""
    content, results = json.loads(answer), []
    for sentence, (verdict, probability, *offsets) in zip(sentences, content["rows"], strict=True):
        antecedent, consequent = (
            Span(sentence[start : end + 1], start, end) if start >= 0 else None
            for start, end in (offsets[:2], offsets[2:])
        )
        results.append(Result(sentence, verdict, probability, antecedent, consequent))
    return results, content["is_english"]


class Journal:
    """A journal holds the answers of one model with one set of options. Without a folder it keeps nothing."""

    def __init__(self, work: Path | None, finder: Finder, spans: bool) -> None:
        self._folder = work / _ANSWERS if work else None
        self._question = [__version__, finder.identity, finder.threshold, spans]

    def batches(self, items: Iterable[Item]) -> Iterator[Batch]:
        """Cut `items` into batches, each with the answer that was kept for it, if there is one."""
        for members in _cut(items):
            sentences = [item.sentence for item in members]
            yield Batch(members, sentences, self._recall(sentences))

    def _recall(self, sentences: list[str]) -> str | None:
        if self._folder is None:
            return None
        try:
            answer = self._path(self._folder, sentences).read_text(encoding="ascii")
            json.loads(answer)
        except (FileNotFoundError, ValueError):  # A kill can leave half a file.
            return None
        return answer

    def keep(self, sentences: list[str], answer: str) -> None:
        """File the answer to a batch."""
        if self._folder is not None:
            self._folder.mkdir(exist_ok=True)
            self._path(self._folder, sentences).write_text(answer, encoding="ascii")

    def _path(self, folder: Path, sentences: list[str]) -> Path:
        return folder / f"{digest([self._question, sentences])}.json"


def has_answers(work: Path) -> bool:
    """Say whether any work is kept in this folder."""
    return (work / _ANSWERS).is_dir()


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Lock a visible folder beside `output`. If the block fails, work that is in it stays and is named."""
    work = output.with_name(os.fsdecode(os.fsencode(output.name)[:_LONGEST_NAME]) + UNFINISHED)
    work.mkdir(mode=0o700, parents=True, exist_ok=True)  # The output may be private.
    is_ours = is_kept = False
    try:
        with locked(work, f"Another ifonly is writing to {output}.", "lock", "--output"):
            is_ours = True
            yield work
    except BaseException as error:
        if is_kept := is_ours and has_answers(work):
            error.add_note(
                f"The work so far is kept in {places.shown(work)}. The same command goes on from it."
            )
        raise
    finally:
        if is_ours and not is_kept:
            shutil.rmtree(work, ignore_errors=True)
