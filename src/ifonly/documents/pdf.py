"""Read a PDF. It has only letters and their positions, so lines, cells and paragraphs are found from those."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import IO, Any

from ifonly.documents.passages import Passage, is_footnote_mark
from ifonly.documents.sources import check_unpacked_size, read_whole, warn
from ifonly.documents.transcripts import count_up
from ifonly.errors import IfonlyError

# Digits stand apart from letters, as they may be a footnote's mark. PDFium gives \x02 for a line's last hyphen.
_WORD = re.compile(r"(\s*)(\d+(?:[,\u2013]\d+)*|[*\u2020\u2021]+|[^\s\d*\u2020\u2021\x02]+\x02?|\x02)")
_BULLET = re.compile(r"[\u2022\u25a0-\u25ff\ue000-\uf8ff]\s*")
_LABEL = re.compile(r"\W|\(?\w{1,3}[.)]|[QA]|.{1,40}:")  # A gap after one of these parts no cells.
_NOTE_NUMBER = re.compile(r"\d{1,3}\.? ?(?=[A-Z\u201c\"])")
_PAGE_NUMBER = re.compile(r"\W*(?:[Pp]age )?(?:\d{1,4}|[ivx]{1,6})(?: ?(?:of|/) ?\d+)?[-\u2013\] ]*")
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
    words = set(re.findall(r"\w+(?:-\w+)*(?![\w-])", " ".join(line.text for line in lines).lower()))
    words -= {
        re.split(r"[^\w-]", lower.text.lower())[0]
        for upper, lower in pairwise(lines)
        if upper.text[-1] == "-"
    }
    for paragraph in sorted(_paragraphs(lines), key=lambda lines: lines[0].is_note):
        for line, following in zip(paragraph, [*paragraph[1:], None], strict=True):
            text = _end_line(line, following, words) if following else f"{line.text}\n"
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
        raise IfonlyError(
            f"{name} has no text that can be read: it is a scan, or drawn. Run OCR on it first."
        )
    if scanned:
        warn(
            f"{name}: pages that are pictures or scans need OCR: {len(scanned):,}, from page {scanned[0]} on."
        )
    return pages


def _read_words(letters: Any, page: int) -> Iterator[_Box]:
    """Yield the words as they were drawn. Each begins with a space if one was typed, or a tab if it is a gap."""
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
            space = word[1] and ("\t" if raw.FPDFText_IsGenerated(handle, word.start()) else " ")
            shown = (
                re.sub("[\x02\xad]", "-", word[2])
                .encode("utf-16", "surrogatepass")
                .decode("utf-16", "replace")
            )
            yield _Box(
                space + shown, page, x.value * cos + y.value * sin, right, y.value * cos - x.value * sin, size
            )


def _join_words(words: Iterator[_Box]) -> Iterator[_Box]:
    """Join words into lines, which end at a cell's edge. Line numbers and footnotes' marks are dropped."""
    rows: list[list[_Box]] = []
    for word in words:
        last = rows[-1][-1] if rows else None
        if not last or abs(word.y - last.y) > 0.6 * max(word.size, last.size) or word.right < last.left:
            rows.append([])
        rows[-1].append(word)
    if count_up([row[0].text for row in rows]):
        margin = min(row[0].left for row in rows) + 15
        rows = [row[1:] if row[0].text.strip().isdecimal() and row[0].left < margin else row for row in rows]
    for row in filter(None, rows):
        main = max(row, key=lambda word: (not word.text.strip().isdecimal(), len(word.text)))
        line = replace(main, text="", left=row[0].left)
        for word in row:
            # Typed spaces are stretched to justify a line, so only a far wider gap there parts two cells.
            is_apart = word.left - line.right > main.size * (2 if word.text[0] == " " else 0.9)
            if line.text and is_apart and not _LABEL.fullmatch(line.text):
                yield line
                line = replace(main, text="", left=word.left)
            is_raised = word.size < 0.9 * main.size and word.y > main.y + 0.15 * main.size
            if is_raised and is_footnote_mark(word.text, line.text):
                line.is_note |= not line.text
            else:
                line.text = (line.text + word.text.replace("\t", " ")).lstrip()
            line.right = word.right
        yield from [line] if line.text else []


def _without_running_heads(pages: list[list[_Box]]) -> list[list[_Box]]:
    """Drop what is set off at the top or the foot of a page, if it is a page number or recurs on a near page."""

    def traits(line: _Box, is_top: bool) -> set[tuple[int, object]]:
        # A head may name the section, and so differ from page to page but for its count of the pages.
        numbers = (
            re.findall(r"^\d{1,4}\b|\b\d{1,4}$", line.text) if is_top and not _STOP.search(line.text) else []
        )
        found = [re.sub(r"\d+", "", line.text), *(int(number) - line.page for number in numbers)]
        return {(round(line.y), trait) for trait in found}

    seen = [set().union(*(traits(line, is_top=True) for line in page)) for page in pages]
    kept = []
    for at, page in enumerate(pages):
        nearby = set().union(*seen[max(0, at - 2) : at], *seen[at + 1 : at + 3])
        for is_top in (True, False):
            inwards = sorted(page, key=lambda line: line.y, reverse=is_top)
            rows = [list(row) for _, row in groupby(inwards, lambda line: round(line.y))]
            dropped: list[_Box] = []
            for depth, (row, inner) in enumerate(pairwise(rows[:4])):
                if not any(
                    _PAGE_NUMBER.fullmatch(line.text) or traits(line, is_top) & nearby for line in row
                ):
                    break
                if abs(row[0].y - inner[0].y) > 1.6 * row[0].size:
                    dropped = [line for row in rows[: depth + 1] for line in row]
            page = [line for line in page if line not in dropped]
        kept.append(page)
    return kept


def _mark_lines(page: list[_Box], body_size: float) -> None:
    """Find a page's full lines and its footnotes. Those begin with a number, and have no larger type below."""
    for at, line in enumerate(page):
        column = [near for near in page[max(0, at - 3) : at + 4] if _overlap(line, near)]
        next_word = len(page[(at + 1) % len(page)].text.partition(" ")[0]) + 2
        room = max((near.right for near in column), default=0) - line.right
        line.is_full = room < 0.55 * line.size * next_word and line.right - line.left > 15 * line.size
        number = _NOTE_NUMBER.match(line.text) if line.size < body_size else None
        if line.is_note or number:
            below = (low for low in page if low.y < line.y and _overlap(line, low))
            line.is_note = all(low.size <= line.size for low in below)
            line.text = f"\n{line.text[number.end() if number and line.is_note else 0 :]}"
        elif at and page[at - 1].is_note:
            line.is_note = line.y < page[at - 1].y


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
        opens = bullet or line.text.startswith("\n")
        if opens or kind not in latest or not _follows(latest[kind][-1], line, spacing.get(line.size)):
            paragraphs.append([])
            latest[kind] = paragraphs[-1]
        line.text = line.text[bullet.end() if bullet else 0 :].lstrip()
        latest[kind].append(line)
    return paragraphs


