import hashlib

import numpy as np
import pytest
from helpers.notebook_cells import definitions
from helpers.plans import plan
from helpers.toy import write_profile
from helpers.vectors import WORDS, write_vectors

from ifonly import training
from ifonly.errors import IfonlyError
from ifonly.models import vector_sources, vectors
from ifonly.models.parses import parse
from ifonly.models.vector_sources import find_source, resolve_vectors
from ifonly.models.vectors import Vocabulary, load_vectors, read_vectors
from ifonly.runs.inputs import hash_resources
from ifonly.runs.plan import choose, with_available_vectors
from ifonly.runs.profiles import load_profile

notebook = definitions("03_cnn_word_vectors")


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty folder of vectors, and no downloader."""
    monkeypatch.setenv("IFONLY_VECTORS", str(tmp_path))
    monkeypatch.setattr(vector_sources, "_can_download", lambda name: False)
    return tmp_path


@pytest.fixture
def vocabulary(tmp_path, sample):
    return Vocabulary(
        write_vectors(tmp_path / "v.txt"), sample.splits[1].train["sentence"], ["If Paris yodelled"]
    )


@pytest.mark.parametrize(
    ("name", "binary", "header"),
    [("glove.txt", False, False), ("w.vec", False, True), ("w.bin", True, True), ("binary.gz", True, True)],
)
def test_every_format_is_told_from_its_content(tmp_path, name, binary, header):
    written = write_vectors(tmp_path / name, binary, header)
    read = read_vectors(tmp_path / name)
    assert read.index_to_key == WORDS
    np.testing.assert_allclose(read.vectors, written.vectors, rtol=1e-6)


@pytest.mark.parametrize(
    "content", ["", "sentenceID,sentence\n1,x\n", "some prose\nand more of it\n", "9 3\nif 1 2 3\n"]
)
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "file.txt").write_text(content)
    with pytest.raises(IfonlyError, match="not a file of GloVe or word2vec vectors"):
        read_vectors(tmp_path / "file.txt")


def test_the_downloader_is_asked_for_the_full_release(offline, monkeypatch):
    write_vectors(offline / "downloaded.gz")
    asked = []
    monkeypatch.setattr(vector_sources, "_can_download", lambda name: True)
    monkeypatch.setattr(
        vectors.downloader, "load", lambda name, return_path: asked.append(name) or offline / "downloaded.gz"
    )
    loaded, source = load_vectors("glove", [])
    assert (asked, loaded.index_to_key) == (["glove-wiki-gigaword-100"], WORDS)
    assert source.for_the_record()["substitute_vectors"] == ""


@pytest.mark.parametrize("is_intact", [True, False])
def test_gensims_download_is_quiet_and_a_wrong_checksum_is_explained(offline, monkeypatch, capsys, is_intact):
    """This is gensim's own downloader, with a folder in place of its server."""
    release, downloader = "glove-wiki-gigaword-100", vectors.downloader
    served = offline / "server" / release
    served.mkdir(parents=True)
    (served / "__init__.py").touch()
    write_vectors(served / f"{release}.gz")
    checksum = hashlib.md5((served / f"{release}.gz").read_bytes() if is_intact else b"").hexdigest()
    listing = {
        "corpora": {},
        "models": {release: {"file_name": f"{release}.gz", "checksum": checksum, "parts": 1}},
    }
    monkeypatch.setattr(vector_sources, "_can_download", lambda name: True)
    monkeypatch.setattr(downloader, "_load_info", lambda: listing)
    monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", served.parent.as_uri())
    monkeypatch.setattr(downloader, "BASE_DIR", str(offline / "cache"))
    if is_intact:
        assert load_vectors("glove", [])[0].index_to_key == WORDS
    else:
        with pytest.raises(IfonlyError, match=r"cannot be downloaded.*Checksum"):
            load_vectors("glove", [])
    assert capsys.readouterr().out == f"Downloading {release}, once. This can take many minutes.\n"


def test_a_small_file_is_called_cut_down(offline):
    write_vectors(offline / "glove-small.txt", header=False)
    assert find_source("glove").for_the_record()["substitute_vectors"] == "cut-down vectors glove-small.txt"
    assert find_source("word2vec") is None


def test_trained_vectors_are_never_called_glove(offline):
    assert resolve_vectors("glove", may_fall_back=True) == "trained"
    with pytest.raises(IfonlyError, match="cannot be downloaded"):
        resolve_vectors("glove", may_fall_back=False)

    cnn = 'notebook = "03_cnn_word_vectors"\npaper_row = "IITK-RSA: CNN, GloVe"\n'
    runs = {"cnn-glove": cnn, "cnn-word2vec": cnn + 'parameters = { vectors = "word2vec" }'}
    profile = load_profile(
        write_profile(offline, **runs, vote=f'notebook = "06_ensemble"\nneeds = {list(runs)}')
    )
    planned = with_available_vectors(choose(profile), is_finished=lambda name: False)
    (cnn_run, vote), notices = planned.runs, planned.notices
    assert (cnn_run.name, cnn_run.parameters["vectors"], cnn_run.paper_row) == (
        "cnn-trained-vectors",
        "trained",
        "",
    )
    assert vote.needs == ("cnn-trained-vectors",)
    assert len(notices) == 2
    assert "glove" not in plan(profile, ["cnn-glove"], ["vectors=trained"]).runs[0].name


def test_another_file_of_vectors_makes_a_run_out_of_date(offline):
    [run] = load_profile(write_profile(offline, cnn='notebook = "03_cnn_word_vectors"')).runs
    write_vectors(offline / "glove.txt")
    used = find_source("glove").identity
    assert hash_resources(run.parameters)["vectors"] == used
    write_vectors(offline / "glove.txt", seed=1)
    assert hash_resources(run.parameters)["vectors"] != used


def test_an_unknown_word_stands_in_as_its_tag(vocabulary):
    assert vocabulary.keys(*parse(["If Paris yodelled"])) == ["if", "Paris", "<VBD>"]
    assert list(vocabulary.coverage(["If Paris was yodelling"]).values()) == [0.5, 0.25, 0.25]


@pytest.mark.parametrize("fine_tune", [False, True])
def test_static_vectors_do_not_move(vocabulary, fine_tune):
    cnn = notebook.WordCnn(vocabulary, fine_tune)
    training.train(cnn, [cnn.examples(["If Paris yodelled", "Paris"], [1, 0])], recipe=training.Recipe(1e-2))
    assert np.array_equal(cnn.embeddings.weight.detach().cpu(), vocabulary.matrix) != fine_tune


@pytest.mark.parametrize("method", notebook.IMBALANCE_METHODS)
def test_each_imbalance_method_evens_the_classes_for_the_cnn(vocabulary, sample, method):
    train, cnn = sample.splits[1].train, notebook.WordCnn(vocabulary)
    balanced = notebook.balance_classes(
        cnn.examples(train["sentence"], train["gold_label"]), method, vocabulary, seed=0
    )
    totals = [
        sum(example.get("weight", 1) for example in balanced if example["label"] == label) for label in (0, 1)
    ]
    assert (totals[0] == pytest.approx(totals[1])) == (method != "none")
    blended = [example for example in balanced if example.get("partner_share")]
    assert {example["label"] for example in blended} == ({1} if method == "smote" else set())
    assert all(example["partner_ids"] != example["input_ids"] for example in blended)
    assert training.train(cnn, [balanced], recipe=training.Recipe(1e-3, batch_size=200))["loss"].notna().all()
