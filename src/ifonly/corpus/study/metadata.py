"""Join a table about documents to their findings, by file name."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from ifonly.columns import FILE
from ifonly.corpus.study.groups import list_some
from ifonly.corpus.table_files import open_table
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import column_named
from ifonly.tables.header import caseless
from ifonly.tables.table import whole_table


def read_metadata(path: Path | None, key: str | None, by: Sequence[str]) -> tuple[pd.DataFrame, str | None]:
    """Return the table, which is empty without a `path`, and its own spelling of the column `key`."""
    if path is None:
        if key:
            raise IfonlyError("--metadata-key names a column of --metadata, which is not given.")
        return pd.DataFrame(), None
    with open_table(path, [FILE, key or "filename", *by], is_escaped=False) as rows:
        metadata = whole_table(rows, ()).cells.map(str.strip)
    return metadata, column_named(list(metadata), rows.name, key) if key else None


def join_metadata(
    metadata: pd.DataFrame, files: Sequence[str], key: str | None = None, say: Callable[[str], None] = print
) -> pd.DataFrame:
    """Return the row of `metadata` for each of `files`, or empty cells. The column of file names is left out.

    A name matches with or without its folders and its extension, and in any case. The longest match wins.
    """
    matches = {column: _matching_rows(metadata[column], files) for column in ([key] if key else metadata)}
    # Of columns that match as many files, the one with the fuller names is the likelier key.
    column = max(matches, key=lambda name: (len(matches[name]), metadata[name].str.len().sum()))
    matched = matches[column]
    if not matched:
        raise IfonlyError(
            f"No {f'cell in the column {key!r}' if key else 'column'} of the metadata names any of the "
            f"files, such as {files[0]}. Its columns are: {', '.join(metadata)}."
        )
    for other, named in matches.items():
        # A column of small numbers matches a few of 1.txt, 2.txt and so on by chance.
        if 2 * len(named) >= len(matched) and any(rows != matched.get(file) for file, rows in named.items()):
            raise IfonlyError(
                f"The metadata's columns {column!r} and {other!r} could both name the files, and they "
                "disagree. Choose one with --metadata-key."
            )
    say(f"The metadata's column {column!r} names {len(matched):,} of the {len(files):,} files.")
    others = metadata.drop(columns=column)
    for file, rows in matched.items():
        if len(rows) > 1 and len(others.loc[rows].drop_duplicates()) > 1 and not others.empty:
            raise IfonlyError(f"The metadata's rows {', '.join(map(str, rows))} all name {file}, but differ.")
    chosen = pd.Series({file: rows[0] for file, rows in matched.items()})
    if unmatched := [file for file in files if file not in matched]:
        say(f"Warning: the metadata lacks these files, so their cells are empty: {list_some(unmatched)}")
    if sharing := chosen.index[chosen.duplicated(keep=False)].tolist():
        say(f"Warning: these files share a row of the metadata with another file: {list_some(sharing)}")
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
                # Where a.txt and A.txt are different files, each takes the row that is spelled like it.
                stem = PurePosixPath(file.replace("\\", "/")).stem
                matched[file] = [row for row in rows if stem in names[row]] or rows
                break
    return matched


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(caseless(name).replace("\\", "/")).parts
