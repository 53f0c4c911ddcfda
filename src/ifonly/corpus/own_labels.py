"""Read a user's own labelled table, with or without spans, and hold out a dev part."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ifonly.corpus.own_columns import LABEL_NAMES, TEXT_NAMES, label_column, text_column
from ifonly.data.columns import ABSENT, GOLD_LABEL, ID, NO_SPAN, OFFSETS, ROLES, SENTENCE, Bounds, Offsets
from ifonly.data.rows import column_key, read_rows
from ifonly.data.sources import only_file
from ifonly.data.splits import hold_out
from ifonly.data.tables import Table, whole_table
from ifonly.data.task_files import NO_TEXT, check_spans
from ifonly.errors import IfonlyError

# A small table gives a fifth, so that its scores mean something. A large one needs no more than the task's.
_DEV_SHARE, _SMALL_DEV_SHARE, _SMALL_DEV, _LARGEST_DEV = 0.1, 0.2, 200, 1500
_FEWEST_OF_A_KIND = 5
_UNMARKED: Offsets = (*NO_SPAN, *NO_SPAN)


@dataclass(frozen=True)
class OwnLabels:
    """Rows of `sentence`, `gold_label` and the four offsets, which are -1 where nothing is marked."""

    name: str
    train: pd.DataFrame
    dev: pd.DataFrame

    @property
    def marked(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of train and of dev that have spans."""
        train, dev = (its[its[OFFSETS[0]] != ABSENT].reset_index(drop=True) for its in (self.train, self.dev))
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
) -> OwnLabels:
    """`text` and `label` name the columns. Without `needs_negatives`, a table of spans alone will do."""
    source = only_file(path)
    known = [*TEXT_NAMES, *LABEL_NAMES, *ROLES, *OFFSETS, *filter(None, (text, label))]
    with source.open() as stream:
        table = whole_table(
            read_rows(stream, str(source), source.suffix, known, sheet, encoding), [*ROLES, *OFFSETS]
        )
    cells = {column: table.cells[column].tolist() for column in table.cells}
    has_span_columns = any(column in cells for column in (*ROLES, *OFFSETS))
    text = text_column({name: its for name, its in cells.items() if name not in ROLES}, table.name, text)
    label = label_column(cells, table.name, label, is_needed=not has_span_columns)
    say(f"{table.name}: the text is in {text!r}" + (f", and the label in {label!r}." if label else "."))
    _report_repeated_ids(table, say)

    rows = pd.DataFrame({SENTENCE: table.cells[text]})
    for row in rows.index[rows[SENTENCE].str.strip() == ""]:
        raise table.fault(row, f"{text} is empty")
    rows[OFFSETS] = [_offsets(table, row, sentence) for row, sentence in rows[SENTENCE].items()]
    is_marked = rows[OFFSETS[0]] != ABSENT
    rows[GOLD_LABEL] = table.labels(label) if label else is_marked.astype(int)
    for row in rows.index[is_marked & (rows[GOLD_LABEL] == 0)]:
        raise table.fault(row, f"it has spans, but {label} says that it is not counterfactual")
    return _split(table.name, rows, needs_negatives or not is_marked.any())


def _report_repeated_ids(table: Table, say: Callable[[str], None]) -> None:
    """Only a warning: the sentences of one text may well share its id."""
    for column in table.cells:
        if column_key(column) in ("id", column_key(ID)):
            try:
                table.ids(column)
            except IfonlyError as fault:
                say(f"Warning: {fault} Every row is used.")


def _offsets(table: Table, row: int, sentence: str) -> Offsets:
    if any(column in table.cells for column in OFFSETS):
        table.require(OFFSETS)
        a, b, c, d = (table.integer(row, column, if_empty=ABSENT) for column in OFFSETS)
        if (a, b, c, d) != _UNMARKED:
            check_spans(table, row, sentence, (a, b, c, d))
            return a, b, c, d
    if not any(role in table.cells for role in ROLES):
        return _UNMARKED
    table.require(ROLES)
    antecedent, consequent = (_found(table, row, sentence, role) for role in ROLES)
    if (offsets := (*antecedent, *consequent)) != _UNMARKED:
        check_spans(table, row, sentence, offsets)
    return offsets


def _found(table: Table, row: int, sentence: str, role: str) -> Bounds:
    text = table.cells.at[row, role].strip()
    if text in NO_TEXT:
        return NO_SPAN
    if text not in sentence:
        raise table.fault(row, f"the {role} {text!r} is not in the sentence")
    if sentence.find(text) != sentence.rfind(text):
        raise table.fault(row, f"the {role} {text!r} is in the sentence twice; give the four offsets")
    return sentence.find(text), sentence.find(text) + len(text) - 1


def _split(name: str, rows: pd.DataFrame, needs_negatives: bool) -> OwnLabels:
    is_marked, positives = rows[OFFSETS[0]] != ABSENT, int(rows[GOLD_LABEL].sum())
    counts = {"counterfactual": positives}
    if needs_negatives or positives < len(rows):
        counts["not counterfactual"] = len(rows) - positives
    if is_marked.any():
        counts["marked with spans"] = int(is_marked.sum())
    for kind, count in counts.items():
        if count < _FEWEST_OF_A_KIND:
            problem = "too few rows to split" if count else "a single class"
            raise IfonlyError(
                f"{name} has {problem}: {count} of its {len(rows):,} rows are {kind}, and training takes "
                f"at least {_FEWEST_OF_A_KIND}."
            )
    size = min(_LARGEST_DEV, max(_DEV_SHARE * len(rows), min(_SMALL_DEV, _SMALL_DEV_SHARE * len(rows))))
    # Enough for the rarest kind to get a row.
    size = max(size, len(rows) / min(counts.values()))
    kinds = rows[GOLD_LABEL] + is_marked
    is_held = hold_out(rows[SENTENCE].str.normalize("NFC"), kinds, round(size))
    labels = OwnLabels(name, rows[~is_held].reset_index(drop=True), rows[is_held].reset_index(drop=True))
    if labels.dev[GOLD_LABEL].nunique() < rows[GOLD_LABEL].nunique() or labels.has_spans != is_marked.any():
        raise IfonlyError(f"{name} has too few different sentences to split into train and dev.")
    return labels
