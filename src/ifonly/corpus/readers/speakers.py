"""Decide once for a document whether it is a transcript and who speaks, and take the labels out of its text.

A label is what begins a turn: a name, a time, or both.
"""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, takewhile
from statistics import mode

from ifonly.corpus.readers.passages import Passage
from ifonly.corpus.readers.transcripts import CLOCK, join_turns
from ifonly.text.prose import is_conversational

_DATE = r"\d{1,4}[./-]\d\d?[./-]\d{1,4}"
_TIME = rf"[\[(]?(?P<time>(?:{_DATE},? )?{CLOCK})(?: ?(?:-->|[-\u2013]) ?{CLOCK})?[\])]?"
_LETTERS = r"[\w\u0300-\u036f.'\u2019-]*"
# Guides and reports open their paragraphs with these, as in "Example 2: ...", and nobody is called so.
_PARAGRAPH_TITLE = (
    "(?i:note|nb|example|warning|caution|tip|hint|important|remark|source|figure|table|step|exercise|problem"
    "|solution|definition|proof|summary|result|conclusion|finding|recommendation|action|update|edit|pro|con"
    r"|background|objective|method|abstract|title|subject|date|time|place|location)s?(?: [\d.]+)?:"
)
# "Ann Lee", "Speaker 2" or "Ann (host)". The hour of "Ann 1:00:14" is no part of the name.
_NAME = (
    rf"(?!{_PARAGRAPH_TITLE}|Q\s+[A-Z])\[?(?P<speaker>[^\W\da-z]{_LETTERS}"
    rf"(?:,?[ \xa0](?!\d+:\d)(?:[^\Wa-z]{_LETTERS}|van|von|de|der)){{0,3}}?(?: \([^()\d]{{1,30}}\))?)\]?"
)
# This may follow a full name, as in "Ann Lee, Head of Sales, Acme & Co.:".
_JOB_TITLE = rf"(?:,| --?| [\u2013\u2014])(?:,? (?:[A-Z&]{_LETTERS}|of|and|for|the)){{1,12}}"
_CHAT_LABEL = re.compile(  # "[3/4/24, 7:02 PM] Ann: "
    rf"\u200e?\[?(?P<time>{_DATE},? {CLOCK}|{CLOCK}, {_DATE})(?:\]| -) (?:(?P<speaker>[^:]{{1,40}}):\s)?"
)
_TIMED_LABELS = [
    _CHAT_LABEL,
    # "[00:03] Ann: ", or a time alone
    re.compile(rf"\s*{_TIME}(?:[\s-]+(?:From )?<?{_NAME}(?: to [^:]+)? ?[:>]\s+|\s*$|(?<=[\])])\s+)"),
    re.compile(rf"\s*{_NAME}[\s,:|\u2014-]+{_TIME}(?::?\s*$|(?:(?<=[\])]):?|:)\s+)"),  # "Ann  0:03"
    re.compile(rf"\s*{_TIME}\s+{_NAME}\s*$"),  # "00:00:03 Ann"
]
SPEAKER_LABEL = re.compile(  # "Ann: " or "Q. "
    rf"\s*(?:(?P<full_name>(?=[^\s,:]+ ))?{_NAME}(?(full_name)(?:{_JOB_TITLE})?):(?:\s+|$)"
    r"|(?P<side>[QA])(?:\.\s+|\s\s+|\t|(?<=Q) (?=[A-Z])))"
)
_UNTIMED_LABELS = [
    SPEAKER_LABEL,
    re.compile(  # "Senator Lee. Thank you."
        r"\s*(?P<speaker>The Chair\w*|(?:(?:Mrs?|Ms|Dr)\.|Chair\w*|Senator|Secretary|General|Admiral|Judge)"
        r"(?: [A-Z][\w'\u2019-]+){1,2})(?: \[\w+\])?\.\s+(?=\S)"
    ),
    re.compile(rf"\s*(?=\[){_NAME}(?<=\])\s+(?=\S)"),  # "[P1] It was far."
]
_NAME_ALONE = re.compile(rf"{_NAME}(?<!\.)\s*$")
_FIELD_VALUE = re.compile(r"[A-Z\d]\S*(?: \S+){0,4}(?<![,.!?\u2026\u2014\"\u201d)\]-])")  # "Staff reporter"
_WRAPPED_LINE = re.compile(r".{50,130}[a-z,]")  # A full line that ends within a sentence.
_LONGEST_TURN = 30  # Where no paragraph ends, the last turn is taken to have this many lines.


