"""Find the lines on a PDF's pages. The file has only letters and their positions."""

import ctypes
import math
import re
from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Any

from ifonly.corpus.readers.passages import is_footnote_mark
from ifonly.corpus.readers.transcripts import has_line_numbers
from ifonly.errors import IfonlyError
from ifonly.tables.sources import check_unpacked_size, warn

# Digits are words of their own, as they may be a footnote's mark. PDFium's \x02 is a line's last hyphen.
_WORD = re.compile(r"(\s*)(\d+(?:[,\u2013]\d+)*|[*\u2020\u2021]+|[^\s\d*\u2020\u2021\x02]+\x02?|\x02)")
# Control codes stand for letters that a font does not name. Browsers and TeX use these for ligatures.
_MAYBE_LIGATURE = re.compile(r"[\x0b\x0c\x0e\x0f\x1b-\x1f\ufffd]")
_UNMAPPED = re.compile(r"[\0-\x1f\x7f-\x9f]")
_LABEL = re.compile(r"\W|\(?\w{1,3}[.)]|[QA]|.{1,40}:")  # "(a)", "Q" or "Ann Lee:", which a tab may follow
_RULE = re.compile(r"[-_=\u2013\u2014 ]{3,}")  # "______", as above footnotes
_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl")
# Common words with a ligature begin in these ways, as do "first", "reflect", "office" and "specific".
_LIGATURE_WORD = re.compile(
    r"(?i)(?:un|in|re|pre|dis|over|under|non)?(?:fi(?:b[er]|c[aeiktu]|du|er|ft|g|l[eilmt]|n|r[eims]|s[cht]"
    r"|t[nst]|t$|ve|x)|fl(?:a[gmprtvw]|ash|e[acdewx]|i[cgp]|o[aoruw]|u|y)|(?:con|de|af)fl(?:ic|at|u)|\w+iefly"
    r"|(?:a|e|o|takeo|di|su|co|sta|stu|tra|cli|tari|sheri|plainti)ff(?:i[cdx]|irm|ili|ing|e[cdenrs]|ai|or|s|$)"
    r"|(?:bene|con|de|pro|ful|sel|[aeo]f|dif|suf|traf)fi(?:[cdglnst]|rm)|(?:\w\w+i|satis)fi(?:c|e[drs]))"
    r"|(?:\w{3,}[^\Wf])?field"
)
# A word with such a code in it. One that is broken at a line's end keeps its hyphen, as "o?-" is not "off".
_DAMAGED_WORD = re.compile(r"\b[^\W\d]+\0[^\W\d]*(?:-$)?|\0[^\W\d]+")


@dataclass(slots=True)
class Line:
    """A line of one column or cell, or a word of it. Lengths are in points, and `y` grows up the page."""

    text: str
    page: int
    left: float
    right: float
    y: float
    size: float
    has_mark: bool = False  # It began with a footnote's mark.
    is_note: bool = False  # It is part of a footnote.
    is_full: bool = False  # It reaches the right edge of its column, or nearly.

    @property
    def has_stop(self) -> bool:
        return self.text.rstrip("\"'\u201d\u2019)]").endswith((".", "!", "?", ":", "--"))

    @property
    def has_lower_case_word(self) -> bool:
        return bool(re.search(r"\b[a-z]{2}", self.text))

    def overlaps(self, other: "Line") -> bool:
        return self.left < other.right and other.left < self.right


def read_pages(content: bytes, name: str) -> list[list[Line]]:
    """Return each page's lines in the order in which they were drawn."""
    import pypdfium2

    pages, pictures, characters = list[list[Line]](), [], 0
    try:
        pdf = pypdfium2.PdfDocument(content)
        for number, page in enumerate(pdf, start=1):
            rows = _without_line_numbers(_group_rows(_read_words(page.get_textpage(), number)))
            pages.append([line for row in rows for line in _split_row(row) if not _RULE.fullmatch(line.text)])
            check_unpacked_size(characters := characters + sum(len(line.text) for line in pages[-1]), name)
            if _is_picture(page, pages[-1]):
                pictures.append(number)
            page.close()
        pdf.close()
    except pypdfium2.PdfiumError as error:
        if re.search("password|security", str(error)):
            raise IfonlyError(f"{name} is encrypted. Save a copy without its password.") from None
        raise IfonlyError(f"{name} is not a PDF, or is damaged: {error}") from None
    text = "".join(line.text for page in pages for line in page)
    if not text or len(re.findall(r"[\0-\x1f\ue000-\uf8ff]", text)) > len(text) / 5:
        raise IfonlyError(f"{name} has no text that can be read. If it is a scan, run OCR on it first.")
    if pictures:
        warn(f"{name}: pages that are pictures need OCR: {len(pictures):,}, from page {pictures[0]} on.")
    if _UNMAPPED.search(text):
        _restore_ligatures([line for page in pages for line in page], name)
    return pages


def _restore_ligatures(lines: list[Line], name: str) -> None:
    """Restore "fi" and its like where the font does not name them, and report the words that stay damaged."""
    words = [word for line in lines for word in _DAMAGED_WORD.findall(line.text)]
    # If many of them are no known word, the font lacks other letters too, and "tile" might become "file".
    is_safe = sum("\0" not in _with_ligature(word) for word in words) >= 0.8 * len(words)
    for line in lines:
        text = _DAMAGED_WORD.sub(lambda word: _with_ligature(word[0]), line.text) if is_safe else line.text
        line.text = _UNMAPPED.sub("\ufffd", text)
    if left := [word for line in lines for word in line.text.split() if "\ufffd" in word and len(word) > 1]:
        warn(f"{name}: words with letters that its fonts do not name: {len(left):,}, such as {left[0]!r}.")


