import bz2
import gzip
import importlib
import io
import lzma
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers.reading import NO, YES, texts
from helpers.tables import Pipe, table
from hypothesis import given
from hypothesis import strategies as st

from ifonly.corpus.readers.documents import is_readable
from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables import sources
from ifonly.tables.rows import read_rows
from ifonly.tables.sources import Source, only_file, text_lines
from ifonly.tables.table import read_table

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


def unpacked(path):
    with only_file(path).open() as stream:
        return stream.read()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("plain_lines", [0, 20_000])
def test_a_first_accent_is_read_right_however_late(encoding, plain_lines):
    lines = [f"{NO}\r\n"] * plain_lines + ["café’s\r", "£5"]
    with pytest.warns(InputWarning) if encoding == "cp1252" else nullcontext():
        assert list(text_lines(io.BytesIO("".join(lines).encode(encoding)), "a")) == lines
    assert list(text_lines(io.BufferedReader(Pipe("".join(lines).encode())), "a")) == lines


@given(st.text("aé🙂\r\n\u010a\u2028"), st.sampled_from(["utf-8", "utf-16", "utf-32"]), st.integers(1, 9))
def test_lines_do_not_depend_on_where_a_pipe_pauses(text, encoding, most):
    pipe = io.BufferedReader(Pipe(text.encode(encoding), most))
    assert list(text_lines(pipe, "a", encoding)) == io.StringIO(text, newline="").readlines()


def test_a_guessed_encoding_is_reported_and_a_given_one_overrules_it():
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        assert texts(b"caf\x8e\n", ".txt") == ["cafŽ"]
    assert texts(b"caf\x8e", ".txt", encoding="mac-roman") == ["café"]
    assert texts("\ufefftext\nTea.", encoding="utf-8") == ["Tea."]
    with pytest.raises(IfonlyError, match="--encoding hex is unknown"):
        texts("text\nTea.", encoding="hex")


def test_utf_16_without_its_mark_is_refused_until_it_is_named():
    with pytest.raises(IfonlyError, match="give --encoding"):
        texts(NO.encode("utf-16-le"), ".txt")
    assert texts(NO.encode("utf-16-le"), ".txt", encoding="utf-16-le") == [NO]


def zstd(content):
    return importlib.import_module(sources.COMPRESSIONS[".zst"]).compress(content)


@pytest.mark.parametrize(
    ("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zst", zstd)]
)
def test_a_compressed_file_is_read_unless_it_is_damaged_or_too_large(tmp_path, monkeypatch, ending, pack):
    path, content = tmp_path / f"a.csv.{ending}", table(["text"], [YES]).encode()
    path.write_bytes(pack(content))
    assert (only_file(path).suffix, unpacked(path), is_readable(path)) == (".csv", content, True)
    with monkeypatch.context() as patch, pytest.raises(IfonlyError, match="the limit is"):
        patch.setattr(sources, "LARGEST_UNPACKED", len(content) - 1)
        unpacked(path)
    path.write_bytes(pack(content)[:-9])
    with pytest.raises(IfonlyError, match="Cannot unpack"):
        unpacked(path)


def test_pictures_hidden_files_and_lock_files_are_no_documents():
    assert not any(is_readable(Path(name)) for name in ("a.png", "._a.txt", "~$a.xlsx", "a.tar.gz"))


@pytest.mark.parametrize("encoding", ["macintosh", "shift_jis", "gbk"])
def test_another_legacy_encoding_is_refused_unless_it_is_named_or_declared(encoding):
    text = "I wouldn’t have gone."
    with pytest.warns(InputWarning), pytest.raises(IfonlyError, match="give --encoding"):
        texts(text.encode(encoding), ".txt")
    assert texts(text.encode(encoding), ".txt", encoding=encoding) == [text]
    with pytest.warns(InputWarning, match=f"read as {encoding.capitalize()}"):
        assert texts(f'<meta charset="{encoding}"><p>{text}'.encode(encoding), ".html") == [text]


def test_a_zip_from_macos_is_read_and_one_too_large_is_not(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("folder/a.csv", "__MACOSX/folder/._a.csv", "folder/.DS_Store"):
            archive.writestr(name, "sentence\nIt left.\n")
    assert read_table(only_file(tmp_path / "a.zip")).cells.values.tolist() == [["It left."]]
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 10)
    with pytest.raises(IfonlyError, match="the limit is"):
        read_table(Source(tmp_path / "a.zip", "folder/a.csv"))


def test_an_endless_line_is_refused_without_reading_it_all():
    stream = io.BytesIO(b"sentence\n" + b"a" * 3 * sources.LONGEST_LINE)
    with pytest.raises(IfonlyError, match="line 2: longer than the limit"):
        read_rows(stream, "a.csv")
    assert stream.tell() < 2 * sources.LONGEST_LINE
