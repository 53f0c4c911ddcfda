"""Join a PDF's lines into paragraphs, in the order of their drawing, unless there is evidence of a break."""

import math
import re
import warnings
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median
from typing import IO

from ifonly.corpus.readers.passages import Passage
from ifonly.corpus.readers.pdf_lines import Line, read_pages
from ifonly.errors import InputWarning
from ifonly.tables.sources import read_whole, warn

_BULLET = re.compile(r"[\u2022\u25a0-\u25ff\ue000-\uf8ff]\s*|\ufffd\s+")
_ITEM = re.compile(r"(?!v\.)\(?(?:\d{1,2}|[a-z]|[ivx]+)[.)] |[-\u2013*] |[QA]\. ")  # "(a) The", "Q. Why"
_CAPTION = re.compile(r"(?i:table|figure|fig\.) [\dIVX.]+(?:[:.]| [A-Z]|$)")  # "Table 2: Homes visited"
_LEADER = re.compile(r"(?:\. ?){6}")  # "Costs . . . . . . 7", in a table of contents
_NOTE_NUMBER = re.compile(r"(?:\d{1,3}\.?|[*\u2020\u2021]) ?(?=[A-Z][a-z ]|[\u201c\"])")  # "7 See above."
_PAGE_NUMBER = re.compile(r"\W*(?:[Pp]age )?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|/) ?\d+)?[-\u2013\] ]*")
_KEEPS_HYPHEN = re.compile(r"well|self|non|half|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|\d+")
_MOST_PASSED = 1000  # A sentence may pass this many cells, labels and footnotes.


class RunningHeadWarning(InputWarning):
    """Running heads were left out. That is usual, so the terminal counts it apart from other warnings."""


def pdf_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    """Yield each line, paragraph by paragraph. The footnotes come last, as in a Word file."""
    pages = _without_running_heads(read_pages(read_whole(stream, name), name), name)
    if index := [page[0].page for page in pages if _is_word_index(page)]:
        warn(f"{name}: pages of a word index were left out: {len(index):,}, from page {index[0]} on.")
    pages = [page for page in pages if not _is_word_index(page)]
    lines = [line for page in pages for line in page]
    compounds = {word for line in lines for word in re.findall(r"(?=\b(\w+-\w+))", line.text.lower())}
    body_size = median([line.size for line in lines for _ in line.text.split()] or [0])
    for page in pages:
        _mark_lines(page, body_size)
    for paragraph in sorted(_paragraphs(lines, body_size), key=lambda lines: lines[0].is_note):
        for line, following in zip(paragraph, [*paragraph[1:], None], strict=True):
            text = _end_line(line, following, compounds) if following else f"{line.text}\n"
            yield Passage(text, {"page": line.page}, continues=line is not paragraph[0])


def _is_word_index(page: list[Line]) -> bool:
    """Say whether a page lists a transcript's words by page and line, as in "alarm 12:3 14:25"."""
    text = " ".join(line.text for line in page)
    references = len(re.findall(r"\d:\d", text))
    return references >= 5 and references > 0.7 * len(re.findall(r"[^\W\d]{2,}", text))


def _without_running_heads(pages: list[list[Line]], name: str) -> list[list[Line]]:
    """Drop the rows that are set off at a page's top or foot, if they number it or recur on pages nearby."""
    dropped: dict[int, Line] = {}
    for at, page in enumerate(pages):
        others = (at - 4, at - 2, at - 1, at + 1, at + 2, at + 4)  # A head is on every page, or every other.
        nearby = [line for near in others if 0 <= near < len(pages) for line in pages[near]]
        for is_top in (True, False):
            inwards = sorted(page, key=lambda line: line.y, reverse=is_top)
            rows = [list(row) for _, row in groupby(inwards, lambda line: round(line.y))]
            for depth, (row, inner) in enumerate(pairwise(rows[:5])):
                if not _is_running(row, [line for line in nearby if abs(line.y - row[0].y) < 2], len(pages)):
                    break
                if abs(row[0].y - inner[0].y) > 1.6 * row[0].size:
                    dropped |= {id(line): line for row in rows[: depth + 1] for line in row}
    if heads := [line.text for line in dropped.values() if not _PAGE_NUMBER.fullmatch(line.text)]:
        message = f"{name}: running heads and footers were left out: {len(heads):,}, such as {heads[0]!r}."
        warnings.warn(message, RunningHeadWarning, stacklevel=2)
    return [[line for line in page if id(line) not in dropped] for page in pages]


