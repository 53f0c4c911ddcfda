"""From a file, a member of a zip or standard input to lines of text, whatever its encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from ifonly.errors import IfonlyError

LONGEST_LINE = 10_000_000  # characters: a few thick novels
LARGEST_UNPACKED = 500_000_000  # bytes; the task's largest file has under 3 million

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
_BLOCK = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Source:
    """A file, or one member of a zip."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def suffix(self) -> str:
        name = Path((self.member or self.path.name).lower())
        return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            stream = self.path.open("rb") if self.member is None else io.BytesIO(self._unpacked(self.member))
        except OSError as error:
            raise IfonlyError(f"Cannot read {self}: {error.strerror}.") from None
        unpack = COMPRESSIONS.get(Path(self.member or self.path).suffix.lower())
        with stream:
            yield unpack(stream) if unpack else stream

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def _unpacked(self, member: str) -> bytes:
        try:
            with zipfile.ZipFile(self.path) as archive:
                check_unpacked_size(archive.getinfo(member).file_size, str(self))
                return archive.read(member)  # which stops at the size that the zip declares
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise IfonlyError(f"Cannot unpack {self}: {error}.") from None


def check_unpacked_size(size: int, name: str) -> None:
    if size > LARGEST_UNPACKED:
        raise IfonlyError(
            f"{name} unpacks to {size / 1e6:,.0f} MB, and the limit is {LARGEST_UNPACKED / 1e6:,.0f} MB. "
            "If it is the right file, unpack it or save it as CSV."
        )


def zip_members(path: Path) -> list[str]:
    """The files in a zip, without the folders and the metadata that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except OSError as error:
        raise IfonlyError(f"Cannot read {path}: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise IfonlyError(f"{path} is not a zip, or is damaged.") from None
    return [name for name in names if not re.search(r"/$|(^|/)(__MACOSX/|\.DS_Store$|\._)", name)]


def only_file(path: Path) -> Source:
    """`path`; or, if that is a zip, the one file in it."""
    if path.suffix.lower() != ".zip":
        return Source(path)
    members = zip_members(path)
    if len(members) != 1:
        raise IfonlyError(
            f"{path} holds {len(members)} files, but must hold one. Unpack it, and name the file."
        )
    return Source(path, members[0])


def text_lines(stream: IO[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Each line with its own ending, so that offsets count the text exactly as it was given."""
    encoding = encoding or _encoding(stream)
    # A byte that does not decode becomes a surrogate, so that the error can name its line.
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    number = 0
    try:
        for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), start=1):
            if len(line) > LONGEST_LINE:
                raise IfonlyError(
                    f"{name}, line {number}: longer than the limit of {LONGEST_LINE:,} characters."
                )
            if "\0" in line:
                raise IfonlyError(
                    f"{name}, line {number}: this is not text. Save it as text or CSV, in UTF-8."
                )
            if _UNDECODED.search(line):
                raise _undecodable(name, number)
            yield line
    except UnicodeError:
        raise _undecodable(name, number + 1) from None
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _undecodable(name: str, line: int) -> IfonlyError:
    return IfonlyError(f"{name}, line {line}: its encoding is mixed or unknown. Save the file in UTF-8.")


def _encoding(stream: IO[bytes]) -> str:
    """By the byte-order mark; else UTF-8, unless the first bytes beyond ASCII are not that."""
    if stream.seekable():
        start = stream.tell()
        head = beyond_ascii = stream.read(_BLOCK)
        while beyond_ascii.isascii() and beyond_ascii and b"\0" not in head:
            beyond_ascii = stream.read(_BLOCK)
        beyond_ascii += stream.read(3)  # the rest of a character that the block cut
        stream.seek(start)
    else:
        head = beyond_ascii = stream.peek(_BLOCK) if isinstance(stream, io.BufferedReader) else b""
    for encoding, marks in _MARKS.items():
        if head.startswith(marks):
            return encoding
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if len(high_bytes) / 2 < high_bytes.count(0) and head.count(0) < 0.6 * len(head):
            return encoding
    readable = beyond_ascii.decode("utf-8", errors="ignore")
    return "cp1252" if readable.isascii() and not beyond_ascii.isascii() else "utf-8"
