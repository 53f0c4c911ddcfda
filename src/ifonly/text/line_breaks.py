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

from ifonly.text.boundaries import (
    CLOSERS,
    EDITORS_NOTE,
    FIRST_WORD,
    I_WOULD,
    ITEM_NUMBER,
    LEADING_ABBREVIATION,
    SMILEY,
)

_WIDTH_WINDOW = 3  # The text's width is measured on this many lines on each side of a break.
_VOTE_WINDOW = 10  # This many breaks on each side vote.
_LONGEST_GAP = 12  # No page break has more blank lines.
_WIDEST_WRAP = 130  # A longer line is a whole paragraph, unless its sentence plainly goes on.
_USUAL_WRAP = 40  # Shorter lines are often of one length by chance.
_FULL_SHARE = 0.8  # In a proportional font, a full line has at least this share of the longest's characters.
_LIST_VOTE = -2  # The vote of a short line that ends in a stop, above one in lower case.

_STOP = rf"[.!?\u2026][{re.escape(CLOSERS)}]*"
_ENDS_IN_STOP = re.compile(rf"{_STOP}(?: ?\[\d+\]|{EDITORS_NOTE}|(?<!\d\.) ?\d{{1,3}}|\s{SMILEY})?$")
_INNER_STOP = re.compile(rf"{_STOP}\s")
_ABBREVIATED = re.compile(rf"{LEADING_ABBREVIATION}$")
# A line that starts in one of these ways may be a heading, an item of a list or a turn in a chat.
# Examples: "# Costs", "- more seats", "2) Rent", "[10:02] ann: hi" and "Ann: hi".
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
_IF_CLAUSE_ALONE = re.compile(r"(?i)(?!.*\b(?:would|wish)).*\b(?:if|had|were|without|unless)\b")
_I_WOULD = re.compile(I_WOULD)
_NEVER_LAST_WORD = re.compile(
    r"(?:,|-(?<=\w-)|\b(?<![-/#@=])(?:[Tt]he|an?|and|or|but|my|your|our|their|than|[Ii]f|because))$"
)
_RARELY_LAST_WORD = re.compile(
    r"\b(?:of|to|in|on|at|by|for|with|from|as|that|when|which|who|is|was|were|be|been|had|has|have|would"
    r"|could|should|might|his|its|I|we|he|she|they|before|after|against|into|about|until|between|without|during)$"
)
_T = TypeVar("_T")


class _Line:
    """A line with words, and the blank lines and page numbers below it."""

    def __init__(self, given: str) -> None:
        self.given, self.text = given, _strip(given)
        self.gap: list[str] = []
        self.ending, self.indent = self.text[-40:], len(given) - len(given.lstrip())
        # A long link cannot be wrapped, so it says nothing about the width.
        self.width = len(self.text) if " " in self.text else 0
        initial, marker = _INITIAL.search(self.text), _MARKERS.match(self.text[:_WIDEST_WRAP])
        self.initial, self.marker = initial[0] if initial else "", marker and marker.lastgroup
        self.is_abbreviated = self.text.endswith(".") and bool(_ABBREVIATED.search(self.ending))
        self.ends_in_stop = not self.is_abbreviated and bool(_ENDS_IN_STOP.search(self.ending))

    @property
    def has_stop(self) -> bool:
        return self.ends_in_stop or bool(_INNER_STOP.search(self.text))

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


