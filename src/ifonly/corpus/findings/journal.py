"""Save the predictions while an output is unfinished, so that a repeated command can resume.

Each batch's predictions are saved under a hash of the model, the options and the batch's sentences. So they
are reused only for exactly the same input.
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

PREDICTIONS = "answers"  # the folder within the work folder
_LONGEST_NAME = 240  # With the folder's suffix, this many bytes still make a valid file name.
# Small batches come first, for early output. Large ones can be sorted by length, which saves padding.
_FIRST_BATCHES = (32, 128)
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCH_CHARACTERS = 256, 2048, 500_000
_END_INTERVAL = 768  # On average, one sentence in this many can end a batch.


@dataclass(frozen=True)
class Batch:
    """Sentences that the model reads together. `saved` holds their predictions, if `path` had them."""

    items: list[Item]
    sentences: list[str]
    path: Path | None
    saved: str | None


Predictor = Callable[[Finder, bool, Iterable[Batch]], Iterator[tuple[Batch, str]]]


def make_batches(items: Iterable[Item], work: Path | None, finder: Finder, spans: bool) -> Iterator[Batch]:
    """Cut `items` into batches, and look for each one's saved predictions in the folder `work`."""
    for members in _cut_into_batches(items):
        sentences = [item.sentence[item.label :] for item in members]
        path = work / PREDICTIONS / f"{digest([finder.identity, spans, sentences])}.json" if work else None
        saved = None
        with suppress(FileNotFoundError, ValueError):  # A damaged file is predicted again.
            saved = json.dumps(json.loads(path.read_bytes())) if path else None
        yield Batch(members, sentences, path, saved)


def predict_batches(finder: Finder, spans: bool, batches: Iterable[Batch]) -> Iterator[tuple[Batch, str]]:
    """Yield each batch with its predictions. The model runs only on batches that have none saved."""
    for batch in batches:
        yield batch, batch.saved or predict_as_json(finder, batch.sentences, spans)


def predict_as_json(finder: Finder, sentences: list[str], spans: bool) -> str:
    """Predict a batch. The JSON holds numbers, and none of the text."""
    results = finder(sentences, split=False, spans=spans)
    return json.dumps([[result.is_counterfactual, result.probability, *result.offsets] for result in results])


def parse_predictions(predictions: str, items: list[Item]) -> Iterator[Result]:
    """Turn a batch's JSON into a result for each of `items`."""
    for item, (verdict, probability, *offsets) in zip(items, json.loads(predictions), strict=True):
        offsets = [offset + item.label if offset >= 0 else offset for offset in offsets]
        antecedent, consequent = (
            Span(item.sentence[start : end + 1], start, end) if start >= 0 else None
            for start, end in (offsets[:2], offsets[2:])
        )
        is_english = verdict is not None
        yield Result(item.sentence, verdict, probability, antecedent, consequent, is_english=is_english)


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Yield the folder for the unfinished work. If the block fails, it stays if it has predictions."""
    name = os.fsdecode(os.fsencode(output.name)[:_LONGEST_NAME])
    with resuming.work_beside(output.with_name(name)) as work:
        with suppress(OSError):
            work.parent.chmod(0o700)  # The output may be private.
        try:
            yield work
        except BaseException as error:
            if (work / PREDICTIONS).is_dir():
                kept = places.shown(work.parent)
                error.add_note(f"The work so far is kept in {kept}. The same command resumes it.")
            else:
                shutil.rmtree(work, ignore_errors=True)
                with suppress(OSError):
                    draft_of(output, work).unlink(missing_ok=True)
                    work.parent.rmdir()
            raise


def draft_of(output: Path, work: Path) -> Path:
    return work.parent / f"draft{output.suffix}"


def _cut_into_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Cut `items` into batches, at places that depend on the sentences' hashes.

    Predictions are saved for a whole batch. With batches of a fixed size, one added sentence would change
    every batch after it, and none of those could be reused.
    """
    limits = iter(_FIRST_BATCHES)
    batch, characters, limit = [], 0, next(limits)
    for item in items:
        batch.append(item)
        characters += len(item.sentence)
        is_end = zlib.crc32(item.sentence.encode(errors="replace")) % _END_INTERVAL == 0
        is_full = len(batch) == limit or characters > _BATCH_CHARACTERS
        if is_full or (is_end and len(batch) >= _SMALLEST_BATCH):
            yield batch
            batch, characters, limit = [], 0, next(limits, _LARGEST_BATCH)
    if batch:
        yield batch
