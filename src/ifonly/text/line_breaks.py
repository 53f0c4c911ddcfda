"""Tell a line break inside a sentence from one that ends a paragraph, a heading, an item or a post.

In wrapped prose, a line is broken only when it is full. So the breaks nearby vote on whether the text is
wrapped, and each break is then judged by the words on its two sides.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import TypeVar

from ifonly.text.boundaries import CLOSERS, FIRST_WORD, I_WOULD, ITEM_NUMBER, LEADING_ABBREVIATION, SMILEY

_MEASURED, _VOTING = 3, 10  # So many lines on each side give the width, and vote.
_LONGEST_GAP = 12  # No page break has more blank lines.
_WIDEST_WRAP = 130  # A longer line is a whole paragraph, unless its sentence plainly goes on.
_USUAL_WRAP = 40  # Shorter lines are often of one length by chance.
_FULL = 0.8  # In a proportional font, full lines differ in length by about this much.
_PLAIN_LIST = -2  # The vote of a short line that ends in a stop, above one in lower case.

_STOP = rf"[.!?\u2026][{re.escape(CLOSERS)}]*"
_CLOSED = re.compile(rf"{_STOP}(?: ?\[\d+\]|(?<!\d\.) ?\d{{1,3}}|\s{SMILEY})?$")
_INNER_STOP = re.compile(rf"{_STOP}\s")
_ABBREVIATED = re.compile(rf"{LEADING_ABBREVIATION}$")
# A line that starts in one of these ways may be a heading, an item of a list or a turn in a chat.
_MARKERS = re.compile(
    r"(?P<heading>#{1,6}\s|[\W_]+$)"
    r"|(?P<bullet>[^\w\s\"'\u201c\u2018\u00ab(\[.,;:&$%\u00a7\u00b6]{1,3}\s|[-*+](?=[^\W\d])(?!.*\*)|o\s"
    r"|\[[ xX]?\]\s|[\u00b7\u2022\u2023\u2043\u25a0-\u27bf\ue000-\uf8ff])"
    rf"|(?P<number>(?!v\.)[(\[]?{ITEM_NUMBER}(?:[)\]]\s|[.:]\)?\s|\s-\s)|\d+(?:\.\d+)+\s[A-Z])"
    r"|(?P<time>[\[(]?\d{1,4}[:/.-]\d\d?[:/.\d, -]*(?:[AaPp]\.?[Mm]\.?)?(?:\]|\s.{0,30}[:>]\s)|<[^\s<>]+>\s)"
    r"|(?P<speaker>(?:@?[\w.'-]+(?: [A-Z\d][\w.'-]*){0,2})(?: \([^()]{1,20}\))?:\s|@\w+\s)"
)
_PAGE_NUMBER = re.compile(r"[-\u2013\[ ]*(?:[Pp]age )?\d{1,4}(?: of \d{1,4})?[-\u2013\] ]*")
_GREETING = re.compile(r"(?i:dear|hi|hello|hey|thanks|(?:\w+ )?(?:regards|sincerely|wishes))\b[\w .]{0,25},")
_INITIAL = re.compile(r"[^\W_]|$")
_LOWER_CASE_WORD = re.compile(r"\b(?!(?:an?|the|and|of|in|on|to|for|at)\s)(?<!['\u2019])[a-z]")
_OPENS_SENTENCE = re.compile(rf"\W*{FIRST_WORD}")
_OPEN_CONDITION = re.compile(r"(?i)(?!.*\b(?:would|wish)).*\b(?:if|had|were|without|unless)\b")
_OUTCOME = re.compile(I_WOULD)
# No sentence ends with one of the first words, and few end with one of the second.
_NEEDS_MORE = re.compile(
    r"(?:,|-(?<=\w-)|\b(?<![-/#@=])(?:[Tt]he|an?|and|or|but|my|your|our|their|than|[Ii]f|because))$"
)
_WANTS_MORE = re.compile(
    r"\b(?:of|to|in|on|at|by|for|with|from|as|that|when|which|who|is|was|were|be|been|had|has|have|would"
    r"|could|should|might|his|its|I|we|he|she|they|before|after|against|into|about|until|between|without|during)$"
)
_T = TypeVar("_T")


class _Line:
    """A line with words, and the blank lines and page numbers below it."""

    def __init__(self, given: str) -> None:
        self.given, self.text = given, _strip(given)
        self.gap: list[str] = []
        self.ending, self.indent = self.text[-16:], len(given) - len(given.lstrip())
        # A long link cannot be wrapped, so it says nothing about the width.
        self.width = len(self.text) if " " in self.text else 0
        initial, marker = _INITIAL.search(self.text), _MARKERS.match(self.text[:_WIDEST_WRAP])
        self.initial, self.marker = initial[0] if initial else "", marker and marker.lastgroup
        self.is_abbreviated = self.text.endswith(".") and bool(_ABBREVIATED.search(self.ending))
        self.is_closed = not self.is_abbreviated and bool(_CLOSED.search(self.ending))

    @property
    def has_stop(self) -> bool:
        return self.is_closed or bool(_INNER_STOP.search(self.text))

    @property
    def is_title(self) -> bool:
        return self.initial.isupper() and not _LOWER_CASE_WORD.search(self.text) and not self.text.isupper()


@dataclass(slots=True)
class _Break:
    upper: _Line
    lower: _Line
    is_full: bool  # The next word would hardly have fitted on the upper line.
    vote: int  # Above 0, it looks like wrapping. Below 0, it looks like the end of an item.
    paragraph: int


def mark_run_ons(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether a sentence may run on from it to the next."""
    opening = None  # The first of the lines that are being joined.
    for line_break, nearby in _with_neighbours(_measure_breaks(_attach_gaps(lines)), _VOTING):
        opening = opening or line_break.upper
        runs_on = _runs_on(line_break, opening, nearby)
        for line in (line_break.upper.given, *line_break.upper.gap):
            yield line, runs_on
        opening = opening if runs_on else None


