"""Turn the lines of a transcript into running speech: drop line numbers, and join what one speaker says."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from ifonly.corpus.readers.passages import Passage
from ifonly.tables.sources import warn
from ifonly.text.sentences import Sentence, split_text

PAUSE = 5  # After this many seconds of silence, a new sentence begins.
CLOCK = r"\d\d?:(?:\d\d?:\d\d?|\d\d)(?:[.,]\d{1,3})?(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_LINE_NUMBER = re.compile(r"\s*(\d{1,5})(?:\s+|$)")
_VIDEO_TIME = re.compile(rf"(?:^|\s\s){CLOCK}$")  # A deposition may have this at the end of each line.
_STOP = re.compile(r"(?<!\.)[.!?][\"'\u201d\u2019)\]]*\s*$")
# A listener says these without taking the turn: "Mhm", "Oh, right".
_AGREEMENT = r"[mh]+|u+[hm]+|huh|aha?|oh|yeah|yes|yep|yup|right|ok|okay|sure|i see|got it|exactly|wow"
_BACKCHANNEL = re.compile(rf"(?i)(?:\b(?:{_AGREEMENT})\b\W*){{1,3}}")
# In speech without punctuation, a sentence is likely to begin with one of these.
_FIRST_WORDS = re.compile(r"(?i)(?:if|i wish|anyway|okay|now|so|but|and (?:i|we|they|then))\b")
_MODAL = re.compile(r"(?i)\b(?:would|could|might|should)|['\u2019]d\b")
_FEWEST_WORDS, _MOST_WORDS = 6, 40  # in such a sentence
_MOST_WORDS_WITH_COMMAS = 300  # A court's stenographer may write so many without a stop.
_LONGEST_RUNNING_HEAD = 15  # words
_SHORTEST_WRAPPED_LINE = 30  # characters
_HIGHEST_FIRST_NUMBER = 999  # Higher numbers at the start of a line are likelier to be years.


def join_turns(passages: Iterable[Passage]) -> Iterator[Passage]:
    """End a sentence where the speaker changes. A listener's "Mhm" is moved to after the turn instead."""
    turn, backchannels = list[Passage](), list[Passage]()
    for speaker, group in groupby(passages, lambda passage: passage.place.get("speaker")):
        first, *rest = group
        next_turn = [replace(first, continues=False), *rest]
        while turn and not turn[-1].text.strip() and turn[-1].continues:
            turn.pop()
        if backchannels and speaker == turn[0].place["speaker"]:
            turn[-1] = replace(turn[-1], text=f"{turn[-1].text.rstrip()} ")
            turn += [replace(first, continues=True), *rest]
        elif turn and not _STOP.search(turn[-1].text) and _BACKCHANNEL.fullmatch(_text_of(next_turn)):
            backchannels += next_turn
        else:
            yield from turn + backchannels
            turn, backchannels = next_turn, []
    yield from turn + backchannels


def _text_of(passages: list[Passage]) -> str:
    return " ".join(passage.text[passage.label_length :] for passage in passages).strip()


def has_line_numbers(lines: Sequence[str]) -> bool:
    """Say whether many lines begin with consecutive numbers, as in a deposition or a numbered list."""
    numbers = [int(found[1]) for found in map(_LINE_NUMBER.match, lines) if found]
    steps = sum(after == before + 1 <= _HIGHEST_FIRST_NUMBER for before, after in pairwise(numbers))
    return steps >= max(4, 0.4 * sum(bool(line.strip()) for line in lines))


def is_numbered_list(lines: Sequence[str]) -> bool:
    """Tell a list from a numbered margin, which begins anew on each page or has sentences running past it."""
    restarts = sum(line.split()[:1] == ["1"] for line in lines) > 1
    words = [line[found.end() :].rstrip() for line in lines if (found := _LINE_NUMBER.match(line))]
    joined = sum(sentence.text.count("\n") for sentence in split_text("\n".join(words)))
    return not restarts and joined < len(words) / 2


def without_line_numbers(lines: Iterable[Passage]) -> Iterator[Passage]:
    """Drop the numbers, the double spacing and the running heads. Footnotes wait for the sentence to end."""
    last, unnumbered, footnotes = 0, list[Passage](), list[Passage]()
    for line in lines:
        found = _LINE_NUMBER.match(line.text)
        expected = (1, last + 1) if last else range(_HIGHEST_FIRST_NUMBER)
        if not found or int(found[1]) not in expected:
            unnumbered += [line] if line.text.strip() else []
            continue
        is_new_page, between_pages = last and int(found[1]) == 1, _text_of(unnumbered)
        if not is_new_page:
            yield from unnumbered
        elif len(between_pages.split()) > _LONGEST_RUNNING_HEAD or _STOP.search(between_pages):
            footnotes += unnumbered
        last, unnumbered, line = int(found[1]), [], line.without(found.end())
        if text := _VIDEO_TIME.sub("", line.text.rstrip()).rstrip():
            yield replace(line, text=text + (" " if len(text) > _SHORTEST_WRAPPED_LINE else "\n"))
        if _STOP.search(text):
            yield from footnotes
            footnotes = []
    yield from footnotes + unnumbered


def split_speech(text: str) -> Iterator[Sentence]:
    """Split speech at its stops. Automatic captions have none, and are cut where sentences often begin."""
    words = list(re.finditer(r"\S+", text))
    has_punctuation = len(re.findall(r"[.!?]\W*\s|\n", f"{text} ")) > len(words) // 100
    if has_punctuation or len(words) <= (_MOST_WORDS_WITH_COMMAS if ", " in text else _MOST_WORDS):
        yield from split_text(text)
        return
    warn(
        "Some speech has no punctuation, so the ends of its sentences are guessed, and counts and rates are "
        "rough. For better ones, use a transcript with punctuation, such as Whisper's."
    )
    first = 0
    for at, word in enumerate(words):
        so_far = text[words[first].start() : word.start()]
        opener = _FIRST_WORDS.match(text, word.start())
        # An if-clause must stay with its "would" clause, whichever comes first.
        has_if, has_modal = so_far.lower().startswith("if "), bool(_MODAL.search(so_far))
        is_incomplete = not has_modal if has_if else has_modal and opener and opener[0].lower() == "if"
        if at - first >= _MOST_WORDS or (opener and at - first >= _FEWEST_WORDS and not is_incomplete):
            yield Sentence(so_far.rstrip(), words[first].start(), 1)
            first = at
    yield Sentence(text[words[first].start() :].rstrip(), words[first].start(), 1)
