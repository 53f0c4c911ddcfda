"""Tell a line break inside a sentence from one that ends a paragraph, a heading or an item of a list."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise, takewhile

from ifonly.text.boundaries import CLOSERS, FIRST_WORD, I_WOULD, ITEM_NUMBER, LEADING_ABBREVIATION, SMILEY

_NEARBY = 6  # A break is judged by this many lines on each side.
_LONGEST_GAP = 12  # No page break has more blank lines.
_WIDEST_WRAP = 200  # A longer line is a whole paragraph.
_USUAL_WRAP = 40  # Shorter lines count as wrapped only on further evidence.
_FULL = 0.8  # In a proportional font, full lines differ in length by about this much.

_STOP = rf"[.!?\u2026][{re.escape(CLOSERS)}]*"
_CLOSED = re.compile(rf"{_STOP}(?:\[\d+\]|\s{SMILEY})?$")
_INNER_STOP = re.compile(rf"(?=[.!?\u2026])(?<=\w\w)(?<!^\d\d)(?i:(?<!\b(?:mr|ms|dr|st))(?<!\bmrs)){_STOP}\s")
_LAST_STOP = re.compile(rf"[.!?\u2026:;\u2014-][{re.escape(CLOSERS)}]*$")
_LAST_ITEM_NUMBER = re.compile(rf"{_STOP}\s+[(\[]?{ITEM_NUMBER}[)\]]$")
# A line that starts in one of these ways may be a heading, an item of a list or a turn in a chat.
_MARKERS = re.compile(
    r"(?P<heading>#{1,6}\s)"
    r"|(?P<rule>[\W_]+$)"
    r"|(?P<bullet>[^\w\s\"'\u201c\u2018\u00ab(\[.,;:&$%]{1,3}\s|[-*+](?=[^\W\d])(?!.*\*)|o\s|\[[ xX]?\]\s"
    r"|[\u00b7\u2022\u2023\u2043\u25a0-\u27bf\ue000-\uf8ff])"
    rf"|(?P<number>[(\[]?{ITEM_NUMBER}(?:[)\]]|[.:]\)?\s|\s-\s)|\d+(?:\.\d+)+\s[A-Z])"
    r"|(?P<time>[\[(]?\d{1,4}[:/.-]\d\d?[:/.\d, -]*(?:[AaPp][Mm])?(?:[\])]|\s.{0,30}[:>]\s)|<[^\s<>]+>\s)"
    r"|(?P<speaker>(?:@?[\w.'-]+(?: [A-Z\d][\w.'-]*){0,2})(?: \([^()]{1,20}\))?:\s|@\w+\s)"
)
_PAGE_NUMBER = re.compile(r"[-\u2013\[ ]*(?:[Pp]age )?\d{1,4}(?: of \d{1,4})?[-\u2013\] ]*")
_GREETING = re.compile(r"(?i:dear|hi|hello|hey|thanks|(?:\w+ )?(?:regards|sincerely|wishes))\b[\w .]{0,25},")
_WORD = re.compile(r"[^\W_]")
_LOWER_CASE_WORD = re.compile(r"\b(?!(?:an?|the|and|of|in|on|to|for|at)\s)(?<!['\u2019])[a-z]")
_FIRST_WORD, _I_WOULD = re.compile(FIRST_WORD), re.compile(I_WOULD)
_I = re.compile(r"I\b")
_CONDITION = re.compile(r"(?i)\b(?:if|had|were|without|unless)\b")
_OUTCOME = re.compile(r"(?i)\b(?:would|wish)")
_INITIAL = re.compile(r"\b(?:[A-HJ-Z]|St)\.$")
_ABBREVIATION = re.compile(rf"{LEADING_ABBREVIATION}$|{_INITIAL.pattern}")
# No sentence ends with one of the first words, and few end with one of the second.
_NEEDS_MORE = re.compile(
    r"(?:,|\w-|(?<![\w-])(?:[Tt]he|an?|and|or|but|my|your|our|their|than|[Ii]f|because))$"
)
_WANTS_MORE = re.compile(
    r"(?:[;:\u2014-]|\b(?:of|to|in|on|at|by|for|with|from|as|that|when|which|who|is|was|were|be|been|had|has"
    r"|have|would|could|should|might|his|its|I|we|he|she|they|before|after|against|into|about|until"
    r"|between|without|during))$"
)


@dataclass(slots=True)
class _Line:
    """This is a line with words, and the blank lines and page numbers below it."""

    given: str
    gap: list[str] = field(default_factory=list)
    text: str = field(init=False)
    initial: str = field(init=False)  # This is its first letter or digit.
    marker: str | None = field(init=False)

    def __post_init__(self) -> None:
        self.text = self.given.strip().lstrip("> ")  # A quoted mail has these marks on every line.
        initial, marker = _WORD.search(self.text), _MARKERS.match(self.text[:_WIDEST_WRAP])
        self.initial = initial[0] if initial else ""
        self.marker = marker.lastgroup if marker else None

    @property
    def ending(self) -> str:
        return self.text[-16:]

    @property
    def has_stop(self) -> bool:
        return bool(_LAST_STOP.search(self.ending) or _INNER_STOP.search(self.text))

    @property
    def is_unfinished(self) -> bool:
        return bool(_NEEDS_MORE.search(self.ending) or _WANTS_MORE.search(self.ending))

    @property
    def is_title(self) -> bool:
        return self.initial.isupper() and not _LOWER_CASE_WORD.search(self.text)


def mark_run_ons(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether a sentence may run on from it to the next."""
    remaining = _with_gaps(lines)
    above: list[_Line] = []
    ahead = list(islice(remaining, _NEARBY))
    opening = None  # This is the first of the lines that are being joined.
    while ahead:
        line = ahead.pop(0)
        ahead.extend(islice(remaining, 1))
        opening = opening or line
        runs_on = bool(ahead) and _runs_on(opening, above, line, ahead)
        yield line.given, runs_on
        for blank in line.gap:
            yield blank, runs_on
        above = [] if line.gap and not runs_on else [*above[1 - _NEARBY :], line]
        opening = opening if runs_on else None


