import pytest
from helpers.predicting import StandIn

from ifonly.corpus.findings import prediction


@pytest.fixture
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def asked(monkeypatch):
    """Put the stand-in in the model's place, and give the sizes of the batches that it is asked."""
    monkeypatch.setattr("ifonly.inference.finder.Finder", StandIn)
    monkeypatch.setattr(prediction, "training_data", lambda record: "nothing")
    monkeypatch.setattr(StandIn, "batch_sizes", [], raising=False)
    return StandIn.batch_sizes
