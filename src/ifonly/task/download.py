"""Download the task's files from the organisers' repository, checked against their hashes."""

from collections.abc import Iterable
from pathlib import Path

import pooch

from ifonly.errors import IfonlyError, NoDataError, remedy
from ifonly.task.task_files import Part, standard_path

REPOSITORY = "https://github.com/arielsho/SemEval-2020-Task-5"
BASE_URL = (
    "https://raw.githubusercontent.com/arielsho/SemEval-2020-Task-5/7b1a1259bcf31dee6302c47a3958ae705c97e6ae"
)
SHA256: dict[Part, str] = {
    (1, "train"): "619e0f1c5e1e8c30f5247a8d4a0268166090d6259f366471a0eb35b4115a6eb6",
    (1, "test"): "ceb67e435b69e783e8c600924629a6e34a143dae5e844b0a05345e4e88f8a229",
    (2, "train"): "26205118abbb27fe4e1f22642da9c8fc57f6ca6518f9be2cc6bfdb5b3b3849d5",
    (2, "test"): "8d512e35ba343bb0b87cff7fce04633c59296f73a22416ae3dfdfd03b1a9b10b",
}


def download(parts: Iterable[Part], folder: Path) -> None:
    """Fetch `parts` into `folder`. A file appears only once it is whole and its hash is right."""
    for part in parts:
        target = folder / standard_path(part)
        try:
            pooch.retrieve(
                f"{BASE_URL}/{standard_path(part)}",
                known_hash=f"sha256:{SHA256[part]}",
                fname=target.name,
                path=target.parent,
                downloader=pooch.HTTPDownloader(timeout=20),
            )
        except (OSError, ValueError) as error:
            if advice := remedy(str(error)):
                raise IfonlyError(f"Cannot save the task's data in {folder}. {advice}") from None
            # pooch reports a wrong hash as a ValueError; network errors are OSErrors.
            cause = type(error).__name__ if isinstance(error, OSError) else "its SHA-256 hash is wrong"
            raise NoDataError(
                f"The task's data was not found, and {target.name} could not be downloaded ({cause}).\n"
                f"Get the files from {REPOSITORY} or Zenodo record 3932442, and put them, zipped or not, "
                f"in {folder}. Or name their folder with --data."
            ) from None
