"""Hash what decides a run's predictions beside its notebook: ifonly, the user's modules and downloads."""

import hashlib
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ifonly import places
from ifonly.files import digest
from ifonly.inference.backbones import local_folder
from ifonly.models import spacy_model
from ifonly.runs.notebooks import Parameters

BACKBONE, SPACY, MORE_ROWS = "backbone", "spaCy model", "table of more rows"
# A configuration, weights and a tokenizer end in these. A model card does not.
_BACKBONE_SUFFIXES = (".json", ".safetensors", ".bin", ".txt", ".model")


def hash_package(without: Sequence[str] = ("commands", "show")) -> str:
    """Hash every file of ifonly, but for the packages that only talk to the user."""
    skipped = {*without, "__pycache__", "notebooks"}  # a wheel holds the notebooks, which count one by one
    files = {path.relative_to(places.PACKAGE): path for path in places.PACKAGE.rglob("*") if path.is_file()}
    return digest(
        {
            name.as_posix(): hash_file(path)
            for name, path in files.items()
            if not any(part in skipped or part.startswith(".") for part in name.parts)
        }
    )


def hash_imported_modules(notebook_folder: Path) -> dict[str, str]:
    """Hash the imported files that belong to neither Python, a library nor ifonly.

    Those under the notebook's folder are named from there, so that the two can move together.
    """
    not_users = (Path(sysconfig.get_path("stdlib")).resolve(), places.PACKAGE)
    hashes = {}
    for module in list(sys.modules.values()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        # Debian's Python imports a sitecustomize that lies in /etc.
        if not (spec and spec.has_location) or "-packages" in spec.origin or spec.name == "sitecustomize":
            continue
        path = Path(spec.origin).resolve()
        if path.is_file() and not any(map(path.is_relative_to, not_users)):
            name = path.relative_to(notebook_folder) if path.is_relative_to(notebook_folder) else path
            # An edit does not reach the kernel until the module is reloaded, which gives it a new spec.
            hashes[name.as_posix()] = vars(spec).setdefault("first_hash", hash_file(path))
    return hashes


def identify_downloads(parameters: Parameters) -> dict[str, str]:
    """Identify the backbone, spaCy's model and the further rows, where they are on this machine."""
    backbone, table = parameters.get("backbone"), Path(str(parameters.get("more_rows", ""))).expanduser()
    found = {
        BACKBONE: _identify_backbone(backbone) if backbone and isinstance(backbone, str) else "",
        SPACY: spacy_model.installed_version(),
        MORE_ROWS: hash_file(table),
    }
    return {name: identity for name, identity in found.items() if identity}


def _identify_backbone(name: str) -> str:
    with suppress(OSError, ValueError):  # in a user's notebook, `backbone` may be any text
        if folder := local_folder(name):
            files = [path for path in folder.glob("[!.]*") if path.suffix in _BACKBONE_SUFFIXES]
            return "files " + digest({path.name: hash_file(path) for path in files if path.is_file()})
        from huggingface_hub import try_to_load_from_cache  # slow to import

        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return f"revision {Path(config).parent.name}"
    return ""


def hash_file(path: Path) -> str:
    """Hash the file's content. The text is empty if there is no such file."""
    if not path.is_file():
        return ""
    status = path.stat()
    return _hash_once(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash_once(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
