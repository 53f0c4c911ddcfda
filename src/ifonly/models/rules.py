"""Find spans from the dependency tree alone, with no training."""

from collections.abc import Callable

from ifonly.columns import NO_SPAN, Bounds, Offsets
from ifonly.errors import IfonlyError
from ifonly.models.parses import Parse, words

# These are the first and the last token, inclusive.
Tokens = tuple[int, int]

_MODALS = frozenset({"would", "could", "might", "should", "ought", "'d"})
_WISHES = frozenset({"wish", "wishes", "wished", "wishing"})
_SUBJECTS = frozenset({"nsubj", "nsubjpass", "expl"})


def whole_sentence(sentence: str, parsed: Parse) -> Offsets:
    """Mark the whole sentence as both the antecedent and the consequent. This is the trivial baseline."""
    return 0, len(sentence) - 1, 0, len(sentence) - 1


def if_rule(sentence: str, parsed: Parse) -> Offsets:
    """Mark IITK-RSA's antecedent, from "if" to the last word under its head. The consequent is everything."""
    clause = _if_clause(parsed)
    return *_antecedent(sentence, parsed, clause), 0, len(sentence) - 1


def overridden(sentence: str, parsed: Parse, offsets: Offsets) -> Offsets:
    """Put the rule's antecedent into a model's `offsets` if there is an "if", as IITK-RSA submitted."""
    start, end = _characters(parsed, _if_clause(parsed))
    return (start, end, offsets[2], offsets[3]) if start < end else offsets


def clause_rule(sentence: str, parsed: Parse) -> Offsets:
    """Mark a condition of any kind as the antecedent, and a modal's clause outside it as the consequent."""
    condition = _if_clause(parsed) or _inverted_clause(parsed) or _without_phrase(parsed)
    if condition is None:
        # The task counts the clause of a wish or a lone "should have" as antecedent, with no consequent.
        return *_antecedent(sentence, parsed, _wish_clause(parsed) or _modal_clause(parsed)), *NO_SPAN
    consequent = _characters(parsed, _modal_clause(parsed, outside=condition))
    return *_antecedent(sentence, parsed, condition), *consequent


RULES: dict[str, Callable[[str, Parse], Offsets]] = {
    "whole_sentence": whole_sentence,
    "if": if_rule,
    "clauses": clause_rule,
}


def rule_named(name: str) -> Callable[[str, Parse], Offsets]:
    if name not in RULES:
        raise IfonlyError(f"rule is {name!r}, but must be one of: {', '.join(RULES)}.")
    return RULES[name]


def _if_clause(parsed: Parse) -> Tokens | None:
    lowered = words(parsed)
    if "if" not in lowered:
        return None
    marker = lowered.index("if")
    return marker, parsed.subtree(parsed.heads[marker])[-1]


def _inverted_clause(parsed: Parse) -> Tokens | None:
    """Find a clause whose verb stands before its subject, as in "had she known"."""
    for token, word in enumerate(words(parsed)):
        if word not in ("had", "were"):
            continue
        verb = parsed.heads[token] if parsed.relations[token].startswith("aux") else token
        subjects = [child for child in parsed.children(verb) if parsed.relations[child] in _SUBJECTS]
        if subjects and subjects[0] > token:
            return token, parsed.subtree(verb)[-1]
    return None


def _without_phrase(parsed: Parse) -> Tokens | None:
    lowered = words(parsed)
    for token, word in enumerate(lowered):
        if word == "without":
            return token, parsed.subtree(token)[-1]
        if lowered[token : token + 2] == ["but", "for"]:
            return token, parsed.subtree(token + 1)[-1]
    return None


def _wish_clause(parsed: Parse) -> Tokens | None:
    wishes = [token for token, word in enumerate(words(parsed)) if word in _WISHES]
    return _clause_around(parsed, wishes[0]) if wishes else None


def _modal_clause(parsed: Parse, outside: Tokens = (-1, -1)) -> Tokens | None:
    """Find the clause of a modal beyond `outside`, cut short of that. A modal with "have" is preferred."""
    lowered = words(parsed)
    modals = [at for at, word in enumerate(lowered) if word in _MODALS and not outside[0] <= at <= outside[1]]
    if not modals:
        return None
    modal = next((at for at in modals if {"have", "'ve"} & set(lowered[at + 1 : at + 4])), modals[0])
    first, last = _clause_around(parsed, parsed.heads[modal])
    return (first, min(last, outside[0] - 1)) if modal < outside[0] else (max(first, outside[1] + 1), last)


def _clause_around(parsed: Parse, verb: int) -> Tokens:
    """Return everything under `verb`, except the words that only link it to the rest of the sentence."""
    first, last = parsed.subtree(verb)[0], parsed.subtree(verb)[-1]
    while first < verb and parsed.relations[first] in ("mark", "cc", "punct"):
        first += 1
    return first, last


def _characters(parsed: Parse, tokens: Tokens | None) -> Bounds:
    """Return the characters of `tokens`, without the punctuation at either end."""
    first, last = tokens or (0, -1)
    wordy = [token for token in range(first, last + 1) if any(map(str.isalnum, parsed.words[token]))]
    return parsed.characters(wordy[0], wordy[-1]) if wordy else NO_SPAN


def _antecedent(sentence: str, parsed: Parse, tokens: Tokens | None) -> Bounds:
    """Return the characters of `tokens`, or else the whole sentence: every row needs a legal antecedent."""
    start, end = _characters(parsed, tokens)
    return (start, end) if start < end else (0, len(sentence) - 1)
