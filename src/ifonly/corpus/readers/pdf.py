"""Read a PDF. It has only letters and their positions, from which lines, cells and paragraphs are found."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import IO, Any

from ifonly.corpus.readers.passages import Passage, is_footnote_mark
from ifonly.corpus.readers.transcripts import has_line_numbers
from ifonly.errors import IfonlyError
from ifonly.tables.sources import check_unpacked_size, read_whole, warn

# Digits stand apart from letters, as they may be a footnote's mark. PDFium's \x02 is a line's last hyphen.
_WORD = re.compile(r"(\s*)(\d+(?:[,\u2013]\d+)*|[*\u2020\u2021]+|[^\s\d*\u2020\u2021\x02]+\x02?|\x02)")
_BULLET = re.compile(r"[\u2022\u25a0-\u25ff\ue000-\uf8ff]\s*")
_LABEL = re.compile(r"\W|\(?\w{1,3}[.)]|[QA]|.{1,40}:")  # A gap after one of these parts no cells.
_NOTE_NUMBER = re.compile(r"\d{1,3}\.? ?(?=[A-Z\u201c\"])")
_PAGE_NUMBER = re.compile(r"\W*(?:[Pp]age )?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|/) ?\d+)?[-\u2013\] ]*")
_KEEPS_HYPHEN = re.compile(r"well|self|non|half|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|\d+")
_STOP = re.compile(r"[.!?:][\"'\u201d\u2019)\]]*$")


@dataclass(slots=True)
class _Box:
    """A word, or a line of one column or cell. Lengths are in points, and `y` grows up the page."""

    text: str
    page: int
    left: float
    right: float
    y: float
    size: float
    is_marked: bool = False  # It began with a footnote's number.
    is_note: bool = False
    is_full: bool = False  # The next line's first word would not have fitted on it.


def pdf_passages(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[Passage]:
    """Yield each line, paragraph by paragraph. The footnotes come last, as in a Word file."""
    pages = _without_running_heads(_read_pages(read_whole(stream, name), name))
    sizes = Counter[float]()
    for line in (line for page in pages for line in page):
        sizes[line.size] += len(line.text)
    for page in pages:
        _mark_lines(page, body_size=max(sizes, key=sizes.__getitem__, default=0))
    lines = [line for page in pages for line in page]
    compounds = {word for line in lines for word in re.findall(r"(?=\b(\w+-\w+))", line.text.lower())}
    for paragraph in sorted(_paragraphs(lines), key=lambda lines: lines[0].is_note):
        for line, following in zip(paragraph, [*paragraph[1:], None], strict=True):
            text = _end_line(line, following, compounds) if following else f"{line.text}\n"
            yield Passage(text, {"page": line.page}, continues=line is not paragraph[0])


def _read_pages(content: bytes, name: str) -> list[list[_Box]]:
    import pypdfium2

    pages, scanned, characters = list[list[_Box]](), [], 0
    try:
        pdf = pypdfium2.PdfDocument(content)
        for number, page in enumerate(pdf, start=1):
            pages.append(list(_join_words(_read_words(page.get_textpage(), number))))
            check_unpacked_size(characters := characters + sum(len(line.text) for line in pages[-1]), name)
            # A scan may bear a stamp or a page number as text.
            if len(pages[-1]) < 3 and any(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])):
                scanned.append(number)
            page.close()
        pdf.close()
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error)):
            raise IfonlyError(f"{name} is encrypted. Save a copy without its password.") from None
        raise IfonlyError(f"{name} is not a PDF, or is damaged: {error}") from None
    text = "".join(line.text for page in pages for line in page)
    if not text or len(re.findall(r"[\0-\x1f\ue000-\uf8ff\ufffd]", text)) > len(text) / 5:
        raise IfonlyError(f"{name} has no text that can be read. If it is a scan, run OCR on it first.")
    if scanned:
        warn(f"{name}: pages that are pictures need OCR: {len(scanned):,}, from page {scanned[0]} on.")
    return pages


def _read_words(letters: Any, page: int) -> Iterator[_Box]:
    """Yield the words in the order in which they were drawn, each with the space before it."""
    from pypdfium2 import raw

    handle, matrix, box = letters.raw, raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    text = "".join(chr(raw.FPDFText_GetUnicode(handle, at)) for at in range(letters.count_chars()))
    for word in _WORD.finditer(text):
        first = word.start(2)
        raw.FPDFText_GetMatrix(handle, first, matrix)
        raw.FPDFText_GetCharOrigin(handle, first, x, y)
        raw.FPDFText_GetLooseCharBox(handle, word.end() - 1, box)
        # Positions are measured along the text, as a page may lie on its side. Slanted text is a watermark.
        angle = math.atan2(matrix.b, matrix.a)
        cos, sin = math.cos(angle), math.sin(angle)
        if abs(cos * sin) < 0.2:
            size = round(raw.FPDFText_GetFontSize(handle, first) * math.hypot(matrix.a, matrix.b) * 2) / 2
            right = max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin)
            shown = (
                re.sub("[\x02\xad]", "-", word[2])
                .encode("utf-16", "surrogatepass")
                .decode("utf-16", "replace")
            )
            left, height = x.value * cos + y.value * sin, y.value * cos - x.value * sin
            yield _Box(f" {shown}" if word[1] else shown, page, left, right, height, size)


def _join_words(words: Iterator[_Box]) -> Iterator[_Box]:
    """Join words into lines, which end at a cell's edge. Line numbers and footnotes' marks are dropped."""
    rows: list[list[_Box]] = []
    for word in words:
        last = rows[-1][-1] if rows else None
        if not last or abs(word.y - last.y) > 0.6 * max(word.size, last.size) or word.right < last.left:
            rows.append([])
        rows[-1].append(word)
    if has_line_numbers([row[0].text for row in rows]):
        margin = min(row[0].left for row in rows) + 15
        rows = [row[1:] if row[0].text.strip().isdecimal() and row[0].left < margin else row for row in rows]
    for row in filter(None, rows):
        main = max(row, key=lambda word: (not word.text.strip().isdecimal(), len(word.text)))
        line = replace(main, text="", left=row[0].left)
        widest = max(0.9 * main.size, _widest_space(row))
        for word in row:
            if line.text and word.left - line.right > widest and not _LABEL.fullmatch(line.text):
                yield line
                line = replace(main, text="", left=word.left)
            is_raised = word.size < 0.9 * main.size and word.y > main.y + 0.15 * main.size
            if is_raised and is_footnote_mark(word.text, line.text):
                line.is_marked |= not line.text
            else:
                line.text = (line.text + word.text).lstrip()
            line.right = word.right
        yield from [line] if line.text else []


def _widest_space(row: list[_Box]) -> float:
    """A justified line has wide spaces too, but unlike the gaps between cells they are even."""
    gaps = sorted(word.left - last.right for last, word in pairwise(row) if word.text[0] == " ")
    if len(gaps) < 2 and not row[-1].text.islower():
        return 0
    usual = gaps[len(gaps) // 2] if gaps else 0
    return 2.5 * usual if sum(abs(gap - usual) < 0.15 * usual for gap in gaps) > 0.6 * len(gaps) else 0


def _without_running_heads(pages: list[list[_Box]]) -> list[list[_Box]]:
    """Drop the rows that are set off at a page's top or foot, if they number it or recur on a page nearby."""
    seen = [{_wording(line) for line in page}.union(*map(_numbering, page)) for page in pages]
    kept = []
    for at, page in enumerate(pages):
        nearby = set().union(*seen[max(0, at - 2) : at], *seen[at + 1 : at + 3])
        for is_top in (True, False):
            inwards = sorted(page, key=lambda line: line.y, reverse=is_top)
            rows = [list(row) for _, row in groupby(inwards, lambda line: round(line.y))]
            dropped: list[_Box] = []
            for depth, (row, inner) in enumerate(pairwise(rows[:4])):
                if not _is_running(row, nearby):
                    break
                if abs(row[0].y - inner[0].y) > 1.6 * row[0].size:
                    dropped = [line for row in rows[: depth + 1] for line in row]
            page = [line for line in page if line not in dropped]
        kept.append(page)
    return kept


