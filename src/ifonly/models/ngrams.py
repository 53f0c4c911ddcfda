"""Turn a sentence into n-grams of words, of part-of-speech tags, or of a mix of the two."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ifonly.errors import IfonlyError
from ifonly.models.parses import Parse, parse, words
from ifonly.models.verbs import verb_forms

_CONTENT_TAGS = ("NN", "JJ", "VB", "CD", "RB", "FW")
# These are tagged as content words, yet they carry the grammar of a counterfactual.
_GRAMMAR_WORDS = frozenset(
    {"be", "been", "being", "am", "is", "are", "was", "were", "have", "has", "had", "having", "do", "does"}
    | {"did", "'ve", "'d", "'s", "not", "n't", "never", "only", "even", "otherwise", "instead", "then"}
    | {"wish", "wishes", "wished", "wishing", "imagine", "suppose"}
)


def tags(parsed: Parse) -> list[str]:
    return parsed.tags


def skeleton(parsed: Parse) -> list[str]:
    """Keep function words, and put tags for the rest: "if we had left" becomes "if we had VBN"."""
    return [
        tag if tag.startswith(_CONTENT_TAGS) and word not in _GRAMMAR_WORDS else word
        for word, tag in zip(words(parsed), parsed.tags, strict=True)
    ]


def content_words(parsed: Parse) -> list[str]:
    """Drop the stop words, as the organisers' baseline does. "If", "had" and "would" are all stop words."""
    return [word for word in words(parsed) if word.isalnum() and word not in ENGLISH_STOP_WORDS]


VIEWS: dict[str, Callable[[Parse], list[str]]] = {
    "words": words,
    "content_words": content_words,
    "pos": tags,
    "verbs": verb_forms,
    "skeleton": skeleton,
}


def ngrams(tokens: Sequence[str], longest: int) -> list[str]:
    return [
        " ".join(tokens[start : start + length])
        for length in range(1, longest + 1)
        for start in range(len(tokens) - length + 1)
    ]


def ngram_features(sentences: Iterable[str], views: Sequence[str], longest: int = 3) -> list[list[str]]:
    """List each sentence's n-grams in each of `views`, named like "skeleton: had VBN"."""
    if not views or not set(views) <= set(VIEWS):
        raise IfonlyError(f"features is {views!r}, but must be a list of some of: {', '.join(VIEWS)}.")
    return [
        [f"{view}: {ngram}" for view in views for ngram in ngrams(VIEWS[view](parsed), longest)]
        for parsed in parse(sentences)
    ]


def commonest_trigrams(sentences: Iterable[str], count: int = 1000) -> list[str]:
    """Return IITK-RSA's linguistic features: the `count` commonest word trigrams, and as many of tags."""
    texts, commonest = list(sentences), []
    for view in ("words", "pos"):
        features = (feature for listed in ngram_features(texts, [view]) for feature in dict.fromkeys(listed))
        trigrams = Counter(
            feature for feature in features if len(feature.split()) == 4
        )  # a trigram's feature is the view's name and three tokens
        commonest += [trigram for trigram, _ in trigrams.most_common(count)]
    return commonest
