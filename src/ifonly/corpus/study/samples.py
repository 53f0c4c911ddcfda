"""Write the file that a person checks, or add rows to one that they have begun."""

import itertools
import shutil
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ifonly import places
from ifonly.columns import FINDING_COLUMNS, FINDING_ID, IS_COUNTERFACTUAL, PROBABILITY, SENTENCE
from ifonly.corpus.outputs import check_ending, check_output, note_output
from ifonly.corpus.study.checks import (
    ADDED,
    FORMAT,
    NEXT,
    PREVIOUS,
    STRATUM,
    WEIGHT,
    Draw,
    locate,
    read_draws,
)
from ifonly.corpus.study.findings import Findings
from ifonly.corpus.study.intervals import corrected_rates
from ifonly.corpus.study.strata import STRATA, USUAL_SHARES, drawing_order
from ifonly.corpus.table_files import TABLE_SUFFIXES, open_table, put_cell, put_header, write_table
from ifonly.errors import IfonlyError
from ifonly.files import staged_file
from ifonly.tables.header import column_key
from ifonly.tables.label_column import CHECKED
from ifonly.tables.labels import KEY_SHEET
from ifonly.tables.records import as_text
from ifonly.tables.sources import warn
from ifonly.tables.table import Table, whole_table
from ifonly.tables.workbooks import SAMPLE_SHEET

GUIDELINE = Path(__file__).with_name("guideline.txt")
# The columns that the person who checks sees, with their widths in a workbook.
_BLIND_COLUMNS = {FINDING_ID: 10, PREVIOUS: 40, SENTENCE: 70, NEXT: 40, CHECKED: 10}
_BLIND_KEYS = {column_key(name): name for name in _BLIND_COLUMNS}
_GUIDELINE_WIDTH = 110

Row = dict[str, Any]


def sample_to_extend(output: Path, size: int, force: bool, inputs: Sequence[Path | None]) -> Table | None:
    """Refuse an `output` that holds someone's work, unless it is a sample of fewer rows. Then return it."""
    check_ending(output, TABLE_SUFFIXES)
    try:
        check_output(output, "sample", force, inputs)
        return None
    except IfonlyError as refusal:
        try:
            with open_table(output, ADDED) as rows:
                is_sample = column_key(FINDING_ID) in map(column_key, rows.header)
                table = whole_table(rows, [*ADDED, SENTENCE]) if is_sample else None
        except IfonlyError as error:
            # Without the cause, someone who meant to extend a sample might use --force.
            raise IfonlyError(f"{refusal} It cannot be extended either: {error}") from None
        if table is None:
            raise
    table.require([FINDING_ID, SENTENCE, CHECKED])
    draws = read_draws(table)
    if (draws["format"] != FORMAT).any():
        raise _refusal(table, "An earlier ifonly drew it by other strata, so it cannot be extended.")
    if size <= draws["id"].nunique():
        raise _refusal(table, f"To extend it, give a --size above {draws['id'].nunique():,}.")
    return table


def _refusal(table: Table, advice: str) -> IfonlyError:
    return IfonlyError(
        f"{table.name} is a sample that may hold someone's work. {advice} Choose another name for a new "
        "sample, or add --force to replace this one."
    )


