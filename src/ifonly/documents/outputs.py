"""The one rule for every `--output`: a command replaces only a file that is just as that command left it.

No look at a file's columns could tell whether someone has corrected a verdict or typed a label. So each
command notes the hash of what it wrote in the cache, and any other content counts as someone's work.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError


def check_output(output: Path, command: str, force: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an `output` that `command` may not replace. Not even `force` replaces one of the `inputs`."""
    if output.is_dir():
        raise IfonlyError(f"--output {output} is a folder. Name a file.")
    if not output.is_file():
        return
    if any(path and path.exists() and output.samefile(path) for path in inputs):
        raise IfonlyError(f"--output is the input itself, {output}. Choose another name.")
    if not force and output.stat().st_size and not is_untouched(output, command):
        raise IfonlyError(
            f"{output} exists, and is not as `ifonly {command}` left it, so it may hold someone's work. "
            "Choose another name, or add --force to replace it."
        )


def note_output(output: Path, command: str) -> None:
    """Remember that `command` wrote `output`. Without a cache to write in, it will take --force next time."""
    if output.is_file():
        with suppress(OSError):
            note = _note_of(output, command)
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()


def is_untouched(path: Path, command: str) -> bool:
    return _note_of(path, command).exists()


def _note_of(path: Path, command: str) -> Path:
    with path.open("rb") as file:
        return places.cache_dir() / "written" / command / hashlib.file_digest(file, "sha256").hexdigest()
