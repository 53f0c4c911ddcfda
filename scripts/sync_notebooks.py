"""Write the set-up cell and the Colab badge into every notebook.

The repository's address comes from `Repository` under `[project.urls]` in pyproject.toml.
Without one there are no badges, and the cell installs from an uploaded copy.
"""

import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETUP = """\
# Set-up for Colab and Kaggle. On your own computer, this cell does nothing.
import glob
import importlib.metadata
import os
import runpy

address = "ADDRESS"  # the repository's git address; not needed if you upload a copy
is_installed = any(importlib.metadata.distributions(name="ifonly"))
if not is_installed:
    # 1. Unpack an uploaded ifonly.zip, or else clone the repository.
    os.system(f"unzip -qn 'ifonly*.zip' -d ifonly-upload || git clone --depth 1 '{address}' clone/ifonly")
    # 2. Look for the repository's installer: nearby, on Google Drive, and in Kaggle's datasets.
    folders = ["..", ".", "*", "/content/drive/MyDrive/*", "/kaggle/input/**", "*/*"]
    patterns = [f"{folder}/scripts/host_install.py" for folder in folders]
    installers = [path for pattern in patterns for path in glob.glob(pattern, recursive=True)]
    assert installers, "Upload ifonly's repository, as a folder or as ifonly.zip, or set its address above."
    # 3. Run it. It calls pip, and keeps the torch that is already there.
    runpy.run_path(installers[0])

from ifonly import hosted

hosted.prepare(keep_on_drive=True)  # On Colab, keep the data and the runs on Google Drive."""
_COLAB = "https://colab.research.google.com"
_BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")


def repository(root: Path) -> str:
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return project.get("urls", {}).get("Repository", "").removesuffix("/").removesuffix(".git")


def setup_cell(address: str) -> str:
    return SETUP.replace("ADDRESS", address)


def synced(path: Path, address: str) -> str:
    """Return the text that the notebook's file should have."""
    notebook = json.loads(path.read_bytes())
    opening, setup = notebook["cells"][:2]
    text = _BADGE.sub("", "".join(opening["source"]))
    if github := re.fullmatch(r"https://github\.com/(.+)", address):  # Colab opens no other host
        link = f"{_COLAB}/github/{github[1]}/blob/main/notebooks/{path.name}"
        text += f"\n\n[![Open in Colab]({_COLAB}/assets/colab-badge.svg)]({link})"
    opening["source"] = text.splitlines(keepends=True)
    setup["source"] = setup_cell(address).splitlines(keepends=True)
    setup["metadata"]["jupyter"] = {"source_hidden": True}  # JupyterLab then collapses the cell.
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


if __name__ == "__main__":
    for notebook_path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook_path.write_text(synced(notebook_path, repository(ROOT)), encoding="utf-8")