def write_sample(
    findings: Findings,
    output: Path,
    size: int,
    seed: int = 0,
    force: bool = False,
    say: Callable[[str], None] = print,
    by: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Write `size` rows, or all that there are, and return each stratum's sentences and rows.

    Groups get equal shares: by default, those of all keys. A sample that someone has begun is extended,
    and other work in `output` is replaced only with `force`.
    """
    earlier = sample_to_extend(output, size, force, [findings.path])
    groups, names = findings.group(by)
    cells = groups * len(STRATA) + findings.strata
    cell_sizes = np.bincount(cells)
    order = drawing_order(groups, findings.strata, seed)
    kept = ranks = np.array([], dtype=int)
    if earlier is not None:
        draws = read_draws(earlier).drop_duplicates("id")
        kept, ranks = locate(draws, findings, earlier.name), draws["rank"].to_numpy()
        if (draws["group"] != groups[kept]).any() or (draws["stratum_size"] != cell_sizes[cells[kept]]).any():
            raise _refusal(earlier, "To extend it, give the --by and --metadata that drew it.")
    chosen = np.concatenate([kept, order[~np.isin(order, kept)]])[:size]
    if len(names) > 1 and len(np.unique(cells[chosen])) < np.count_nonzero(cell_sizes):
        raise IfonlyError(
            f"{len(names):,} groups need a row in each of their strata. Give a --size of at least "
            f"{len(names) * len(STRATA):,}, or make fewer groups."
        )
    weights = cell_sizes[cells[chosen]] / np.bincount(cells[chosen])[cells[chosen]]

    # New rows first take the ranks of any that the checker has deleted.
    ranks = np.concatenate([ranks, np.setdiff1d(range(len(chosen)), ranks)])
    rows = _copy_rows(findings, chosen)
    for row, at, weight, rank in zip(rows, chosen, weights.tolist(), ranks, strict=False):
        counts = int(groups[at]), int(cell_sizes[cells[at]]), len(cells), int(rank)
        draw = Draw(int(findings.ids[at]), STRATA[findings.strata[at]], *counts)
        row |= {name: value for name, value in draw._asdict().items() if name in ADDED}
        row |= {FINDING_ID: draw.encode(), WEIGHT: weight}
    # Columns that could bias the checker come last. In JSON Lines, only some rows may have a key.
    names_in_rows = (name for row in rows for name in row)
    header = sorted(dict.fromkeys([*_BLIND_COLUMNS, *names_in_rows]), key=_reveals_verdict)
    if earlier is not None:
        say(f"Kept the file as it was in {places.shown(_back_up(output))}")
    write = _write_workbook if output.suffix.lower() == ".xlsx" else _write_flat_file
    write(output, header, rows[: len(kept)], rows[len(kept) :])

    if earlier is None:
        note_output(output, "sample")  # An extended sample holds labels, so it must never be replaced.
        say(f"Wrote {len(chosen):,} of {len(cells):,} sentences to {places.shown(output)}")
    else:
        say(f"Added {len(chosen) - len(kept):,} rows below the {len(kept):,} of {output}")
    say(_forecast(findings, groups, pd.DataFrame({"cell": cells[chosen], WEIGHT: weights}, chosen)))
    sentences, drawn = (np.bincount(findings.strata[of], minlength=len(STRATA)) for of in (order, chosen))
    return pd.DataFrame({"sentences": sentences, "drawn": drawn}, index=STRATA)


def _back_up(sample: Path) -> Path:
    """Copy the sample, since rewriting it can drop a text box, or a note above the header."""
    names = (sample.with_stem(f"{sample.stem}-earlier-{number}") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    with staged_file(copy) as draft:
        shutil.copy2(sample, draft)
    return copy


def _reveals_verdict(column: str) -> bool:
    return column not in _BLIND_COLUMNS and column in (*FINDING_COLUMNS, *ADDED)


def _forecast(findings: Findings, groups: np.ndarray, drawn: pd.DataFrame) -> str:
    """Say how wide the intervals will be if each stratum holds its usual share of counterfactuals."""
    shares, by_cell = np.array([*USUAL_SHARES.values()])[findings.strata[drawn.index]], drawn.groupby("cell")
    drawn["label"] = (by_cell.cumcount() + 0.5 < shares * by_cell["cell"].transform("size")).astype(int)
    rates, _ = corrected_rates(groups, findings.clusters, findings.strata, drawn, draws=4000)
    rate = np.maximum(rates.value, 1 / np.bincount(groups))
    low, high, width = np.median([rates.low / rate, rates.high / rate, rates.high - rates.low], axis=1)
    return (
        f"Once all are checked, expect {'a typical group' if len(rate) > 1 else 'the corpus'}'s interval to "
        f"be about {1000 * width:.1f} per 1,000 wide: from {low:.1f} to {high:.1f} times its rate."
    )


def _copy_rows(findings: Findings, positions: np.ndarray) -> list[Row]:
    """Copy these rows of the findings, each with the sentences before and after it in its text."""
    wanted = {*positions, *(positions - 1), *(positions + 1)} - {-1, len(findings.ids)}
    position_of = {findings.row_numbers[at]: at for at in wanted}
    with open_table(findings.path, FINDING_COLUMNS) as opened:
        records = {position_of[number]: record for number, record in opened.records if number in position_of}
    rows = []
    for at in positions:
        row = {_unclashing_name(name, records[at]): value for name, value in records[at].items()}
        row |= {IS_COUNTERFACTUAL: int(findings.verdicts[at]), PROBABILITY: float(findings.probabilities[at])}
        for name, neighbour in ((PREVIOUS, at - 1), (NEXT, at + 1)):
            if neighbour in records and findings.texts[neighbour] == findings.texts[at]:
                row[name] = records[neighbour][SENTENCE]
        rows.append(row)
    return rows


def _unclashing_name(column: str, taken: Row) -> str:
    """Put a prefix on a user's column that has the name of one that we add."""
    if column_key(column) in map(column_key, ADDED):
        while column in taken:
            column = f"input_{column}"
    return column


def _write_flat_file(output: Path, header: list[str], kept: list[Row], added: list[Row]) -> None:
    """Write the `added` rows below those that the file has, in the columns that the checker has left."""
    records = []
    if kept:
        with open_table(output, ADDED) as opened:
            records = [record for _, record in opened.records]
        header = list(dict.fromkeys(name for record in records for name in record))
    weights = {row[FINDING_ID]: row[WEIGHT] for row in kept}
    for record in records:
        record[WEIGHT] = weights.get(record.get(FINDING_ID), record.get(WEIGHT))
    lines = [[*map(record.get, header)] for record in records] + [_in_columns(row, header) for row in added]
    write_table(output, header, lines)


def _in_columns(row: Row, header: Sequence[str]) -> list[Any]:
    """Put a row's values under a `header` that the checker may have respelled."""
    by_key = {column_key(name): value for name, value in row.items() if column_key(name)}
    return [row.get(name, by_key.get(column_key(name))) for name in header]


def _write_workbook(output: Path, header: list[str], kept: list[Row], added: list[Row]) -> None:
    """Add rows to the workbook itself, which keeps the checker's colours, columns and sheets."""
    from openpyxl import load_workbook  # This is slow to import.
    from openpyxl.styles import Alignment
    from openpyxl.worksheet.datavalidation import DataValidation

    workbook = load_workbook(output, rich_text=True) if kept else _blank_workbook(header)
    stored = load_workbook(output, data_only=True) if kept else workbook
    weights = {row[FINDING_ID]: row[WEIGHT] for row in kept}
    for sheet in workbook:
        filled = [cells for cells in sheet.iter_rows() if any(cell.value is not None for cell in cells)]
        lines = ([as_text(cell.value) for cell in cells] for cells in filled)
        names = next((line for line in lines if column_key(FINDING_ID) in map(column_key, line)), None)
        if names is None or (SAMPLE_SHEET in workbook and sheet.title not in (SAMPLE_SHEET, KEY_SHEET)):
            continue
        if sheet.title == SAMPLE_SHEET:  # Any other column here is the checker's, whatever its name.
            names = [_BLIND_KEYS.get(column_key(name), "") for name in names]
        for cells in filled:
            named = dict(zip(names, cells, strict=True))
            for name, cell in named.items():
                # openpyxl saves a formula without its value, which would lose a label that it computes.
                value = stored[sheet.title][cell.coordinate].value
                if cell.data_type == "f" and value is not None and column_key(name) in _BLIND_KEYS:
                    put_cell(cell, value)
                    warn(f"{output}: the formulas in the column {name} are replaced by their values.")
            if {WEIGHT, FINDING_ID} <= named.keys() and named[FINDING_ID].value in weights:
                named[WEIGHT].value = weights[named[FINDING_ID].value]
        choices = DataValidation("list", '"0,1"', allow_blank=True, showErrorMessage=True)
        for number, row in enumerate(added, start=filled[-1][0].row + 1):
            for column, (name, value) in enumerate(zip(names, _in_columns(row, names), strict=True), start=1):
                cell = sheet.cell(number, column)
                put_cell(cell, value)
                cell.alignment = Alignment(vertical="top", wrap_text=name in (PREVIOUS, SENTENCE, NEXT))
                if name == CHECKED:
                    choices.add(cell)
            widths = {name: _BLIND_COLUMNS[name] for name in (PREVIOUS, SENTENCE, NEXT) if name in names}
            heights = (_height(as_text(row.get(name)), width) for name, width in widths.items())
            sheet.row_dimensions[number].height = max(heights, default=None)
        if choices.ranges:
            sheet.add_data_validation(choices)
    with staged_file(output.resolve()) as draft:
        workbook.save(draft)


def _blank_workbook(header: list[str]) -> Any:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font

    workbook = Workbook()
    check, guideline, key = workbook.active, *map(workbook.create_sheet, ["guideline", KEY_SHEET])
    check.title = SAMPLE_SHEET
    hidden = [name for name in header if name in (FINDING_ID, SENTENCE) or name not in _BLIND_COLUMNS]
    put_header(check, list(_BLIND_COLUMNS), _BLIND_COLUMNS)
    put_header(key, hidden, _BLIND_COLUMNS | {STRATUM: 22})
    guideline.column_dimensions["A"].width = _GUIDELINE_WIDTH
    for number, line in enumerate(GUIDELINE.read_text(encoding="utf-8").splitlines(), start=1):
        put_cell(cell := guideline.cell(number, 1), line)
        cell.alignment = Alignment(vertical="top", wrap_text=True)
        cell.font = Font("Calibri", 11, bold=not line.endswith((".", '"')))  # A heading has no full stop.
        guideline.row_dimensions[number].height = _height(line, _GUIDELINE_WIDTH)
    return workbook


def _height(text: str, width: int) -> int:
    """Return a row's height in points, up to Excel's limit. LibreOffice may not fit it to the text."""
    return min(409, 5 + 15 * max(1, len(textwrap.wrap(text, width))))
