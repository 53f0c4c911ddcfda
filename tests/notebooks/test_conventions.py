"""The rules of docs/extending.md, for the notebooks and the package."""

import ast
import importlib
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from ifonly import places
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.profiles import load_profile

NOTEBOOKS = sorted(places.notebooks_dir().glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def names(source, context):
    return {
        node.id
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


@each_notebook
def test_a_notebook_has_the_skeleton(path):
    content, notebook = json.loads(path.read_bytes()), read_notebook(path)
    opening = "".join(content["cells"][0]["source"])
    assert opening.splitlines()[0].endswith("?")
    assert all(f"**{word}" in opening for word in ("Source", "Reads", "Writes", "Takes"))
    assert content["metadata"]["kernelspec"]["name"] == "python3"
    headings = re.findall(r"(?m)^## (.+)", "\n".join("".join(cell["source"]) for cell in content["cells"]))
    assert headings[-2:] == ["The answer", "What to try next"]
    setup, parameters, *steps = notebook.code
    assert setup == read_notebook(NOTEBOOKS[0]).code[0]
    lines = [line for line in parameters.source.splitlines() if line and not line.startswith("#")]
    assert all("  # " in line for line in lines)
    assert len(lines) == len(notebook.defaults)
    code = "\n".join(cell.source for cell in steps)
    assert set(notebook.defaults) - {"data_dir", "split", "run_name"} <= names(code, ast.Load)
    assert ("load_test_labels" in code) == notebook.is_report


def test_the_notebooks_import_few_modules_and_only_their_public_names():
    used = set()
    for path in NOTEBOOKS:
        nodes = [node for cell in read_notebook(path).code for node in ast.walk(ast.parse(cell.source))]
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        packages = {alias.name for node in imports if node.module == "ifonly" for alias in node.names}
        for node in nodes:
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in packages:
                used.add((f"ifonly.{node.value.id}", node.attr))
            elif isinstance(node, ast.ImportFrom) and node.module.startswith("ifonly."):
                used |= {(node.module, alias.name) for alias in node.names}
    modules = {name: importlib.import_module(name) for name, _ in used}
    assert len({*modules, "ifonly.hosted"}) <= 12
    assert [name for name in modules if name.count(".") > 1] == []
    public = {name: getattr(module, "__all__", dir(module)) for name, module in modules.items()}
    assert [(module, name) for module, name in sorted(used) if name not in public[module]] == []


@each_notebook
def test_no_prediction_depends_on_a_display_cell(path):
    """Display cells are outside the fingerprint, so the others must not read what they set."""
    cells = read_notebook(path).code
    shown = "\n".join(cell.source for cell in cells if "display" in cell.tags)
    deciding = "\n".join(cell.source for cell in cells if "display" not in cell.tags)
    arguments = {node.arg for node in ast.walk(ast.parse(deciding)) if isinstance(node, ast.arg)}
    assert not (names(shown, ast.Store) - names(deciding, ast.Store) - arguments) & names(deciding, ast.Load)


@each_notebook
def test_the_setup_cell_and_the_badge_follow_the_address(path, tmp_path):
    script = runpy.run_path(places.home() / "scripts" / "sync_notebooks.py")
    synced, address = script["synced"], script["repository"](places.home())
    assert synced(path, address) == path.read_text(encoding="utf-8"), "run scripts/sync_notebooks.py"
    (tmp_path / path.name).write_text(synced(path, "https://github.com/old-owner/b"), encoding="utf-8")
    moved = synced(tmp_path / path.name, "https://github.com/c/d")
    assert f"/github/c/d/blob/main/notebooks/{path.name}" in moved and "old-owner" not in moved
    assert r"address = \"https://github.com/c/d\"" in moved


@pytest.mark.parametrize(
    ("profile", "left_out"), [("smoke", []), ("quick", ["00_starter", "16_leaders", "18_prompted_baseline"])]
)
def test_the_profile_runs_every_notebook(profile, left_out):
    used = {run.notebook.path for run in load_profile(profile).runs}
    left_out = {*left_out, "17_shipped_models", "19_inference"}  # These two are in neither profile.
    assert used == {path for path in NOTEBOOKS if path.stem not in left_out}


def test_a_package_imports_only_from_those_below_it():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    result = subprocess.run(command, cwd=places.home(), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["score", places.SAMPLE, places.SAMPLE / "Subtask-2" / "subtask2_test.csv"],
        ["run", "smoke", "--dry-run"],
    ],
    ids=["help", "score", "dry-run"],
)
def test_light_commands_do_not_load_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ifonly", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " ifonly.cli" in imported
    assert " torch" not in imported