def _follows(upper: _Box, lower: _Box, spacing: float | None) -> bool:
    drop = upper.y - lower.y
    goes_on = lower.text[0].islower() and not _STOP.search(upper.text)
    if lower.page != upper.page or drop < -10 * upper.size:  # It is on the next page, or in the next column.
        return lower.page <= upper.page + 1 and (upper.is_full or goes_on)
    is_next = drop <= 1.15 * (spacing or 1.25 * upper.size)
    return drop > 0 and _overlap(upper, lower) and (is_next or (goes_on and upper.is_full))


def _overlap(one: _Box, other: _Box) -> bool:
    return one.left < other.right and other.left < one.right


def _end_line(line: _Box, following: _Box, words: set[str]) -> str:
    """End a line as it joins the next. After a short line, the splitter decides whether the sentence goes on."""
    broken = re.search(r"([^\W\d]+)-$", line.text.lower())
    if broken and (rest := re.match(r"\w+", following.text)):
        # The hyphen is the word's own if the document spells it so, or uses both halves but never the whole.
        is_compound = f"{broken[1]}-{rest[0]}" in words or {broken[1], rest[0]} <= words
        is_kept = not rest[0].islower() or (is_compound and broken[1] + rest[0] not in words)
        return line.text if is_kept else line.text[:-1]
    is_wrapped = (line.is_full and not _LABEL.fullmatch(following.text.partition(" ")[0])) or following.text[
        :1
    ].islower()
    return line.text + (" " if is_wrapped else "\n")
