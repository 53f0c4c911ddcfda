"""Tell which backbone, spaCy model and further rows a run gets, from this machine and with no network."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from ifonly.files import digest
from ifonly.inference.backbones import local_folder
from ifonly.models import spacy_model
from ifonly.runs.notebooks import Parameters

BACKBONE, SPACY, MORE_ROWS = "backbone", "spaCy model", "table of more rows"
# A configuration, weights and a tokenizer end in these. A model card does not.
_DECIDING_SUFFIXES = (".json", ".safetensors", ".bin", ".txt", ".model")


def identities(parameters: Parameters) -> dict[str, str]:
    """Identify each, and leave out one that is not on this machine.

    A run records this when it is saved, since only then is a first download there.
    """
    backbone, table = parameters.get("backbone"), Path(str(parameters.get("more_rows", ""))).expanduser()
    found = {
        BACKBONE: _backbone_identity(backbone) if backbone and isinstance(backbone, str) else "",
        SPACY: spacy_model.installed_version(),
        MORE_ROWS: _content_hash(table) if table.is_file() else "",
    }
    return {name: identity for name, identity in found.items() if identity}


def _backbone_identity(name: str) -> str:
    with suppress(OSError, ValueError):  # in a user's notebook, `backbone` may be any text
        if folder := local_folder(name):
            files = [path for path in folder.glob("[!.]*") if path.suffix in _DECIDING_SUFFIXES]
            return "files " + digest({path.name: _content_hash(path) for path in files if path.is_file()})
        from huggingface_hub import try_to_load_from_cache  # slow to import

        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return f"revision {Path(config).parent.name}"
    return ""


def _content_hash(path: Path) -> str:
    status = path.stat()
    return _hash_once(path.resolve(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@cache
def _hash_once(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
