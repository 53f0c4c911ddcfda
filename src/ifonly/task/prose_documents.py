"""Download the public documents that the prose labels refer to, and extract their text."""

import ast
import csv
import hashlib
import html
import json
import os
import re
from functools import lru_cache
from pathlib import Path

import pandas as pd

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import write_whole
from ifonly.task.download import HOW_TO_RESUME, NETWORK_ERRORS, fetch

PROSE_LABELS = places.PACKAGE / "task" / "prose_labels"
BASE_URL = "https://raw.githubusercontent.com"
_POSTS_PER_FILE = 2000


def prose_dir() -> Path:
    return Path(os.environ.get("IFONLY_PROSE") or places.inputs_dir() / "prose").expanduser()


def fetch_documents(*prefixes: str) -> dict[str, Path]:
    """Return the documents whose names start with one of `prefixes`, such as "addresses/".

    They are in IFONLY_PROSE, or else in inputs/prose/. One that is missing is downloaded.
    """
    folder = prose_dir()
    known = pd.read_csv(PROSE_LABELS / "documents.csv", keep_default_na=False)
    wanted = known[known["document"].str.startswith(prefixes)]
    # Several documents may come from one file. In this order, `_download` has that file in its cache.
    for row in wanted.sort_values("source").itertuples():
        path = folder / row.document
        content = path.read_bytes() if path.is_file() else _download_text(row.source, path)
        # A document without a hash may differ in its layout. Its labelled sentences have their own hashes.
        if row.sha256 and hashlib.sha256(content).hexdigest() != row.sha256:
            which = path if path.is_file() else f"The download of {row.document}"
            raise IfonlyError(f"{which} is not the text that was labelled: its SHA-256 hash differs.")
        if not path.is_file():
            write_whole(path, content)
    return {name: folder / name for name in wanted["document"]}


def _download_text(source: str, target: Path) -> bytes:
    try:
        return _extract_text(_download(f"{BASE_URL}/{source}"), target.parent.name, target.stem).encode()
    except (*NETWORK_ERRORS, ValueError, LookupError, TypeError, SyntaxError) as error:
        raise IfonlyError(
            f"{target} is missing, and could not be downloaded ({error}). {HOW_TO_RESUME} "
            "Or put the prose there, or name its folder in IFONLY_PROSE."
        ) from None


@lru_cache(maxsize=1)
def _download(url: str) -> str:
    return fetch(url).decode()


def _extract_text(source: str, genre: str, name: str) -> str:
    if genre == "addresses":
        return json.loads(source)["text"] + "\n"
    if genre == "opinions":
        return json.loads(source)["plain_text"]
    if genre == "accidents":
        reports = json.loads(source)
        reports = reports["data"] if isinstance(reports, dict) else reports
        report = {report["EventId"]: report for report in reports}[name]
        return f"{report['narrative']}\n\n{report['probable_cause']}".strip() + "\n"
    if genre == "posts":
        posts = [row[0] for row in csv.reader(source.split("\n"), delimiter="\t") if row]
        first = _POSTS_PER_FILE * int(name.split("_")[1])
        return "\n".join(posts[first : first + _POSTS_PER_FILE]) + "\n"
    if genre == "briefings":
        # The pages were saved as Python prints bytes: b'...'.
        literal = re.search(r"""(?s)\bb(['"])(?:(?!\1)[^\\]|\\.)*\1""", source)
        page = ast.literal_eval(literal[0]).decode() if literal else source
        paragraphs = re.sub(r"(?i)</(?:p|div)>|<br\b[^>]*>", "\n\n", page)
        return html.unescape(re.sub(r"<[^>]*>", "", paragraphs)).strip() + "\n"
    return source
