"""Read the tense and aspect of each verb from its auxiliaries."""

from ifonly.models.parses import Parse, words

_HAVE = frozenset({"have", "has", "had", "having", "'ve", "'d"})
_TENSES = {"VBD": "past", "VBP": "present", "VBZ": "present"}


def verb_forms(parsed: Parse) -> list[str]:
    """Label each verb in order: "if we had left, we would have won" is if+past+perfect, would+perfect."""
    lowered = words(parsed)
    verbs = [
        token
        for token, (tag, relation) in enumerate(zip(parsed.tags, parsed.relations, strict=True))
        if tag.startswith("VB") and not relation.startswith("aux")
    ]
    return [_form(parsed, lowered, verb) for verb in verbs]


def _form(parsed: Parse, lowered: list[str], verb: int) -> str:
    children = parsed.children(verb)
    auxiliaries = [child for child in children if parsed.relations[child].startswith("aux")]
    finite = min([*auxiliaries, verb])  # the first word of the group carries the tense, or is a modal
    parts = {
        "if": any(lowered[child] == "if" for child in children),
        lowered[finite]
        if parsed.tags[finite] == "MD"
        else _TENSES.get(parsed.tags[finite], "untensed"): True,
        "perfect": any(lowered[child] in _HAVE and parsed.tags[child] != "MD" for child in auxiliaries),
        "progressive": parsed.tags[verb] == "VBG" and bool(auxiliaries),
        "passive": any(parsed.relations[child] == "auxpass" for child in auxiliaries),
    }
    return "+".join(part for part, holds in parts.items() if holds)
