"""Which edits outdate a run."""

import shutil
import sys

import pytest
from helpers.in_process_runs import reference, run
from helpers.toy import PARAMETERS, RECIPE, write_notebook, write_profile

from ifonly import places

DEFINITIONS = "LIMIT = 1"


def write(folder, first="", definitions=DEFINITIONS, **notebook):
    write_notebook(folder, definitions=definitions, **notebook)
    write_profile(folder, first=first, last='needs = ["first"]\nparameters = { rate = 0.9 }')


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write(folder)
    run(folder)
    return folder


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "copy")


@pytest.mark.parametrize(
    ("change", "retrains"),
    [
        ({"prose": "Better words."}, False),
        ({"plot": "print('a better plot')"}, False),
        ({"first": "parameters = { rate = 0.5 }\nminutes = 9"}, False),
        ({"parameters": PARAMETERS + "fold = 0  # a new one\nrun_name = ''"}, False),
        ({"recipe": RECIPE.replace("* rate", "* rate / 2")}, True),
        ({"definitions": "LIMIT = 2"}, True),
        ({"parameters": PARAMETERS.replace("0.5", "0.6")}, True),
        ({"first": "parameters = { rate = 0.6 }"}, True),
    ],
)
def test_an_edit_of_the_notebook_or_the_profile(folder, change, retrains):
    write(folder, **change)
    assert f"{2 * retrains} of 2 runs would run" in run(folder, "--dry-run")


def test_any_file_of_the_packages_that_compute_counts(folder, tmp_path, monkeypatch):
    package = shutil.copytree(places.PACKAGE, tmp_path / "src" / "ifonly")
    monkeypatch.setattr(places, "PACKAGE", package)
    for name in ("show/__init__.py", "commands/run.py"):
        (package / name).write_text("")
    assert "0 of 2 runs" in run(folder, "--dry-run")
    for name in ("runs/more_rows.py", "resuming.py", "task/prose_labels/labels.csv"):
        original = (package / name).read_bytes()
        (package / name).write_bytes(original + b"\n")
        assert "first is outdated: ifonly's own code has changed" in run(folder, "--dry-run"), name
        (package / name).write_bytes(original)


def test_a_module_of_the_users_counts_even_if_another_imports_it(tmp_path, monkeypatch):
    (tmp_path / "toy_outer.py").write_text("import toy_inner")
    (tmp_path / "toy_inner.py").write_text("CUE = 'if'")
    (tmp_path / "toy_unused.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    write(tmp_path, definitions="import toy_outer")
    run(tmp_path)
    del sys.modules["toy_outer"], sys.modules["toy_inner"]
    (tmp_path / "toy_unused.py").write_text("CUE = 'have'")
    assert "0 of 2 runs" in run(tmp_path, "--dry-run")
    (tmp_path / "toy_inner.py").write_text("CUE = 'have'")
    assert "first is outdated: the module toy_inner.py has changed" in run(tmp_path, "--dry-run")


def test_a_restored_run_is_current_until_the_next_edit(folder):
    assert reference("save", folder).returncode == 0
    shutil.rmtree(folder / "out")
    write(folder, definitions="LIMIT = 2", parameters=PARAMETERS + "fold = 0")
    assert reference("restore", folder).returncode == 0
    assert "0 of 2 runs" in run(folder, "--dry-run")
    write(folder, definitions="LIMIT = 3")
    assert "2 of 2 runs" in run(folder, "--dry-run")
