"""gensim's downloader, against a server on this machine."""

import gzip
import hashlib
import json

from gensim import downloader
from helpers.serving import CUT, serve

from ifonly.models import vector_sources
from ifonly.models.vectors import load_vectors


def test_each_request_for_word_vectors_survives_a_failure(tmp_path, monkeypatch):
    release = vector_sources.DOWNLOADS["glove"]
    (tmp_path / release).mkdir()
    (tmp_path / release / "__init__.py").touch()
    content = gzip.compress(b"wish 0.1 0.2\nhad 0.3 0.4\n")
    (tmp_path / release / f"{release}.gz").write_bytes(content)
    entry = {"file_name": f"{release}.gz", "parts": 1, "checksum": hashlib.md5(content).hexdigest()}
    (tmp_path / "list.json").write_text(json.dumps({"corpora": {}, "models": {release: entry}}))
    monkeypatch.setenv("IFONLY_VECTORS", str(tmp_path / release))
    monkeypatch.setattr(vector_sources, "_can_download", vector_sources._can_download.__wrapped__)
    monkeypatch.setattr(vector_sources, "_FILE_SUFFIXES", ())
    with serve(tmp_path) as server:
        monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "cache"))
        monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", server.url)
        monkeypatch.setattr(downloader, "DATA_LIST_URL", f"{server.url}/list.json")
        monkeypatch.setattr(downloader._load_info, "__defaults__", (downloader.DATA_LIST_URL, "utf-8"))
        # Our request for the list fails once. Then gensim's first requests fail, and then a file is cut off.
        server.failures = [(429, "5"), None, *[(429, "7")] * 3, None, None, CUT]
        assert load_vectors("glove", [])[0].index_to_key == ["wish", "had"]
        assert server.waits == [5, 7, 4]
