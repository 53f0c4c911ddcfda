import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download

from ifonly.errors import IfonlyError
from ifonly.inference.backbones import Backbone

FIRST, SECOND = "1" * 40, "2" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local hub with one backbone. Its main branch is at the commit FIRST, and can be moved on."""
    files = {FIRST: b'{"layers": 1}', SECOND: b'{"layers": 2}'}
    state = SimpleNamespace(main=FIRST, downloads=0)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            commit = self.path.replace("main", state.main).split("/")[-2]
            self.send_response(200 if commit in files else 404)
            content = files.get(commit, b"")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            state.downloads += "/resolve/" in self.path
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        try:
            hf_hub_download("us/tiny", "config.json")
            state.backbone = Backbone.as_loaded("us/tiny")
            yield state
        finally:
            server.shutdown()


def test_a_backbone_is_fetched_at_its_revision_though_its_branch_has_moved_on(hub, tmp_path):
    without_revision = Backbone("us/tiny", hub.backbone.sha256)
    assert hub.backbone.revision == without_revision.fetch().name == FIRST
    shutil.rmtree(tmp_path / "hub")
    hub.main = SECOND
    assert (hub.backbone.fetch() / "config.json").read_bytes() == b'{"layers": 1}'
    with pytest.raises(IfonlyError, match=r"is not the file of us/tiny .* IFONLY_BACKBONES"):
        without_revision.fetch()


@pytest.mark.parametrize("damage", [b"{", b'{"layers": 7}', None], ids=["cut off", "changed", "deleted"])
def test_a_damaged_download_is_fetched_again_once(hub, damage):
    blob = (hub.backbone.fetch() / "config.json").resolve()
    if damage:
        blob.write_bytes(damage)
    else:
        blob.unlink()
    for _ in range(2):
        assert (hub.backbone.fetch() / "config.json").read_bytes() == b'{"layers": 1}'
    assert hub.downloads == 2


def test_without_a_network_a_backbone_can_be_brought_as_a_folder_and_is_checked(
    tiny_backbone, tmp_path, monkeypatch
):
    # This comes first, since making the tiny backbone needs a tokenizer from the hub.
    backbone = Backbone("us/tiny", Backbone.as_loaded(str(tiny_backbone())).sha256)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(IfonlyError, match="in DIR/tiny/, and set IFONLY_BACKBONES=DIR"):
        backbone.fetch()
    brought = Path(shutil.copytree(tiny_backbone(), tmp_path / "tiny"))
    monkeypatch.setenv("IFONLY_BACKBONES", str(tmp_path))
    assert backbone.fetch() == brought
    with (brought / "model.safetensors").open("ab") as file:
        file.write(b"more")
    with pytest.raises(IfonlyError, match="is not the file of us/tiny"):
        backbone.fetch()
