"""Find the files of the backbone that an adapter was trained on, and check them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ifonly.errors import IfonlyError, remedy

WEIGHTS = "model.safetensors"
# These files determine a backbone's outputs. A backbone has one of the two kinds of weights.
_HASHED_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS, "pytorch_model.bin")
_FOLDER_VARIABLE = "IFONLY_BACKBONES"


@dataclass(frozen=True)
class Backbone:
    """A backbone's `name` on the Hugging Face hub, or its folder, with the `sha256` hash of each file.

    `revision` is its commit on the hub. Without one, its files come from the main branch.
    """

    name: str
    sha256: dict[str, str]
    revision: str | None = None

    @classmethod
    def as_loaded(cls, name: str) -> Self:
        """Describe a backbone that transformers has just loaded, so its files are on this machine."""
        from huggingface_hub import hf_hub_download  # slow to import

        folder, revision = local_folder(name), None
        if folder is None:
            folder = Path(hf_hub_download(name, "config.json", local_files_only=True)).parent
            revision = folder.name  # the hub's cache names each snapshot after its commit
        hashes = {file: hash_file(folder / file) for file in _HASHED_FILES if (folder / file).is_file()}
        return cls(str(folder.resolve()) if Path(name).is_dir() else name, hashes, revision)

    def fetch(self) -> Path:
        """Return the folder with its files, after checking them. A missing or damaged one is downloaded."""
        own_copy = local_folder(self.name)
        for file, expected in self.sha256.items():
            path = own_copy / file if own_copy else self._download(file)
            if path.is_file() and hash_file(path) == expected:
                continue
            if own_copy or hash_file(path := self._download(file, again=True)) != expected:
                raise IfonlyError(
                    f"{path} is missing, or is not the file of {self.name} that this model was trained on. "
                    + self._offline_advice()
                )
        return path.parent

    def _download(self, file: str, again: bool = False) -> Path:
        if Path(self.name).is_absolute():
            raise IfonlyError(f"The model's backbone is no longer at {self.name}. {self._offline_advice()}")
        from huggingface_hub import hf_hub_download

        try:
            # It shows its progress, and lets one process download while others wait.
            return Path(hf_hub_download(self.name, file, revision=self.revision, force_download=again))
        except Exception as error:  # the hub's and its HTTP library's errors share no base class
            advice = remedy(str(error)) or f"Check the connection. {self._offline_advice()}"
            raise IfonlyError(
                f"Cannot download {self.name} from huggingface.co ({type(error).__name__}). {advice}"
            ) from None

    def _offline_advice(self) -> str:
        revision = f" of revision {self.revision}" if self.revision else ""
        return (
            f"To bring it as a folder, put its {', '.join(self.sha256)}{revision} in "
            f"DIR/{Path(self.name).name}/, and set {_FOLDER_VARIABLE}=DIR."
        )


def local_folder(name: str) -> Path | None:
    """Return the folder that `name` is, or else the user's own copy of that backbone, if there is one."""
    parent = os.environ.get(_FOLDER_VARIABLE)
    candidates = [Path(name), *([Path(parent).expanduser() / Path(name).name] if parent else [])]
    return next(filter(Path.is_dir, candidates), None)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
