"""Track the user's own Python files that a kernel runs, each with its hash at the moment when it ran."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ifonly import places
from ifonly.runs.hashing import hash_code_file

# Matches `%run helper.py` and `%run -i "my helper"`.
_RUN_COMMAND = re.compile(r"""^\s*%run\s+(?:-\w+\s+)*(?:["'](.+?)["']|(\S+))""", re.MULTILINE)
executed: dict[Path, str] = {}


@cache
def start_tracking() -> None:
    """From now on, hash each of the user's files when it is imported, reloaded or run as a script."""
    sys.addaudithook(_on_audit_event)


def hash_user_code(notebook_folder: Path, cells: Iterable[str]) -> dict[str, str]:
    """Return the hashes of the files that have run. `cells` are the sources of the cells that have run.

    A file under `notebook_folder` is named relative to it, so that the two can be moved together.
    """
    # Jupyter may have run some files before the tracking began.
    files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    for name in ("".join(match) for cell in cells for match in _RUN_COMMAND.findall(cell)):
        files += [os.path.expanduser(name + ending) for ending in ("", ".py")]  # noqa: PTH111
    for path in filter(None, map(_as_user_file, files)):
        executed.setdefault(path, hash_code_file(path))
    return {
        (
            path.relative_to(notebook_folder) if path.is_relative_to(notebook_folder) else path
        ).as_posix(): value
        for path, value in executed.items()
    }


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and (path := _as_user_file(getattr(arguments[0], "co_filename", None))):
        executed[path] = hash_code_file(path)


def _as_user_file(name: Any) -> Path | None:
    """Return None unless `name` is a file that belongs to neither Python, a library nor ifonly."""
    libraries = _list_library_paths(tuple(map(str, sys.path)))
    if not isinstance(name, str) or f"{name}{os.sep}".startswith(libraries) or not os.path.isfile(name):  # noqa: PTH113
        return None
    path = Path(name).resolve()
    # Debian's Python imports a sitecustomize.py from /etc.
    return None if f"{path}{os.sep}".startswith(libraries) or path.stem == "sitecustomize" else path


@cache
def _list_library_paths(search_path: tuple[str, ...]) -> tuple[str, ...]:
    """List Python's own folders, and what pip has installed elsewhere on the path, such as on PYTHONPATH."""
    paths = {sysconfig.get_path("stdlib"), sysconfig.get_path("scripts"), str(places.PACKAGE)}
    paths |= {*site.getsitepackages(), site.getusersitepackages()}
    for folder in set(search_path) - paths:
        paths |= _list_installed_packages(folder)
    return tuple(f"{form}{os.sep}" for path in paths for form in {path, os.path.realpath(path)})


@cache
def _list_installed_packages(folder: str) -> set[str]:
    lines = [
        line for path in Path(folder).glob("*.dist-info/RECORD") for line in path.read_bytes().splitlines()
    ]
    names = {os.fsdecode(re.split(b"[/,]", line)[0]) for line in lines}
    return {str(Path(folder, name)) for name in names - {"", ".."}}
