"""Keep a model's answers while an output is unfinished, so that a repeated command need not ask again.

The model answers a batch of sentences at a time. Its answer is filed under a hash of the model, the options
and those very sentences, so it can never be taken for the answer to anything else.
"""

import json
import os
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ifonly import places, resuming
from ifonly.corpus.readers.passages import Item
from ifonly.files import digest
from ifonly.inference.finder import Finder
from ifonly.inference.results import Result, Span

ANSWERS = "answers"
_LONGEST_NAME = 240  # With the folder's suffix, this many bytes still make a valid file name.
# Small batches come first, for an early answer. Large ones can be sorted by length, which saves padding.
_FIRST_BATCHES = (32, 128)
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCH_CHARACTERS = 256, 2048, 500_000
_ODDS_OF_AN_END = 768


@dataclass(frozen=True)
class Batch:
    """Sentences that the model reads together, unless their answer was kept in `path`."""

    items: list[Item]
    sentences: list[str]
    path: Path | None
    kept_answer: str | None


Answerer = Callable[[Finder, bool, Iterable[Batch]], Iterator[tuple[Batch, str]]]


def make_batches(items: Iterable[Item], work: Path | None, finder: Finder, spans: bool) -> Iterator[Batch]:
    """Cut `items` into batches, and look up the answer to each in the folder `work`."""
    for members in _cut(items):
        sentences = [item.sentence[item.label :] for item in members]
        path = work / ANSWERS / f"{digest([finder.identity, spans, sentences])}.json" if work else None
        kept_answer = None
        with suppress(FileNotFoundError, ValueError):  # A damaged answer is asked for again.
            kept_answer = json.dumps(json.loads(path.read_bytes())) if path else None
        yield Batch(members, sentences, path, kept_answer)


def answer_each(finder: Finder, spans: bool, batches: Iterable[Batch]) -> Iterator[tuple[Batch, str]]:
    """Yield each batch with its answer, and ask the model only for those that were not kept."""
    for batch in batches:
        yield batch, batch.kept_answer or ask(finder, batch.sentences, spans)


def ask(finder: Finder, sentences: list[str], spans: bool) -> str:
    """Get the model's answer to a batch, as JSON. It holds numbers, and none of the text."""
    results = finder(sentences, split=False, spans=spans)
    return json.dumps([[result.is_counterfactual, result.probability, *result.offsets] for result in results])


def read_answer(answer: str, items: list[Item]) -> Iterator[Result]:
    """Turn an answer back into a result for each of `items`."""
    for item, (verdict, probability, *offsets) in zip(items, json.loads(answer), strict=True):
        offsets = [offset + item.label if offset >= 0 else offset for offset in offsets]
        antecedent, consequent = (
            Span(item.sentence[start : end + 1], start, end) if start >= 0 else None
            for start, end in (offsets[:2], offsets[2:])
        )
        is_english = verdict is not None
        yield Result(item.sentence, verdict, probability, antecedent, consequent, is_english=is_english)


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Yield the folder for the unfinished work. If the block fails, it stays as long as it has answers."""
    name = os.fsdecode(os.fsencode(output.name)[:_LONGEST_NAME])
    with resuming.work_beside(output.with_name(name)) as work:
        with suppress(OSError):
            work.parent.chmod(0o700)  # The output may be private.
        try:
            yield work
        except BaseException as error:
            if (work / ANSWERS).is_dir():
                kept = places.shown(work.parent)
                error.add_note(f"The work so far is kept in {kept}. The same command goes on from it.")
            else:
                shutil.rmtree(work, ignore_errors=True)
                with suppress(OSError):
                    draft_of(output, work).unlink(missing_ok=True)
                    work.parent.rmdir()
            raise


def draft_of(output: Path, work: Path) -> Path:
    return work.parent / f"draft{output.suffix}"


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
        is_full = len(batch) == limit or characters > _BATCH_CHARACTERS
        if is_full or (is_end and len(batch) >= _SMALLEST_BATCH):
            yield batch
            batch, characters, limit = [], 0, next(limits, _LARGEST_BATCH)
    if batch:
        yield batch
