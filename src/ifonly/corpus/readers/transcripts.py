"""Take speakers, times and line numbers out of a transcript's text, and join what one speaker says."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, takewhile

from ifonly.corpus.readers.passages import Passage
from ifonly.tables.sources import warn
from ifonly.text.sentences import Sentence, split_text

PAUSE = 5  # After this many seconds of silence, a new sentence begins.
HEAD = 1000  # This many lines show whether a text is a transcript.
PIPE_HEAD = 250  # A pipe may be slow, and its first findings wait for these lines.

_CLOCK = r"\d\d?:(?:\d\d?:\d\d?|\d\d)(?:[.,]\d{1,3})?(?:\s?[AaPp]\.?\s?[Mm]\.?)?"
_DATE = r"\d{1,4}[./-]\d\d?[./-]\d{1,4}"
_TIME = rf"[\[(]?(?P<time>(?:{_DATE},? )?{_CLOCK})(?: ?(?:-->|[-\u2013]) ?{_CLOCK})?[\])]?"
_LETTERS = r"[\w\u0300-\u036f.'\u2019-]*"
# Guides, reports and forms open their paragraphs with these, and nobody is called so.
_RUBRIC = (
    "(?i:note|nb|example|warning|caution|tip|hint|important|remark|source|figure|table|step|exercise|problem"
    "|solution|definition|proof|summary|result|conclusion|finding|recommendation|action|update|edit|pro|con"
    r"|title|subject|date|time|place|location)s?(?: [\d.]+)?:"
)
_NAME = (
    rf"(?!{_RUBRIC})\[?(?P<speaker>[^\W\da-z]{_LETTERS}(?:,? (?:[^\Wa-z]{_LETTERS}|van|von|de|der)){{0,3}}"
    r"(?: \([^()\d]{1,30}\))?)\]?"
)
_CHAT = re.compile(
    rf"\u200e?\[?(?P<time>{_DATE},? {_CLOCK}|{_CLOCK}, {_DATE})(?:\]| -) (?:(?P<speaker>[^:]{{1,40}}):\s)?"
)
# Each tool begins a turn in its own way. A text is read by the one of these that fits most of its lines.
_TIMED_LABELS = [
    _CHAT,
    re.compile(rf"\s*{_TIME}(?:[\s-]+(?:From )?<?{_NAME}(?: to [^:]+)? ?[:>]\s+|\s*$|(?<=[\])])\s+)"),
    re.compile(rf"\s*{_NAME}[\s,:|\u2014-]+{_TIME}(?::?\s*$|(?:(?<=[\])]):?|:)\s+)"),
    re.compile(rf"\s*{_TIME}\s+{_NAME}\s*$"),
]
SPEAKER_LABEL = re.compile(rf"\s*(?:{_NAME}:(?:\s+|$)|(?P<side>[QA])(?:\.\s+|\s\s+|\t|(?<=Q) (?=[A-Z])))")
# The record of a hearing has a stop where others have a colon, as in "Senator Lee. Thank you."
_HEARING_LABEL = re.compile(
    r"\s*(?P<speaker>The Chair\w*|(?:(?:Mrs?|Ms|Dr)\.|Chair\w*|Senator|Secretary|General|Admiral|Judge)"
    r"(?: [A-Z][\w'\u2019-]+){1,2})(?: \[\w+\])?\.\s+(?=\S)"
)
_NAME_ALONE = re.compile(rf"{_NAME}(?<!\.)\s*$")
_LINE_NUMBER = re.compile(r"\s*(\d\d?)(?:\s+|$)")
_STOP = re.compile(r"(?<!\.)[.!?][\"'\u201d\u2019)\]]*\s*$")
_NOD = r"[mh]+|u+[hm]+|huh|aha?|oh|yeah|yes|yep|yup|right|ok|okay|sure|i see|got it|exactly|wow"
_BACKCHANNEL = re.compile(rf"(?i)(?:\b(?:{_NOD})\b\W*){{1,3}}")
# In speech without punctuation, a sentence is likely to begin with one of these.
_OPENER = re.compile(r"(?i)(?:if|i wish|anyway|okay|now|so|but|and (?:i|we|they|then))\b")
_OUTCOME = re.compile(r"(?i)\b(?:would|could|might|should)|['\u2019]d\b")
_FEWEST_WORDS, _MOST_WORDS = 6, 40  # in such a sentence
_LONGEST_HEAD = 15  # words
_LONGEST_TURN = 30  # Where no paragraph ends, the last turn is taken to have this many lines.


def find_label(head: Sequence[Passage]) -> re.Pattern[str] | None:
    """Find the pattern that begins a turn, if the first lines of a text are those of a transcript."""
    lines = [line.text for line in head if line.text.strip()]
    label = max(_TIMED_LABELS, key=lambda label: sum(bool(label.match(line)) for line in lines))
    timed = sum(bool(label.match(line)) for line in lines)
    if timed >= max(2, len(lines) / 10):
        return label
    return next((label for label in (SPEAKER_LABEL, _HEARING_LABEL) if _is_exchange(head, label)), None)


def _is_exchange(head: Sequence[Passage], label: re.Pattern[str]) -> bool:
    """Say whether a text consists of turns. A court's opinion only quotes some."""
    labels = {at: found for at, line in enumerate(head) if (found := label.match(line.text))}
    names = {at: found["speaker"] or found["side"] for at, found in labels.items()}
    counts = Counter(names.values())
    turns = [at for at, name in names.items() if counts[name] > 1]
    words = [len(line.text.split()) for line in head]
    if len(counts) < 2 or len(turns) < max(2, sum(map(bool, words)) / 10, len(labels) / 2):
        return False
    last = max(labels)
    rest = takewhile(lambda line: line.continues and line.text.strip(), head[last + 1 : last + _LONGEST_TURN])
    return sum(words[turns[0] : last + 1 + len(list(rest))]) > sum(words) / 2


