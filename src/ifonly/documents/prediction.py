"""Carry out `ifonly predict`, from its arguments to its output."""

import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import IO, TextIO

from tqdm import tqdm

from ifonly import places
from ifonly.documents.documents import Document, Item
from ifonly.documents.inputs import FILE, Collection, Reading, about_file, collect, file_of, left_out
from ifonly.documents.journal import Answerer, Journal, answer_each, has_answers, read_answer, work_folder
from ifonly.documents.rows import EXCEL, PARQUET
from ifonly.documents.sources import only_file
from ifonly.documents.writers import WRITERS, Findings
from ifonly.errors import IfonlyError
from ifonly.files import replace_file
from ifonly.inference.card import training_data
from ifonly.inference.finder import Finder
from ifonly.inference.record import find_model
from ifonly.text.language import warn_unless_english

_FORMAT_OF = {"ndjson": "jsonl", "htm": "html", "txt": "text"}


def predict(
    say: Callable[[str], None],
    file: Path | Sequence[Path] | None,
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
    encoding: str | None = None,
    threshold: float | None = None,
    ray: str | None = None,
) -> None:
    """Write what is found in files and folders. A `file` or an `output` of None is the standard stream.

    If some of several files are bad, the findings of the others are written before the error is raised.
    """
    paths = [file] if isinstance(file, Path) else list(file or [])
    write = WRITERS[output_format or _format_of(output)]
    reading = Reading(input_format, text_column, sheet, split, encoding)
    if output and output.is_dir():
        raise IfonlyError(f"--output {output} is a folder. Name a file.")
    with ExitStack() as stack:
        document, stream = stack.enter_context(_opened_input(paths, output, reading, say))
        finder = Finder(find_model(model), exact, threshold)
        _introduce(finder, spans, say)
        # A pipe or a device cannot be replaced by a draft, and what it was given cannot be taken back.
        target = output.resolve() if output and (output.is_file() or not output.exists()) else None
        work = stack.enter_context(work_folder(target)) if target else None
        if work:
            state = "Going on from the work" if has_answers(work) else "Until it is done, the work is kept"
            say(f"{state} in {places.shown(work)}")
        draft = work / f"draft{target.suffix}" if work and target else output
        answerer = stack.enter_context(_answerer(ray))
        job = _Prediction(document, finder, spans, work)
        # On one screen with the results, a bar would tear them.
        is_shown = sys.stderr.isatty() and bool(output or not sys.stdout.isatty())
        with _opened(draft, output) as out, _progress(document, None if ray else stream, is_shown) as advance:
            write(out, document, job.findings(answerer, out, advance))
        if job.reading_error:
            raise job.reading_error
        if draft and target:
            replace_file(draft, target)
        if job.recalled:
            say(f"The kept work had the answers for {job.recalled:,} sentences.")
        say(
            f"Counterfactual: {job.counts[True]:,} of {job.counts.total():,} sentences."
            + (f" Files read: {len(document.files):,}." if isinstance(document, Collection) else "")
            + (f" Wrote {output}" if output else "")
        )
        if isinstance(document, Collection) and document.failures:
            # Raised in here, it leaves the work in place for when those files are mended.
            raise IfonlyError(left_out(document.failures))


class _Prediction:
    """A prediction takes each batch's answer from the journal or else from the model, and keeps count."""

    def __init__(self, document: Document, finder: Finder, spans: bool, work: Path | None) -> None:
        self._document, self._finder, self._spans = document, finder, spans
        self._journal = Journal(work, finder, spans)
        self._last_foreign_file: str | None = None
        self.counts, self.recalled = Counter[bool](), 0
        self.reading_error: Exception | None = None

    def findings(self, answerer: Answerer, out: TextIO, advance: Callable[[list[Item]], None]) -> Findings:
        batches = self._journal.batches(self._until_an_error(self._document.items))
        for batch, answer in answerer(self._finder, self._spans, batches):
            results, is_english = read_answer(answer, batch.sentences)
            if not is_english:
                self._warn_of_language(batch.items)
            self.counts.update(result.is_counterfactual for result in results)
            yield from zip(batch.items, results, strict=True)
            out.flush()
            if batch.kept_answer:
                self.recalled += len(results)
            else:
                self._journal.keep(batch.sentences, answer)
            advance(batch.items)

    def _warn_of_language(self, items: list[Item]) -> None:
        """Find which files of a batch are not in English, and warn once of each."""
        for name, of_file in groupby(items, lambda item: file_of(item, self._document)):
            with about_file(name):
                if name != self._last_foreign_file and warn_unless_english(item.sentence for item in of_file):
                    self._last_foreign_file = name

    def _until_an_error(self, items: Iterator[Item]) -> Iterator[Item]:
        """Put off an error in the input until the sentences before it are answered and written."""
        try:
            yield from items
        except (IfonlyError, OSError) as error:
            self.reading_error = error


