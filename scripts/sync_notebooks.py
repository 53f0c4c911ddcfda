"""Write the set-up cell and the Colab badge into every notebook.

The repository's address comes from `Repository` under `[project.urls]` in pyproject.toml.
Without one there are no badges, and the cell installs from an uploaded copy.
"""

import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETUP = """# On Colab or Kaggle, this installs your copy of ifonly. Elsewhere it does nothing.
import os
import runpy
from glob import glob
from importlib.metadata import distributions

if not any(distributions(name="ifonly")):
    os.system("unzip -qn 'ifonly*.zip' -d ifonly-upload")
    shelves = [".", "/content/drive/MyDrive", "/kaggle/input", "/kaggle/input/datasets/*"]
    folders = ["..", *(shelf + "/*" * depth for shelf in shelves for depth in range(3))]
    found = [path for folder in folders for path in glob(folder + "/scripts/host_install.py")]
    {without_a_copy}
    runpy.run_path(found[0])
from ifonly import hosted

hosted.prepare(keep_on_drive=True)  # on Colab, offer to keep the outputs in Google Drive"""
_ASK = '''assert found, "Upload ifonly's repository, as a folder or as ifonly.zip."'''
_CLONE = """if not found:
        os.system("git clone --depth 1 {address} ifonly-clone")
        found = ["ifonly-clone/scripts/host_install.py"]"""
_COLAB = "https://colab.research.google.com"
_BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")


def repository(root: Path) -> str:
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return project.get("urls", {}).get("Repository", "").removesuffix("/").removesuffix(".git")


def setup_cell(address: str) -> str:
    return SETUP.format(without_a_copy=_CLONE.format(address=address) if address else _ASK)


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
    setup["metadata"]["jupyter"] = {"source_hidden": True}  # in JupyterLab, where it has nothing to do
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


if __name__ == "__main__":
    for notebook_path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook_path.write_text(synced(notebook_path, repository(ROOT)), encoding="utf-8")
