"""Carry out `ifonly predict`, from its arguments to its output."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TextIO

from tqdm import tqdm

from ifonly import places
from ifonly.columns import FILE, ROW
from ifonly.corpus.counting import Counts
from ifonly.corpus.findings import journal
from ifonly.corpus.findings.finding import Finding, counted
from ifonly.corpus.findings.inputs import join_files, list_failures, open_file
from ifonly.corpus.findings.writers import WRITERS, Findings
from ifonly.corpus.outputs import check_output, note_output
from ifonly.corpus.readers.documents import Document, ReadOptions
from ifonly.corpus.readers.passages import Item
from ifonly.corpus.repeats import RepeatFinder, sentence_hash
from ifonly.errors import IfonlyError
from ifonly.files import replace_file, write_whole
from ifonly.inference.finder import Finder
from ifonly.inference.record import training_data

_FORMAT_OF = {"ndjson": "jsonl", "htm": "html", "txt": "text"}


def predict(
    paths: Sequence[Path],
    options: ReadOptions,
    open_finder: Callable[[], Finder],
    output: Path | None,
    *,
    output_format: str | None,
    force: bool,
    spans: bool,
    ray: str | None,
    say: Callable[[str], None],
) -> None:
    """Write what is found in files and folders. Without `paths` or `output`, the standard stream is used.

    If some of several files are bad, the findings of the others are written before the error is raised.
    """
    write = WRITERS[output_format or _format_of(output)]
    if output:
        check_output(output, "predict", force, paths)
    with ExitStack() as stack:
        document, stream = _open_input(stack, paths, output, options, say)
        finder = open_finder()
        _describe_model(finder, spans, say)
        # A file is written as a draft and then replaced. A pipe or a device is written directly.
        target = output.resolve() if output and (output.is_file() or not output.exists()) else None
        work = stack.enter_context(journal.work_folder(target)) if target else None
        if work:
            is_resumed = (work / journal.PREDICTIONS).is_dir()
            state = "Resuming the work" if is_resumed else "Until it is done, the work is kept"
            say(f"{state} in {places.shown(work.parent)}")
        draft = journal.draft_of(target, work) if work and target else output
        job, counts = _Job(document, finder, spans, work), Counts()
        if ray is not None:
            from ifonly.corpus.findings.cluster import connect

            job.predictor = stack.enter_context(connect(ray))
        # A progress bar would garble results that go to the same terminal.
        has_bar = sys.stderr.isatty() and bool(output or not sys.stdout.isatty())
        with (
            _open_text(draft, output) as out,
            _progress(document, None if ray else stream, has_bar) as advance,
        ):
            about = {"ifonly_model": finder.version, "ifonly_threshold": finder.threshold}
            write(out, document, counted(job.find(out, advance), counts), about)
        if job.reading_error:
            raise job.reading_error
        if output and draft and target:
            check_output(output, "predict", force)  # Someone may have labelled it during a long job.
            replace_file(draft, target)
            note_output(target, "predict")
        if warning := job.repeats.finish():
            say(warning)
        if job.reused_count:
            say(f"Reused the saved predictions for {job.reused_count:,} sentences.")
        files = f" Files read: {len(document.files):,}." if document.files else ""
        say(counts.describe() + files + (f" Wrote {output}" if output else ""))
        if document.failures:
            # Raising inside the block keeps the saved predictions, for use once those files are fixed.
            raise IfonlyError(list_failures(document.failures))


class _Job:
    """Gets each batch's predictions from the journal, or else from the model."""

    def __init__(self, document: Document, finder: Finder, spans: bool, work: Path | None) -> None:
        self._finder, self._spans, self._has_several_files = finder, spans, len(document.files) > 1
        self._batches = journal.make_batches(self._read_until_error(document.items), work, finder, spans)
        self.predictor: journal.Predictor = journal.predict_batches
        self.repeats, self.reused_count = RepeatFinder(), 0
        self.reading_error: Exception | None = None

    def find(self, out: TextIO, advance: Callable[[list[Item]], None]) -> Findings:
        for batch, predictions in self.predictor(self._finder, self._spans, self._batches):
            self.reused_count += len(batch.items) if batch.saved else 0
            for finding in map(Finding, batch.items, journal.parse_predictions(predictions, batch.items)):
                if not finding.reason_left_out:
                    self.repeats.add(self._document_of(finding.item), sentence_hash(finding.item.sentence))
                yield finding
            out.flush()
            if batch.path and not batch.saved:
                write_whole(batch.path, predictions)
            advance(batch.items)

    def _document_of(self, item: Item) -> str:
        """Name the file or, where there is only one table, the row."""
        return item.fields[FILE] if self._has_several_files else f"row {item.fields.get(ROW)}"

    def _read_until_error(self, items: Iterator[Item]) -> Iterator[Item]:
        """Delay an error in the input until the sentences before it are predicted and written."""
        try:
            yield from items
        except (IfonlyError, OSError) as error:
            self.reading_error = error


def _open_input(
    stack: ExitStack,
    paths: Sequence[Path],
    output: Path | None,
    options: ReadOptions,
    say: Callable[[str], None],
) -> tuple[Document, IO[bytes] | None]:
    """Return the document and, if it comes from a single file, that file's stream."""
    if len(paths) > 1 or (paths and paths[0].is_dir()):
        return join_files(paths, output, options, say), None
    if not paths and sys.stdin.isatty():
        say("Type or paste your text, then press Ctrl-D on a new line.")
    document, stream = stack.enter_context(open_file(paths[0] if paths else None, options))
    if document.text_column and not options.column:
        say(f"The text is in the column {document.text_column!r}.")
    return document, stream


def _describe_model(finder: Finder, spans: bool, say: Callable[[str], None]) -> None:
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
    document: Document, stream: IO[bytes] | None, has_bar: bool
) -> Iterator[Callable[[list[Item]], None]]:
    """Show a bar of files, of a plain file's bytes, or else of sentences. Yield a function to update it."""
    numbers = {name: number for number, name in enumerate(document.files)}
    is_uncompressed = has_bar and isinstance(stream, io.BufferedReader) and stream.seekable()
    size = os.fstat(stream.fileno()).st_size if stream and is_uncompressed else None
    size = size if stream and size and stream.tell() < size else None  # Some formats are read all at once.
    unit = " files" if numbers else "B" if size else " sentences"
    total = len(numbers) or size
    with tqdm(total=total, unit=unit, unit_scale=not numbers, leave=False, disable=not has_bar) as bar:

        def advance(batch: list[Item]) -> None:
            if numbers:
                bar.update(numbers.get(batch[-1].fields[FILE], bar.n) - bar.n)
            else:
                bar.update(stream.tell() - bar.n if stream and size else len(batch))

        yield advance


@contextmanager
def _open_text(path: Path | None, output: Path | None) -> Iterator[TextIO]:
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
