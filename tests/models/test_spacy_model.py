import stat
from pathlib import Path

import pytest

from ifonly.errors import IfonlyError
from ifonly.models import spacy_model


@pytest.fixture
def no_spacy_download(tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(spacy_model, "_is_installed", lambda: False)
    monkeypatch.setattr(spacy_model.sys, "executable", "/usr/bin/false")


def test_spacys_model_falls_back_on_a_conda_client(no_spacy_download, tmp_path):
    client = tmp_path / "conda"
    model = '"$4/site-packages/en_core_web_sm/en_core_web_sm-3.8.0"'
    client.write_text(f"#!/bin/sh\n/bin/mkdir -p {model} && echo from conda > {model}/config.cfg\n")
    client.chmod(stat.S_IRWXU)
    folder = spacy_model.ensure_model()
    assert Path(folder, "config.cfg").read_text() == "from conda\n"
    client.unlink()
    assert spacy_model.ensure_model() == folder


def test_with_no_way_to_get_spacys_model_both_ways_are_named(no_spacy_download):
    with pytest.raises(IfonlyError, match=r"spacy download en_core_web_sm.*micromamba"):
        spacy_model.ensure_model()