def _with_gaps(lines: Iterable[str]) -> Iterator[_Line]:
    line = None
    for given in lines:
        if line and len(line.gap) < _LONGEST_GAP:
            text = given.strip().lstrip("> ")
            if not text or ((line.gap or "\f" in given) and _PAGE_NUMBER.fullmatch(text)):
                line.gap.append(given)
                continue
        if line:
            yield line
        line = _Line(given)
    if line:
        yield line


def _runs_on(opening: _Line, above: list[_Line], line: _Line, ahead: list[_Line]) -> bool:
    """Judge the break between `line` and the first of the lines `ahead`."""
    following = ahead[0]
    if not line.text or not following.text or line.marker == "heading":
        return False
    is_abbreviated = line.text.endswith(".") and bool(_ABBREVIATION.search(line.ending))
    is_closed = not is_abbreviated and bool(_CLOSED.search(line.ending))
    if line.gap and is_closed:
        return False
    if line.marker == "rule" or following.marker in ("heading", "rule"):
        return False
    is_long = len(line.text) >= _USUAL_WRAP and not is_closed and not line.gap
    if is_long and line is not opening and following.initial.islower() and not following.marker:
        return True  # This is the usual case in wrapped prose, and it needs no look at other lines.
    below = [following, *(lower for _, lower in takewhile(_share_paragraph, pairwise(ahead)))]
    paragraph = [*above, line, *below] if _share_paragraph((line, following)) else [*above, line]
    # A long link cannot be wrapped, so it says nothing about the width.
    width = max((len(near.text) for near in paragraph if " " in near.text), default=0)
    is_full = _room_needed(line, following) > _FULL * width and len(line.text) <= _WIDEST_WRAP
    if following.marker and _opens_item(line, following, paragraph, is_full, is_closed):
        return False
    if is_closed:
        return is_full  # The rules for stops decide, as they do within a line.
    if is_abbreviated and _INITIAL.search(line.ending):  # This may end a sentence too, as "U.S." does.
        return following.initial.islower() or (is_full and _share_paragraph((line, following)))
    if is_abbreviated:
        return True
    if not _share_paragraph((line, following)):
        return _crosses_page(opening, line, below, is_full)
    if _turns_page(line, following) and _crosses_page(opening, line, below, is_full):
        return True
    if _LAST_ITEM_NUMBER.search(line.ending):
        return True
    if opening.marker in ("bullet", "number") and not line.gap and _indent(following) > _indent(opening):
        return True
    if _NEEDS_MORE.search(line.ending):
        return not (line is opening and _GREETING.fullmatch(line.text) and following.initial.isupper())
    if following.initial.isupper() and not (line.text.isupper() and following.text.isupper()):
        return is_full and _wraps_before_capital(opening, line, below, paragraph, width)
    if line is opening and above and _continues_list(above[-1], line):
        return False
    return _wraps_before_lower_case(opening, line, below, width, is_full)