def _strip(line: str) -> str:
    return line.strip().lstrip("> ")  # A quoted mail has these marks on every line.


def _attach_gaps(lines: Iterable[str]) -> Iterator[_Line]:
    line = None
    for given in lines:
        if line and len(line.gap) < _LONGEST_GAP:
            text = _strip(given)
            if not text or ((line.gap or "\f" in given) and _PAGE_NUMBER.fullmatch(text)):
                line.gap.append(given)
                continue
        if line:
            yield line
        line = _Line(given)
    if line:
        yield line


def _with_neighbours(items: Iterable[_T], reach: int) -> Iterator[tuple[_T, deque[_T]]]:
    """Yield each item, with those up to `reach` before and after it."""
    nearby: deque[_T] = deque(maxlen=2 * reach + 1)
    waiting: deque[_T] = deque()
    for item in items:
        nearby.append(item)
        waiting.append(item)
        if len(waiting) > reach:
            yield waiting.popleft(), nearby
    for item in waiting:
        yield item, nearby


def _measure_breaks(lines: Iterable[_Line]) -> Iterator[_Break]:
    paragraph = 0
    for (upper, lower), nearby in _with_neighbours(pairwise(chain(lines, [_Line("")])), _MEASURED):
        # A quotation that is set off by its indent has a width of its own.
        indent = upper.indent if upper.indent == lower.indent and not upper.gap else 0
        widths = sorted([line.width for line, _ in nearby if line.indent >= indent])
        # Among lines of one width, a longer one has lost a break, or holds a link.
        is_stray = len(widths) > _MEASURED * 2 and widths[-3] > _FULL * widths[-2] > _USUAL_WRAP
        full = _FULL * widths[-2 if is_stray else -1]
        is_full = len(upper.text) + 1 + len(lower.text.partition(" ")[0]) > full
        goes_on = lower.initial.islower() and not upper.is_closed
        if (goes_on and is_full) or (not upper.is_closed and _NEEDS_MORE.search(upper.ending)):
            vote = 1
        elif upper.is_closed and lower.initial.islower() and not is_full:
            vote = _PLAIN_LIST
        elif upper.gap or not lower.text or (is_full and len(upper.text) <= _WIDEST_WRAP):
            vote = 0
        else:  # Text that was wrapped twice, as in a forwarded mail, has a short line after each long one.
            vote = 0 if goes_on and len(lower.text) > full else -1
        yield _Break(upper, lower, is_full, vote, paragraph)
        paragraph += bool(upper.gap) and not goes_on