class TranscriptWarning(UserWarning):
    """This says whether a document with labels was read as a transcript, so that the user can check."""


@dataclass(frozen=True)
class Labels:
    """The lines at the start of a document that begin with one kind of label."""

    pattern: re.Pattern[str]
    found: dict[int, re.Match[str]]  # by line
    recurring: dict[int, re.Match[str]]  # Those whose name is used more than once.


def find_labels(head: Sequence[Passage], name: str) -> Labels | None:
    """Decide from a document's first lines whether it is a transcript, and tell the user."""
    timed = max((_match_lines(pattern, head) for pattern in _TIMED_LABELS), key=lambda each: len(each.found))
    untimed = [_match_lines(pattern, head) for pattern in _UNTIMED_LABELS]
    if _is_frequent(timed.found, head) or _has_long_turns(timed.found, head):
        labels: Labels | None = replace(timed, recurring=untimed[0].recurring)  # Names may be below times.
    else:
        labels = next((each for each in untimed if _is_exchange(each, head)), None)
    counts = Counter(filter(None, map(_name_in, (labels.found if labels else untimed[0].recurring).values())))
    names = ", ".join(repr(speaker) for speaker, _ in counts.most_common(5))
    if labels:
        decision = "is read as a transcript" + (f". Its speakers include {names}" if names else "")
    else:
        decision = f"is not read as a transcript, so labels such as {names} stay in its text"
    if labels or len(counts) > 1:
        warnings.warn(f"{name} {decision}.", TranscriptWarning, stacklevel=2)
    return labels


def _match_lines(pattern: re.Pattern[str], lines: Sequence[Passage]) -> Labels:
    found = {at: label for at, line in enumerate(lines) if (label := pattern.match(line.text))}
    counts = Counter(map(_name_in, found.values()))
    return Labels(pattern, found, {at: label for at, label in found.items() if counts[_name_in(label)] > 1})


def _name_in(label: re.Match[str]) -> str:
    name = label["speaker"] or label.groupdict().get("side") or ""
    return unicodedata.normalize("NFC", name.replace("\xa0", " "))


def _is_exchange(labels: Labels, lines: Sequence[Passage]) -> bool:
    """Say whether a text consists of turns. A court's opinion only quotes some, and a form has fields."""
    turns, names = labels.recurring, set(map(_name_in, labels.found.values()))
    is_form = sum(map(_is_field, turns.values())) > len(turns) / 2
    if is_form or len(names) < 2 or len(turns) < len(labels.found) / 2:
        return False
    is_dialogue = _is_frequent(turns, lines) and _share_of_words(lines, min(turns), max(labels.found)) > 0.5
    return is_dialogue or _has_long_turns(turns, lines)


def _is_field(label: re.Match[str]) -> bool:
    """Say whether a label is followed by a value and not by speech, as in "Byline: Staff reporter"."""
    value = label.string[label.end() :].strip()
    return bool(_FIELD_VALUE.fullmatch(value)) and not is_conversational(value)


def _is_frequent(turns: dict[int, re.Match[str]], lines: Sequence[Passage]) -> bool:
    return len(turns) >= max(2, sum(bool(line.text.strip()) for line in lines) / 10)


