"""Keep a user's text from acting as a formula in a spreadsheet, or as a command to a terminal."""

import re

# The match includes any apostrophes before the formula, so that the escape can always be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def spreadsheet_safe(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def unescaped(cell: str) -> str:
    """Undo `spreadsheet_safe`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def terminal_safe(text: str) -> str:
    """Replace each control character with a space, and escape half a surrogate pair, which JSON can hold."""
    return _CONTROL.sub(" ", text).encode(errors="backslashreplace").decode()
