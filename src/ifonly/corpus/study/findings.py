"""Read an output of `ifonly predict`. It may have millions of rows, so the sentences' text is not kept."""

import hashlib
import math
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ifonly.columns import (
    FILE,
    FINDING_COLUMNS,
    FINDING_ID,
    IS_COUNTERFACTUAL,
    IS_ENGLISH,
    IS_PROSE,
    MADE_BY,
    PROBABILITY,
    ROW,
    SENTENCE,
)
from ifonly.corpus.counting import describe_left_out, reason_to_leave_out
from ifonly.corpus.repeats import RepeatFinder, sentence_hash
from ifonly.corpus.study.groups import merge_spellings, number_groups
from ifonly.corpus.study.metadata import join_metadata, read_metadata
from ifonly.corpus.study.strata import cue_strength, stratify
from ifonly.corpus.table_files import open_table
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import column_named
from ifonly.tables.records import as_text
from ifonly.tables.rows import Rows
from ifonly.tables.table import LABELS

# These order the sentences of a file. `page` does not, as a PDF's footnotes come after its last page.
_ORDER = (ROW, "turn", "paragraph", "line", "start")
# These start again in each file, so row 2 of one file has nothing to do with row 2 of another.
_WITHIN_FILE = (*_ORDER, "page")


@dataclass(frozen=True)
class Findings:
    """The English prose sentences of a file of findings.

    The arrays and `keys` have an entry for each sentence. They follow the order of the text, even if the
    file was sorted in a spreadsheet.
    """

    path: Path
    row_numbers: np.ndarray  # in the file of findings
    ids: np.ndarray  # These depend on a sentence's text and place, but not on the order of the rows.
    verdicts: np.ndarray
    probabilities: np.ndarray
    strata: np.ndarray
    texts: np.ndarray  # the number of the running text: a document, or one cell of a table
    clusters: np.ndarray  # The intervals allow for the sentences of a cluster being alike.
    clustered_by: str  # the column that gave the clusters
    document_count: int
    keys: pd.DataFrame  # the columns to group by
    models: list[tuple[str, str]]  # each model and threshold that the file names
    left_out: Counter[str]  # rows, by the reason
    repeats_warning: str  # empty if no document repeats another

    def group(self, by: Sequence[str] | None = None) -> tuple[np.ndarray, pd.DataFrame]:
        """Return each sentence's group number, and the sorted groups. By default, group by all keys."""
        return number_groups(self.keys if by is None else self.keys[list(by)])


