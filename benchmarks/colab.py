"""Check the set-up cell and 14_joint in an environment with Colab's versions. It downloads about 4 GB.

    python benchmarks/colab.py /tmp/colab --python python3.13

It uploads the last commit as ifonly.zip, as a user would, and runs the notebook on the sample in one kernel.
It fails if the notebook or `pip check` fails, or if the set-up replaces a package that it must keep.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

from ifonly import places

# Colab's own peft refuses to make an adapter beside Colab's own torchao.
MAY_BE_UPGRADED = {"peft"}
SMALL_RUN = """data_dir, backbone = "sample", "sentence-transformers/all-MiniLM-L6-v2"
frozen_layers, epochs, negatives, keep_weights = 4, 1, [], True"""


def pip(python: Path, *arguments: str | Path) -> str:
    done = subprocess.run([python, "-m", "pip", *arguments], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"pip {arguments[0]} failed:\n{done.stdout}")
    return done.stdout


def installed_versions(python: Path) -> dict[str, str]:
    return {
        package["name"]: package["version"] for package in json.loads(pip(python, "list", "--format=json"))
    }


def run_notebook(python: Path, content: Path) -> None:
    """Run 14_joint in the folder `content`, which stands for Colab's /content."""
    subprocess.run(["git", "archive", "HEAD", "-o", content / "ifonly.zip"], cwd=places.home(), check=True)
    subprocess.run([python, "-m", "ipykernel", "install", "--prefix", content, "--name", "colab"], check=True)
    os.environ.pop("PYTHONPATH", None)
    os.environ.update(COLAB_RELEASE_TAG="stand-in", JUPYTER_PATH=str(content / "share" / "jupyter"))
    os.environ["IFONLY_OUT"] = str(content / "outputs")
    notebook = nbformat.read(places.notebooks_dir() / "14_joint.ipynb", as_version=4)
    [parameters] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    parameters.source += f"\n{SMALL_RUN}"
    nbclient.execute(notebook, cwd=str(content), kernel_name="colab")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to make the environment")
    parser.add_argument("--python", default="python3.13", help="Colab's version of Python")
    options = parser.parse_args()
    python = options.folder.resolve() / "bin" / "python"
    subprocess.run([options.python, "-m", "venv", options.folder], check=True)
    pip(python, "uninstall", "--yes", "ifonly")  # An earlier check may have left it.
    pip(python, "install", "--no-compile", "-r", Path(__file__).with_name("colab_packages.txt"))
    before = installed_versions(python)
    with tempfile.TemporaryDirectory() as content:
        run_notebook(python, Path(content))
        zips = sorted(path.name for path in Path(content, "outputs").rglob("subtask*.zip"))
        print(f"14_joint wrote {', '.join(zips)}. {pip(python, 'check')}", end="")
        after = installed_versions(python)
    changed = {name for name in before if after.get(name) != before[name]}
    for name in sorted(changed):
        print(f"The set-up changed {name} from {before[name]} to {after.get(name)}.")
    if len(zips) != 2 or changed - MAY_BE_UPGRADED:
        sys.exit("The check failed.")


if __name__ == "__main__":
    main()
