"""Turn the rows of a table into passages: reviews and answers, the turns of a talk, or timed segments."""

import html
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from typing import Any

from ifonly.columns import SENTENCE
from ifonly.corpus.readers.passages import Passage
from ifonly.corpus.readers.subtitles import format_time
from ifonly.corpus.readers.transcripts import PAUSE
from ifonly.errors import IfonlyError
from ifonly.tables.column_choice import TEXT_NAMES, Cells, columns_by_name
from ifonly.tables.header import LOOK_AHEAD, column_key
from ifonly.tables.records import as_text
from ifonly.tables.rows import Rows, with_path

Record = dict[str, Any]
TURN = "turn"
# The first two of these lists repeat the record's own text, in parts.
_TURN_LISTS = ("utterances", "segments", "turns", "messages", "transcript", "dialogue", "conversation")
_SPEAKERS = [["speaker"], ["speaker_name"], ["speaker_label"], ["speaker_id"], ["from"], ["author"], ["role"]]
_STARTS, _DURATIONS = [["start"], ["start_time"], ["begin"]], [["duration"], ["dur"]]
_ENDS = [["end"], ["end_time"], ["stop"], *_DURATIONS]
_TIMES = [["time"], ["timestamp"], ["date"], *_STARTS]
# Scraped reviews often keep tags such as "<br />", and entities such as "&quot;".
_MARKUP = re.compile(
    r"(?i)(?P<line><br ?/?>)|(?P<block></?(?:p|div|li|[uo]l|h[1-6])(?: \w+=[^<>]*)?>)"
    r"|</?(?:[abiu]|em|strong|span|font)(?: \w+=[^<>]*)?>"
    r"|(?P<entity>&(?:amp;)?(?:[a-z]+\d*|#\d{1,7}|#x[\da-f]{1,6});)"
)


def cell_passages(passage: Passage) -> Iterator[Passage]:
    """Read tags and entities as what they stand for. Each piece keeps its position in the cell."""
    text, done = passage.text, 0
    for found in _MARKUP.finditer(text):
        yield replace(passage, text=text[done : found.start()], start=done)
        passage, done = replace(passage, continues=True), found.end()
        plain = {"line": "\n", "block": "\n\n", "entity": html.unescape(html.unescape(found[0]))}
        yield replace(passage, text=plain.get(found.lastgroup or "", ""), start=found.start(), end=done - 1)
    yield replace(passage, text=text[done:], start=done)


def cell_text(value: object) -> str:
    """Return the text in a cell. The texts in a list are paragraphs, and NaN is an empty cell."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return "\n\n".join(value)
    # Chat programs write a message with links or bold words as a list of pieces.
    if isinstance(value, list) and all(
        isinstance(part, str) or _has_keys(part, "type", "text") for part in value
    ):
        return "".join(part if isinstance(part, str) else as_text(part["text"]) for part in value)
    return "" if value != value else as_text(value)


def prefix_column(column: str, taken: Container[str]) -> str:
    """Rename a user's column that has the name of one of ours."""
    column = f"input_{column}"
    return prefix_column(column, taken) if column in taken else column


def refuse_nested(value: object, path: str, name: str) -> None:
    """Refuse to read a nested value's JSON as text, and suggest a path to its longest part."""
    column = path
    while value and isinstance(value, dict | list) and cell_text(value) == as_text(value):
        parts = value if isinstance(value, dict) else dict(enumerate(value))
        step, value = max(parts.items(), key=lambda part: len(as_text(part[1])))
        path += ".*" if all(re.search(r"\d", str(key)) for key in parts) else f".{step}"
    if path != column:
        raise IfonlyError(
            f"{name}: {column!r} has parts. Name those with the text, as in --text-column '{path}'."
        )


def flatten_turns(rows: Rows, path: str | None) -> tuple[Rows, str | None]:
    """Give each turn in a record's list a row of its own. Return the part of `path` within a turn too."""
    head = list(islice(rows.records, LOOK_AHEAD))
    rows = replace(rows, records=chain(head, rows.records))
    if path and ".*" in path and path not in rows.header:
        key, _, path = path.partition(".*")
        # A turn that is a string or a list gets the key "text".
        within = path[1:] if path and not path.startswith(".*") else f"text{path}"
        return flatten_turns(_row_per_turn(with_path(rows, key), key), within)
    turns = next(filter(None, (_find_turns(record) for _, record in head)), None)
    is_asked_for = path is not None and column_key(path.partition(".")[0]) in map(column_key, rows.header)
    return (_row_per_turn(rows, turns) if turns and not is_asked_for else rows), path