def _is_running(row: list[Line], at_same_height: list[Line], page_count: int) -> bool:
    # A sentence, such as "A. Yes.", may open two pages by chance.
    has_sentence = any(line.has_stop and line.has_lower_case_word for line in row)
    # "Causes 41" and "42 Consequences" name their sections, and share only their count of the pages.
    if _page_offsets(row) & _page_offsets(at_same_height) and not has_sentence:
        return True
    fewest = 2 if has_sentence and page_count > 2 else 1
    heads = [line for line in row if not _PAGE_NUMBER.fullmatch(line.text)]
    return all(sum(_is_copy(line, other) for other in at_same_height) >= fewest for line in heads)


def _is_copy(line: Line, other: Line) -> bool:
    """Say whether two lines differ only in numbers that count the pages: "Page 1 of 9" and "Page 3 of 9"."""
    ours, theirs = (re.split(r"(\d{1,9})", each.text) for each in (line, other))
    steps = (int(after) - int(before) for before, after in zip(ours[1::2], theirs[1::2], strict=True))
    return ours[::2] == theirs[::2] and all(step in (0, other.page - line.page) for step in steps)


def _page_offsets(lines: list[Line]) -> set[int]:
    return {int(n) - line.page for line in lines for n in re.findall(r"^\d{1,4}\b|\b\d{1,4}$", line.text)}


def _mark_lines(page: list[Line], body_size: float) -> None:
    """Find a page's full lines, and its footnotes. Those have a raised mark, or a number and small type."""
    for at, (line, following) in enumerate(pairwise([*page, *page[-1:]])):
        column = [near.right for near in page[max(0, at - 3) : at + 4] if near.overlaps(line)]
        # What stands above may be a caption across two columns, so the next line's edge counts too.
        is_even = following is not line and abs(following.right - line.right) < 0.2 * line.size
        edge = line.right if is_even or _is_mid_sentence(line, following) else max(column, default=line.right)
        next_word = re.split(r"(?<!\.) ", following.text)[0]  # "Mr. Lee" is often kept on one line.
        needed = (len(next_word) + 4) * (line.right - line.left) / len(line.text)
        has_room = edge - line.right > needed or _LEADER.search(line.text)
        line.is_full = not has_room and edge - line.left > 12 * line.size  # Narrower columns are a table's.
    for above, line in pairwise(page):
        is_small, is_below_note = line.size < body_size, above.is_note and _is_below(above, line)
        may_open_note = above.size > line.size or (is_below_note and (above.has_stop or not above.is_full))
        number = _NOTE_NUMBER.match(line.text) if is_small and may_open_note and not line.has_mark else None
        if number and all(low.size <= line.size for low in page if low.y < line.y and low.overlaps(line)):
            line.has_mark, line.text = True, line.text[number.end() :]
        line.is_note = line.has_mark or (is_small and is_below_note)


