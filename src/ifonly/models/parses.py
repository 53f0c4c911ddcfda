"""Get spaCy's tags and dependency trees. Each sentence is parsed once, into a cache."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.models import spacy_model
from ifonly.progress import track

# This is part of the cache's file name. Raise it when `Parse` changes.
CACHE_VERSION = 1
_COMMIT_EVERY = 1000


class Parse(NamedTuple):
    """A sentence, with an entry per token in each list. Lists load far faster than spaCy's Doc."""

    words: list[str]
    starts: list[int]  # character offsets
    tags: list[str]  # Penn Treebank tags, such as VBD
    heads: list[int]  # a root is its own head
    relations: list[str]  # each token's relation to its head, such as advcl

    @property
    def lowered(self) -> list[str]:
        """The words in lower case, with straight apostrophes."""
        return [word.lower().replace("\u2019", "'") for word in self.words]

    def children(self, token: int) -> list[int]:
        return [child for child, head in enumerate(self.heads) if head == token and child != token]

    def subtree(self, token: int) -> list[int]:
        """Return `token` and everything under it, in the sentence's order."""
        found = [token]
        for member in found:
            found.extend(self.children(member))
        return sorted(found)

    def characters(self, first: int, last: int) -> tuple[int, int]:
        """Return the inclusive character offsets of the tokens `first` to `last`."""
        return self.starts[first], self.starts[last] + len(self.words[last]) - 1


def parse(sentences: Iterable[str]) -> list[Parse]:
    """Return each sentence's parse, from the cache if it is there."""
    wanted = list(sentences)
    version = spacy_model.installed_version() or spacy_model.VERSION
    path = places.cache_dir() / f"parses-v{CACHE_VERSION}-{spacy_model.NAME}-{version}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS parses (sentence TEXT PRIMARY KEY, parse TEXT)")
            parses = dict(_stored(database, wanted))
            missing = [sentence for sentence in dict.fromkeys(wanted) if sentence not in parses]
            fresh = _run_spacy(missing)
            # Writing locks the database for parallel runs, so a whole batch is parsed before it is written.
            while batch := dict(islice(fresh, _COMMIT_EVERY)):
                parses |= batch
                rows = [(sentence, json.dumps(parsed)) for sentence, parsed in batch.items()]
                database.executemany("REPLACE INTO parses VALUES (?, ?)", rows)
                database.commit()
    except sqlite3.Error as error:
        is_full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        remedy = "Free some space" if is_full else "It is safe to delete"
        raise IfonlyError(
            f"The parse cache {path} is unusable ({error}). {remedy}, or set IFONLY_CACHE to another folder."
        ) from None
    return [parses[sentence] for sentence in wanted]


def _stored(database: sqlite3.Connection, sentences: list[str]) -> Iterator[tuple[str, Parse]]:
    for sentence in set(sentences):
        if row := database.execute("SELECT parse FROM parses WHERE sentence = ?", (sentence,)).fetchone():
            with suppress(ValueError, TypeError):  # a damaged row is parsed again
                yield sentence, Parse(*json.loads(row[0]))


def _run_spacy(sentences: list[str]) -> Iterator[tuple[str, Parse]]:
    if not sentences:
        return
    documents = track(_pipeline().pipe(sentences, batch_size=64), "parsing", len(sentences))
    for sentence, document in zip(sentences, documents, strict=True):
        columns = [(token.text, token.idx, token.tag_, token.head.i, token.dep_) for token in document]
        yield sentence, Parse(*([column[field] for column in columns] for field in range(len(Parse._fields))))


@cache
def _pipeline() -> Any:
    import spacy  # seconds to import, and not needed once the cache is warm

    return spacy.load(spacy_model.ensure_model(), exclude=["ner", "lemmatizer", "attribute_ruler"])
