"""Open what `ifonly predict` is given. Several files become one document, whose sentences know their file."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from ifonly.corpus.outputs import is_own_output
from ifonly.corpus.readers.cells import prefix_column
from ifonly.corpus.readers.documents import Document, ReadOptions, is_readable, read_document
from ifonly.corpus.readers.passages import Item
from ifonly.errors import IfonlyError
from ifonly.files import being_read
from ifonly.tables.rows import EXCEL, SUFFIXES
from ifonly.tables.sources import only_file, warn

FILE = "file"
_PLACE = ("line", "row", "page", "paragraph", "start", "end")


@contextmanager
def open_file(path: Path | None, options: ReadOptions) -> Iterator[tuple[Document, IO[bytes]]]:
    """Open a file, or standard input for None. Warnings within the block give its name."""
    source = only_file(path) if path else None
    name = str(source or "standard input")
    being_read.set(name)
    try:
        with source.open() if source else nullcontext(sys.stdin.buffer) as stream:
            yield read_document(stream, name, source.suffix if source else "", options), stream
    finally:
        being_read.set(None)


def join_files(
    paths: Sequence[Path], output: Path | None, options: ReadOptions, say: Callable[[str], None]
) -> Document:
    """Join the files that `paths` name or hold.

    Each is first read through without the model. That finds the columns of all tables before the header is
    written, and it lets a bad file be left out whole, where half of it would distort its rates.
    """
    failures: list[str] = []
    files = _without_output(_list_files(paths, failures, say), output)
    suffixes = set(map(_suffix, files))
    columns: dict[str, None] = {}
    text_columns: dict[str, str] = {}
    good = []
    for name in files:
        unsplit = replace(_fit_options(options, name, suffixes), split=False)
        try:
            if not Path(name).is_file() and Path(name).exists():
                raise IfonlyError(f"{name} is a pipe or a device, which can only be read on its own.")
            with warnings.catch_warnings(action="ignore"), _open_member(name, unsplit) as document:
                found = dict.fromkeys(document.fields)
                found.update((key, None) for item in document.items for key in item.fields)
        except (IfonlyError, OSError) as error:
            failures.append(str(error) if name in str(error) else f"{name}: {error}")
            continue
        good.append(name)
        columns.update(found)
        if document.text_column and not options.column:
            text_columns.setdefault(document.text_column, name)
    title = ", ".join(map(str, paths)) if len(paths) <= 3 else f"{paths[0]} and {len(paths) - 1:,} more"
    if not good:
        raise IfonlyError(list_failures(failures) if failures else f"There is nothing to read in {title}.")
    for column, name in text_columns.items():
        say(f"The text is in the column {column!r} of {name} and of any table like it.")

    def items() -> Iterator[Item]:
        for name in good:
            with _open_member(name, _fit_options(options, name, suffixes)) as document:
                yield from document.items

    fields = [FILE, *(column for column in columns if column not in (FILE, *_PLACE))]
    fields += [column for column in _PLACE if column in columns]
    return Document(title, fields, items(), files=good, failures=failures)


def file_of(item: Item, document: Document) -> str:
    """Name the file that a sentence of `document` comes from."""
    return item.fields[FILE] if document.files else document.name


def list_failures(failures: list[str]) -> str:
    count = "1 file was" if len(failures) == 1 else f"{len(failures):,} files were"
    return "\n  ".join([f"{count} left out:", *failures])


@contextmanager
def _open_member(name: str, options: ReadOptions) -> Iterator[Document]:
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


def _fit_options(options: ReadOptions, name: str, suffixes: set[str]) -> ReadOptions:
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
    files, ours, unread = list[str](), list[str](), list[str]()

    def visit(path: Path, is_named: bool) -> None:
        if (real := os.path.realpath(path)) in seen:
            return
        if path.suffix == ".unfinished" or is_own_output(path):
            ours.append(str(path))
        elif os.path.isdir(path):  # noqa: PTH112 (This one does not raise for want of permission.)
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
    if ours and ours == list(map(str, paths)):  # Findings that are named on their own are scored again.
        return ours
    if ours:
        more = f" and {len(ours) - 3:,} more" if len(ours) > 3 else ""
        say(f"Passed over as ifonly's own output: {', '.join(ours[:3])}{more}.")
    if unread:
        warn(f"Files of a kind that is not read were passed over: {len(unread):,}, such as {unread[0]}.")
    return files


def _without_output(files: list[str], output: Path | None) -> list[str]:
    """Pass over the empty file that a shell has made for the output, and refuse any other that is both."""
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