def mark_wrapped_lines(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether a sentence may continue on the next."""
    first_line = None  # The first of the lines that are being joined.
    for line_break, nearby in _with_neighbours(_measure_breaks(_attach_gaps(lines)), _VOTE_WINDOW):
        first_line = first_line or line_break.upper
        continues = _is_wrapped(line_break, first_line, nearby)
        for line in (line_break.upper.given, *line_break.upper.gap):
            yield line, continues
        first_line = first_line if continues else None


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


def _with_neighbours(items: Iterable[_T], window: int) -> Iterator[tuple[_T, deque[_T]]]:
    """Yield each item, with those up to `window` before and after it."""
    nearby: deque[_T] = deque(maxlen=2 * window + 1)
    waiting: deque[_T] = deque()
    for item in items:
        nearby.append(item)
        waiting.append(item)
        if len(waiting) > window:
            yield waiting.popleft(), nearby
    for item in waiting:
        yield item, nearby


def _measure_breaks(lines: Iterable[_Line]) -> Iterator[_Break]:
    paragraph = 0
    for (upper, lower), nearby in _with_neighbours(pairwise(chain(lines, [_Line("")])), _WIDTH_WINDOW):
        # A quotation that is set off by its indent has a width of its own.
        indent = upper.indent if upper.indent == lower.indent and not upper.gap else 0
        widths = sorted([line.width for line, _ in nearby if line.indent >= indent])
        # Ignore one line that is longer than all the others: it has lost a break, or holds a link.
        has_outlier = len(widths) > _WIDTH_WINDOW * 2 and widths[-3] > _FULL_SHARE * widths[-2] > _USUAL_WRAP
        full = _FULL_SHARE * widths[-2 if has_outlier else -1]
        is_full = len(upper.text) + 1 + len(lower.text.partition(" ")[0]) > full
        seems_to_continue = lower.initial.islower() and not upper.ends_in_stop
        if (seems_to_continue and is_full) or (
            not upper.ends_in_stop and _NEVER_LAST_WORD.search(upper.ending)
        ):
            vote = 1
        elif upper.ends_in_stop and lower.initial.islower() and not is_full:
            vote = _LIST_VOTE
        elif upper.gap or not lower.text or (is_full and len(upper.text) <= _WIDEST_WRAP):
            vote = 0
        else:  # Text that was wrapped twice, as in a forwarded mail, has a short line after each long one.
            vote = 0 if seems_to_continue and len(lower.text) > full else -1
        yield _Break(upper, lower, is_full, vote, paragraph)
        paragraph += bool(upper.gap) and not seems_to_continue


def _is_wrapped(line_break: _Break, first_line: _Line, nearby: deque[_Break]) -> bool:
    """Say whether a sentence may continue across a break. `first_line` begins the lines joined so far."""
    upper, lower, is_full = line_break.upper, line_break.lower, line_break.is_full
    if not upper.text or not lower.text or "heading" in (upper.marker, lower.marker):
        return False
    if lower.marker and _opens_item(line_break):
        return False
    if upper.is_abbreviated or (upper is not first_line and line_break.vote > 0 and lower.initial.islower()):
        return True
    votes = sum([near.vote for near in nearby if near.paragraph == line_break.paragraph])
    if upper.ends_in_stop:  # Join the lines, and let boundaries.py decide whether the stop is an end.
        return is_full and votes >= 0 and not _ends_paragraph(line_break, nearby)
    if first_line.marker in ("bullet", "number") and not upper.gap and lower.indent > first_line.indent:
        return True
    if _NEVER_LAST_WORD.search(upper.ending):
        is_set_apart = upper.gap and (
            _OPENS_SENTENCE.match(lower.text) or (not is_full and upper.text[-1] == ",")
        )
        return lower.initial.islower() or not (is_set_apart or _GREETING.fullmatch(upper.text))
    looks_wrapped = is_full and votes > 0
    if upper is first_line and upper.is_title and (not looks_wrapped or _ends_paragraph(line_break, nearby)):
        return False
    if lower.initial.islower():
        return _wraps_before_lower_case(line_break, first_line, nearby, votes)
    return (votes >= 0 or upper is not first_line) and _wraps_before_capital(line_break, first_line, nearby)


def _wraps_before_lower_case(
    line_break: _Break, first_line: _Line, nearby: deque[_Break], votes: int
) -> bool:
    """Tell wrapped prose from answers and posts that begin in lower case."""
    all_votes = sum(near.vote for near in nearby)
    if first_line.initial.islower():  # Answers in lower case may be of one length, but have no stops.
        return max(votes, all_votes) > 0 and any(near.upper.has_stop for near in nearby)
    if all_votes < -_VOTE_WINDOW / 2 or (all_votes <= 0 and any(near.vote == _LIST_VOTE for near in nearby)):
        return votes > 0 and not line_break.upper.gap
    return votes >= 0 or line_break.lower.has_stop


def _wraps_before_capital(line_break: _Break, first_line: _Line, nearby: deque[_Break]) -> bool:
    """Tell a name, a number or an "I" that wrapping moved down from the start of a new item."""
    upper, lower, is_full = line_break.upper, line_break.lower, line_break.is_full
    ends_paragraph, seems_cut_off = (
        _ends_paragraph(line_break, nearby),
        bool(_RARELY_LAST_WORD.search(upper.ending)),
    )
    if _OPENS_SENTENCE.match(lower.text) and not lower.text.isupper():
        return is_full and seems_cut_off and not ends_paragraph
    # An answer may end in "with" too, but a list of answers has no stops.
    is_unfinished = seems_cut_off and any(near.upper.has_stop for near in nearby)
    if is_unfinished or (_I_WOULD.match(lower.text) and _IF_CLAUSE_ALONE.match(upper.text)):
        return is_full or upper.has_stop or not ends_paragraph
    looks_wrapped = sum(near.vote for near in nearby) > 0
    is_running_text = (
        looks_wrapped or upper is not first_line or _INNER_STOP.search(f"{upper.text} {lower.text}")
    )
    # Two lines alone cannot vote.
    is_one_sentence = len(nearby) == 2 and lower.ends_in_stop and upper.text.count(" ") >= 5
    return (
        is_full
        and upper.width <= _WIDEST_WRAP
        and not ends_paragraph
        and bool(is_running_text or is_one_sentence)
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
    if lower.marker == "number":  # It is a footnote after blank lines. After a stop, boundaries.py decides.
        return bool(upper.gap) and not upper.ends_in_stop and not _RARELY_LAST_WORD.search(upper.ending)
    return upper.ends_in_stop


def _ends_paragraph(line_break: _Break, nearby: Iterable[_Break]) -> bool:
    """Say whether blank lines end a paragraph. Those of a page break or of double spacing do not."""
    upper, lower = line_break.upper, line_break.lower
    if not upper.gap:
        return False
    turns_page = "\f" in "".join([upper.given, *upper.gap, lower.given]) or any(map(_strip, upper.gap))
    return not turns_page and sum(near.vote > 0 and bool(near.upper.gap) for near in nearby) < 3
