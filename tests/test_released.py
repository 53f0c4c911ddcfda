"""What releases stored still opens. 8b7a187 wrote `released/`, and each later one its own folder there.

The models are tiny and random. The one edit is that the adapters name their backbone by a relative path.
"""

import json
import shutil

import pandas as pd
import pytest
from helpers import paths
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels

import ifonly
from ifonly.inference.saved_model import load_model
from ifonly.runs.folders import open_whole_run
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import load_profile
from ifonly.task.dataset import load_test_labels
from ifonly.task.scores import score
from ifonly.task.splits import without_fold
from ifonly.task.submissions import submission_zip

FIRST = paths.RELEASED
SECOND = FIRST / "67bc6ac"
EXPECTED = json.loads((FIRST / "expected.json").read_bytes())
EXPECTED_OF_SECOND = json.loads((SECOND / "expected.json").read_bytes())
SENTENCES = [row["sentence"] for row in EXPECTED["exact"]]


@pytest.fixture(autouse=True)
def decoding_as_released(monkeypatch):
    """The releases took the likeliest row. Doing so here shows that the models' beliefs are the same."""
    monkeypatch.setattr("ifonly.inference.candidates.choose_row", lambda rows: max(rows, key=rows.get))


def in_released_columns(rows):
    return [{column: row[column] for column in EXPECTED["exact"][0]} for row in rows]


def close_to(rows):
    return [pytest.approx(row, abs=2e-4) for row in rows]


@pytest.mark.parametrize("way", ["exact", "fast"])
def test_a_saved_model_of_version_1_gives_the_same_answers(tmp_path, way):
    model = shutil.copytree(FIRST / "model", tmp_path / "model")
    shutil.copytree(model / "detector", model / "shortcuts" / "student")
    shutil.copy(FIRST / "shortcuts.json", model / "shortcuts")
    found = ifonly.load(model, exact=way == "exact")(SENTENCES, split=False)
    assert in_released_columns(result.as_dict() for result in found) == close_to(EXPECTED["exact"])


@pytest.mark.usefixtures("predictions_in_float32")
def test_a_saved_model_of_version_1_gives_them_on_torch_too():
    found = load_model(FIRST / "model").predict(SENTENCES)
    assert in_released_columns(found.to_dict("records")) == close_to(EXPECTED["exact"])


def test_a_run_folder_of_version_1_gives_the_same_scores_and_submission(sample):
    [run], split = Outputs(FIRST).folders(), sample.splits[1]
    assert score(1, split.dev, run.predictions("dev")) == run.record.dev_scores
    assert score(1, load_test_labels(sample)[1], run.predictions("test"))["f1"] > 0.5
    assert submission_zip(1, split.test, run.predictions("test")) == run.submission.read_bytes()


def test_a_profile_of_version_1_gives_the_same_runs():
    runs = load_profile(str(FIRST / "profile.toml")).runs
    assert [run.name for run in runs] == list(EXPECTED["profile"])
    for run, expected in zip(runs, EXPECTED["profile"].values(), strict=True):
        assert list(run.needs) == expected["needs"]
        assert expected["parameters"].items() <= run.parameters.items()


@pytest.fixture
def second(tmp_path, monkeypatch):
    """Work in a copy of what 67bc6ac wrote, beside the backbone of its adapters."""
    folder = shutil.copytree(SECOND, tmp_path / "profile")
    shutil.copytree(FIRST / "model" / "detector" / "encoder", folder / "backbone")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.usefixtures("predictions_in_float32")
@pytest.mark.filterwarnings("ignore:This model was trained on the bundled")
def test_a_vote_of_adapters_of_version_2_gives_the_same_answers(second):
    expected = EXPECTED_OF_SECOND["answers"]
    found = ifonly.load("model", threshold=0.01)(SENTENCES, split=False)
    assert in_released_columns(result.as_dict() for result in found) == close_to(expected)
    on_torch = load_model("model").predict(SENTENCES)["probability"]
    assert on_torch.tolist() == pytest.approx([row["probability"] for row in expected], abs=2e-4)


