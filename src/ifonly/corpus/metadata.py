"""Join a table about documents to their findings, by file name."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from ifonly.corpus.found import opened_table
from ifonly.documents.rows import column_key
from ifonly.documents.tables import whole_table
from ifonly.errors import IfonlyError

_FILE_NAMES = ("file", "filename", "path", "filepath", "document")
_MOST_NAMED = 10


def read_metadata(path: Path, known: Collection[str] = ()) -> pd.DataFrame:
    """Read the table as text. `known` are names that its header is likely to hold."""
    with opened_table(path, [*_FILE_NAMES, *known]) as rows:
        return whole_table(rows, ()).cells.map(str.strip)


def about_files(
    metadata: pd.DataFrame, files: Sequence[str], say: Callable[[str], None] = print
) -> pd.DataFrame:
    """Give each of `files` its row of `metadata`, or empty cells. The column of file names is left out.

    A name matches with or without its folders and its extension. The longest match wins.
    """
    usual = [column for column in metadata if column_key(column) in _FILE_NAMES]
    matches = {column: _matching_rows(metadata[column], files) for column in [*usual, *metadata]}
    column = max(matches, key=lambda name: len(matches[name]))
    matched = matches[column]
    if not matched:
        raise IfonlyError(
            f"No column of the metadata names any of the files, such as {files[0]}. Its columns are: "
            f"{', '.join(metadata)}."
        )
    others = metadata.drop(columns=column)
    for file, rows in matched.items():
        if len(rows) > 1 and len(others.loc[rows].drop_duplicates()) > 1 and not others.empty:
            raise IfonlyError(f"The metadata's rows {', '.join(map(str, rows))} all name {file}, but differ.")
    chosen = pd.Series({file: rows[0] for file, rows in matched.items()})
    if unmatched := [file for file in files if file not in matched]:
        say(f"Warning: the metadata lacks these files, so their cells are empty: {_listed(unmatched)}")
    if sharing := chosen.index[chosen.duplicated(keep=False)].tolist():
        say(f"Warning: these files share a row of the metadata with another file: {_listed(sharing)}")
    return others.loc[chosen].set_axis(chosen.index).reindex(files, fill_value="")


def _matching_rows(names: pd.Series, files: Sequence[str]) -> dict[str, list[int]]:
    """Find the rows that name each file best. A file that none names is left out."""
    # A name is listed under each of its endings, as it may have more folders than the file has.
    whole, ending = defaultdict(list), defaultdict(list)
    for row, name in names.items():
        parts = _parts(name)
        whole[parts].append(row)
        for first in range(1, len(parts)):
            ending[parts[first:]].append(row)
    matched = {}
    for file in filter(_parts, files):
        parts = _parts(file)
        for form in (parts, (*parts[:-1], PurePosixPath(parts[-1]).stem)):
            shorter = (whole.get(form[first:]) for first in range(1, len(form)))
            if rows := whole.get(form) or ending.get(form) or next(filter(None, shorter), None):
                matched[file] = rows
                break
    return matched


def _parts(name: str) -> tuple[str, ...]:
    # macOS writes an accent in a file's name as a character of its own.
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/")).parts


def _listed(files: list[str]) -> str:
    rest = f" and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
    return ", ".join(files[:_MOST_NAMED]) + rest
