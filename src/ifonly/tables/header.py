"""Tell a table's header from the titles above it and from the data below it."""

import re
import unicodedata
from itertools import pairwise
from statistics import mode

# A row's number as a spreadsheet shows it, and its cells.
Numbered = tuple[int, list[str]]
LOOK_AHEAD = 50  # This many rows decide the delimiter, the header and the column of text.
# Qualtrics writes a header row of cells such as {"ImportId":"startDate"}.
_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']""")
# Qualtrics repeats these names, with spaces, in its row of questions.
_QUALTRICS_NAMES = {"startdate", "enddate", "recordeddate", "responseid"}
_OPEN_ENDED = "Open-Ended Response"
_ANSWER_KINDS = ("Response", _OPEN_ENDED)


def caseless(text: str) -> str:
    """Return a key that is equal for texts that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_key(name: str) -> str:
    """Return a key for a column's name. It is like `caseless`, and also ignores punctuation."""
    return re.sub(r"[\W_]", "", caseless(name))


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last that is filled. Spreadsheets pad a title with empty ones."""
    return max((number for number, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def count_known(cells: list[str], keys: set[str]) -> int:
    return sum(len(cell) < 1000 and column_key(cell) in keys for cell in cells)


def is_like_data(cells: list[str]) -> bool:
    """Say whether a row holds a sentence, or begins with a date or a number other than a year."""
    has_sentence = any(
        cell.rstrip().endswith((".", "!")) and len(cell.split(maxsplit=3)) > 3 for cell in cells
    )
    return has_sentence or bool(re.match(r"\s*(?!(19|20)\d\d\s*$)\d", cells[0]))


def header_position(head: list[Numbered], keys: set[str]) -> int:
    """Find the header among the first rows. As a rule, it is the first that is as wide as the table."""
    rows = [cells for _, cells in head]
    usual_length, usual_width = (mode(map(measure, reversed(rows))) for measure in (len, filled_width))
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    known = [count_known(cells, keys) for cells in rows]
    is_data = [is_like_data(cells) for cells in rows] + [False]
    # A note is a row such as "Comment:,by May".
    is_note = [cells[0].strip().endswith(":") and not cells[-1].strip().endswith(":") for cells in rows]
    wide = [
        at for at, row in enumerate(rows) if len(row) >= usual_length and filled_width(row) >= usual_width
    ]
    first = next((at for at in wide if filled[at] >= min(2, usual_length, max(filled))), 0)

    # The header may be above the first wide row: if some of its names are blank, or the rows are ragged.
    above = [at for at in range(first) if not is_data[at] and not is_note[at]]
    if narrow := [at for at in above if known[at] or filled[at] > 1 or at in wide]:
        at = max(narrow, key=lambda at: (known[at], filled[at], at))
        has_more_known_names = known[at] > known[first] and (filled[at] > 1 or at in wide)
        may_head_the_data = known[at] or not known[first] or head[at][0] + 1 == head[first][0]
        if has_more_known_names or (may_head_the_data and is_data[first] and known[first] < 2):
            return at
    # The header may be below the first wide row, if that is a title which reaches across the table.
    for at in range(first + 1, min(len(rows), first + 6)):
        is_after_empty_row = head[at][0] > head[at - 1][0] + 1
        is_after_lone_title = usual_length == 1 == at and " " in rows[0][0]  # "Our reviews", then "text"
        is_after_comments = all(cells[0].startswith(("#", "```")) and len(cells) == 1 for cells in rows[:at])
        is_set_apart = is_after_empty_row or is_after_lone_title or is_after_comments
        # Merged cells may group the columns, as "Who,,What" does above "id,town,post".
        has_gaps = any(left and not right for left, right in pairwise(rows[first]))
        is_under_groups = at == first + 1 and has_gaps and filled[at] >= len(rows[at]) and is_data[at + 1]
        is_likelier = known[at] or filled_width(rows[at]) > filled_width(rows[first]) or is_note[first]
        if (is_under_groups or (is_likelier and is_set_apart)) and not is_data[at] and not known[first]:
            return at
    return first


def survey_header(rows: list[list[str]], keys: set[str]) -> tuple[list[str], int]:
    """Name the columns, and count the header rows that Qualtrics or SurveyMonkey put under the first."""
    names, below, third = ([cell.strip() for cell in cells] for cells in [*rows, [], []][:3])
    if len(below) != len(names):
        return names, 0
    if any(map(_IMPORT_ID.match, below)):
        return names, 1
    has_import_ids = any(map(_IMPORT_ID.match, third))
    is_repeated = any(
        column_key(name) == column_key(cell) in _QUALTRICS_NAMES
        for name, cell in zip(names, below, strict=True)
    )
    if has_import_ids or is_repeated or (names[0], below[0]) == ("V1", "ResponseID"):
        if not count_known(names, keys):  # A column may be asked for by its question.
            names = [
                cell if column_key(cell) in keys else name for name, cell in zip(names, below, strict=True)
            ]
        return names, 1 + has_import_ids
    if _is_surveymonkey(names, below):
        return _join_questions(names, below), 1
    return names, 0


def _is_surveymonkey(names: list[str], below: list[str]) -> bool:
    if _OPEN_ENDED in below:
        return not below[0] or below[0] in _ANSWER_KINDS
    if below[0] or not any(below):
        return False
    if column_key(names[0]) == "respondentid":
        return "Response" in below or "" in names
    return "Response" in below and any(names[1:]) and not is_like_data(below)


def _join_questions(questions: list[str], choices: list[str]) -> list[str]:
    """Name each column by its question, which stands only above the first of its choices."""
    names: list[str] = []
    question = ""
    for number, (written, choice) in enumerate(zip(questions, choices, strict=True), start=1):
        question = written or question
        name = " - ".join(filter(None, [question, "" if choice in _ANSWER_KINDS else choice]))
        name = name if written or choice else ""
        names.append(f"{name} ({number})" if name and name in names else name)
    return names