def _runs_on(line_break: _Break, opening: _Line, nearby: deque[_Break]) -> bool:
    upper, lower, is_full = line_break.upper, line_break.lower, line_break.is_full
    if not upper.text or not lower.text or "heading" in (upper.marker, lower.marker):
        return False
    if lower.marker and _opens_item(line_break):
        return False
    if upper.is_abbreviated or (upper is not opening and line_break.vote > 0 and lower.initial.islower()):
        return True
    votes = sum([near.vote for near in nearby if near.paragraph == line_break.paragraph])
    if upper.is_closed:  # The rules for stops decide, as they do within a line.
        return is_full and votes >= 0 and not _ends_paragraph(line_break, nearby)
    if opening.marker in ("bullet", "number") and not upper.gap and lower.indent > opening.indent:
        return True
    if _NEEDS_MORE.search(upper.ending):
        is_set_apart = upper.gap and (
            _OPENS_SENTENCE.match(lower.text) or (not is_full and upper.text[-1] == ",")
        )
        return lower.initial.islower() or not (is_set_apart or _GREETING.fullmatch(upper.text))
    is_wrapped = is_full and votes > 0
    if upper is opening and upper.is_title and (not is_wrapped or _ends_paragraph(line_break, nearby)):
        return False
    if lower.initial.islower():
        return _wraps_before_lower_case(line_break, opening, nearby, votes)
    return (votes >= 0 or upper is not opening) and _wraps_before_capital(line_break, opening, nearby)


def _wraps_before_lower_case(line_break: _Break, opening: _Line, nearby: deque[_Break], votes: int) -> bool:
    """Tell wrapped prose from answers and posts that begin in lower case."""
    all_votes = sum(near.vote for near in nearby)
    if opening.initial.islower():  # Answers in lower case may be of one length, but have no stops.
        return max(votes, all_votes) > 0 and any(near.upper.has_stop for near in nearby)
    if all_votes < -_VOTING / 2 or (all_votes <= 0 and any(near.vote == _PLAIN_LIST for near in nearby)):
        return votes > 0 and not line_break.upper.gap
    return votes >= 0 or line_break.lower.has_stop


def _wraps_before_capital(line_break: _Break, opening: _Line, nearby: deque[_Break]) -> bool:
    """Tell a name, a number or an "I" that wrapping moved down from the start of a new item."""
    upper, lower, is_full = line_break.upper, line_break.lower, line_break.is_full
    ends_paragraph, wants_more = _ends_paragraph(line_break, nearby), bool(_WANTS_MORE.search(upper.ending))
    if _OPENS_SENTENCE.match(lower.text) and not lower.text.isupper():
        return is_full and wants_more and not ends_paragraph
    # An answer may end in "with" too, but a list of answers has no stops.
    is_unfinished = wants_more and any(near.upper.has_stop for near in nearby)
    if is_unfinished or (_OUTCOME.match(lower.text) and _OPEN_CONDITION.match(upper.text)):
        return is_full or upper.has_stop or not ends_paragraph
    is_wrapped = sum(near.vote for near in nearby) > 0
    is_prose = is_wrapped or upper is not opening or _INNER_STOP.search(f"{upper.text} {lower.text}")
    # Two lines alone cannot vote.
    is_one_sentence = len(nearby) == 2 and lower.is_closed and upper.text.count(" ") >= 5
    return (
        is_full and upper.width <= _WIDEST_WRAP and not ends_paragraph and bool(is_prose or is_one_sentence)
    )


def _opens_item(line_break: _Break) -> bool:
    """Tell a list's marker from a dash, a number or a colon that wrapping moved to the start of a line."""
    upper, lower = line_break.upper, line_break.lower
    if upper.text.endswith(":") or not line_break.is_full:
        return True
    if lower.marker == "bullet" and lower.text[0] not in "-\u2013\u2014":
        return True
    if lower.marker == upper.marker:
        return True
    if lower.marker == "number":  # After a stop, the rules for stops decide. A footnote follows blank lines.
        return bool(upper.gap) and not upper.is_closed and not _WANTS_MORE.search(upper.ending)
    return upper.is_closed


def _ends_paragraph(line_break: _Break, nearby: Iterable[_Break]) -> bool:
    """Blank lines part paragraphs, unless a new page or double spacing accounts for them."""
    upper, lower = line_break.upper, line_break.lower
    if not upper.gap:
        return False
    turns_page = "\f" in "".join([upper.given, *upper.gap, lower.given]) or any(map(_strip, upper.gap))
    return not turns_page and sum(near.vote > 0 and bool(near.upper.gap) for near in nearby) < 3
