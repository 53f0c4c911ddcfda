"""What worked with the last release, commit 8b7a187, still works. That commit wrote `released/`."""

import json
import shutil
from pathlib import Path

import pytest
from helpers.interface import parameters_of, resolve, setting_lines

import ifonly
from ifonly.data.dataset import load_test_labels
from ifonly.evaluation.scores import score
from ifonly.evaluation.submissions import submission_zip
from ifonly.inference.saved_model import load_model
from ifonly.moved import MOVED
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import load_profile

RELEASED = Path(__file__).with_name("released")
INTERFACE = (RELEASED / "interface.txt").read_text(encoding="utf-8").splitlines()
EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())
SENTENCES = [row["sentence"] for row in EXPECTED["exact"]]


def takes_every_old_call(old, new):
    """Old parameters keep their names, places and defaults, and new ones have defaults."""
    old_defaults, new_defaults = (dict(text.partition("=")[::2] for text in side) for side in (old, new))
    in_order = [name for name in old_defaults if not name.startswith("*")]
    return (
        list(new_defaults)[: len(in_order)] == in_order
        and all(name in new_defaults for name in old_defaults)
        and all(new_defaults[name] == default for name, default in old_defaults.items() if default)
        and all(default for name, default in new_defaults.items() if name not in old_defaults)
    )


def test_every_public_name_imports_and_takes_its_old_arguments():
    broken = []
    for path, *old in (
        line.removeprefix("name ").split("\t") for line in INTERFACE if line.startswith("name ")
    ):
        try:
            if not takes_every_old_call(old, new := parameters_of(resolve(path))):
                broken.append(f"{path} took {old}, and takes {new}")
        except (ImportError, AttributeError) as error:
            broken.append(f"{path}: {error}")
    assert broken == []


@pytest.mark.parametrize("new", [["b", "a=1"], ["a"], ["a", "b=2"], ["a", "b=1", "c"], ["a", "c=0", "b=1"]])
def test_a_changed_signature_would_be_noticed(new):
    assert not takes_every_old_call(["a", "b=1"], new)


def test_every_flag_notebook_parameter_and_run_name_is_still_there():
    assert {line for line in INTERFACE if not line.startswith("name ")} - set(setting_lines()) == set()


def test_an_old_path_gives_the_very_object_at_the_new_one():
    for old, new in MOVED.items():
        find = resolve if ":" in old else lambda module: resolve(f"{module}:__dict__")
        assert find(old) is find(new)


@pytest.mark.parametrize("way", ["exact", "fast"])
def test_a_saved_model_of_version_1_gives_the_same_answers(tmp_path, way):
    model = shutil.copytree(RELEASED / "model", tmp_path / "model")
    shutil.copytree(model / "detector", model / "shortcuts" / "student")
    shutil.copy(RELEASED / "shortcuts.json", model / "shortcuts")
    found = ifonly.load(model, exact=way == "exact")(SENTENCES, split=False)
    assert [result.as_dict() for result in found] == [pytest.approx(row, abs=2e-4) for row in EXPECTED[way]]


@pytest.mark.usefixtures("predictions_in_float32")
def test_a_saved_model_of_version_1_gives_them_on_torch_too():
    found = load_model(RELEASED / "model").predict(SENTENCES)
    assert found.to_dict("records") == [pytest.approx(row, abs=2e-4) for row in EXPECTED["exact"]]


def test_a_run_folder_of_version_1_gives_the_same_scores_and_submission(sample):
    [run], split = Outputs(RELEASED).folders(), sample.splits[1]
    assert score(1, split.dev, run.predictions("dev")) == run.record.dev_scores
    assert score(1, load_test_labels(sample)[1], run.predictions("test"))["f1"] > 0.5
    assert submission_zip(1, split.test, run.predictions("test")) == run.submission.read_bytes()


def test_a_profile_of_version_1_gives_the_same_runs():
    runs = load_profile(str(RELEASED / "profile.toml")).runs
    assert [run.name for run in runs] == list(EXPECTED["profile"])
    for run, expected in zip(runs, EXPECTED["profile"].values(), strict=True):
        assert list(run.needs) == expected["needs"]
        assert expected["parameters"].items() <= run.parameters.items()