def read_findings(
    path: Path,
    by: Sequence[str] | None = (),
    metadata: Path | None = None,
    metadata_key: str | None = None,
    say: Callable[[str], None] = print,
    cluster: str | None = None,
) -> Findings:
    """Read findings, with the columns `by` to group by. With `by=None`, each document is a group.

    A document is a file or, where the findings come from one table, a row of it. Each document is a cluster,
    unless `cluster` names a column. The columns may be those of the findings or of the `metadata`.
    """
    described, key = read_metadata(metadata, metadata_key, by or ())
    with open_table(path, FINDING_COLUMNS) as rows:
        _require_findings(rows, needs_files=bool(metadata))
        available = list(dict.fromkeys([*rows.header, *described]))
        name = f"{rows.name} with its metadata" if metadata else rows.name
        keys = [column_named(available, name, column) for column in by or ()]
        cluster = column_named(available, name, cluster) if cluster else None
        own = [column for column in rows.header if column in (*keys, cluster, *MADE_BY)]
        sentences, columns, left_out = _scan(rows, [FILE, ROW, *own])
    order = _text_order(sentences, columns)
    sentences, columns = (table.take(order).reset_index(drop=True) for table in (sentences, columns))
    texts = _number_values(columns[[FILE, ROW]])
    document = ROW if columns[FILE].nunique() == 1 and columns[ROW].nunique() > 1 else FILE
    documents = _number_values(columns[[document]])
    repeats_warning = _find_repeats(columns[document], sentences["hash"])

    about = join_metadata(described, list(columns[FILE].cat.categories), key, say) if metadata else described
    if by is None:
        keys = [column for column in (FILE, ROW) if column in rows.header][:1] + list(about)
    for column in dict.fromkeys(filter(None, [*keys, cluster])):
        if column in about and column != FILE:
            if column in rows.header:
                say(f"Both tables have the column {column!r}. The metadata's is used.")
            columns[column] = pd.Categorical(about[column]).take(columns[FILE].cat.codes.to_numpy())
        if column not in columns:  # This is the metadata's own column of file names.
            columns[column] = columns[FILE]
        elif column not in (FILE, ROW):
            columns[column] = merge_spellings(columns[column], say)

    for line in describe_left_out(left_out):
        say(line)
    verdicts, probabilities = sentences["verdict"].to_numpy(bool), sentences["probability"].to_numpy()
    models = columns[MADE_BY].drop_duplicates().to_numpy() if set(MADE_BY) <= set(columns) else []
    return Findings(
        path,
        row_numbers=sentences["row_number"].to_numpy(),
        ids=sentences["id"].to_numpy(),
        verdicts=verdicts,
        probabilities=probabilities,
        strata=stratify(verdicts, probabilities, sentences["cue"].to_numpy()),
        texts=texts,
        clusters=_number_clusters(columns, cluster, documents) if cluster else documents,
        clustered_by=cluster or document,
        document_count=documents.max() + 1,
        keys=columns[list(dict.fromkeys(keys))],
        models=[*map(tuple, models)],
        left_out=left_out,
        repeats_warning=repeats_warning,
    )


def _require_findings(rows: Rows, needs_files: bool) -> None:
    if FINDING_ID in rows.header and {"stratum", "checked"} & set(rows.header):
        raise IfonlyError(f"{rows.name} is a sample. Name the whole output of `ifonly predict` here.")
    if missing := [name for name in (SENTENCE, IS_COUNTERFACTUAL, PROBABILITY) if name not in rows.header]:
        raise IfonlyError(
            f"{rows.name} is not an output of `ifonly predict`: it lacks the column {', '.join(missing)}."
        )
    if needs_files and FILE not in rows.header:
        raise IfonlyError(
            f"{rows.name} has no column {FILE}, so --metadata has nothing to join. `ifonly predict` writes "
            "it when it reads several files or a folder."
        )


def _scan(rows: Rows, wanted: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame, Counter[str]]:
    """Return numbers that describe each sentence, its `wanted` columns, and the counts of rows left out."""
    types = {"row_number": "I", "id": "Q", "verdict": "b", "probability": "d", "cue": "b", "hash": "I"}
    places = [column for column in _ORDER if column in rows.header]
    numbers: dict[str, array] = {
        name: array(code) for name, code in (types | dict.fromkeys(places, "d")).items()
    }
    categories = {column: (dict[str, int](), array("i")) for column in wanted}
    left_out = Counter[str]()
    for row_number, record in rows.records:
        cells = {column: as_text(value) for column, value in record.items()}
        if not (sentence := cells.get(SENTENCE, "")).strip():
            continue
        if reason := _reason_to_leave_out(cells):
            left_out[reason] += 1
            continue
        verdict, probability = _read_verdict(cells, f"{rows.name}, row {row_number}")
        values = {
            "row_number": row_number,
            "id": _hash_row(cells),
            "verdict": verdict,
            "probability": probability,
            "cue": cue_strength(sentence),
            "hash": sentence_hash(sentence),
        } | {column: _read_number(cells.get(column, "")) for column in places}
        for name, value in values.items():
            numbers[name].append(value)
        for column, (codes_of, codes) in categories.items():
            codes.append(codes_of.setdefault(cells.get(column, "").strip(), len(codes_of)))
    if not numbers["id"]:
        raise IfonlyError(f"{rows.name} holds no sentences{' of English prose' if left_out else ''}.")
    sentences = pd.DataFrame({name: np.asarray(values) for name, values in numbers.items()}, copy=False)
    sentences["id"] += sentences.groupby("id").cumcount().astype("uint64")  # Equal rows get different ids.
    columns = {
        column: pd.Categorical.from_codes(codes, [*codes_of])
        for column, (codes_of, codes) in categories.items()
    }
    return sentences, pd.DataFrame(columns), left_out


