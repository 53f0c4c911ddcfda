"""Load ordinary text: public speeches and novels, and our model-labelled sentences in them.

The package holds offsets and labels only. `prose_labels/README.md` says how they were made.
"""

import hashlib
import json
import os
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.columns import GOLD_LABEL, SENTENCE
from ifonly.errors import IfonlyError
from ifonly.files import write_whole

PROSE_LABELS = places.PACKAGE / "task" / "prose_labels"
BASE_URL = "https://raw.githubusercontent.com"


def labelled_prose(part: str) -> pd.DataFrame:
    """Return the rows of "train", or of a half of the check set: "tune" or "final".

    Each document belongs to one part. In the check set, a row stands for `weight` sentences.
    """
    rows = pd.read_csv(PROSE_LABELS / "labels.csv").query("part == @part").reset_index(drop=True)
    paths = fetch_documents(*rows["document"].unique())
    texts = {name: path.read_bytes().decode() for name, path in paths.items()}
    rows[SENTENCE] = [texts[row.document][row.start : row.end + 1] for row in rows.itertuples()]
    return rows


def written_sentences() -> pd.DataFrame:
    """Return the sentences that a language model wrote and labelled for training, many of them informal."""
    return pd.read_csv(PROSE_LABELS / "written.csv")[[SENTENCE, GOLD_LABEL]]


def fetch_documents(*prefixes: str) -> dict[str, Path]:
    """Return the documents whose names start with one of `prefixes`, such as "addresses/".

    They are in IFONLY_PROSE, or else in inputs/prose/. One that is missing is downloaded.
    """
    folder = Path(os.environ.get("IFONLY_PROSE") or places.inputs_dir() / "prose").expanduser()
    known = pd.read_csv(PROSE_LABELS / "documents.csv")
    paths = {}
    for row in known[known["document"].str.startswith(prefixes)].itertuples():
        path = paths[row.document] = folder / row.document
        content = path.read_bytes() if path.is_file() else _download(row.source, path)
        if hashlib.sha256(content).hexdigest() != row.sha256:
            which = path if path.is_file() else f"The download of {row.document}"
            raise IfonlyError(f"{which} is not the text that was labelled: its SHA-256 hash differs.")
        if not path.is_file():
            write_whole(path, content)
    return paths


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