def with_speakers(lines: Iterable[Passage], label: re.Pattern[str], is_joined: bool) -> Iterator[Passage]:
    """Move each turn's label into the place of its lines."""
    turns = _label_lines(lines, label)
    if not is_joined:
        return (replace(line, continues=False) for line in turns)
    return turns if label is _CHAT else join_turns(turns)


def _label_lines(lines: Iterable[Passage], label: re.Pattern[str]) -> Iterator[Passage]:
    speaker, time, opening = "", "", ""  # `opening` is the label whose words have yet to come.
    for line in lines:
        # A time on a line of its own may have a name below it. Teams writes that without a colon.
        below = [SPEAKER_LABEL, _NAME_ALONE] if "-->" in opening else [SPEAKER_LABEL] if opening else []
        if found := next(filter(None, (each.match(line.text) for each in [label, *below])), None):
            parts, opening = found.groupdict(), found[0]
            speaker = parts["speaker"] or parts.get("side") or ("" if label is _CHAT else speaker)
            time = parts.get("time") or time
            if label is _CHAT or (parts.get("side") and "." in opening):
                line = replace(line, label=found.end())
            else:
                line = line.without(found.end())
        if line.text[line.label :].strip() or not opening:
            # A new time alone does not end a sentence. A new speaker does, which `join_turns` sees to.
            text = f"{line.text.rstrip()} " if time and not speaker and label is not _CHAT else line.text
            continues = not line.label and (line.continues or bool(opening))
            place, opening = {"speaker": unicodedata.normalize("NFC", speaker), "time": time} | line.place, ""
            yield replace(line, text=text, place=place, continues=continues)


def join_turns(passages: Iterable[Passage]) -> Iterator[Passage]:
    """End a sentence where the speaker changes, unless a listener only says "Mhm". That follows the turn."""
    turn, asides = list[Passage](), list[Passage]()
    for speaker, group in groupby(passages, lambda passage: passage.place.get("speaker")):
        first, *rest = group
        said = [replace(first, continues=False), *rest]
        while turn and not turn[-1].text.strip() and turn[-1].continues:
            turn.pop()
        if asides and speaker == turn[0].place["speaker"]:
            turn[-1] = replace(turn[-1], text=f"{turn[-1].text.rstrip()} ")
            turn += [replace(first, continues=True), *rest]
        elif turn and not _STOP.search(turn[-1].text) and _BACKCHANNEL.fullmatch(_words(said)):
            asides += said
        else:
            yield from turn + asides
            turn, asides = said, []
    yield from turn + asides


def _words(turn: list[Passage]) -> str:
    return " ".join(passage.text[passage.label :] for passage in turn).strip()


def has_line_numbers(lines: Sequence[str]) -> bool:
    """Say whether the lines are numbered in the margin, as in a deposition."""
    numbers = [int(found[1]) for found in map(_LINE_NUMBER.match, lines) if found]
    steps = sum(after == before + 1 for before, after in pairwise(numbers))
    return steps >= max(4, 0.4 * sum(bool(line.strip()) for line in lines))


def without_line_numbers(lines: Iterable[Passage]) -> Iterator[Passage]:
    """Drop the numbers, the double spacing and the pages' heads. Footnotes wait for the sentence to end."""
    last, unnumbered, notes = 0, list[Passage](), list[Passage]()
    for line in lines:
        found = _LINE_NUMBER.match(line.text)
        if not found or (last and int(found[1]) not in (1, last + 1)):
            unnumbered += [line] if line.text.strip() else []
            continue
        if found[1] != "1" or not last:
            yield from unnumbered
        elif len(_words(unnumbered).split()) > _LONGEST_HEAD or _STOP.search(_words(unnumbered)):
            notes += unnumbered
        last, unnumbered, line = int(found[1]), [], line.without(found.end())
        if text := re.sub(
            rf"(?:^|\s\s){_CLOCK}$", "", line.text.rstrip()
        ).rstrip():  # A video's time may follow.
            yield replace(line, text=text + (" " if len(text) > 30 else "\n"))
        if _STOP.search(text):
            yield from notes
            notes = []
    yield from notes + unnumbered


def split_speech(text: str) -> Iterator[Sentence]:
    """Split speech at its stops. Automatic captions have none, and are cut where sentences often begin."""
    words = list(re.finditer(r"\S+", text))
    if len(words) <= _MOST_WORDS or len(re.findall(r"[.!?]\W*\s|\n", f"{text} ")) > len(words) // 100:
        yield from split_text(text)
        return
    warn(
        "Some speech has no punctuation, so the ends of its sentences are guessed, and counts and rates are "
        "rough. For better ones, use a transcript with punctuation, such as Whisper's."
    )
    first = 0
    for at, word in enumerate(words):
        piece = text[words[first].start() : word.start()]
        opener = _OPENER.match(text, word.start())
        # A condition must stay with its outcome, whichever comes first.
        is_half = piece.lower().startswith("if ") != bool(_OUTCOME.search(piece))
        waits = is_half and (piece.lower().startswith("if ") or (opener and opener[0].lower() == "if"))
        if at - first >= _MOST_WORDS or (opener and at - first >= _FEWEST_WORDS and not waits):
            yield Sentence(piece.rstrip(), words[first].start(), 1)
            first = at
    yield Sentence(text[words[first].start() :].rstrip(), words[first].start(), 1)
