"""Carry out `ifonly predict`, from its arguments to its output."""

import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, TextIO

from tqdm import tqdm

from ifonly import places
from ifonly.corpus.findings import journal
from ifonly.corpus.findings.inputs import FILE, join_files, list_failures, open_file
from ifonly.corpus.findings.page import describe_counts
from ifonly.corpus.findings.writers import WRITERS, Findings
from ifonly.corpus.outputs import check_output, note_output
from ifonly.corpus.readers.documents import Document, ReadOptions
from ifonly.corpus.readers.passages import Item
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
        _introduce(finder, spans, say)
        # A pipe or a device cannot be replaced by a draft, and what it was given cannot be taken back.
        target = output.resolve() if output and (output.is_file() or not output.exists()) else None
        work = stack.enter_context(journal.work_folder(target)) if target else None
        if work:
            is_resumed = (work / journal.ANSWERS).is_dir()
            state = "Going on from the work" if is_resumed else "Until it is done, the work is kept"
            say(f"{state} in {places.shown(work.parent)}")
        draft = journal.draft_of(target, work) if work and target else output
        job = _Job(document, finder, spans, work)
        if ray is not None:
            from ifonly.corpus.findings.cluster import connect

            job.answerer = stack.enter_context(connect(ray))
        # On one screen with the results, a bar would tear them.
        is_shown = sys.stderr.isatty() and bool(output or not sys.stdout.isatty())
        with (
            _open_text(draft, output) as out,
            _progress(document, None if ray else stream, is_shown) as advance,
        ):
            about = {"ifonly_model": finder.version, "ifonly_threshold": finder.threshold}
            write(out, document, job.find(out, advance), about)
        if job.reading_error:
            raise job.reading_error
        if output and draft and target:
            check_output(output, "predict", force)  # Someone may have labelled it during a long job.
            replace_file(draft, target)
            note_output(target, "predict")
        if job.recalled:
            say(f"The kept work had the answers for {job.recalled:,} sentences.")
        files = f" Files read: {len(document.files):,}." if document.files else ""
        say(describe_counts(job.counts) + files + (f" Wrote {output}" if output else ""))
        if document.failures:
            # Raised in here, it leaves the work in place for when those files are mended.
            raise IfonlyError(list_failures(document.failures))


class _Job:
    """Takes each batch's answer from the journal or else from the model, and keeps count."""

    def __init__(self, document: Document, finder: Finder, spans: bool, work: Path | None) -> None:
        self._finder, self._spans = finder, spans
        self._batches = journal.make_batches(self._read_until_error(document.items), work, finder, spans)
        self.answerer: journal.Answerer = journal.answer_each
        self.counts, self.recalled = Counter[bool | None](), 0
        self.reading_error: Exception | None = None

    def find(self, out: TextIO, advance: Callable[[list[Item]], None]) -> Findings:
        for batch, answer in self.answerer(self._finder, self._spans, self._batches):
            results = list(journal.read_answer(answer, batch.items))
            self.counts.update(result.is_counterfactual for result in results)
            self.recalled += len(results) if batch.kept_answer else 0
            yield from zip(batch.items, results, strict=True)
            out.flush()
            if batch.path and not batch.kept_answer:
                write_whole(batch.path, answer)
            advance(batch.items)

    def _read_until_error(self, items: Iterator[Item]) -> Iterator[Item]:
        """Put off an error in the input until the sentences before it are answered and written."""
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
    """Give the document and, if it has just one, the stream that it is read from."""
    if len(paths) > 1 or (paths and paths[0].is_dir()):
        return join_files(paths, output, options, say), None
    if not paths and sys.stdin.isatty():
        say("Type or paste your text, then press Ctrl-D on a new line.")
    document, stream = stack.enter_context(open_file(paths[0] if paths else None, options))
    if document.text_column and not options.column:
        say(f"The text is in the column {document.text_column!r}.")
    return document, stream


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
    """Show a bar of files, of a plain file's bytes, or else of sentences. Yield what moves it on."""
    numbers = {name: number for number, name in enumerate(document.files)}
    is_plain = is_shown and isinstance(stream, io.BufferedReader) and stream.seekable()
    size = os.fstat(stream.fileno()).st_size if stream and is_plain else None
    size = size if stream and size and stream.tell() < size else None  # Some formats are read all at once.
    unit = " files" if numbers else "B" if size else " sentences"
    total = len(numbers) or size
    with tqdm(total=total, unit=unit, unit_scale=not numbers, leave=False, disable=not is_shown) as bar:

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