def _share_paragraph(pair: tuple[_Line, _Line]) -> bool:
    """Blank lines part paragraphs, unless a page or double spacing accounts for them."""
    upper, lower = pair
    if not upper.gap:
        return True
    return lower.text.lstrip("(")[:1].islower() or _turns_page(upper, lower)


def _turns_page(upper: _Line, lower: _Line) -> bool:
    return "\f" in "".join([upper.given[-3:], *upper.gap, lower.given[:3]])


def _continues_list(upper: _Line, lower: _Line) -> bool:
    """Say whether two lines that were kept apart look like answers in lower case."""
    if upper.marker or lower.marker or lower.is_unfinished:
        return False
    return upper.initial.islower() and (lower.initial.islower() or not upper.has_stop)


def _room_needed(line: _Line, following: _Line) -> int:
    """Measure how long `line` would be with the next word on it."""
    return len(line.text) + 1 + len(following.text.partition(" ")[0])


def _opens_item(
    line: _Line, following: _Line, paragraph: list[_Line], is_full: bool, is_closed: bool
) -> bool:
    """Tell a list's marker from a dash, a number or a colon that wrapping moved to the start of a line."""
    if line.ending.endswith(":") or sum(near.marker == following.marker for near in paragraph) > 1:
        return True
    if not is_full:
        return not (following.marker == "speaker" and following.initial.islower() and line.is_unfinished)
    if following.marker == "bullet":
        return is_closed or following.text[0] not in "-\u2013\u2014"
    return is_closed or (bool(line.gap) and following.marker != "speaker")


def _crosses_page(opening: _Line, line: _Line, below: list[_Line], is_full: bool) -> bool:
    """Decide whether a sentence goes on after blank lines, though not in lower case."""
    following = below[0]
    if line is opening and (line.text.count(" ") < 3 or line.is_title):
        return False
    if line.text[-1] in ":;-\u2014" or _FIRST_WORD.match(following.text) or following.text.isupper():
        return False
    # A quotation is often set apart from the words that lead to it.
    if following.text[0] in "\"'\u201c\u2018" or not any(near.has_stop for near in below):
        return False
    if _completes_condition(line, following):
        return True
    if line.is_unfinished:
        return is_full or not line.text.endswith(",")
    is_prose = line is not opening or line.has_stop
    return is_prose and is_full and len(line.text) >= _USUAL_WRAP * _FULL and line.text[-1].isalnum()


def _completes_condition(line: _Line, following: _Line) -> bool:
    is_waiting = _CONDITION.search(line.text) and not _OUTCOME.search(line.text)
    return bool(is_waiting and _I_WOULD.match(following.text))


