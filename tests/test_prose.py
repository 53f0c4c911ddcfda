"""The model-labelled prose, and how its documents are fetched."""

import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from ifonly.errors import IfonlyError
from ifonly.task import prose

TEXT = "We met. I wish we hadn’t.\n"


def test_the_check_set_shares_no_document_with_training_and_weighs_its_strata():
    rows = pd.read_csv(prose.PROSE_LABELS / "labels.csv")
    assert rows.groupby("document")["part"].nunique().max() == 1
    assert set(rows["document"]) <= set(pd.read_csv(prose.PROSE_LABELS / "documents.csv")["document"])
    check = rows[rows["part"] != "train"]
    assert check.groupby("part").size().min() >= 300
    assert check.groupby(["part", "stratum"])["weight"].nunique().eq(1).all() and check["weight"].min() >= 1


def test_a_document_is_downloaded_once_and_checked_by_its_hash(tmp_path, monkeypatch):
    sha256 = hashlib.sha256(TEXT.encode()).hexdigest()
    (tmp_path / "documents.csv").write_text(f"document,source,sha256\na/b.txt,b.json,{sha256}\n")
    (tmp_path / "labels.csv").write_text("document,start,end,part,gold_label\na/b.txt,8,24,tune,1\n")
    monkeypatch.setattr(prose, "PROSE_LABELS", tmp_path)
    monkeypatch.setenv("IFONLY_PROSE", str(tmp_path / "prose"))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(prose, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(IfonlyError, match="could not be downloaded"):
            prose.labelled_prose("tune")
        (tmp_path / "b.json").write_text(json.dumps({"text": "Another text."}))
        with pytest.raises(IfonlyError, match="hash differs"):
            prose.labelled_prose("tune")
        (tmp_path / "b.json").write_text(json.dumps({"text": TEXT.strip()}))
        prose.labelled_prose("tune")
        server.shutdown()
    assert prose.labelled_prose("tune")["sentence"].tolist() == ["I wish we hadn’t."]
