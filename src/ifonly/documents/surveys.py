"""Recognise the header rows that Qualtrics and SurveyMonkey put under the first."""

import re

from ifonly.documents.header import column_key, count_known, is_like_data

_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']""")
# Qualtrics repeats these names, with spaces, in its row of questions.
_QUALTRICS_NAMES = {"startdate", "enddate", "recordeddate", "responseid"}
_OPEN_ENDED = "Open-Ended Response"
_ANSWER_KINDS = ("Response", _OPEN_ENDED)


def survey_header(rows: list[list[str]], keys: set[str]) -> tuple[list[str], int]:
    """Give the columns' names, and the number of further header rows. `rows` begin with the header."""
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
        return _joined(names, below), 1
    return names, 0


def _is_surveymonkey(names: list[str], below: list[str]) -> bool:
    if _OPEN_ENDED in below:
        return not below[0] or below[0] in _ANSWER_KINDS
    if below[0] or not any(below):
        return False
    if column_key(names[0]) == "respondentid":
        return "Response" in below or "" in names
    return "Response" in below and any(names[1:]) and not is_like_data(below)


def _joined(questions: list[str], choices: list[str]) -> list[str]:
    """Name each column by its question, which stands only above the first of its choices."""
    names: list[str] = []
    question = ""
    for number, (written, choice) in enumerate(zip(questions, choices, strict=True), start=1):
        question = written or question
        name = " - ".join(filter(None, [question, "" if choice in _ANSWER_KINDS else choice]))
        name = name if written or choice else ""
        names.append(f"{name} ({number})" if name and name in names else name)
    return names
