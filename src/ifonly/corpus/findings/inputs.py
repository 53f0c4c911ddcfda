"""Open the inputs of `ifonly predict`. Several files become one document, with a column `file`."""

import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from ifonly.columns import FILE
from ifonly.corpus.outputs import is_own_output
from ifonly.corpus.readers.cells import prefix_column
from ifonly.corpus.readers.documents import Document, ReadOptions, is_readable, read_document
from ifonly.corpus.readers.passages import Item
from ifonly.errors import IfonlyError
from ifonly.files import being_read
from ifonly.tables.rows import EXCEL, SUFFIXES
from ifonly.tables.sources import only_file, warn

_PLACE = ("line", "row", "page", "paragraph", "start", "end")
# Their offsets count within a paragraph, and a page or a line may hold several. Without the paragraph's
# number, findings that were sorted could not be put back in order.
_NEEDING_PARAGRAPHS = ("pdf", "md", "markdown")


@contextmanager
def open_file(path: Path | None, options: ReadOptions) -> Iterator[tuple[Document, IO[bytes]]]:
    """Open a file, or standard input for None. Warnings within the block give its name."""
    source = only_file(path) if path else None
    name = str(source or "standard input")
    being_read.set(name)
    try:
        with source.open() if source else nullcontext(sys.stdin.buffer) as stream:
            suffix = source.suffix if source else ""
            document = read_document(stream, name, suffix, options)
            if (options.input_format or suffix[1:]) in _NEEDING_PARAGRAPHS and not document.text_column:
                fields = [*document.fields[:-2], "paragraph", "start", "end"]
                document = replace(document, fields=fields, items=_number_paragraphs(document.items))
            yield document, stream
    finally:
        being_read.set(None)


def _number_paragraphs(items: Iterator[Item]) -> Iterator[Item]:
    """Add the column `paragraph`. A new one begins wherever the offsets start again."""
    number, last_start = 0, math.inf
    for item in items:
        number += item.fields["start"] <= last_start
        last_start = item.fields["start"]
        yield replace(item, fields=item.fields | {"paragraph": number})


def join_files(
    paths: Sequence[Path], output: Path | None, options: ReadOptions, say: Callable[[str], None]
) -> Document:
    """Join the files that `paths` name or hold.

    Each file is first read once without the model. This finds the columns of all tables before the header is
    written. It also lets a bad file be left out whole, since half of a file would distort its rates.
    """
    failures: list[str] = []
    files = _without_output(_list_files(paths, failures, say), output)
    suffixes = set(map(_suffix, files))
    columns: dict[str, None] = {}
    text_columns: dict[str, str] = {}
    readable = []
    for name in files:
        unsplit = replace(_options_for(options, name, suffixes), split=False)
        try:
            if not Path(name).is_file() and Path(name).exists():
                raise IfonlyError(f"{name} is a pipe or a device, which can only be read on its own.")
            with warnings.catch_warnings(action="ignore"), _open_one_of_several(name, unsplit) as document:
                found = dict.fromkeys(document.fields)
                found.update((key, None) for item in document.items for key in item.fields)
        except (IfonlyError, OSError) as error:
            failures.append(str(error) if name in str(error) else f"{name}: {error}")
            continue
        readable.append(name)
        columns.update(found)
        if document.text_column and not options.column:
            text_columns.setdefault(document.text_column, name)
    title = ", ".join(map(str, paths)) if len(paths) <= 3 else f"{paths[0]} and {len(paths) - 1:,} more"
    if not readable:
        raise IfonlyError(list_failures(failures) if failures else f"There is nothing to read in {title}.")
    for column, name in text_columns.items():
        say(f"The text is in the column {column!r} of {name} and of any table like it.")

    def items() -> Iterator[Item]:
        for name in readable:
            with _open_one_of_several(name, _options_for(options, name, suffixes)) as document:
                yield from document.items

    fields = [FILE, *(column for column in columns if column not in (FILE, *_PLACE))]
    fields += [column for column in _PLACE if column in columns]
    return Document(title, fields, items(), files=readable, failures=failures)


def file_of(item: Item, document: Document) -> str:
    """Name the file that a sentence of `document` comes from."""
    return item.fields[FILE] if document.files else document.name


def list_failures(failures: list[str]) -> str:
    count = "1 file was" if len(failures) == 1 else f"{len(failures):,} files were"
    return "\n  ".join([f"{count} left out:", *failures])


@contextmanager
def _open_one_of_several(name: str, options: ReadOptions) -> Iterator[Document]:
    """Open one of several files. A table's column that would clash with one of ours gets a prefix."""
    with open_file(Path(name), options) as (document, _):
        clashing = (FILE, "line") if document.text_column else ()
        names = {column: prefix_column(column, document.fields) for column in clashing}
        items = (
            replace(
                item, fields={FILE: name} | {names.get(key, key): item.fields[key] for key in item.fields}
            )
            for item in document.items
        )
        yield replace(document, fields=[names.get(key, key) for key in document.fields], items=items)


def _options_for(options: ReadOptions, name: str, suffixes: set[str]) -> ReadOptions:
    """Among files of several kinds, apply a column's name only to tables, and a sheet's only to workbooks."""
    suffix = _suffix(name)
    if suffix not in SUFFIXES and suffixes.intersection(SUFFIXES) and not options.input_format:
        options = replace(options, column=None)
    return replace(options, sheet=None) if suffix not in EXCEL and suffixes.intersection(EXCEL) else options


def _suffix(name: str) -> str:
    try:
        return only_file(Path(name)).suffix
    except IfonlyError:  # It is reported when the file is read.
        return ""


def _list_files(paths: Sequence[Path], failures: list[str], say: Callable[[str], None]) -> list[str]:
    """List each file once: those that are named in the order given, and those of a folder by name."""
    seen: set[str] = set()
    files, own_outputs, unread = list[str](), list[str](), list[str]()

    def visit(path: Path, is_named: bool) -> None:
        if (real := os.path.realpath(path)) in seen:
            return
        if path.suffix == ".unfinished" or is_own_output(path):
            own_outputs.append(str(path))
        elif os.path.isdir(path):  # noqa: PTH112 (Unlike Path's, it raises no PermissionError.)
            seen.add(real)
            try:
                names = sorted(os.listdir(path))  # noqa: PTH208 (Names take less memory than paths.)
            except OSError as error:
                failures.append(f"Cannot read {path}: {error.strerror}.")
                return
            for name in names:
                if not re.match(r"\.|~\$|__MACOSX", name):
                    visit(path / name, is_named=False)
        elif is_named or is_readable(path):
            seen.add(real)
            files.append(str(path))
        else:
            unread.append(str(path))

    for path in paths:
        visit(path, is_named=True)
    # Findings that are named on their own are scored again.
    if own_outputs and own_outputs == list(map(str, paths)):
        return own_outputs
    if own_outputs:
        more = f" and {len(own_outputs) - 3:,} more" if len(own_outputs) > 3 else ""
        say(f"Skipped as ifonly's own output: {', '.join(own_outputs[:3])}{more}.")
    if unread:
        warn(f"Files of a kind that is not read were skipped: {len(unread):,}, such as {unread[0]}.")
    return files


def _without_output(files: list[str], output: Path | None) -> list[str]:
    """Skip the empty file that a shell made for the output. Refuse an output that is a real input."""
    written = None
    with suppress(OSError):
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
    for name in files if written else []:
        with suppress(OSError):
            if written and os.path.samestat(written, Path(name).stat()):
                if output and written.st_size:
                    raise IfonlyError(f"--output is the input itself, {name}. Choose another name.")
                return [other for other in files if other != name]
    return files
