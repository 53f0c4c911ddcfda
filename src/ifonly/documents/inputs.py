"""Gather several files and folders into one document, whose sentences each know their file."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from ifonly.documents.documents import Document, Item, is_readable, read_document
from ifonly.documents.journal import UNFINISHED
from ifonly.documents.rows import EXCEL, SUFFIXES
from ifonly.documents.sources import only_file
from ifonly.errors import IfonlyError, InputWarning
from ifonly.files import being_read

FILE = "file"
_PLACE = ("line", "row", "start", "end")
# Findings as a table or as JSON Lines hold the first of these, and findings as text hold the second.
_FINDINGS = re.compile(rb"is_counterfactual.{1,20}probability|^ *\d+ (yes|no ) [01]\.\d\d ", re.MULTILINE)


@dataclass(frozen=True)
class Reading:
    """These options of `ifonly predict` say how a file is read."""

    input_format: str | None = None
    text_column: str | None = None
    sheet: str | None = None
    split: bool | None = None
    encoding: str | None = None

    def document(self, stream: IO[bytes], name: str, suffix: str) -> Document:
        """Read a stream, so that any warning about it can give its name."""
        suffix = f".{self.input_format}" if self.input_format else suffix
        with about_file(name):
            found = read_document(
                stream, name, suffix, self.text_column, self.sheet, self.split, self.encoding
            )

        def items() -> Iterator[Item]:
            while True:
                with about_file(name):
                    item = next(found.items, None)
                if item is None:
                    return
                yield item

        return replace(found, items=items())


@dataclass(frozen=True)
class Collection(Document):
    """A collection has the sentences of all its `files`. Each of `failures` says why a file was left out."""

    files: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def collect(
    paths: Sequence[Path], output: Path | None, reading: Reading, say: Callable[[str], None]
) -> Collection:
    """Join the files that `paths` name or hold.

    Each is first read through without the model. That finds the columns of all tables before the header is
    written, and it lets a bad file be left out whole, where half of it would distort its rates.
    """
    failures: list[str] = []
    files = list(_without_output(_listed(paths, failures), output))
    suffixes = {_suffix(name) for name in files}
    columns: dict[str, None] = {}
    text_columns: dict[str, str] = {}
    good = []
    for name in files:
        try:
            if not Path(name).is_file() and Path(name).exists():
                raise IfonlyError(f"{name} is a pipe or a device, which can only be read on its own.")
            hasty = replace(_suited(reading, name, suffixes), split=False)
            with warnings.catch_warnings(action="ignore"), _opened(name, hasty) as document:
                found = dict.fromkeys(document.fields)
                for item in document.items:
                    found.update(dict.fromkeys(item.fields))
        except (IfonlyError, OSError) as error:
            failures.append(str(error) if name in str(error) else f"{name}: {error}")
            continue
        good.append(name)
        columns.update(found)
        if document.text_column and not reading.text_column:
            text_columns.setdefault(document.text_column, name)
    if not good:
        raise IfonlyError(left_out(failures) if failures else f"There is nothing to read in {_title(paths)}.")
    for column, name in text_columns.items():
        say(f"The text is in the column {column!r} of {name} and of any table like it.")

    def items() -> Iterator[Item]:
        for name in good:
            with _opened(name, _suited(reading, name, suffixes)) as document:
                yield from document.items

    fields = [FILE, *(column for column in columns if column not in (FILE, *_PLACE))]
    fields += [column for column in _PLACE if column in columns]
    return Collection(_title(paths), fields, items(), None, good, failures)


def file_of(item: Item, document: Document) -> str:
    """Name the file that a sentence of `document` comes from."""
    return item.fields[FILE] if isinstance(document, Collection) else document.name


def left_out(failures: list[str]) -> str:
    """Say which files were left out, and why."""
    count = "1 file was" if len(failures) == 1 else f"{len(failures):,} files were"
    return "\n  ".join([f"{count} left out:", *failures])


@contextmanager
def about_file(name: str) -> Iterator[None]:
    """Let the warnings of the block give this file's name."""
    token = being_read.set(name)
    try:
        yield
    finally:
        being_read.reset(token)


