"""Choosing a reader, and the same text in every format.

In documents/, pandoc made the .txt, .html and .docx from ferry.md. LibreOffice made the PDFs from the .docx,
with a running head, page numbers and hyphenation; the one in two justified columns lacks the table.
"""

import re
import socket
from pathlib import Path

import pytest
from helpers import paths
from helpers.reading import NO, YES, flat, items, texts, word_file

from ifonly.errors import IfonlyError
from ifonly.tables import sources

FOLDER = paths.DOCUMENTS
pytestmark = pytest.mark.filterwarnings(
    "error::ifonly.errors.InputWarning", "ignore::ifonly.corpus.readers.pdf.RunningHeadWarning"
)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A reader opened a connection."))


def ferry(name):
    return flat((FOLDER / name).read_bytes(), Path(name).suffix)


@pytest.mark.parametrize("name", ["ferry.html", "ferry.docx", "ferry.pdf"])
def test_every_format_gives_the_same_sentences(name):
    assert ferry(name) == ferry("ferry.md") and len(ferry(name)) == 74


def test_columns_and_plain_text_give_them_too_but_for_the_table():
    sentences = ferry("ferry.md")
    del sentences[sentences.index("Item") : sentences.index("I wish I had bought a generator.") + 1]
    assert ferry("ferry-columns.pdf") == sentences
    plain = [re.sub(r"^- |\[\d\] ?", "", sentence) for sentence in ferry("ferry.txt")]
    assert [sentence for sentence in plain if sentence in sentences] == sentences


@pytest.mark.parametrize(
    ("name", "column", "place"),
    [("ferry.pdf", "page", 3), ("ferry.docx", "paragraph", 32), ("ferry.md", "line", 47)],
)
def test_findings_say_where(name, column, place):
    found = items((FOLDER / name).read_bytes(), Path(name).suffix)
    [item] = (item for item in found if item.sentence.startswith("The traffic does not"))
    assert item.fields == {column: place, "start": 68, "end": 136}


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [
        (".pdf", (FOLDER / "locked.pdf").read_bytes(), "is encrypted"),
        (".pdf", (FOLDER / "ferry.pdf").read_bytes()[:3000], "is damaged"),
        (".docx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "is encrypted"),
        (".docx", (FOLDER / "ferry.docx").read_bytes()[:3000], "is damaged"),
        (".docx", word_file("<p><r><t>Unclosed"), "is damaged"),
        (".docx", word_file("<p/>"), "scanned pages"),
        (".eml", b"From: a@example.org\nContent-Type: application/pkcs7-mime\n\nMIAG", "is encrypted"),
        (".eml", NO.encode(), "no mail headers"),
        (".html", b"GIF89a\0\0", "not text"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_has_its_cause_named(suffix, content, cause):
    with pytest.raises(IfonlyError, match=rf"a\{suffix}.*{cause}"):
        items(content, suffix)


@pytest.mark.parametrize("suffix", [".docx", ".pdf", ".html", ".md", ".eml", ".vtt"])
def test_the_limit_on_size_holds(monkeypatch, suffix):
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 5000)
    with pytest.raises(IfonlyError, match="the limit is"):
        items(word_file("<p/>" * 2000) if suffix == ".docx" else "a" * 5001, suffix)


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (f'"id","text"\n"1",7,"{YES}"\n"2",8,"{NO}"\n', ".csv"),
        (f'"text"\n"doc3";"{YES}"\n"doc9";"{NO}"\n', ".csv"),
        (f"id\ttext\n1\t7\t{YES}\n2\t8\t{NO}\n", ".tsv"),
    ],
)
def test_rs_row_names_need_no_header_cell(content, suffix):
    assert texts(content, suffix) == [YES, NO]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
@pytest.mark.parametrize("header", ["id\tcomment", "id\tplace\tWhat went wrong?"])
def test_a_table_that_excel_saved_as_text_is_a_table(header, encoding):
    others = "7\t" * header.count("\t")
    assert texts(f"{header}\r\n{others}{YES}\r\n{others}{NO}\r\n".encode(encoding), ".txt") == [YES, NO]


@pytest.mark.parametrize("start", ["\t", "-\t", "1.\t", "Q\t"])
def test_text_with_tabs_is_no_table(start):
    assert "line" in items(f"{start}{YES}\n{start}{NO}\n{start}{NO}\n", ".txt")[0].fields


@pytest.mark.parametrize(
    ("content", "suffix", "name"),
    [
        (b"", ".mbox", "mailbox"),
        (b"From ann@example.org Tue Mar  4 09:00:00 2025\nSubject: Race\n\nHello.", "", "mailbox"),
        (b"@Begin\n*ANN:\thello .\n", ".txt", "CHAT"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(content, suffix, name):
    with pytest.raises(IfonlyError, match=name):
        items(content, suffix)


def test_a_csv_that_is_named_as_text_is_a_table():
    assert texts(f'id,comment\n1,"{YES}"\n2,{NO}\n', ".txt") == [YES, NO]
    assert "line" in items(f"Please read, comment, and reply\n{YES}\n{YES}\n", ".txt")[0].fields