def _find_turns(record: Record) -> str | None:
    lists = {key: value[0] for key, value in record.items() if value and isinstance(value, list)}
    if texts := [record[key] for key in TEXT_NAMES if isinstance(record.get(key), str)]:
        return next(
            (key for key in _TURN_LISTS[:2] if key in lists and _repeats_text(record[key], texts[0])), None
        )
    spoken = [key for key, turn in lists.items() if _has_keys(turn, "speaker") and "word" not in key]
    return next((key for key in (*_TURN_LISTS, *spoken) if _has_keys(lists.get(key))), None)


def _repeats_text(parts: list[Any], text: str) -> bool:
    """Say whether `parts` hold about all of `text`. Marked excerpts must not be read in its place."""
    texts = [as_text(part["text"]) for part in parts if _has_keys(part, "text")]
    return bool(texts) and len(" ".join(texts).split()) >= 0.9 * len(text.split())


def _has_keys(value: object, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def _row_per_turn(rows: Rows, key: str) -> Rows:
    def records() -> Iterator[tuple[int, Record]]:
        for number, record in rows.records:
            turns = record.get(key) or [{}]
            if not isinstance(turns, list):
                turns = list(turns.values()) if isinstance(turns, dict) else [turns]
            # The whole talk's text and its other lists would be copied into every row.
            shared = {name: cell for name, cell in record.items() if name not in (key, *TEXT_NAMES)}
            shared = {name: cell for name, cell in shared.items() if len(as_text(cell)) < 1000}
            for count, turn in enumerate(turns, start=1):
                yield number, shared | {TURN: count} | (turn if isinstance(turn, dict) else {"text": turn})

    remaining = records()
    head = list(islice(remaining, 10_000))
    return Rows(rows.name, list({name: None for _, turn in head for name in turn}), chain(head, remaining))


class Speech:
    """Finds the speaker and the time of each row, and says whether a sentence may run on into it."""

    def __init__(self, cells: Cells, column: str, is_json: bool) -> None:
        self._speaker, self._start, self._end, self._timestamp = (
            next(iter(columns_by_name(cells, names)), "") for names in (_SPEAKERS, _STARTS, _ENDS, _TIMES)
        )
        self._end_is_duration = [column_key(self._end)] in _DURATIONS
        starts, ends = (list(map(_seconds, cells.get(name, []))) for name in (self._start, self._end))
        rises = [before < after for before, after in pairwise(starts)]
        is_ordered = bool(starts and ends) and min(*starts, *ends) >= 0 and sum(rises) >= 0.8 * len(rises)
        duration = sum(ends) if self._end_is_duration else sum(ends) - sum(starts)
        # The time per word tells seconds from milliseconds, and both from offsets or years.
        pace = duration / max(1, sum(len(cell.split()) for cell in cells[column]))
        self._unit = 1000 if pace > 100 else 1
        self.is_timed = is_ordered and 0.1 < pace / self._unit < 3
        is_spoken = self.is_timed or (TURN in cells and self._speaker) or (is_json and "speaker" in cells)
        self.columns = ["speaker", "time"] if is_spoken and column_key(column) != SENTENCE else []
        self._last_start = self._last_end = -1.0

    def read(self, record: Record) -> tuple[Record, bool]:
        if not self.columns:
            return {}, False
        place = {"speaker": as_text(record.get(self._speaker)), "time": as_text(record.get(self._timestamp))}
        if not self.is_timed:
            return place, False
        start, end = (_seconds(as_text(record.get(name))) / self._unit for name in (self._start, self._end))
        continues = self._last_start <= start < self._last_end + PAUSE
        self._last_start, self._last_end = start, start + end if self._end_is_duration else end
        return place | {"time": format_time(start) if start >= 0 else ""}, continues


def _seconds(cell: str) -> float:
    """Read a time such as 61.5 or 00:01:01,500. Anything else is -1."""
    if not re.fullmatch(r"(?:\d{1,2}:){0,2}\d{1,9}(?:[.,]\d+)?", cell.strip()):
        return -1
    parts = reversed(cell.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))
