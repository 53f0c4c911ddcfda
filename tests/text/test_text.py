import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from helpers.notebook_cells import definitions

from ifonly import models
from ifonly.errors import IfonlyError
from ifonly.models import ngrams, parses, spacy_model
from ifonly.show.display import highlight, table, worst_spans
from ifonly.text.forms import cue_is_quoted, sentence_form

classical = definitions("02_classical")


def test_each_sentence_is_parsed_once(tmp_path, monkeypatch):
    pipeline, seen = parses._pipeline(), []

    class Counting:
        def pipe(self, sentences, **options):
            seen.extend(sentences)
            return pipeline.pipe(sentences, **options)

    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    monkeypatch.setattr(parses, "_pipeline", Counting)
    first = parses.parse(["It rained.", "It  snowed.", "It rained."])
    second = parses.parse(["It  snowed.", "It hailed."])
    assert seen == ["It rained.", "It  snowed.", "It hailed."]
    assert second[0] == first[1]
    assert second[0].characters(2, 2) == (4, 9)


def test_a_corrupt_cache_names_its_file(tmp_path, monkeypatch):
    parses._pipeline()
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    parses.parse(["It rained."])
    next(tmp_path.glob("*.sqlite")).write_text("not a database" * 20)
    with pytest.raises(IfonlyError, match=r"\.sqlite is unusable"):
        parses.parse(["It rained."])


def test_another_run_can_write_to_the_cache_while_this_one_parses(tmp_path, monkeypatch):
    def parse_beside_a_writer(sentences):
        for sentence in sentences:
            with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")), timeout=0)) as other, other:
                other.execute("REPLACE INTO parses VALUES ('elsewhere', '')")
            yield sentence, parses.Parse(*[[sentence]] * len(parses.Parse._fields))

    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    monkeypatch.setattr(parses, "_run_spacy", parse_beside_a_writer)
    monkeypatch.setattr(parses, "_COMMIT_EVERY", 2)
    assert [parsed.words for parsed in parses.parse("abcde")] == [[letter] for letter in "abcde"]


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


def test_the_skeleton_keeps_the_grammar_and_drops_the_topic():
    [parsed] = parses.parse(["If we had taken the train, they would have seen us."])
    assert " ".join(classical.skeleton(parsed)) == "if we had VBN the NN , they would have VBN us ."


def test_ngrams_are_named_by_their_view():
    assert classical.ngram_features(["Dogs bark"], ["words"], 2) == [
        ["words: dogs", "words: bark", "words: dogs bark"]
    ]
    with pytest.raises(IfonlyError, match="some of: words"):
        classical.ngram_features(["Dogs bark"], ["letters"])


@pytest.mark.parametrize(
    ("sentence", "form"),
    [
        ("If it rained, we’d stay.", "if, then modal"),
        ("We wouldn't go if it rained.", "modal, then if"),
        ("She wished for rain.", "wish"),
        ("The cliff is mighty.", "other"),
    ],
)
def test_sentence_forms(sentence, form):
    assert sentence_form(sentence) == form


def test_no_errors_to_show_is_no_error(sample):
    dev = sample.splits[2].dev
    assert "None" in worst_spans(dev, dev)
    assert "None" in worst_spans(dev[:0], dev[:0])


def test_text_goes_into_html_as_text():
    marked = highlight("<b>If</b> so & so", (0, 8, 7, 11))
    page = table(pd.DataFrame({"<i>": pd.Series([marked, "<script>"], dtype=object)}))
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>"))
    assert page.count("<span title=") == 3
    assert marked.striptags() == "<b>If</b> so & so"


@pytest.mark.parametrize(
    ("sentence", "forms"),
    [
        ("If we had left, we would have won.", ["if+past+perfect", "would+perfect"]),
        ("She is walking, and the door was opened.", ["present+progressive", "past+passive"]),
    ],
)
def test_tense_and_aspect(sentence, forms):
    assert classical.verbs(*parses.parse([sentence])) == forms


def test_the_commonest_trigrams_are_of_words_and_of_tags():
    sentences = ["We would have won", "They would have won", "Dogs bark"]
    assert models.commonest_trigrams(sentences, count=1) == ["words: would have won", "pos: PRP MD VB"]


def test_a_cue_counts_as_quoted_only_inside_quotes():
    assert cue_is_quoted("He said: “I would have gone.”")
    assert not cue_is_quoted('If the "expert" had come, we would know.')


def test_the_gate_reads_the_ngrams_that_notebook_02_explains(sample):
    sentences, views = sample.splits[1].dev["sentence"], ["words", "pos", "skeleton"]
    assert ngrams.ngram_features(sentences, views) == classical.ngram_features(sentences, views)
