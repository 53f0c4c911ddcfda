"""Load ordinary text: public speeches and novels, and our model-labelled sentences in them.

The package holds offsets and labels only. `prose_labels/README.md` says how they were made.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import write_whole

LABELS = places.PACKAGE / "task" / "prose_labels"
# Each document belongs to one part. "tune" and "final" are the two halves of the check set.
PARTS = ("train", "tune", "final")
BASE_URL = "https://raw.githubusercontent.com"


def labelled_prose(part: str) -> pd.DataFrame:
    """Return one of PARTS with its sentences. In the check set, a row stands for `weight` sentences."""
    rows = pd.read_csv(LABELS / "labels.csv").query("part == @part").reset_index(drop=True)
    texts = {name: path.read_bytes().decode() for name, path in documents(rows["document"].unique()).items()}
    rows[SENTENCE] = [texts[row.document][row.start : row.end + 1] for row in rows.itertuples()]
    return rows


def written_sentences() -> pd.DataFrame:
    """Return the sentences that a language model wrote and labelled for training, many of them informal."""
    return pd.read_csv(LABELS / "written.csv")[[SENTENCE, GOLD_LABEL]]


def documents(names: Iterable[str]) -> dict[str, Path]:
    """Find each document in IFONLY_PROSE, or else in inputs/prose/. One that is missing is downloaded."""
    named = os.environ.get("IFONLY_PROSE")
    folder = Path(named).expanduser() if named else places.inputs_dir() / "prose"
    known = pd.read_csv(LABELS / "documents.csv", index_col="document")
    for name in (wanted := list(names)):
        path, is_there = folder / name, (folder / name).is_file()
        content = path.read_bytes() if is_there else _download(known.at[name, "source"], path)
        if hashlib.sha256(content).hexdigest() != known.at[name, "sha256"]:
            which = path if is_there else f"The download of {name}"
            raise IfonlyError(f"{which} is not the text that was labelled: its SHA-256 hash differs.")
        if not is_there:
            write_whole(path, content)
    return {name: folder / name for name in wanted}


def _download(source: str, target: Path) -> bytes:
    from urllib.request import urlopen  # slow to import, and needed once

    try:
        with urlopen(f"{BASE_URL}/{source}", timeout=20) as response:
            content = response.read()
    except OSError as error:
        raise IfonlyError(
            f"{target} is missing, and could not be downloaded ({error}). Put the prose there, or name its "
            "folder in IFONLY_PROSE."
        ) from None
    # A speech comes as JSON, with its year and president beside the text.
    return (json.loads(content)["text"] + "\n").encode() if source.endswith(".json") else content
