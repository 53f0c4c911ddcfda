"""Find the documents that repeat an earlier one, wholly or nearly, such as a re-issued opinion.

A document's signature is the smallest hashes of its sentences (MinHash). Two documents share about as much of
their signatures as of their sentences. The signatures are kept on disk, so memory does not grow with them.
"""

import heapq
import sqlite3
import zlib
from array import array

from ifonly.text.normalising import sentence_key

_SIGNATURE_SIZE = 64
_MIN_SHARED = 0.7  # of the larger signature
# Two people may well write the same short text, such as "Works well. Would buy again."
_MIN_SENTENCES, _MIN_LETTERS = 3, 20
_MAX_NAMED = 5
_TABLES = """
CREATE TABLE documents (id INTEGER PRIMARY KEY, name BLOB, signature BLOB);
CREATE TABLE first_seen (hash INTEGER PRIMARY KEY, document INTEGER);
"""
_CANDIDATES = """
SELECT name, signature FROM documents WHERE id IN (SELECT document FROM first_seen WHERE hash IN ({}))
"""


def sentence_hash(sentence: str) -> int:
    """Hash a sentence, whatever its case, spacing and punctuation. One too short to compare gets 0."""
    key = sentence_key(sentence)
    return zlib.crc32(key.encode()) if len(key) >= _MIN_LETTERS else 0


class RepeatFinder:
    """Takes the hashes of the sentences, one document after another."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # An empty name makes a temporary file.
        self._database.executescript(_TABLES)
        self._name, self._hashes = "", set[int]()
        self._count, self._examples = 0, list[str]()

    def add(self, document: str, hashed_sentence: int) -> None:
        if document != self._name:
            self._end_document()
            self._name = document
        if hashed_sentence:
            self._hashes.add(hashed_sentence)
        if len(self._hashes) > 10 * _SIGNATURE_SIZE:
            self._hashes = set(heapq.nsmallest(_SIGNATURE_SIZE, self._hashes))

    def finish(self) -> str:
        """Return a warning that names the repeated documents, or "" if there are none."""
        self._end_document()
        self._database.close()
        more = f"; and {self._count - _MAX_NAMED:,} more" if self._count > _MAX_NAMED else ""
        warning = (
            f"Warning: documents that repeat an earlier one, wholly or nearly: {self._count:,}. Every copy "
            f"counts, so remove any that you did not mean to include: {'; '.join(self._examples)}{more}."
        )
        return warning if self._count else ""

    def _end_document(self) -> None:
        signature, self._hashes = heapq.nsmallest(_SIGNATURE_SIZE, self._hashes), set()
        if len(signature) < _MIN_SENTENCES:
            return
        query = _CANDIDATES.format(",".join("?" * len(signature)))
        for name, stored in self._database.execute(query, signature).fetchall():
            other = array("I", stored)
            if len(set(signature).intersection(other)) >= _MIN_SHARED * max(len(signature), len(other)):
                self._count += 1
                if self._count <= _MAX_NAMED:
                    self._examples.append(f"{self._name} repeats {name.decode()}")
                return
        row = self._name.encode(errors="backslashreplace"), array("I", signature).tobytes()
        number = self._database.execute("INSERT INTO documents VALUES (NULL, ?, ?)", row).lastrowid
        pairs = [(hashed, number) for hashed in signature]
        self._database.executemany("INSERT OR IGNORE INTO first_seen VALUES (?, ?)", pairs)
