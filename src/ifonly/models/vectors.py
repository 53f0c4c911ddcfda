"""Word vectors through gensim, as a table for the words of the task."""

import os
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from gensim import downloader
from gensim.models import KeyedVectors, Word2Vec
from smart_open import open as open_maybe_compressed

from ifonly.errors import IfonlyError, remedy
from ifonly.models.parses import Parse, parse
from ifonly.models.vector_sources import VectorSource, find_source, why_missing
from ifonly.task.download import HOW_TO_RESUME, with_retries

# Files list their commonest words first; the 3 million of the full word2vec would take 3.6 GB.
_MOST_WORDS = 500_000
_LEAST_COUNT_FOR_OWN_VECTOR = 5
_PADDING, _UNKNOWN = "<padding>", "<unknown>"


def load_vectors(vectors: str, train: Iterable[str], seed: int = 0) -> tuple[KeyedVectors, VectorSource]:
    """Read or download the vectors of that name, or learn them from the sentences of `train`."""
    source = find_source(vectors)
    if source is None:
        raise IfonlyError(why_missing(vectors))
    if source.file:
        return read_vectors(source.file), source
    if source.download:
        return read_vectors(_downloaded(source.download, vectors)), source
    texts = [parsed.lowered for parsed in parse(train)]
    # One worker and a fixed hash, or the result would differ from run to run.
    repeatable = {"workers": 1, "seed": seed, "hashfxn": lambda word: zlib.crc32(word.encode())}
    trained = Word2Vec(texts, min_count=3, sg=1, window=3, epochs=10, **repeatable)
    return trained.wv, source


def _downloaded(release: str, family: str) -> Path:
    if not Path(downloader.BASE_DIR, release).is_dir():
        print(f"Downloading {release}, once. This can take many minutes.", flush=True)
    try:
        # gensim redraws its bar for every 8 kB, and a notebook would keep each of those lines.
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            # We take the path only: otherwise gensim would run a script that it downloaded.
            return Path(with_retries(downloader.load)(release, return_path=True))
    except Exception as error:  # gensim raises a bare Exception for a wrong checksum
        advice = remedy(str(error)) or f"{why_missing(family)} {HOW_TO_RESUME}"
        raise IfonlyError(f"{advice} The cause: {error}") from None


def read_vectors(path: Path) -> KeyedVectors:
    """Read GloVe's text format, or word2vec's text or binary one, gzipped or not."""
    try:
        with open_maybe_compressed(path, "rb") as file:
            first, second = file.readline().split(), file.readline().split()
        has_header = len(first) == 2 and all(map(bytes.isdigit, first))
        is_text = not has_header or (len(second) == int(first[1]) + 1 and all(map(bytes.isascii, second[1:])))
        layout = {"binary": not is_text, "no_header": not has_header, "unicode_errors": "replace"}
        loaded = KeyedVectors.load_word2vec_format(str(path), limit=_MOST_WORDS, **layout)
    except (ValueError, EOFError, TypeError, OSError) as error:
        raise IfonlyError(f"{path} is not a file of GloVe or word2vec vectors: {error}") from None
    if not len(loaded) or not loaded.vector_size:
        raise IfonlyError(f"{path} is not a file of GloVe or word2vec vectors: it holds none.")
    return loaded


class Vocabulary:
    """Give every word of `train` and the other `sentences` a row of `matrix`. Row 0 is for padding.

    A word without a vector gets a random one if it is common in training, and else shares its tag's.
    So the network can still tell that an unknown word is a participle.
    """

    def __init__(
        self, vectors: KeyedVectors, train: Iterable[str], sentences: Iterable[str], seed: int = 0
    ) -> None:
        self._vectors = vectors
        training = parse(train)
        counts = Counter(word for parsed in training for word in parsed.lowered)
        self._common = {word for word, count in counts.items() if count >= _LEAST_COUNT_FOR_OWN_VECTOR}
        # Training words come first, so their random vectors do not depend on the other sentences.
        keys = [key for parsed in (*training, *parse(sentences)) for key in self.keys(parsed)]
        self._rows = {key: row for row, key in enumerate(dict.fromkeys([_PADDING, _UNKNOWN, *keys]))}
        shape = (len(self._rows), vectors.vector_size)
        self.matrix = np.random.default_rng(seed).normal(0, 1, shape).astype(np.float32)
        self.matrix[0] = 0
        # Releases differ tenfold in scale, and vectors trained on little text nearly all point one way.
        # After centring and scaling, one learning rate suits them all.
        centre = vectors.vectors.mean(axis=0)
        scale = (vectors.vectors - centre).std() or 1.0
        for key, row in self._rows.items():
            if key in vectors:
                self.matrix[row] = (vectors[key] - centre) / scale

    def keys(self, parsed: Parse) -> list[str]:
        return [self._key(*token) for token in zip(parsed.words, parsed.lowered, parsed.tags, strict=True)]

    def ids(self, parsed: Parse) -> list[int]:
        return [self._rows.get(key, self._rows[_UNKNOWN]) for key in self.keys(parsed)]

    def coverage(self, sentences: Sequence[str]) -> dict[str, float]:
        """Measure the share of the tokens that get each kind of vector."""
        keys = [key for parsed in parse(sentences) for key in self.keys(parsed)]
        own = sum(key in self._vectors for key in keys) / len(keys)
        random = sum(key not in self._vectors and key in self._common for key in keys) / len(keys)
        return {"its own vector": own, "a random vector": random, "its tag's vector": 1 - own - random}

    def _key(self, word: str, lowered: str, tag: str) -> str:
        if word in self._vectors:
            return word
        return lowered if lowered in self._vectors or lowered in self._common else f"<{tag}>"