def _paragraphs(lines: list[Line], body_size: float) -> list[list[Line]]:
    paragraphs: list[list[Line]] = []
    paragraph: list[Line] = []
    steps = [upper.y - lower.y if _is_below(upper, lower) else math.inf for upper, lower in pairwise(lines)]
    for at, line in enumerate(lines):
        bullet = _BULLET.match(line.text)
        if bullet or line.has_mark or _LEADER.search(line.text) or not at:
            paragraph = []
        else:
            # A gap is evidence of a break if it is wider than those beside it, or than double spacing.
            usual = min(*steps[max(0, at - 2) : at + 1], (2.4 if lines[at - 1].is_full else 1.3) * line.size)
            if steps[at - 1] > usual + 0.4 * line.size:
                goes_on = line.text[0].islower() and _is_mid_sentence(lines[at - 1], line)
                earlier = _interrupted(paragraphs[-_MOST_PASSED:], line, line.size < body_size)
                paragraph = earlier or (paragraph if goes_on else [])
        if not paragraph:
            paragraphs.append(paragraph)
        line.text = line.text[bullet.end() if bullet else 0 :]
        paragraph.append(line)
    return paragraphs


def _is_below(upper: Line, lower: Line) -> bool:
    # A paragraph's short last line may end to the left of its indented first line.
    ends_in_indent = upper.is_full and 0 < upper.left - lower.left < 10 * upper.size and lower.has_stop
    is_in_column = upper.page == lower.page and (upper.overlaps(lower) or ends_in_indent)
    return upper.y > lower.y and is_in_column and math.isclose(upper.size, lower.size, rel_tol=0.12)


def _interrupted(paragraphs: list[list[Line]], line: Line, is_small: bool) -> list[Line] | None:
    """Find the paragraph that `line` continues, past the end of a column, footnotes, tables and captions."""
    passed: list[Line] = []
    for paragraph in reversed(paragraphs if _is_running_text([line]) else []):
        last, is_note = paragraph[-1], paragraph[0].is_note
        is_alike = math.isclose(last.size, line.size, rel_tol=0.07) and line.page - last.page <= 3
        if is_note and (last.has_stop or not is_small or not is_alike):
            continue
        if is_alike and _is_running_text(paragraph):
            follows_heading = not is_note and any(other.size > 1.07 * last.size for other in passed)
            # Other text follows closely below it, and is no table or figure.
            close_below = (_is_below(last, low) and last.y - low.y < 4 * low.size for low in [line, *passed])
            is_set_apart = any(close_below) and not any(_CAPTION.match(other.text) for other in passed)
            has_ended = follows_heading or is_set_apart or not last.is_full or (last.has_stop and passed)
            return paragraph if _is_mid_sentence(last, line) or not has_ended else None
        passed.append(paragraph[0])
    return None


def _is_running_text(lines: list[Line]) -> bool:
    """Tell prose from a caption, a table's cell or a figure's label."""
    is_prose = any(line.has_stop or (line.is_full and line.has_lower_case_word) for line in lines)
    return is_prose and not _CAPTION.match(lines[0].text)


def _is_mid_sentence(upper: Line, lower: Line) -> bool:
    """Say whether the words show that a sentence goes on, in lower case or in a quotation."""
    goes_on = lower.text[:1].islower() or (lower.text[:1] == "\u201c" and re.search("[a-z,]$", upper.text))
    return bool(goes_on) and not upper.has_stop and not _ITEM.match(lower.text)


def _end_line(line: Line, following: Line, compounds: set[str]) -> str:
    """End a line as it joins the next. After a short line, the splitter decides if the sentence goes on."""
    broken, rest = re.search(r"(\w+)-$", line.text.lower()), re.match(r"\w+", following.text)
    if broken and rest:
        # The hyphen is the word's own if the document spells it so elsewhere.
        is_own = f"{broken[1]}-{rest[0]}" in compounds or _KEEPS_HYPHEN.fullmatch(broken[1])
        return line.text if is_own or not rest[0].islower() else line.text[:-1]
    is_wrapped = line.is_full and not (line.has_stop and _ITEM.match(following.text))
    space = "" if re.search(r"\w[/\u2013\u2014]$", line.text) else " "  # None follows "and/" or a dash.
    return line.text + (space if is_wrapped or _is_mid_sentence(line, following) else "\n")
