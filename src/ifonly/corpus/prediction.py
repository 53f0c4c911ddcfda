"""`ifonly predict`, from its arguments to its output."""

import io
import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import tee
from pathlib import Path
from typing import IO, TextIO

from tqdm import tqdm

from ifonly import places
from ifonly.corpus.documents import Document, read_document
from ifonly.corpus.writers import WRITERS, Findings
from ifonly.data.rows import EXCEL
from ifonly.data.sources import only_file
from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.inference.finder import Finder
from ifonly.model.card import training_data
from ifonly.model.record import SPEED_RECORD, default_model

_FORMAT_OF = {"ndjson": "jsonl", "htm": "html", "txt": "text"}


def predict(
    say: Callable[[str], None],
    file: Path | None,
    output: Path | None,
    *,
    model: Path | None,
    exact: bool,
    spans: bool,
    split: bool | None,
    text_column: str | None,
    sheet: str | None,
    input_format: str | None,
    output_format: str | None,
) -> None:
    """A `file` or an `output` of None is the standard stream."""
    write = WRITERS[output_format or _format_of(output)]
    if file and output and output.exists() and file.exists() and output.samefile(file):
        raise IfonlyError(f"--output is the input itself, {file}. Choose another name.")
    with ExitStack() as stack:
        source = only_file(file) if file else None
        stream = stack.enter_context(source.open()) if source else sys.stdin.buffer
        finder = Finder(model.expanduser() if model else default_model(), exact)
        _introduce(finder, spans, say)
        if stream.isatty():
            say("Type or paste your text, then press Ctrl-D on a new line.")
        suffix = f".{input_format}" if input_format else source.suffix if source else ""
        name = str(source or "standard input")
        document = read_document(stream, name, suffix, text_column, sheet, split)
        if document.text_column and not text_column:
            say(f"The text is in the column {document.text_column!r}.")
        counts = Counter[bool]()
        size = None if suffix in EXCEL else _size(stream)
        # On one screen with the results, a bar would tear them.
        is_shown = sys.stderr.isatty() and bool(output or not sys.stdout.isatty())
        unit = "B" if size else " sentences"
        bar = stack.enter_context(
            tqdm(total=size, unit=unit, unit_scale=True, leave=False, disable=not is_shown)
        )

        def counted(findings: Findings) -> Findings:
            for item, result in findings:
                counts[result.is_counterfactual] += 1
                bar.update(stream.tell() - bar.n if size and is_shown else 1)
                yield item, result

        write(stack.enter_context(_opened(output)), document, counted(_findings(finder, document, spans)))
    say(
        f"Counterfactual: {counts[True]:,} of {counts.total():,} sentences."
        + (f" Wrote {output}" if output else "")
    )


def _findings(finder: Finder, document: Document, spans: bool) -> Findings:
    items, ahead = tee(document.items)
    return zip(items, finder.stream((item.sentence for item in ahead), split=False, spans=spans), strict=True)


def _introduce(finder: Finder, spans: bool, say: Callable[[str], None]) -> None:
    folder = places.shown(finder.folder)
    say(f"Model: {folder}, trained on {training_data(finder.record)}.")
    if finder.warning:
        say(f"Warning: {finder.warning}")
    if spans and not finder.has_spans:
        say("It has no span model, so it only detects.")
    if not (finder.folder / SPEED_RECORD).is_file():
        say(f"It would start and run faster after: ifonly accelerate {folder}")


def _format_of(output: Path | None) -> str:
    if output is None:
        return "text" if sys.stdout.isatty() else "csv"
    extension = output.suffix.lower().removeprefix(".")
    if (found := _FORMAT_OF.get(extension, extension)) not in WRITERS:
        raise IfonlyError(f"Cannot tell the format of {output}. End it in .csv, .tsv, .jsonl, .html or .txt.")
    return found


def _size(stream: IO[bytes]) -> int | None:
    if isinstance(stream, io.BytesIO):
        return stream.getbuffer().nbytes
    status = os.fstat(stream.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    with ExitStack() as stack:
        if output and output.is_dir():
            raise IfonlyError(f"--output {output} is a folder. Name a file.")
        # A pipe or a device cannot be replaced by a draft.
        if output and (output.is_file() or not output.exists()):
            output = stack.enter_context(staged_file(output.resolve()))
        binary = stack.enter_context(output.open("wb")) if output else sys.stdout.buffer
        # Half a surrogate pair, which JSON can hold, is written as JSON writes it.
        text = io.TextIOWrapper(binary, "utf-8", errors="backslashreplace", newline="")
        try:
            yield text
        finally:
            text.detach()