def _with_ligature(word: str) -> str:
    """Put in the missing letters, if exactly one ligature makes a known word."""
    spellings = (word.replace("\0", letters) for letters in _LIGATURES)
    known = [each for each in spellings if _LIGATURE_WORD.match(each)]
    return known[0] if len(known) == 1 else word


def _is_picture(page: Any, lines: list[Line]) -> bool:
    """Say whether pictures cover half of a page, with no more text than a court's stamps."""
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    area = math.prod(page.get_size())
    if sum((line.right - line.left) * line.size for line in lines) > area / 20:
        return False
    scales = (picture.get_matrix() for picture in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    return sum(abs(scale.a * scale.d - scale.b * scale.c) for scale in scales) > (area / 2 if lines else 0)


def _read_words(letters: Any, page: int) -> Iterator[Line]:
    """Yield the words in the order in which they were drawn, each with the space before it."""
    from pypdfium2 import raw

    handle, matrix, box = letters.raw, raw.FS_MATRIX(), raw.FS_RECTF()
    x, y = ctypes.c_double(), ctypes.c_double()
    text = "".join(chr(raw.FPDFText_GetUnicode(handle, at)) for at in range(letters.count_chars()))
    for word in _WORD.finditer(_MAYBE_LIGATURE.sub("\0", text)):
        first = word.start(2)
        raw.FPDFText_GetMatrix(handle, first, matrix)
        raw.FPDFText_GetCharOrigin(handle, first, x, y)
        raw.FPDFText_GetLooseCharBox(handle, word.end() - 1, box)
        # Positions are measured along the text, as a page may lie on its side. Slanted text is a watermark.
        angle = math.atan2(matrix.b, matrix.a)
        cos, sin = math.cos(angle), math.sin(angle)
        if abs(cos * sin) < 0.2:
            # The size is the letters' height, because LaTeX's microtype varies their width.
            size = abs(raw.FPDFText_GetFontSize(handle, first) * (matrix.d * cos - matrix.c * sin))
            right = max(box.left * cos, box.right * cos) + max(box.top * sin, box.bottom * sin)
            shown = re.sub("[\x02\xad]", "-", word[2])
            shown = shown.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            left, height = x.value * cos + y.value * sin, y.value * cos - x.value * sin
            yield Line(f" {shown}" if word[1] else shown, page, left, right, height, round(size * 2) / 2)


def _group_rows(words: Iterator[Line]) -> list[list[Line]]:
    """Group the words that follow each other at one height."""
    rows: list[list[Line]] = []
    for word in words:
        last = rows[-1][-1] if rows else None
        if not last or abs(word.y - last.y) > 0.6 * max(word.size, last.size) or word.right < last.left:
            rows.append([])
        rows[-1].append(word)
    # Some programs draw a word of one letter, such as an "I" at a line's end, after the rest of the page.
    at_height = {round(row[0].y): row for row in rows if len(row) > 1}
    for row in rows:
        letter, home = row[0], at_height.get(round(row[0].y))
        is_letter = len(row) == 1 and letter.text.strip() in ("I", "a", "A")
        if is_letter and home and home[0].left < letter.left < home[-1].right + 2 * letter.size:
            insort(home, replace(row.pop(), text=f" {letter.text.strip()}"), key=lambda word: word.left)
    return [row for row in rows if row]


def _without_line_numbers(rows: list[list[Line]]) -> list[list[Line]]:
    """Drop the numbers that count a page's lines in the margin, as in a pleading or a deposition."""
    numbers = [row[0] for row in rows if row[0].text.strip().isdecimal()]
    alone = [row[0].text for row in rows if len(row) == 1]
    if not numbers or not (has_line_numbers([row[0].text for row in rows]) or has_line_numbers(alone)):
        return rows
    margin = median(number.right for number in numbers)
    in_margin = {id(number) for number in numbers if abs(number.right - margin) < number.size}
    # A number may have been drawn in the middle of its line.
    return _group_rows(word for row in rows for word in row if id(word) not in in_margin)


def _split_row(row: list[Line]) -> Iterator[Line]:
    """Join a row's words into a line for each cell, without the marks of footnotes."""
    usual = sorted(row, key=lambda word: word.size)[len(row) // 2]
    line = replace(usual, text="", left=row[0].left)
    widest = max(0.9 * usual.size, _widest_space(row))
    for word in row:
        gap = word.left - line.right
        # Typists and TeX leave more space after a stop.
        is_new_cell = gap > widest and (gap > 2 * widest or not line.has_stop)
        if line.text and is_new_cell and not _LABEL.fullmatch(line.text):
            yield line
            line = replace(usual, text="", left=word.left)
        is_raised = word.size < 0.9 * usual.size and word.y > usual.y + 0.15 * usual.size
        if is_raised and is_footnote_mark(word.text, line.text):
            line.has_mark |= not line.text
        else:
            line.text = (line.text + word.text).lstrip()
        line.right = word.right
    if line.text:
        yield line


def _widest_space(row: list[Line]) -> float:
    """A justified line has wide spaces too, but unlike the gaps between cells they are even."""
    gaps = sorted(word.left - last.right for last, word in pairwise(row) if word.text[0] == " ")
    if len(gaps) < 2 and not row[-1].text.islower():
        return 0
    usual = gaps[len(gaps) // 4] if gaps else 0
    return 2.5 * usual if sum(abs(gap - usual) < 0.15 * usual for gap in gaps) > 0.6 * len(gaps) else 0
