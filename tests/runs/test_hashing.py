"""Which edits outdate a run."""

import shutil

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
        ({"definitions": "# A comment.\nLIMIT = (1)  # And another.\n"}, False),
        (
            {"recipe": RECIPE.replace("def predict(rows):", 'def predict(rows):\n    """A docstring."""')},
            False,
        ),
        ({"parameters": PARAMETERS.replace("0.5", "0.6")}, True),
        ({"first": "parameters = { rate = 0.6 }"}, True),
    ],
)
def test_an_edit_of_the_notebook_or_the_profile(folder, change, retrains):
    write(folder, **change)
    assert f"{2 * retrains} of 2 runs would run" in run(folder, "--dry-run")


def test_only_the_code_that_computes_predictions_counts(folder, tmp_path, monkeypatch):
    write_profile(folder, first="", last='needs = ["first"]', report='notebook = "12_report"')
    run(folder)
    package = shutil.copytree(places.PACKAGE, tmp_path / "src" / "ifonly")
    root = places.checkout()
    monkeypatch.setattr(places, "checkout", lambda: root)
    monkeypatch.setattr(places, "PACKAGE", package)
    for path in package.rglob("*.py"):
        path.write_text(
            f'# A comment.\n"""A docstring."""\n{path.read_text(encoding="utf-8")}', encoding="utf-8"
        )
    for path in [
        *package.glob("corpus/**/*.*"),
        *package.glob("commands/*.py"),
        package / "runs" / "runner.py",
    ]:
        path.write_text("edited = True")
    assert "0 of 3 runs" in run(folder, "--dry-run")
    (package / "show" / "plots.py").write_text("edited = True")
    assert "1 of 3 runs" in run(folder, "--dry-run")
    for name in ("runs/more_rows.py", "training/loop.py", "task/prose_labels/labels.csv"):
        original = (package / name).read_bytes()
        (package / name).write_bytes(original + b"edited = True\n")
        assert "first is outdated: ifonly's own code has changed" in run(folder, "--dry-run"), name
        (package / name).write_bytes(original)


def test_a_restored_run_is_current_until_the_next_edit(folder):
    assert reference("save", folder).returncode == 0
    shutil.rmtree(folder / "out")
    write(folder, definitions="LIMIT = 2", parameters=PARAMETERS + "fold = 0")
    assert reference("restore", folder).returncode == 0
    assert "0 of 2 runs" in run(folder, "--dry-run")
    write(folder, definitions="LIMIT = 3")
    assert "2 of 2 runs" in run(folder, "--dry-run")