def _has_long_turns(turns: dict[int, re.Match[str]], lines: Sequence[Passage]) -> bool:
    """Say whether speakers alternate from the start of a text, however seldom. "A." may be a heading."""
    if sum(one != other for one, other in pairwise(map(_name_in, turns.values()))) < max(3, len(turns) / 2):
        return False
    starts = [at for at, label in turns.items() if _name_in(label) != "A"]
    begins_at_start = _share_of_words(lines, starts[0], len(lines)) > 0.95
    return begins_at_start and _share_of_words(lines, starts[0], starts[-1]) > 0.5


def _share_of_words(lines: Sequence[Passage], first: int, last: int) -> float:
    """Measure the text from line `first` to the end of the paragraph that has line `last`."""
    rest = takewhile(
        lambda line: line.continues and line.text.strip(), lines[last + 1 : last + _LONGEST_TURN]
    )
    words = [len(line.text.split()) for line in lines]
    return sum(words[first : last + 1 + len(list(rest))]) / sum(words)


def _form_of(label: re.Match[str]) -> tuple[bool, bool]:
    """Say whether words follow a label on its line, and whether they begin in lower case."""
    words = label.string[label.end() :].strip()
    return bool(words), words[:1].islower()


def with_speakers(lines: Iterable[Passage], labels: Labels, is_joined: bool) -> Iterator[Passage]:
    """Move each turn's label out of the text, and into the `speaker` and `time` of its lines."""
    turns = _label_lines(lines, labels)
    if not is_joined:
        return (replace(line, continues=False) for line in turns)
    return turns if labels.pattern is _CHAT_LABEL else join_turns(turns)


def _label_lines(lines: Iterable[Passage], labels: Labels) -> Iterator[Passage]:
    speakers = set(map(_name_in, labels.recurring.values()))
    usual_form = mode([*map(_form_of, labels.recurring.values()), (True, False)])
    are_in_capitals, is_chat = all(map(str.isupper, speakers)), labels.pattern is _CHAT_LABEL

    def begins_turn(label: re.Match[str], above: str) -> bool:
        """Accept a new name only where a turn can begin, and in the form that the other labels have."""
        name = _name_in(label)
        if label.re not in _UNTIMED_LABELS or name in speakers:
            return True
        has_usual_form = _form_of(label) == usual_form and (name.isupper() or not are_in_capitals)
        is_surely_a_name = are_in_capitals and " " in name  # "MR. LEE"
        is_doubtful = _is_field(label) or _WRAPPED_LINE.fullmatch(above.strip())
        return has_usual_form and (is_surely_a_name or not is_doubtful)

    speaker, time, pending = "", "", ""  # `pending` is a label whose words have yet to come.
    for above, line in pairwise(chain([Passage("", {})], lines)):
        patterns = [labels.pattern]
        if pending and re.fullmatch(_TIME, pending.strip()):
            # A time on a line of its own may have a name below it. Teams writes that without a colon.
            patterns += [SPEAKER_LABEL, _NAME_ALONE] if "-->" in pending else [SPEAKER_LABEL]
        label = next(filter(None, (pattern.match(line.text) for pattern in patterns)), None)
        if label and begins_turn(label, above.text if line.continues else ""):
            parts, pending = label.groupdict(), label[0]
            speaker, time = _name_in(label) or ("" if is_chat else speaker), parts.get("time") or time
            speakers.add(speaker)
            stays_in_text = is_chat or (parts.get("side") and "." in pending)
            line = replace(line, label_length=label.end()) if stays_in_text else line.without(label.end())
        if line.text[line.label_length :].strip() or not pending:
            # A new time alone does not end a sentence. A new speaker does, in `join_turns`.
            text = f"{line.text.rstrip()} " if time and not speaker and not is_chat else line.text
            continues = not line.label_length and (line.continues or bool(pending))
            place, pending = {"speaker": speaker, "time": time} | line.place, ""
            yield replace(line, text=text, place=place, continues=continues)
