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
# On Colab or Kaggle, this installs ifonly from a copy that you upload, or else from its git repository.
import glob, importlib.metadata, os, runpy  # noqa: E401, I001

address = "ADDRESS"  # The repository's address goes here.
if not any(importlib.metadata.distributions(name="ifonly")):
    os.system(f"unzip -qn 'ifonly*.zip' -d ifonly-upload || git clone --depth 1 '{address}' clone/ifonly")
    folders = ["..", ".", "*", "/content/drive/MyDrive/*", "/kaggle/input/**", "*/*"]
    found = [path for at in folders for path in glob.glob(f"{at}/scripts/host_install.py", recursive=True)]
    assert found, "Upload ifonly's repository, as a folder or as ifonly.zip, or set its address above."
    runpy.run_path(found[0])
importlib.import_module("ifonly.hosted").prepare(keep_on_drive=True)  # False keeps off Google Drive"""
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