@contextmanager
def _opened_input(
    paths: list[Path], output: Path | None, reading: Reading, say: Callable[[str], None]
) -> Iterator[tuple[Document, IO[bytes] | None]]:
    """Yield the document and, if it has just one, the stream that it is read from."""
    if len(paths) > 1 or (paths and paths[0].is_dir()):
        yield collect(paths, output, reading, say), None
        return
    if paths and output and output.exists() and paths[0].exists() and output.samefile(paths[0]):
        raise IfonlyError(f"--output is the input itself, {paths[0]}. Choose another name.")
    source = only_file(paths[0]) if paths else None
    with source.open() if source else nullcontext(sys.stdin.buffer) as stream:
        if stream.isatty():
            say("Type or paste your text, then press Ctrl-D on a new line.")
        document = reading.document(stream, str(source or "standard input"), source.suffix if source else "")
        if document.text_column and not reading.text_column:
            say(f"The text is in the column {document.text_column!r}.")
        is_read_in_order = source is None or source.suffix not in (*EXCEL, *PARQUET)
        yield document, stream if is_read_in_order else None


def _answerer(ray: str | None) -> AbstractContextManager[Answerer]:
    if ray is None:
        return nullcontext(answer_each)
    from ifonly.documents.cluster import connected

    return connected(ray)


def _introduce(finder: Finder, spans: bool, say: Callable[[str], None]) -> None:
    folder = finder.folder.name if finder.folder.parent == places.SHIPPED else places.shown(finder.folder)
    say(f"Model: {folder}, trained on {training_data(finder.record)}. Threshold: {finder.threshold:g}.")
    if finder.warning:
        say(f"Warning: {finder.warning}")
    if spans and not finder.has_spans:
        say("It has no span model, so it only detects.")
    if not finder.is_accelerated:
        say(f"It would start and run faster after: ifonly accelerate {folder}")


def _format_of(output: Path | None) -> str:
    if output is None:
        return "text" if sys.stdout.isatty() else "csv"
    extension = output.suffix.lower().removeprefix(".")
    if (found := _FORMAT_OF.get(extension, extension)) not in WRITERS:
        raise IfonlyError(f"Cannot tell the format of {output}. End it in .csv, .tsv, .jsonl, .html or .txt.")
    return found


@contextmanager
def _progress(
    document: Document, stream: IO[bytes] | None, is_shown: bool
) -> Iterator[Callable[[list[Item]], None]]:
    """Show a bar of files, of bytes or else of sentences. Yield what moves it on past a batch."""
    files = document.files if isinstance(document, Collection) else []
    size = _size(stream) if stream and is_shown else None
    unit = " files" if files else "B" if size else " sentences"
    with tqdm(
        total=len(files) or size, unit=unit, unit_scale=not files, leave=False, disable=not is_shown
    ) as bar:

        def advance(batch: list[Item]) -> None:
            if files:
                bar.update(files.index(batch[-1].fields[FILE], bar.n) - bar.n)
            else:
                bar.update(stream.tell() - bar.n if stream and size else len(batch))

        yield advance if is_shown else lambda batch: None


def _size(stream: IO[bytes]) -> int | None:
    """Measure a plain file. The size of a pipe or of compressed text is not known beforehand."""
    if isinstance(stream, io.BytesIO):
        return stream.getbuffer().nbytes
    is_plain = isinstance(stream, io.BufferedReader) and stream.seekable()
    return os.fstat(stream.fileno()).st_size if is_plain else None


@contextmanager
def _opened(path: Path | None, output: Path | None) -> Iterator[TextIO]:
    """Open `path`, or standard output, for text. An error gets the name that the user knows, `output`."""
    try:
        with path.open("wb") if path else nullcontext(sys.stdout.buffer) as binary:
            # Half a surrogate pair, which JSON can hold, is written as JSON writes it.
            text = io.TextIOWrapper(binary, "utf-8", errors="backslashreplace", newline="")
            try:
                yield text
            finally:
                text.detach()
    except OSError as error:
        if output and error.errno and error.filename is None:
            error.filename = str(output)
        raise
