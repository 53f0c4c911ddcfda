"""Write the set-up cell and the Colab badge into every notebook.

The repository's address comes from `Repository` under `[project.urls]` in pyproject.toml.
Without one there are no badges, and the cell installs from an uploaded copy.
"""

import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SETUP = """# On Colab or Kaggle, this installs what is missing. Elsewhere it does nothing.
import os
import shutil
import site
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

keep_on_drive = True  # on Colab, offer to keep the outputs in Google Drive for the next notebook
repository = "{repository}"  # from pyproject.toml; a copy that you upload comes first

if not any(distributions(name="ifonly")):
    for archive in Path.cwd().glob("ifonly*.zip"):
        if not archive.with_suffix("").exists():
            shutil.unpack_archive(archive, archive.with_suffix(""))
    kaggle = Path("/kaggle/input")  # a dataset is at SLUG, or at datasets/OWNER/SLUG
    shelves = [Path.cwd(), Path("/content/drive/MyDrive"), kaggle, *kaggle.glob("datasets/*")]
    nearby = [Path.cwd(), *Path.cwd().parents]
    nearby += [folder for depth in ("*", "*/*") for shelf in shelves for folder in shelf.glob(depth)]
    copy = next((folder for folder in nearby if os.access(folder / "src" / "ifonly", os.R_OK)), None)
    if copy is None and not repository:
        raise RuntimeError(f"Upload ifonly's repository into {{Path.cwd()}}, as a folder or as ifonly.zip.")
    source = (["-e", copy] if os.access(copy, os.W_OK) else [copy]) if copy else [f"git+{{repository}}"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
    # The runtime's torch matches its GPU and its torchvision, so pip must leave them as they are.
    present = [name for name in ("torch", "torchvision", "torchaudio") if any(distributions(name=name))]
    subprocess.run([*pip, *(f"{{name}}=={{version(name)}}" for name in present), *source], check=True)
    site.main()  # finds the new package without a restart

from ifonly import hosted

hosted.prepare(keep_on_drive)"""
_COLAB = "https://colab.research.google.com"
_BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")


def repository(root: Path) -> str:
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return project.get("urls", {}).get("Repository", "").removesuffix("/").removesuffix(".git")


def synced(path: Path, address: str) -> str:
    """Return the text that the notebook's file should have."""
    notebook = json.loads(path.read_bytes())
    opening, setup = notebook["cells"][:2]
    text = _BADGE.sub("", "".join(opening["source"]))
    if github := re.fullmatch(r"https://github\.com/(.+)", address):  # Colab opens no other host
        link = f"{_COLAB}/github/{github[1]}/blob/main/notebooks/{path.name}"
        text += f"\n\n[![Open in Colab]({_COLAB}/assets/colab-badge.svg)]({link})"
    opening["source"] = text.splitlines(keepends=True)
    setup["source"] = SETUP.format(repository=address).splitlines(keepends=True)
    setup["metadata"]["jupyter"] = {"source_hidden": True}  # in JupyterLab, where it has nothing to do
    return json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


if __name__ == "__main__":
    for notebook_path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook_path.write_text(synced(notebook_path, repository(ROOT)), encoding="utf-8")
