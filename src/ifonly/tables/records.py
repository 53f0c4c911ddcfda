"""Read the formats whose rows name their own fields: JSON Lines, JSON and Parquet."""

import io
import json
import math
import re
from collections.abc import Iterator
from datetime import date, time
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from ifonly.errors import IfonlyError
from ifonly.tables import sources
from ifonly.tables.sources import LONGEST_LINE, check_unpacked_size, read_whole, text_lines, warn

Records = Iterator[tuple[int, dict[str, Any]]]
# DuckDB may neither download an extension nor write into the working directory.
_DUCKDB_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": "", "threads": 1}
_SPACE = re.compile(r"\s*")


def as_text(value: object) -> str:
    """Write a cell as text. From JSON or Parquet it may be a number, a list or null."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def measure_cells(value: Any, name: str, number: int) -> int:
    """Count the characters in a row, however it is nested, and refuse a cell that has too many."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return sum(measure_cells(part, name, number) for part in parts)
    if (size := len(value) if isinstance(value, str) else 1) > LONGEST_LINE:
        limit = f"the limit of {LONGEST_LINE:,} characters"
        raise IfonlyError(f"{name}, row {number}: a cell is longer than {limit}.")
    return size


def json_records(stream: IO[bytes], name: str, suffix: str, encoding: str | None) -> Records:
    """Yield the records of JSON Lines with their lines' numbers, and those of other JSON counted from 1."""
    # Programs write a whole array on one line.
    longest = sources.LARGEST_UNPACKED if suffix == ".json" else LONGEST_LINE
    lines = enumerate(text_lines(stream, name, encoding, longest), start=1)
    filled = ((number, line) for number, line in lines if line.strip())
    if (first := next(filled, None)) is None:
        return
    values: Iterator[tuple[int, Any]]
    second = list(islice(filled, 1)) if first[1].rstrip().endswith("}") else []
    if _is_record(first[1], is_alone=not second):
        values = (
            (number, _parse_line(line, name, number)) for number, line in chain([first], second, filled)
        )
    else:
        values = _whole_json((line for _, line in chain([first], second, lines)), name)
    for number, record in values:
        if not isinstance(record, dict):
            raise IfonlyError(f"{name}, line {number}: each line must be one JSON object.")
        if longest > LONGEST_LINE:
            measure_cells(record, name, number)
        yield number, record


def _is_record(line: str, is_alone: bool) -> bool:
    try:
        value = line.lstrip().startswith("{") and json.loads(line)
    except (ValueError, RecursionError):
        return line.rstrip().endswith("}")  # It is a broken record, and not the start of a longer one.
    return isinstance(value, dict) and not (is_alone and (_wrapped_key(value) or _is_keyed_by_id(value)))


def _parse_line(line: str, name: str, number: int) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise IfonlyError(f"{name}, line {number}: not valid JSON ({error}).") from None


def _wrapped_key(record: dict[str, Any]) -> str | None:
    """Find the list of records in an object like {"data": [...]}, which holds no text of its own."""
    lists = [
        key
        for key, value in record.items()
        if value and isinstance(value, list) and isinstance(value[0], dict)
    ]
    has_text = any(isinstance(value, str) and " " in value for value in record.values())
    return lists[0] if len(lists) == 1 and not has_text and not {"text", "sentence"} & record.keys() else None


def _is_keyed_by_id(value: object) -> bool:
    """Say whether an object is like {"1": ..., "2": ...}, whose keys name records and not columns."""
    return isinstance(value, dict) and len(value) > 1 and all(re.search(r"\d", key) for key in value)


def _whole_json(lines: Iterator[str], name: str) -> Iterator[tuple[int, Any]]:
    """Read arrays, or objects that take several lines each. This needs the whole text in memory."""
    buffer = io.StringIO(newline="")
    for line in lines:
        buffer.write(line)
        if buffer.tell() > sources.LARGEST_UNPACKED:
            limit = f"the limit is {sources.LARGEST_UNPACKED / 1e6:,.0f} MB"
            raise IfonlyError(f"{name} is too large for one piece of JSON: {limit}. Save it as JSON Lines.")
    text, values, at = buffer.getvalue(), [], 0
    buffer.close()
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = json.JSONDecoder().raw_decode(text, at)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise IfonlyError(f"{name}, line {getattr(error, 'lineno', 1)}: not valid JSON ({error}).") from None
    if len(values) == 1 and isinstance(values[0], dict) and (key := _wrapped_key(values[0])):
        if others := [other for other in values[0] if other != key]:
            warn(f"{name}: the records are those under {key!r}. Skipped: {', '.join(others)}.")
        values = [values[0][key]]
    elif len(values) == 1 and _is_keyed_by_id(values[0]):
        values = [
            [
                {"key": key} | (value if isinstance(value, dict) else {"text": value})
                for key, value in values[0].items()
            ]
        ]
    records = chain.from_iterable(value if isinstance(value, list) else [value] for value in values)
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict | str | None):
            raise IfonlyError(f"{name}, record {number}: each record must be a JSON object, or a text.")
        yield number, record if isinstance(record, dict) else {"text": record}


def parquet_records(stream: IO[bytes], name: str) -> Records:
    """Yield the rows, counted from 1, with the values that JSON has."""
    import duckdb  # It is a third of pyarrow's size, which keeps a plain install under 500 MB.

    unpacked = 0
    try:
        with TemporaryDirectory() as folder, duckdb.connect(config=_DUCKDB_SETTINGS) as database:
            # DuckDB reads no streams, and would take the user's own path for a pattern.
            copy = Path(folder, "copy.parquet")
            copy.write_bytes(read_whole(stream, name))
            sizes = database.execute("SELECT total_uncompressed_size FROM parquet_metadata(?)", [str(copy)])
            check_unpacked_size(sum(size for [size] in sizes.fetchall()), name)
            rows = database.execute("SET TimeZone = 'UTC'").execute("FROM read_parquet(?)", [str(copy)])
            columns = [column for column, *_ in rows.description]
            for number, row in enumerate(iter(rows.fetchone, None), start=1):
                record = _as_json(dict(zip(columns, row, strict=True)))
                # A repeated value is stored once, so the rows may be larger than the file declares.
                unpacked += measure_cells(record, name, number)
                check_unpacked_size(unpacked, name)
                yield number, record
    except (duckdb.Error, ValueError, OverflowError) as error:
        raise IfonlyError(f"{name} is not a Parquet file, or is damaged.") from error


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):  # The keys of a map column may be numbers, dates or bytes.
        return {as_text(_as_json(key)): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(inner) for inner in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):  # Older writers do not mark their strings as text.
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, float) and math.isnan(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def lift_path(record: dict[str, Any], path: str) -> dict[str, Any]:
    """Move the value at a dotted path, like `review.body` or `turns.0.text`, to a key of that name."""
    value: Any = record
    for step in path.split("."):
        parent = dict(enumerate(value)) if isinstance(value, list) else value
        key = int(step) if isinstance(value, list) and step.isdecimal() else step
        if not isinstance(parent, dict) or key not in parent:
            return record
        value = parent[key]
    del parent[key]
    return record | {path: value}