def _reason_to_leave_out(cells: dict[str, str]) -> str | None:
    """Earlier releases wrote neither column. There, a row with a verdict or a probability is counted."""
    has_verdict = any(cells.get(column, "").strip() for column in (IS_COUNTERFACTUAL, PROBABILITY))
    is_english = LABELS.get(cells.get(IS_ENGLISH, "").strip().lower(), has_verdict)
    is_prose = LABELS.get(cells.get(IS_PROSE, "").strip().lower(), True)
    return reason_to_leave_out(bool(is_english), bool(is_prose))


def _hash_row(cells: dict[str, str]) -> int:
    """Compute the id by which a stored sample refers to a row. Changing it needs a new sample format."""
    content = "\n".join(cells.get(column, "") for column in (FILE, ROW, "start", SENTENCE))
    return int.from_bytes(hashlib.blake2b(content.encode(errors="backslashreplace"), digest_size=7).digest())


def _read_verdict(cells: dict[str, str], place: str) -> tuple[int, float]:
    verdict, score = cells.get(IS_COUNTERFACTUAL, ""), cells.get(PROBABILITY, "")
    if (label := LABELS.get(verdict.strip().lower())) is None:
        raise IfonlyError(f"{place}: {IS_COUNTERFACTUAL} is {verdict!r}, but must be 0 or 1.")
    if not 0 <= (probability := _read_number(score)) <= 1:
        raise IfonlyError(f"{place}: {PROBABILITY} is {score!r}, but must be from 0 to 1.")
    return label, probability


def _read_number(cell: str) -> float:
    """Read a number, which may have a decimal comma. Anything else is NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _text_order(sentences: pd.DataFrame, columns: pd.DataFrame) -> np.ndarray:
    """Undo any sorting of the rows. A text in which two rows have the same place keeps their order."""
    texts = _number_values(columns[[FILE, ROW]])
    places = {FILE: columns[FILE].cat.codes.to_numpy()}
    places |= {name: np.nan_to_num(sentences[name]) for name in _ORDER if name in sentences}
    order = np.lexsort([*places.values()][::-1])
    has_same_place = np.all([np.diff(values[order]) == 0 for values in places.values()], axis=0)
    is_ambiguous = np.isin(texts, texts[order[1:][has_same_place]])
    for name in places.keys() - {FILE, ROW}:
        places[name][is_ambiguous] = 0
    return np.lexsort([*places.values()][::-1])


def _number_values(columns: pd.DataFrame) -> np.ndarray:
    """Give equal rows the same number, from 0."""
    return columns.groupby(list(columns), observed=True, sort=False).ngroup().to_numpy()


def _number_clusters(columns: pd.DataFrame, cluster: str, documents: np.ndarray) -> np.ndarray:
    """Number the values of the column `cluster`. Where it is empty, the document is the cluster."""
    numbers = _number_values(columns[[FILE, cluster] if cluster in _WITHIN_FILE else [cluster]])
    return np.where(columns[cluster] == "", numbers.max() + 1 + documents, numbers)


def _find_repeats(documents: pd.Series, hashes: pd.Series) -> str:
    finder, prefix = RepeatFinder(), "row " if documents.name == ROW else ""
    names = [prefix + name for name in documents.cat.categories]
    for code, hashed in zip(documents.cat.codes, hashes, strict=True):
        finder.add(names[code], hashed)
    return finder.finish()