def test_run_folders_of_version_2_give_the_same_scores_and_submissions(sample):
    served = [part for run in Outputs(SECOND).folders() for part in run.per_subtask()]
    assert [(run.name, run.record.subtask) for run in served] == [
        *((f"joint+seed={seed}", subtask) for seed in (1, 2) for subtask in (1, 2)),
        ("mix", 2),
        ("vote", 1),
    ]
    for run in served:
        split = sample.splits[run.record.subtask]
        assert score(split.subtask, split.dev, run.predictions("dev")) == run.record.dev_scores
        assert (
            submission_zip(split.subtask, split.test, run.predictions("test")) == run.submission.read_bytes()
        )
    assert len(served[0].predictions("oof")) == len(without_fold(sample.splits[1].train, 1)[1])


def test_a_profile_with_the_later_keys_gives_the_same_runs(second):
    runs = {run.name: run for run in load_profile("profile.toml").runs}
    assert list(runs) == ["joint+seed=1", "joint+seed=2", "vote", "mix", "svm"]
    assert runs["vote"].preferred and runs["svm"].on_request


def test_findings_and_a_checked_sample_give_their_rates_and_scores(second):
    result = in_process("rates", "found.csv", "--checked", "check.csv", "--output", "rates.csv")
    assert result.returncode == 0, result.stderr
    rates, expected = pd.read_csv("rates.csv"), pd.DataFrame(EXPECTED_OF_SECOND["rates"])
    for column in ("sentences", "flagged", "rate", "low", "high", "corrected_rate"):
        assert rates[column].tolist() == pytest.approx(expected[column].tolist(), rel=0.05)
    scores = json.loads(in_process("evaluate", "check.csv", "--model", "model", "--json").stdout)
    assert EXPECTED_OF_SECOND["evaluation"].items() <= scores.items()


def run_released(folder, *options):
    with without_kernels():
        result = in_process("run", folder / "profile.toml", "--out", folder.parent, *options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def read_files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("release", "only"), [(".", "svm+c=0.01"), ("67bc6ac", "joint*"), ("abb2362", "svm")]
)
def test_runs_of_every_release_are_outdated_until_accepted_and_keep_every_byte(tmp_path, release, only):
    folder = shutil.copytree(FIRST / release, tmp_path / "profile")
    before, options = read_files(folder / "runs"), ["--data", "sample", "--only", only]
    assert "made by an earlier version of ifonly" in run_released(folder, *options, "--dry-run")
    assert "\n0 of " in run_released(folder, *options, "--accept", "--dry-run")
    screen = run_released(folder, *options, "--accept")
    assert ": up to date" in screen and ": running" not in screen
    assert "\n0 of " in run_released(folder, *options, "--dry-run")
    assert before.items() <= read_files(folder / "runs").items()


def test_the_replaced_and_other_data_folders_of_releases_are_earlier_versions(tmp_path, sample_copy):
    folder = shutil.copytree(FIRST / "abb2362", tmp_path / "profile")
    other, replaced = map(open_whole_run, Outputs(folder).earlier_versions("svm"))
    assert (other.record.data, replaced.record.parameters["c"]) == ("other", 0.01)
    compared = in_process("compare", folder / "runs" / "svm", replaced.path, "--json")
    assert json.loads(compared.stdout)["f1s"][1] == replaced.record.dev_scores["f1"]

    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    assert "svm+c=0.5: up to date" in run_released(folder, "--set", "c=0.5", "--accept")
    (folder / "profile.toml").write_text((folder / "profile.toml").read_text().replace("0.02", "0.01"))
    assert "svm: up to date" in run_released(folder, "--data", sample_copy, "--accept")
    assert Outputs(folder).folder("svm").record == other.record


def test_an_accepted_run_of_a_release_goes_on_tracking_the_users_modules(tmp_path):
    folder = shutil.copytree(FIRST / "abb2362", tmp_path / "profile")
    (helper := tmp_path / "helper.py").write_text("CUE = 'if'")
    record = folder / "runs" / "svm" / "run.json"
    record.write_text(
        json.dumps(json.loads(record.read_text()) | {"modules": {str(helper): "its hash then"}})
    )
    assert "svm: up to date" in run_released(folder, "--accept")
    helper.write_text("CUE = 'have'")
    assert "helper.py has changed" in run_released(folder, "--dry-run")
