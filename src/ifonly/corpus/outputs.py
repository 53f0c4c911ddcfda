"""Protect `--output`: a command replaces only a file that it wrote itself, and that is unchanged since.

A file's columns do not show whether someone has corrected a verdict or typed a label. So each command
records the hash of what it wrote in the cache, and any other content counts as someone's work.
"""

import hashlib
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.tables.header import column_key
from ifonly.tables.rows import SUFFIXES, read_rows
from ifonly.tables.sources import only_file

# Findings, samples and rates have one of these sets of columns, in every release.
_OWN_COLUMNS = (
    ("sentence", "is_counterfactual", "probability"),
    ("finding_id", "checked"),
    ("sentences", "flagged", "rate", "low", "high"),
)
# A page has one of these titles. Findings as text begin with a verdict, perhaps under a file's name.
_OWN_START = re.compile(
    rb'<!doctype html>\s+<html lang="en">.*\s+.*\s+<title>(?:Counterfactuals|Rates) in '
    rb"|(?:.*\n)? *\d+ (?:(?:yes|no ) [01]\.\d\d|not English|not prose) "
)


def check_ending(output: Path, suffixes: Sequence[str]) -> None:
    if output.suffix.lower() not in suffixes and not output.is_dir():
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise IfonlyError(f"Cannot tell the format of {output}. End it in {endings}.")


def check_output(output: Path, command: str, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an `output` that `command` may not replace. Not even `force` replaces one of the `inputs`."""
    if output.is_dir():
        raise IfonlyError(f"--output {output} is a folder. Name a file.")
    if not output.is_file():
        return
    if any(path and path.exists() and output.samefile(path) for path in inputs):
        raise IfonlyError(f"--output is the input itself, {output}. Choose another name.")
    if not force and output.stat().st_size and not _marker_of(output, command).exists():
        raise IfonlyError(
            f"{output} exists, and is not as `ifonly {command}` left it, so it may hold someone's work. "
            "Choose another name, or add --force to replace it."
        )


def note_output(output: Path, command: str) -> None:
    """Record that `command` wrote `output`. If the cache is read-only, replacing it will need --force."""
    if output.is_file():
        with suppress(OSError):
            marker = _marker_of(output, command)
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def is_own_output(path: Path) -> bool:
    """Say whether a file holds findings, a sample or rates, even if it was edited or made elsewhere."""
    with suppress(IfonlyError, OSError), warnings.catch_warnings(action="ignore"):
        source = only_file(path)
        if path.is_file() and source.suffix in (*SUFFIXES, ".txt", ".text", ".html", ".htm"):
            with source.open() as stream:
                if source.suffix not in SUFFIXES:
                    return bool(_OWN_START.match(stream.read(4096)))
                header = read_rows(stream, str(source), source.suffix, sum(_OWN_COLUMNS, ())).header
            keys = set(map(column_key, header))
            return any(keys.issuperset(map(column_key, columns)) for columns in _OWN_COLUMNS)
    return False


def _marker_of(path: Path, command: str) -> Path:
    with path.open("rb") as file:
        return places.cache_dir() / "written" / command / hashlib.file_digest(file, "sha256").hexdigest()
