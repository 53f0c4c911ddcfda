"""Small files of random vectors, in each format."""

import numpy as np
from gensim.models import KeyedVectors

WORDS = ["if", "would", "have", "had", "wish", "the", "café", "Paris"]


def write_vectors(path, binary=False, header=True, seed=0):
    vectors = KeyedVectors(8)
    vectors.add_vectors(WORDS, np.random.default_rng(seed).normal(size=(len(WORDS), 8)).astype("float32"))
    vectors.save_word2vec_format(str(path), binary=binary, write_header=header)
    return vectors
