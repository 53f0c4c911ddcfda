"""Open a file, plain, compressed or in a zip, and turn its bytes into lines of text."""

import importlib
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import chardet

from ifonly.errors import IfonlyError, InputWarning

LONGEST_LINE = 10_000_000  # characters: a few thick novels
LARGEST_UNPACKED = 500_000_000  # bytes; the task's largest file has under 3 million

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": _ZSTD}
# A few accents cannot tell one single-byte encoding from another, so only the usual one is a candidate.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK = 1 << 16
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Source:
    """A source is a file, or one member of a zip. Either may be compressed."""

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
        with ExitStack() as stack:
            try:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member:
                    archive = zipfile.ZipFile(stream)
                    check_unpacked_size(archive.getinfo(self.member).file_size, str(self))
                    stream = io.BytesIO(archive.read(self.member))  # This stops at the declared size.
                if library := COMPRESSIONS.get(Path(self.member or self.path).suffix.lower()):
                    stream = stack.enter_context(importlib.import_module(library).open(stream))
                    # A first pass keeps nothing, and finds damage or too great a size before any work.
                    check_unpacked_size(stream.seek(LARGEST_UNPACKED + 1), str(self))
                    stream.seek(0)
            except IfonlyError:
                raise
            except Exception as error:  # Each format's library has errors of its own.
                if isinstance(error, OSError) and error.strerror:
                    raise IfonlyError(f"Cannot read {self}: {error.strerror}.") from None
                raise IfonlyError(f"Cannot unpack {self}: {error}.") from None
            yield stream

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def check_unpacked_size(size: int, name: str) -> None:
    if size > LARGEST_UNPACKED:
        raise IfonlyError(
            f"{name} unpacks to too much: the limit is {LARGEST_UNPACKED / 1e6:,.0f} MB. "
            "If it is the right file, unpack it or save it as CSV."
        )


def seekable(stream: IO[bytes], name: str) -> IO[bytes]:
    """Hold what a pipe gives in memory, for a format that is read from its end."""
    if not stream.seekable():
        stream = io.BytesIO(stream.read(LARGEST_UNPACKED + 1))
        check_unpacked_size(stream.seek(0, io.SEEK_END), name)
    return stream


def zip_members(path: Path) -> list[str]:
    """List the files in a zip, without the folders and the metadata that macOS adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except OSError as error:
        raise IfonlyError(f"Cannot read {path}: {error.strerror}.") from None
    except zipfile.BadZipFile:
        raise IfonlyError(f"{path} is not a zip, or is damaged.") from None
    return [name for name in names if not re.search(r"/$|(^|/)(__MACOSX/|\.DS_Store$|\._)", name)]


def only_file(path: Path) -> Source:
    """Give the file at `path` or, if that is a zip, the one file in it."""
    if path.suffix.lower() != ".zip":
        return Source(path)
    members = zip_members(path)
    if len(members) != 1:
        raise IfonlyError(
            f"{path} holds {len(members)} files, but must hold one. Unpack it, and name the file."
        )
    return Source(path, members[0])


def text_lines(
    stream: IO[bytes], name: str, encoding: str | None = None, longest: int = LONGEST_LINE
) -> Iterator[str]:
    """Yield each line with its own ending, so that offsets count the text exactly as it was given."""
    encoding = encoding or chardet.detect(_sample(stream), include_encodings=_ENCODINGS)["encoding"]
    if encoding == "Windows-1252":
        warn(f"{name} is not UTF-8, and is read as Windows-1252. If its accents look wrong, give --encoding.")
    try:
        # A byte that does not decode becomes a surrogate, so that the error can name its line.
        text = io.TextIOWrapper(stream, encoding or "utf-8", errors="surrogateescape", newline="")
    except LookupError:
        raise IfonlyError(f"--encoding {encoding} is unknown. Try utf-8, cp1250 or mac-roman.") from None
    number = 1
    try:
        while line := text.readline(longest + 1):
            if len(line) > longest:
                raise IfonlyError(
                    f"{name}, line {number}: longer than the limit of {longest:,} characters, "
                    "which holds for a line and for a cell."
                )
            if _UNDECODED.search(line):
                raise UnicodeError
            yield line.removeprefix("\ufeff") if number == 1 else line
            number += 1
    except UnicodeError:
        raise IfonlyError(
            f"{name}, line {number}: its encoding is mixed or unknown, or this is not text. "
            "Save it as text or CSV in UTF-8, or give --encoding."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # The stream is the caller's to close.


def _sample(stream: IO[bytes]) -> bytes:
    """Give chardet the text that ends with the first accent's line. A pipe can show only its start."""
    ahead = stream if stream.seekable() else io.BytesIO(cast(io.BufferedReader, stream).peek())
    start, blocks = ahead.tell(), iter(lambda: ahead.read(_BLOCK) + ahead.readline(_BLOCK), b"")
    block = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    ahead.seek(start)
    return re.findall(rb"\A[\0-\x7f]*[^\n]*", block)[0]