@contextmanager
def _opened(name: str, reading: Reading) -> Iterator[Document]:
    """Open one file of a collection. A user's column that would clash with one of ours gets a prefix."""
    source = only_file(Path(name))
    with source.open() as stream:
        document = reading.document(stream, str(source), source.suffix)
        clashing = (FILE, "line") if document.text_column else ()

        def renamed(column: str) -> str:
            while column in clashing or column in document.fields:
                column = f"input_{column}"
            return column

        names = {column: renamed(column) for column in clashing}
        items = (
            Item(
                {FILE: name} | {names.get(key, key): value for key, value in item.fields.items()},
                item.sentence,
            )
            for item in document.items
        )
        yield replace(document, fields=[names.get(key, key) for key in document.fields], items=items)


def _suited(reading: Reading, name: str, suffixes: set[str]) -> Reading:
    """Among files of several kinds, apply a column's name only to tables, and a sheet's only to workbooks."""
    suffix = _suffix(name)
    if suffix not in SUFFIXES and suffixes.intersection(SUFFIXES) and not reading.input_format:
        reading = replace(reading, text_column=None)
    return replace(reading, sheet=None) if suffix not in EXCEL and suffixes.intersection(EXCEL) else reading


def _suffix(name: str) -> str:
    try:
        return only_file(Path(name)).suffix
    except IfonlyError:  # It is reported when the file is read.
        return ""


def _title(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths)) if len(paths) <= 3 else f"{paths[0]} and {len(paths) - 1:,} more"


def _listed(paths: Sequence[Path], failures: list[str]) -> Iterator[str]:
    """List each file once: those that are named in the order given, and those of a folder by name."""
    seen: set[str] = set()
    passed_over, example = 0, None

    def is_new(path: Path) -> bool:
        count = len(seen)
        seen.add(os.path.realpath(path))
        return len(seen) > count

    def walk(folder: Path) -> Iterator[str]:
        nonlocal passed_over, example
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208 (Names take less memory than paths.)
        except OSError as error:
            failures.append(f"Cannot read {folder}: {error.strerror}.")
            return
        for path in (folder / name for name in names if not name.startswith((".", "~$", "__MACOSX"))):
            if os.path.isdir(path):  # noqa: PTH112 (This one does not raise for want of permission.)
                if path.suffix != UNFINISHED and is_new(path):
                    yield from walk(path)
            elif not is_readable(path):
                if path.suffix not in (".html", ".htm") or not _is_our_page(path):
                    passed_over, example = passed_over + 1, example or path
            elif is_new(path):
                yield str(path)

    for path in paths:
        if (path.suffix == UNFINISHED and path.is_dir()) or not is_new(path):
            continue
        yield from walk(path) if path.is_dir() else [str(path)]
    if passed_over:
        message = f"Files of a kind that is not read were passed over: {passed_over:,}, such as {example}."
        warnings.warn(message, InputWarning, stacklevel=1)


def _is_our_page(path: Path) -> bool:
    return b"<title>Counterfactuals in " in _head(path)


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(1 << 20)
    return b""


def _without_output(files: Iterable[str], output: Path | None) -> Iterator[str]:
    """Pass over the output, which may lie among the inputs. Only earlier findings may be replaced there."""
    written = None
    with suppress(OSError):
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
    for name in files:
        is_output = False
        with suppress(OSError):
            is_output = written is not None and os.path.samestat(written, Path(name).stat())
        if not is_output:
            yield name
        elif output and (head := _head(output)) and not (_FINDINGS.search(head) or _is_our_page(output)):
            raise IfonlyError(f"--output is the input itself, {name}. Choose another name.")
