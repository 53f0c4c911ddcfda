"""Split a sentence into discourse arguments: roughly, its clauses."""

from itertools import pairwise

from ifonly.models.parses import Parse, words

# These are explicit connectives, after the Penn Discourse Treebank. Conjunctions are found by their tag.
_CONNECTIVES = frozenset(
    tuple(connective.split("_"))
    for connective in """
    after although as as_if as_long_as as_soon_as as_though because before besides consequently even_if
    even_though even_when except for_example for_instance hence however if if_only in_case indeed instead
    meanwhile moreover nevertheless nonetheless now_that once only_if otherwise provided rather since so
    so_that then therefore though thus unless until when whenever whereas while
    """.split()  # noqa: SIM905
)
_LONGEST = max(map(len, _CONNECTIVES))


def arguments(parsed: Parse, most: int = 8, longest: int = 32) -> list[range]:
    """Return each argument's tokens, at most `longest`. Argument number `most` takes in all later ones.

    As in IITK-RSA, an argument starts at a connective, a conjunction or a comma if both sides hold a verb.
    """
    cuts, openers = _cuts(parsed)
    starts, has_verb, waiting = [0], False, None
    for start, stop in pairwise([*sorted({0, *cuts}), len(parsed.words)]):
        if set(range(start, stop)) <= openers:
            # A piece that is only a connective, as "and" is in "and if", belongs to what follows.
            waiting = start if waiting is None else waiting
            continue
        piece_has_verb = any(tag.startswith(("VB", "MD")) for tag in parsed.tags[start:stop])
        if has_verb and piece_has_verb:
            starts.append(start if waiting is None else waiting)
        has_verb, waiting = has_verb or piece_has_verb, None
    edges = [*starts[:most], len(parsed.words)]
    return [range(start, min(stop, start + longest)) for start, stop in pairwise(edges)]


def argument_texts(sentence: str, parsed: Parse, most: int = 8, longest: int = 32) -> list[str]:
    spans = (
        parsed.characters(tokens[0], tokens[-1]) for tokens in arguments(parsed, most, longest) if tokens
    )
    return [sentence[start : end + 1] for start, end in spans]


def _cuts(parsed: Parse) -> tuple[set[int], set[int]]:
    """Find the tokens at which an argument may start, and the tokens of all connectives and conjunctions."""
    lowered, cuts, openers = words(parsed), set[int](), set[int]()
    for token, word in enumerate(lowered):
        if word in (",", ";") and token + 1 < len(lowered):
            cuts.add(token + 1)
        sizes = [
            size for size in range(1, _LONGEST + 1) if tuple(lowered[token : token + size]) in _CONNECTIVES
        ]
        size = max(sizes, default=int(parsed.tags[token] == "CC"))
        if size and token not in openers:
            cuts.add(token)
            openers.update(range(token, token + size))
    return cuts, openers
