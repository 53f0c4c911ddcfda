"""Hold out a share of labelled rows, the same on every machine, with each row's near-copies on its side."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ifonly.text.normalising import sentence_key

_SEED = 2020
# Two sentences are near-copies if their sets of word bigrams have at least this cosine similarity.
_NEAR_COPY = 0.6
_PAIRS_AT_ONCE = 10_000_000  # limits the memory of the similarity matrix
# A group with more than this share and this number of the sentences comes from a template, not from reposts.
_TEMPLATE_SHARE, _TEMPLATE_SIZE = 0.2, 10


def hold_out(groups: pd.Series, strata: pd.Series, size: int) -> np.ndarray:
    """Return a stratified mask of up to `size` rows, which takes each group whole or not at all.

    Groups are ordered by a hash, not by a random generator, so no library version can change the result.
    """
    rows_of = defaultdict(list)
    for position, group in enumerate(groups):
        rows_of[group].append(position)
    names, stratum_of, counts = np.unique(strata.to_numpy(), return_inverse=True, return_counts=True)
    # Rounding the running total makes the quotas add up to `size` exactly.
    quotas = np.diff(np.round(np.cumsum(counts) * size / len(strata)), prepend=0)
    is_held = np.zeros(len(strata), dtype=bool)
    for group in sorted(rows_of, key=lambda group: hashlib.sha256(f"{_SEED}:{group}".encode()).digest()):
        needed = np.bincount(stratum_of[rows_of[group]], minlength=len(names))
        if (needed <= quotas).all():
            quotas -= needed
            is_held[rows_of[group]] = True
    return is_held


def group_near_copies(sentences: pd.Series, say: Callable[[str], None]) -> pd.Series:
    """Give each sentence a group, which it shares with its near-copies, and with theirs.

    A group is named by the first `sentence_key` in it, in alphabetical order.
    """
    from scipy.sparse import coo_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    sentences = sentences.str.normalize("NFC")
    keys = sentences.map(sentence_key)
    key_of_row, names = pd.factorize(keys, sort=True)
    different = ~sentences.duplicated().to_numpy()
    key_of_sentence, numbers = key_of_row[different], np.arange(len(names))
    first_of_group = numbers
    # Each batch of pairs is merged into the groups so far, since a template has too many pairs to keep.
    for pairs in near_copy_pairs(sentences[different], sentences[different]):
        links = np.hstack([key_of_sentence[pairs], [numbers, first_of_group]])
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(names), len(names)))
        _, groups = connected_components(graph, directed=False)
        first_of_group = np.unique(groups, return_index=True)[1][groups]
    group_sizes = np.bincount(first_of_group)[first_of_group]
    is_template = group_sizes > max(_TEMPLATE_SHARE * len(names), _TEMPLATE_SIZE)
    if is_template.any():
        say(
            f"Warning: {is_template.sum():,} of {len(names):,} sentences are near-copies of one another, too "
            "many to keep on one side of the split. Held-out scores will be higher than on new text."
        )
    return pd.Series(names[np.where(is_template, numbers, first_of_group)[key_of_row]], index=keys.index)


def near_copy_pairs(sentences: pd.Series, others: pd.Series) -> Iterator[np.ndarray]:
    """Yield the near-copies in batches of two rows: positions in `sentences`, and positions in `others`."""
    from sklearn.feature_extraction.text import HashingVectorizer  # slow to import

    if sentences.empty or others.empty:
        return
    # Garbled quotation marks and accents are not ASCII, so this pattern ignores them.
    bigrams = HashingVectorizer(token_pattern="[a-z0-9]+", ngram_range=(2, 2), n_features=2**24, binary=True)
    vectors, other_vectors = bigrams.transform(sentences), bigrams.transform(others).T.tocsr()
    batch_size = max(1, _PAIRS_AT_ONCE // len(others))
    for start in range(0, len(sentences), batch_size):
        similarity = (vectors[start : start + batch_size] @ other_vectors).tocoo()
        is_near = similarity.data >= _NEAR_COPY
        yield np.array([start + similarity.row[is_near], similarity.col[is_near]])
