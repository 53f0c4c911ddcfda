"""Where word vectors come from: a file, gensim's downloader, or training on the task's own text."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import write_whole

TRAINED = "trained"
# The families that `vectors` may name, and what gensim's downloader calls the full release of each.
DOWNLOADS = {"glove": "glove-wiki-gigaword-100", "word2vec": "word2vec-google-news-300"}
_FILE_PREFIXES = {"glove": ("glove",), "word2vec": ("word2vec", "googlenews")}
_FILE_SUFFIXES = (".txt", ".bin", ".vec", ".gz")
# The smallest full release has 400,000 words in 170 MB; anything under this is a part of one.
_CUT_DOWN_BYTES = 40_000_000


@dataclass(frozen=True)
class VectorSource:
    description: str
    file: Path | None = None
    download: str | None = None
    is_substitute: bool = False  # for the full release that the papers used

    @property
    def identity(self) -> str:
        """A name that changes when the vectors do. It holds no path, so all machines agree on it."""
        if self.file is None:
            return self.download or TRAINED
        with self.file.open("rb") as file:
            start = hashlib.sha256(file.read(1 << 20)).hexdigest()[:8]
        return f"{self.file.name}, {self.file.stat().st_size} bytes, {start}"

    def for_the_record(self) -> dict[str, str]:
        """Describe the vectors for a run's `choices`, from which the tables of results name substitutes."""
        substitute = self.description if self.is_substitute else ""
        return {"vectors": self.identity, "substitute_vectors": substitute}


def find_source(vectors: str) -> VectorSource | None:
    """Find "glove", "word2vec", "trained" or a file. Return None if the vectors are unavailable."""
    if vectors == TRAINED:
        return VectorSource("word2vec trained on the training sentences", is_substitute=True)
    if vectors not in DOWNLOADS:
        path = Path(vectors).expanduser()
        if not path.is_file():
            raise IfonlyError(f"vectors is {vectors!r}, but must be glove, word2vec, trained or a file.")
        return _from_file(path)
    for path in sorted(_vectors_dir().glob("*")):
        if path.name.lower().startswith(_FILE_PREFIXES[vectors]) and path.suffix in _FILE_SUFFIXES:
            return _from_file(path)
    name = DOWNLOADS[vectors]
    return VectorSource(f"{name}, from gensim", download=name) if _can_download(name) else None


def resolve_vectors(vectors: str, may_fall_back: bool) -> str:
    """Return `vectors` if they are available, or else "trained", so that the record says what was used."""
    if find_source(vectors):
        return vectors
    if not may_fall_back:
        raise IfonlyError(why_missing(vectors))
    print(f"{why_missing(vectors)} Until then, word2vec is trained on the training sentences.")
    return TRAINED


def why_missing(vectors: str) -> str:
    return (
        f"The {vectors} vectors cannot be downloaded. "
        f"Put a file whose name starts with '{vectors}' in {places.shown(_vectors_dir())}."
    )


def _vectors_dir() -> Path:
    named = os.environ.get("IFONLY_VECTORS")
    if named and not Path(named).expanduser().is_dir():
        raise IfonlyError(f"IFONLY_VECTORS is {named}, which is not a folder.")
    return Path(named).expanduser() if named else places.inputs_dir() / "vectors"


def _from_file(path: Path) -> VectorSource:
    is_cut_down = path.stat().st_size < _CUT_DOWN_BYTES
    kind = "cut-down vectors" if is_cut_down else "vectors"
    return VectorSource(f"{kind} {path.name}", file=path, is_substitute=is_cut_down)


@cache
def _can_download(name: str) -> bool:
    from gensim import downloader  # a second to import, and most commands do not need it

    from ifonly.task.download import NETWORK_ERRORS, fetch

    if Path(downloader.BASE_DIR, name).is_dir():
        return True
    try:
        # gensim reads this copy of its list of releases whenever its own request for the list fails.
        write_whole(Path(downloader.BASE_DIR, "information.json"), fetch(downloader.DATA_LIST_URL))
    except NETWORK_ERRORS:
        return False
    return True