def _is_running(row: list[_Box], nearby: set[object]) -> bool:
    if all(_PAGE_NUMBER.fullmatch(line.text) or _wording(line) in nearby for line in row):
        return True
    # A head may name the section, and so differ from page to page but for its count of the pages.
    return any(_numbering(line) & nearby for line in row) and not any(_STOP.search(line.text) for line in row)


def _wording(line: _Box) -> object:
    return round(line.y), re.sub(r"\d+", "", line.text)


def _numbering(line: _Box) -> set[object]:
    numbers = re.findall(r"^\d{1,4}\b|\b\d{1,4}$", line.text)
    return {(round(line.y), int(number) - line.page) for number in numbers}


def _mark_lines(page: list[_Box], body_size: float) -> None:
    """Find a page's full lines and its footnotes. Those begin with a number, with no larger type below."""
    for at, line in enumerate(page):
        column = [near for near in page[max(0, at - 3) : at + 4] if _overlap(line, near)]
        next_words = [near.text.partition(" ")[0] for near in page[at + 1 : at + 2] if near.size == line.size]
        letters = len(next_words[0]) + 2 if next_words else 12
        room = max((near.right for near in column), default=0) - line.right
        line.is_full = room < 0.55 * line.size * letters and line.right - line.left > 15 * line.size
        above = page[at - 1] if at and page[at - 1].y > line.y else None
        number = _NOTE_NUMBER.match(line.text) if line.size < body_size else None
        is_tight = above and above.is_full and above.y - line.y < 1.5 * line.size
        is_wrapped = above and is_tight and not _STOP.search(above.text)
        below = (low for low in page if low.y < line.y and _overlap(line, low))
        is_marked = bool(line.is_marked or number) and not is_wrapped
        line.is_marked = is_marked and all(low.size <= line.size for low in below)
        line.is_note = line.is_marked or bool(above and above.is_note)
        if number and line.is_marked:
            line.text = line.text[number.end() :]