def _wraps_before_capital(
    opening: _Line, line: _Line, below: list[_Line], paragraph: list[_Line], width: int
) -> bool:
    """Tell a name or an "I" that wrapping moved down from the start of a new item."""
    following = below[0]
    wants_more = bool(_WANTS_MORE.search(line.ending))
    is_prose = line is not opening or line.has_stop
    if _FIRST_WORD.match(following.text.lstrip("\"'\u201c\u2018")):
        return wants_more and is_prose
    if _completes_condition(line, following) and not _CONDITION.search(following.text):
        return True
    if not _reaches_stop(below, _FULL * width):
        return False
    if wants_more or (is_prose and line is not opening):
        return True
    if line.is_title:
        return False
    # In a list every line has a capital; in wrapped prose few have.
    if any(near.initial.islower() or _INNER_STOP.search(near.text) for near in paragraph):
        return _room_needed(line, following) > width or (is_prose and width >= _USUAL_WRAP)
    is_alone = line.marker is not None or (len(paragraph) == 2 and not _I.match(following.text))
    is_clause = is_alone and line.text.count(" ") >= 5
    return (is_prose or is_clause) and _room_needed(line, following) > width


def _wraps_before_lower_case(
    opening: _Line, line: _Line, below: list[_Line], width: int, is_full: bool
) -> bool:
    """Tell wrapped prose from answers, chat and other lines that begin in lower case."""
    following = below[0]
    if _turns_page(line, following) and following.initial.islower() and opening.initial.isupper():
        return True
    if line is opening and line.is_title and (line.gap or not is_full):
        return False
    has_capital = opening.initial.isupper() or opening.marker is not None
    if has_capital or line.has_stop or (line is not opening and is_full):
        # Text with capitals and stops may be wrapped unevenly, as subtitles and forwarded mails are.
        is_phrase = line is not opening or line.text.count(" ") >= 2 or (is_full and not line.gap)
        if is_phrase and following.initial.islower() and _reaches_stop_unevenly(below, width):
            return not line.text.endswith(":") or is_full
        is_wide = width >= _USUAL_WRAP or line is not opening or len(below) == _NEARBY
        return is_full and (
            _reaches_stop(below, _FULL * width) or (is_wide and _are_full(below, _FULL * width))
        )
    # Without capitals, only even lines that lead to a stop tell wrapped text from a list.
    if _WANTS_MORE.search(line.ending):
        return is_full and _reaches_stop(below, _FULL * width)
    is_wide = width >= _USUAL_WRAP or len(below) > 2 or any(_INNER_STOP.search(near.text) for near in below)
    return is_wide and _room_needed(line, following) > width and _reaches_stop(below, width)


def _indent(line: _Line) -> int:
    return len(line.given) - len(line.given.lstrip())


def _are_full(lines: list[_Line], width: float) -> bool:
    return all(_room_needed(upper, lower) > width for upper, lower in pairwise(lines))


def _reaches_stop(lines: list[_Line], width: float) -> bool:
    """Say whether full lines lead to a stop, or go on out of sight as the clauses of a long sentence."""
    for count, line in enumerate(lines, start=1):
        if line.has_stop:
            return _are_full(lines[:count], width)
    has_clauses = any("," in line.text or _NEEDS_MORE.search(line.ending) for line in lines)
    is_lower_case = sum(line.initial.islower() for line in lines) > len(lines) / 2
    return len(lines) == _NEARBY and has_clauses and is_lower_case and _are_full(lines, width)


def _reaches_stop_unevenly(lines: list[_Line], width: int) -> bool:
    """Say whether lines of any length lead to a stop, without looking like a list on the way."""
    for upper, lower in pairwise(lines):
        if upper.has_stop:
            return True
        is_short = not upper.is_unfinished and _room_needed(upper, lower) <= _FULL * width
        if lower.marker or (
            is_short and (lower.initial.isupper() or len(upper.text + lower.text) < width / 2)
        ):
            return False
    return lines[-1].has_stop
