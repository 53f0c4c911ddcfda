"""Fetching the documents that the prose labels point into."""

import hashlib
import json

import pytest
from helpers.serving import CUT, serve

from ifonly import task
from ifonly.errors import IfonlyError
from ifonly.task import prose_documents

WISH = "I wish we hadn’t."


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(prose_documents, "PROSE_LABELS", tmp_path)
    monkeypatch.setenv("IFONLY_PROSE", str(tmp_path / "prose"))
    prose_documents._download.cache_clear()
    with serve(tmp_path) as server:
        monkeypatch.setattr(prose_documents, "BASE_URL", server.url)
        yield server


@pytest.fixture
def served(server):
    """Return the file that the server gives as every document's source."""
    return server.folder / "source"


def test_a_failed_download_is_retried_and_the_same_command_resumes(server):
    (server.folder / "documents.csv").write_text("document,source,sha256\ngao/a.txt,a,\ngao/b.txt,b,\n")
    for name in "ab":
        (server.folder / name).write_text(name)
    server.failures = [(429, "3"), None, *[CUT] * 6]
    with pytest.raises(IfonlyError, match=r"b\.txt is missing.*Run the same command again to resume"):
        task.fetch_documents("gao/")
    assert server.waits == [3, 2, 4, 8, 16, 32]
    (server.folder / "a").unlink()
    assert [path.read_text() for path in task.fetch_documents("gao/").values()] == ["a", "b"]


def test_a_document_is_downloaded_once_and_checked_by_its_hash(served):
    sha256 = hashlib.sha256(f"{WISH}\n".encode()).hexdigest()
    (served.parent / "documents.csv").write_text(f"document,source,sha256\naddresses/a.txt,source,{sha256}\n")
    with pytest.raises(IfonlyError, match="could not be downloaded"):
        task.fetch_documents("addresses/")
    served.write_text(json.dumps({"text": "Another text."}))
    with pytest.raises(IfonlyError, match="hash differs"):
        task.fetch_documents("addresses/")
    prose_documents._download.cache_clear()
    served.write_text(json.dumps({"text": WISH}))
    task.fetch_documents("addresses/")
    prose_documents._download.cache_clear()
    served.unlink()
    assert task.fetch_documents("addresses/")["addresses/a.txt"].read_bytes().decode() == f"{WISH}\n"


REPORTS = [{"EventId": name, "narrative": f"{name} fell.", "probable_cause": "Ice."} for name in "AB"]
SOURCES = {
    "gao/d.txt": ("# Costs\r\n", "# Costs\r\n"),
    "opinions/1.txt": (json.dumps({"plain_text": " Affirmed.\r\n"}), " Affirmed.\r\n"),
    "accidents/B.txt": (json.dumps({"data": REPORTS}), "B fell.\n\nIce.\n"),
    "posts/dev_01.txt": ("Early\t1\tid\n" * 2000 + '"A ""late"" one"\t2\tid\n', 'A "late" one\n'),
    "briefings/1.txt": (repr(f"<p>Q&amp;A's</p><p><b>{WISH}</b></p>".encode()), f"Q&A's\n\n{WISH}\n"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_genre_is_taken_out_of_its_source(served, name):
    source, text = SOURCES[name]
    (served.parent / "documents.csv").write_text(f"document,source,sha256\n{name},source,\n")
    served.write_bytes(source.encode())
    assert task.fetch_documents(name)[name].read_bytes().decode() == text