def _paragraphs(lines: list[_Box]) -> list[list[_Box]]:
    """Join each line to the last of its kind, so that a sentence passes over footnotes and captions."""
    steps = Counter(
        (upper.size, round(upper.y - lower.y)) for upper, lower in pairwise(lines) if upper.is_full
    )
    spacing = {size: step for (size, step), _ in reversed(steps.most_common()) if 0 < step < 3 * size}
    paragraphs: list[list[_Box]] = []
    latest: dict[tuple[bool, float], list[_Box]] = {}
    for line in lines:
        kind, bullet = (line.is_note, line.size), _BULLET.match(line.text)
        opens = bullet or line.is_marked
        if opens or kind not in latest or not _follows(latest[kind][-1], line, spacing.get(line.size)):
            # A heading ends the paragraph above it.
            latest = {other: latest[other] for other in latest if other[0] or other[1] >= line.size}
            paragraphs.append([])
            latest[kind] = paragraphs[-1]
        line.text = line.text[bullet.end() if bullet else 0 :]
        latest[kind].append(line)
    return paragraphs


def _follows(upper: _Box, lower: _Box, spacing: float | None) -> bool:
    drop = upper.y - lower.y
    goes_on = lower.text[0].islower() and not _STOP.search(upper.text)
    if lower.page != upper.page or drop < -10 * upper.size:  # It is on the next page, or in the next column.
        return lower.page <= upper.page + 1 and (upper.is_full or goes_on)
    is_next = drop <= 1.15 * (spacing or 1.25 * upper.size)
    spans_gap = goes_on and (upper.is_full or drop < 3 * upper.size)
    return drop > 0 and _overlap(upper, lower) and (is_next or spans_gap)


def _overlap(one: _Box, other: _Box) -> bool:
    return one.left < other.right and other.left < one.right


def _end_line(line: _Box, following: _Box, compounds: set[str]) -> str:
    """End a line as it joins the next. After a short line, the splitter decides if the sentence goes on."""
    broken, rest = re.search(r"(\w+)-$", line.text.lower()), re.match(r"\w+", following.text)
    if broken and rest:
        # The hyphen is the word's own if the document spells it so elsewhere.
        is_own = f"{broken[1]}-{rest[0]}" in compounds or _KEEPS_HYPHEN.fullmatch(broken[1])
        return line.text if is_own or not rest[0].islower() else line.text[:-1]
    first_word = following.text.partition(" ")[0]
    is_wrapped = first_word[:1].islower() or (line.is_full and not _LABEL.fullmatch(first_word))
    return line.text + (" " if is_wrapped else "\n")
