"""Find the files of the backbone that an adapter was trained on, and check them. This needs no torch."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ifonly.errors import IfonlyError, remedy

WEIGHTS = "model.safetensors"
# These files decide a backbone's answers. A backbone has one of the two kinds of weights.
_DECIDING = ("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS, "pytorch_model.bin")
_FOLDER_VARIABLE = "IFONLY_BACKBONES"


@dataclass(frozen=True)
class Backbone:
    """A backbone has a `name` on the Hugging Face hub, or a folder, and the `sha256` hash of each file."""

    name: str
    sha256: dict[str, str]

    @classmethod
    def as_loaded(cls, name: str) -> Self:
        """Describe a backbone that transformers has just loaded, so its files are on this machine."""
        folder = local_folder(name) or _cached_folder(name)
        hashes = {file: _sha256(folder / file) for file in _DECIDING if (folder / file).is_file()}
        return cls(str(folder.resolve()) if Path(name).is_dir() else name, hashes)

    def fetch(self) -> Path:
        """Return the folder with its files, which are downloaded if need be and checked by their hashes."""
        folder = local_folder(self.name) or self._download()
        for file, expected in self.sha256.items():
            if not (folder / file).is_file() or _sha256(folder / file) != expected:
                raise IfonlyError(
                    f"{folder / file} is missing, or is not the file of {self.name} that this model was "
                    "trained on. Delete that folder, and download or copy the backbone again."
                )
        return folder

    def _download(self) -> Path:
        if Path(self.name).is_absolute():
            raise IfonlyError(f"The model's backbone is no longer at {self.name}. {self._how_to_bring_it()}")
        from huggingface_hub import hf_hub_download  # slow to import, and needed once

        try:
            # It shows its progress, and lets one process download while others wait.
            paths = [hf_hub_download(self.name, file) for file in self.sha256]
        except Exception as error:  # the hub's and its HTTP library's errors share no base class
            advice = remedy(str(error)) or f"Check the connection. {self._how_to_bring_it()}"
            raise IfonlyError(
                f"Cannot download {self.name} from huggingface.co ({type(error).__name__}). {advice}"
            ) from None
        return Path(paths[0]).parent

    def _how_to_bring_it(self) -> str:
        return (
            f"To bring it as a folder, put its {', '.join(self.sha256)} in DIR/{Path(self.name).name}/, "
            f"and set {_FOLDER_VARIABLE}=DIR."
        )


def local_folder(name: str) -> Path | None:
    """Return the folder that `name` is, or else the user's own copy of that backbone, if there is one."""
    shelf = os.environ.get(_FOLDER_VARIABLE)
    candidates = [Path(name), *([Path(shelf).expanduser() / Path(name).name] if shelf else [])]
    return next(filter(Path.is_dir, candidates), None)


def _cached_folder(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json", local_files_only=True)).parent


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
