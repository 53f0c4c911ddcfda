"""List the n-grams that the SVM pre-filter and the "ngrams" head read. Notebook 02 explains them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ifonly.models.parses import Parse, parse

_CONTENT_TAGS = ("NN", "JJ", "VB", "CD", "RB", "FW")
# These are tagged as content words, yet they carry the grammar of a counterfactual.
_GRAMMAR_WORDS = frozenset(
    {"be", "been", "being", "am", "is", "are", "was", "were", "have", "has", "had", "having", "do", "does"}
    | {"did", "'ve", "'d", "'s", "not", "n't", "never", "only", "even", "otherwise", "instead", "then"}
    | {"wish", "wishes", "wished", "wishing", "imagine", "suppose"}
)


def ngram_features(sentences: Iterable[str], views: Sequence[str]) -> list[list[str]]:
    """List each sentence's n-grams, up to trigrams, in some of the views "words", "pos" and "skeleton"."""
    return [
        [ngram for view in views for ngram in _ngrams(parsed, view, 1, 2, 3)] for parsed in parse(sentences)
    ]


def commonest_trigrams(sentences: Iterable[str], count: int = 1000) -> list[str]:
    """Return IITK-RSA's linguistic features: the `count` commonest word trigrams, and as many of tags."""
    parses, commonest = parse(sentences), []
    for view in ("words", "pos"):
        features = (feature for parsed in parses for feature in dict.fromkeys(_ngrams(parsed, view, 3)))
        # A feature is the view's name and three tokens, of which none may be blank.
        trigrams = Counter(feature for feature in features if len(feature.split()) == 4)
        commonest += [trigram for trigram, _ in trigrams.most_common(count)]
    return commonest


def _ngrams(parsed: Parse, view: str, *lengths: int) -> list[str]:
    tokens = parsed.tags if view == "pos" else parsed.lowered
    if view == "skeleton":  # "if we had left" becomes "if we had VBN"
        pairs = zip(tokens, parsed.tags, strict=True)
        tokens = [
            tag if tag.startswith(_CONTENT_TAGS) and word not in _GRAMMAR_WORDS else word
            for word, tag in pairs
        ]
    return [
        f"{view}: {' '.join(tokens[start : start + length])}"
        for length in lengths
        for start in range(len(tokens) - length + 1)
    ]
