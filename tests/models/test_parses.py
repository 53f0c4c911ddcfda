""""""

import sqlite3
from contextlib import closing

import pytest

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.models import parses
from ifonly.models.parses import _pipeline, parse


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


def test_a_damaged_parse_is_made_again_and_a_damaged_cache_is_named(tmp_path, monkeypatch):
    _pipeline()  # spaCy's model would otherwise be installed into the new cache
    monkeypatch.setenv("IFONLY_CACHE", str(tmp_path))
    expected = parse(["It left at six."])
    [path] = places.cache_dir().iterdir()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE parses SET parse = '[[1'")
    assert parse(["It left at six."]) == expected
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(IfonlyError, match="safe to delete"):
        parse(["It left at six."])
