"""Read a user's own labelled table, with or without spans, and hold out a dev part."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly.columns import ABSENT, FINDING_ID, GOLD_LABEL, ID, IS_COUNTERFACTUAL, OFFSETS, ROLES, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import TEXT_NAMES, text_column
from ifonly.tables.escapes import unescaped
from ifonly.tables.header import column_key
from ifonly.tables.holding_out import group_near_copies, hold_out
from ifonly.tables.label_column import CHECKED, LABEL_NAMES, find_label_column, holds_findings, read_labels
from ifonly.tables.rows import JSON_LINES, PARQUET, read_rows, with_path
from ifonly.tables.sources import Source, only_file
from ifonly.tables.spans import UNMARKED, find_export_column, flatten_label_studio, has_any_span, read_spans
from ifonly.tables.table import Table, whole_table

# Dev takes 10% of the rows, up to 1,500. So that its scores mean something, it takes at least 200 rows,
# or 20% of a table that is too small for that.
_DEV_SHARE, _SMALL_DEV_SHARE, _SMALL_DEV, _LARGEST_DEV = 0.1, 0.2, 200, 1500
_MIN_PER_CLASS = 5
KEY_SHEET = "key"  # A workbook from `ifonly sample` keeps the model's predictions in this sheet.


@dataclass(frozen=True)
class LabelledRows:
    """The labelled rows of a table. Both frames are indexed by the row's number in the file.

    `rows` has `sentence`, `gold_label` and the four offsets. `table` has every cell of those rows, as text.
    """

    rows: pd.DataFrame
    table: Table
    label_column: str | None
    is_label_named: bool  # by the user, and not found by its header


@dataclass(frozen=True)
class OwnLabels:
    """A table's rows as train and dev. Their four offsets are -1 where nothing is marked."""

    name: str
    train: pd.DataFrame
    dev: pd.DataFrame

    @property
    def marked(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the rows of train and of dev that have spans."""
        train, dev = (rows[has_any_span(rows)].reset_index(drop=True) for rows in (self.train, self.dev))
        return train, dev

    @property
    def has_spans(self) -> bool:
        return all(len(rows) for rows in self.marked)

    @property
    def has_negatives(self) -> bool:
        return not self.train[GOLD_LABEL].all()


def read_own_labels(
    path: Path,
    text: str | None = None,
    label: str | None = None,
    sheet: str | None = None,
    say: Callable[[str], None] = print,
    needs_negatives: bool = True,
    encoding: str | None = None,
    positive: str | None = None,
) -> OwnLabels:
    """Split a table into train and dev. Without `needs_negatives`, a table of spans alone will do."""
    labelled = read_labelled_rows(path, text, label, sheet, say, encoding, positive=positive)
    name, rows = labelled.table.name, labelled.rows
    marked = has_any_span(rows).sum()
    if 0 < marked < _MIN_PER_CLASS and holds_findings(labelled.table.cells):
        say(f"Only {marked} rows have spans, which is too few to learn from. The labels alone are used.")
        rows[OFFSETS], marked = ABSENT, 0
    return _split(name, rows, needs_negatives or not marked, say)


def read_labelled_rows(
    path: Path,
    text: str | None = None,
    label: str | None = None,
    sheet: str | None = None,
    say: Callable[[str], None] = print,
    encoding: str | None = None,
    spans: bool = True,
    positive: str | None = None,
) -> LabelledRows:
    """Read every labelled row, however few, and of whichever classes.

    `text` and `label` name the columns, and `positive` is the label of a counterfactual, if that is a word.
    Without `spans`, a table that has labels gives only those.
    """
    source = only_file(path)
    known = [*TEXT_NAMES, *LABEL_NAMES, *ROLES, *OFFSETS, *filter(None, (text, label))]
    with source.open() as stream:
        records = read_rows(stream, str(source), source.suffix, known, sheet, encoding)
        table = whole_table(with_path(records, text), [*ROLES, *OFFSETS])
    if table.has(["annotations", "data"]) and table.cells["data"].str.startswith("{").all():
        tasks = flatten_label_studio(table)
        table = _leave_out(tasks, tasks.cells["spans"] == "", "no annotation was submitted", say)

    export = find_export_column(table)
    cells = {column: table.cells[column].tolist() for column in table.cells if column != export}
    text = text_column({name: cells[name] for name in cells if name not in ROLES}, table.name, text)
    del cells[text]
    asked = None if label == export else label
    has_spans = bool(export) or any(column in cells for column in (*ROLES, *OFFSETS))
    label = find_label_column(cells, table.name, asked, positive, is_needed=not has_spans)
    say(f"{table.name}: the text is in {text!r}" + (f", and the label in {label!r}." if label else "."))

    is_findings = holds_findings(cells)
    if is_findings:
        if label == IS_COUNTERFACTUAL and not asked:
            say(f"Warning: {label} holds the model's own verdicts, unless you have corrected them.")
        if spans and not has_spans and text == SENTENCE:
            table = _with_spans_of_key(table, source)
        if source.suffix not in (*JSON_LINES, *PARQUET):
            for column in table.cells.columns.intersection([text, *ROLES]):
                table.cells[column] = table.cells[column].map(unescaped)
        table = _leave_out(table, table.cells[text].str.strip() == "", f"{text} is empty", say)
    else:
        _report_repeated_ids(table, say)
    if label and (is_findings or column_key(label) == CHECKED):
        table = _leave_out(table, table.cells[label].str.strip() == "", f"{label} is empty", say)
    if export and table.has(["answer"]):  # Prodigy keeps the records that were declined.
        is_declined = table.cells["answer"].isin(["reject", "ignore"])
        table = _leave_out(table, is_declined, "the answer is reject or ignore", say)

    rows = pd.DataFrame({SENTENCE: table.cells[text]})
    for row in rows.index[rows[SENTENCE].str.strip() == ""]:
        raise table.fault(row, f"{text} is empty")
    labels = read_labels(table, label, positive) if label else None
    may_have_spans = rows[SENTENCE]
    if labels is not None and (is_findings or not spans):
        # A row that a person has relabelled 0 still has the model's spans, which must be ignored.
        may_have_spans = may_have_spans[(labels == 1) & spans]
    offsets = read_spans(table, may_have_spans, export)
    rows[OFFSETS] = [offsets.get(row, UNMARKED) for row in rows.index]
    is_marked = has_any_span(rows)
    rows[GOLD_LABEL] = is_marked.astype(int) if labels is None else labels
    for row in rows.index[is_marked & (rows[GOLD_LABEL] == 0)]:
        raise table.fault(row, f"it has spans, but {label} says that it is not counterfactual")
    return LabelledRows(rows, table, label, is_label_named=bool(asked))


def _with_spans_of_key(table: Table, source: Source) -> Table:
    """Add the model's spans from a workbook's sheet `key`. A sentence that was edited gets none."""
    on, columns = [FINDING_ID, SENTENCE], [*ROLES, *OFFSETS]
    with suppress(IfonlyError), source.open() as stream:
        key = whole_table(read_rows(stream, table.name, source.suffix, on, KEY_SHEET), ())
        if table.has(on) and key.has([*on, *columns]):
            spans = key.cells.drop_duplicates(on).set_index(on)[columns]
            return Table(table.name, table.cells.join(spans, on).fillna(""))
    return table


def _leave_out(table: Table, is_left_out: pd.Series, reason: str, say: Callable[[str], None]) -> Table:
    if is_left_out.all():
        raise IfonlyError(f"{table.name} has no labelled rows: {reason} in every row.")
    if is_left_out.any():
        say(f"Left out {is_left_out.sum():,} of {len(is_left_out):,} rows, in which {reason}.")
    return Table(table.name, table.cells[~is_left_out])


def _report_repeated_ids(table: Table, say: Callable[[str], None]) -> None:
    """Only warn, since the sentences of one text may well share its id."""
    for column in table.cells:
        if column_key(column) in ("id", column_key(ID)):
            try:
                table.ids(column)
            except IfonlyError as error:
                say(f"Warning: {error} Every row is used.")


def _split(name: str, rows: pd.DataFrame, needs_negatives: bool, say: Callable[[str], None]) -> OwnLabels:
    is_marked, positives = has_any_span(rows), int(rows[GOLD_LABEL].sum())
    counts = {"counterfactual": positives}
    if needs_negatives or positives < len(rows):
        counts["not counterfactual"] = len(rows) - positives
    if is_marked.any():
        counts["marked with spans"] = int(is_marked.sum())
    for kind, count in counts.items():
        if count < _MIN_PER_CLASS:
            problem = "too few rows to split" if count else "a single class"
            raise IfonlyError(
                f"{name} has {problem}: {count} of its {len(rows):,} rows are {kind}, and training takes "
                f"at least {_MIN_PER_CLASS}."
            )
    size = min(_LARGEST_DEV, max(_DEV_SHARE * len(rows), min(_SMALL_DEV, _SMALL_DEV_SHARE * len(rows))))
    # Make dev large enough for the rarest class to get a row.
    size = max(size, len(rows) / min(counts.values()))
    kinds = rows[GOLD_LABEL] + is_marked
    is_held = hold_out(group_near_copies(rows[SENTENCE], say), kinds, round(size))
    labels = OwnLabels(name, rows[~is_held].reset_index(drop=True), rows[is_held].reset_index(drop=True))
    if labels.dev[GOLD_LABEL].nunique() < rows[GOLD_LABEL].nunique() or labels.has_spans != is_marked.any():
        raise IfonlyError(f"{name} has too few different sentences to split into train and dev.")
    return labels
