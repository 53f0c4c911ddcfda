"""Open a file, plain, compressed or in a zip, and turn its bytes into lines of text."""

import importlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from ifonly.errors import IfonlyError, InputWarning

LONGEST_LINE = 10_000_000  # characters: a few thick novels
LARGEST_UNPACKED = 500_000_000  # bytes; the task's largest file has under 3 million

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".lzma": "lzma", ".zst": "backports.zstd"}
_HEAD = 8_000_000  # The encoding is detected from this many bytes.
# NUL is in no text, and a byte that does not decode becomes a surrogate.
_NOT_TEXT = "[\0\udc80-\udcff]"
# Read as Windows-1252, UTF-8's accents look like this, and so do the apostrophes of UTF-8, Mac Roman and GBK.
_GARBLED = "|\xc3[\xa0-\xbf]|\xe2\u20ac|[a-zI]\xd5[a-z]|\xa1\xaf"
VAGUE_ENCODINGS = ("us-ascii", "iso-8859-1")  # Programs give these names to Windows-1252 and to UTF-8 too.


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
                    # Seek to the end first, to find damage or an excessive size before any work.
                    check_unpacked_size(stream.seek(LARGEST_UNPACKED + 1), str(self))
                    stream.seek(0)
            except IfonlyError:
                raise
            except Exception as error:  # Each format's library has errors of its own.
                if isinstance(error, OSError) and error.strerror:
                    raise IfonlyError(f"Cannot read {self}: {error.strerror}.") from None
                raise IfonlyError(f"Cannot unpack {self}: {error}.") from None
            yield stream


def warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=2)


def check_unpacked_size(size: int, name: str) -> None:
    if size > LARGEST_UNPACKED:
        raise IfonlyError(
            f"{name} unpacks to too much: the limit is {LARGEST_UNPACKED / 1e6:,.0f} MB. "
            "If it is the right file, unpack it or save it as CSV."
        )


def read_whole(stream: IO[bytes], name: str) -> bytes:
    content = stream.read(LARGEST_UNPACKED + 1)
    check_unpacked_size(len(content), name)
    return content


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """Open the zip that a Word file or a workbook is, unless it unpacks to too much."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    return archive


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
    """Return the file at `path` or, if that is a zip, the one file in it."""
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
    if encoding is None:
        encoding = _encoding_of(stream)
        if not encoding.startswith("utf"):
            shown = encoding.capitalize()
            warn(f"{name} is not UTF-8, and is read as {shown}. If its accents look wrong, give --encoding.")
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise IfonlyError(f"--encoding {encoding} is unknown. Try utf-8, cp1250 or mac-roman.") from None
    not_text = re.compile(_NOT_TEXT + _GARBLED * (encoding == "windows-1252"))
    number = 1
    try:
        while line := text.readline(longest + 1):
            if len(line) > longest:
                raise IfonlyError(
                    f"{name}, line {number}: longer than the limit of {longest:,} characters, "
                    "which holds for a line and for a cell."
                )
            if not_text.search(line):
                raise UnicodeError
            yield line.removeprefix("\ufeff") if number == 1 else line
            number += 1
    except UnicodeError:
        raise IfonlyError(
            f"{name}, line {number}: its encoding is mixed or unknown, or this is not text. "
            "Save it as text or CSV in UTF-8, or give --encoding, such as utf-16-le or mac-roman."
        ) from None
    finally:
        if not stream.closed:
            text.detach()  # The stream is the caller's to close.


def read_text(stream: IO[bytes], name: str, encoding: str | None) -> str:
    """Read all of a text, whose lines may be of any length."""
    return "".join(text_lines(io.BytesIO(read_whole(stream, name)), name, encoding, LARGEST_UNPACKED))


def _encoding_of(stream: IO[bytes]) -> str:
    """Use a byte order mark, else UTF-8 if it fits, else what a page declares, else Windows-1252."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    if stream.seekable():
        head = stream.read(_HEAD)
        stream.seek(-len(head), io.SEEK_CUR)
    else:
        head = cast(io.BufferedReader, stream).peek()
    head = head.rstrip(bytes(range(128, 256)))  # The head may end within a character.
    # Latin-1 fits anything. Without it, the answer would depend on which detectors happen to be installed.
    found = UnicodeDammit(head, user_encodings=["utf-8", "latin-1"]).original_encoding or "utf-8"
    declared = EncodingDetector.find_declared_encoding(head, is_html=True)
    if found.startswith("utf"):
        return found
    return declared if declared and declared not in (*VAGUE_ENCODINGS, "utf-8") else "windows-1252"
