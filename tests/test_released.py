"""What worked with the last release, commit 8b7a187, still works. That commit wrote `released/`."""

import json
import shutil
from pathlib import Path

import pytest

import ifonly
from ifonly.inference.saved_model import load_model
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import load_profile
from ifonly.task.dataset import load_test_labels
from ifonly.task.scores import score
from ifonly.task.submissions import submission_zip

RELEASED = Path(__file__).with_name("released")
EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())
SENTENCES = [row["sentence"] for row in EXPECTED["exact"]]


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
