"""--folds, added runs, and data with one subtask."""

import shutil

import pandas as pd
import pytest
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import FOLD_PARAMETERS, FOLD_RECIPE, write_fold_profile, write_notebook, write_profile
from scipy.special import expit, logit

from ifonly import task
from ifonly.errors import IfonlyError
from ifonly.runs import Predictions
from ifonly.runs.outside import add_run
from ifonly.runs.profiles import load_profile

FOLDS = [f"toy+fold={fold}" for fold in range(1, 6)]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folds")
    write_fold_profile(folder)
    assert "toy+cv, subtask 2: out-of-fold F1" in run(folder, "--folds")
    return folder


@pytest.fixture
def folder(template, tmp_path):
    return shutil.copytree(template, tmp_path / "copy")


def test_the_average_has_every_training_row_from_the_fold_that_did_not_see_it(template, sample):
    assert outputs(template).names() == ["toy+cv", *FOLDS]
    average, train = outputs(template).folder("toy+cv"), sample.splits[1].train
    oof = average.predictions("oof")
    assert average.is_cross_validated and oof["sentenceID"].tolist() == train["sentenceID"].tolist()
    guesses = train["sentence"].str.contains("have")
    assert average.record.oof_scores == task.detection_scores(train["gold_label"], guesses)
    third = task.without_fold(train, 3)[1]
    on_third = task.detection_scores(third["gold_label"], third["sentence"].str.contains("have"))
    assert average.record.fold_f1s[2] == on_third["f1"]
    assert not outputs(template).folder(FOLDS[0]).is_cross_validated


def test_the_average_is_the_folds_mean_in_both_subtasks_and_is_submitted_in_their_place(template, sample):
    detection, spans = outputs(template).folder("toy+cv").per_subtask()
    guesses = sample.splits[1].test["sentence"].str.contains("have") * 0.6
    expected = expit(sum(logit(guesses + 0.01 * fold) for fold in range(1, 6)) / 5)
    assert detection.predictions("test")["probability"].tolist() == pytest.approx(expected.tolist(), rel=1e-5)
    assert set(spans.predictions("test")["antecedent_ends"]) == {"7:0.6 5:0.4"}
    assert set(spans.predictions("test")["antecedent_endid"]) == {7}
    assert spans.predictions("oof")["sentenceID"].tolist() == sample.splits[2].train["sentenceID"].tolist()
    assert run(template, "--folds").count("from toy+cv: dev") == 2


def test_a_finished_fold_is_not_trained_again(folder):
    shutil.rmtree(outputs(folder).runs / FOLDS[1])
    shutil.rmtree(outputs(folder).runs / "toy+cv")
    screen = run(folder, "--folds")
    assert screen.count(": running") == 1 and "outdated" not in screen.partition(FOLDS[1])[2]


def test_folds_can_be_accepted(folder):
    write_fold_profile(folder, FOLD_RECIPE + "pass")
    assert "6 of 6 runs" in run(folder, "--folds", "--dry-run")
    assert run(folder, "--folds", "--accept").count(": up to date") == 6


def test_the_score_says_when_the_fold_chose_something(tmp_path):
    write_fold_profile(
        tmp_path, FOLD_RECIPE.replace('{"threshold": 0.5}', '{"fold_chose": "the checkpoint"}')
    )
    assert "each fold also chose the checkpoint" in run(tmp_path, "--folds")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("choices, out_of_fold)", "choices)", "saved no out-of-fold predictions"),
        ("split.train, fold)", "split.train, 1)", "do not hold each training row once"),
        ("detection = ", "assert fold != 4\ndetection = ", "it needs toy+fold=4, which failed"),
    ],
)
def test_faulty_folds_make_no_average(tmp_path, old, new, message):
    write_fold_profile(tmp_path, FOLD_RECIPE.replace(old, new))
    assert message in run(tmp_path, "--folds", status=1)
    assert outputs(tmp_path).folder("toy+cv") is None


def test_an_ensemble_takes_the_averages_and_an_added_run(folder, sample):
    path = write_fold_profile(folder, vote='notebook = "06_ensemble"\nneeds = ["toy", "mine"]')
    split = sample.splits[1]
    dev, test, oof = (
        pd.DataFrame({"pred_label": rows["sentence"].str.contains("would").astype(int)})
        for rows in (split.dev, split.test, split.train)
    )
    where = (sample, load_profile(path), folder / "out")
    add_run("mine", {1: Predictions(dev, test, out_of_fold=(split.train, oof))}, *where)
    for taken in ("mine", "toy", "toy+cv"):
        with pytest.raises(IfonlyError, match="Choose another name"):
            add_run(taken, {1: Predictions(dev, 1 - test)}, *where)
    assert "outdated" not in run(folder, "--folds")
    assert list(outputs(folder).folder("vote+cv").record.needs) == ["toy+cv", "mine"]


def test_a_table_without_spans_leaves_out_the_runs_of_subtask_2(tmp_path, sample):
    sample.labelled[1][["sentence", "gold_label"]].to_csv(tmp_path / "mine.csv", index=False)
    others = {"rule": 'notebook = "10_spans_deptree"', "joint": 'notebook = "14_joint"'}
    write_fold_profile(tmp_path, vote='notebook = "06_ensemble"\nneeds = ["toy", "joint"]', **others)
    assert "no labels for subtask 2: joint, rule" in run(tmp_path, "--data", tmp_path / "mine.csv")
    assert outputs(tmp_path).names() == ["toy", "vote"]
    assert [path.name for path in outputs(tmp_path).submission(1).parent.iterdir()] == ["subtask1.zip"]


def test_an_average_of_other_parameters_than_the_profile_now_has_is_not_submitted(folder):
    write_profile(folder, toy='parameters = { cue = "the" }')
    screen = run(folder)
    assert "toy+fold=1 is outdated: its parameter" in screen
    assert "toy+cv is outdated" in screen and screen.count("from toy: dev") == 2


def test_an_ensemble_with_a_member_without_folds_says_that_it_has_no_out_of_fold_score(folder, sample):
    path = write_fold_profile(
        folder, vote='notebook = "06_ensemble"\nneeds = ["toy", "mine"]\nparameters.learn_weights = false'
    )
    split = sample.splits[1]
    dev, test = (pd.DataFrame({"pred_label": [0] * len(rows)}) for rows in (split.dev, split.test))
    dev["pred_label"] = split.dev["gold_label"]
    add_run("mine", {1: Predictions(dev, test)}, sample, load_profile(path), folder / "out")
    assert "vote+cv, subtask 1: no out-of-fold score" in run(folder, "--folds")


def test_a_profile_cross_validates_a_run_that_asks_for_it(tmp_path):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    row = "ISCAS: RoBERTa-large, CLS"
    vote = 'notebook = "06_ensemble"\nneeds = ["toy"]'
    write_profile(tmp_path, toy=f'folds = true\npaper_row = "{row}"', vote=vote)
    run(tmp_path)
    folders = {folder.name: folder for folder in outputs(tmp_path).folders()}
    assert list(folders) == ["toy+cv", *FOLDS, "vote"]
    assert list(folders["vote"].record.needs) == ["toy+cv"] and folders["vote"].is_cross_validated
    assert [name for name, folder in folders.items() if folder.record.paper_row] == ["toy+cv"]
    assert run(tmp_path, "--folds").count(": up to date") == len(folders)
    run(tmp_path, "--only", "toy*", "--set", "loud=true")
    assert outputs(tmp_path).folder("toy+loud=True+cv").is_cross_validated
    assert "outdated" not in run(tmp_path)


@pytest.fixture
def restored(tmp_path):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    write_profile(tmp_path, toy="folds = true", vote='notebook = "06_ensemble"\nneeds = ["toy"]')
    run(tmp_path)
    assert reference("save", tmp_path).returncode == 0
    shutil.rmtree(tmp_path / "out")
    assert reference("restore", tmp_path).returncode == 0
    return tmp_path


def test_a_restored_average_stands_for_its_folds(restored):
    assert outputs(restored).names() == ["toy+cv", "vote"]
    screen = run(restored)
    assert screen.count(": up to date") == 2 and ": running" not in screen
    assert run(restored, "--only", "vote", "--force").count(": running") == 1
    run(restored, "--only", "toy+cv", "--force")
    assert outputs(restored).names() == ["toy+cv", *FOLDS, "vote"]


def test_a_restored_average_is_outdated_by_an_edit_to_its_notebook(restored):
    write_notebook(restored, FOLD_RECIPE + "pass", parameters=FOLD_PARAMETERS)
    assert "7 of 7 runs" in run(restored, "--dry-run")


def test_a_fold_that_is_needed_alone_stays_in_the_reference(tmp_path):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    write_profile(tmp_path, toy="folds = true", vote='notebook = "06_ensemble"\nneeds = ["toy+fold=2"]')
    run(tmp_path)
    assert reference("save", tmp_path).returncode == reference("restore", tmp_path, out="new").returncode == 0
    assert outputs(tmp_path, "new").names() == ["toy+cv", "toy+fold=2", "vote"]


def test_a_setting_for_the_cross_validated_run_trains_its_folds_with_that_value(tmp_path):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    write_profile(tmp_path, toy="folds = true")
    run(tmp_path)
    assert run(tmp_path, "--only", "toy+cv", "--set", "loud=true").count(": running") == 5
    plain, loud = (outputs(tmp_path).folder(name) for name in ("toy+cv", "toy+loud=True+cv"))
    assert loud.record.parameters["loud"]
    assert (
        loud.predictions("test")["probability"].min() > plain.predictions("test")["probability"].min() + 0.15
    )


@pytest.mark.parametrize("flags", [[], ["--set", "loud=true"]])
def test_an_ensemble_names_its_members_as_the_profile_does(tmp_path, flags):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    vote = 'notebook = "06_ensemble"\nneeds = ["toy", "many"]\nparameters = { members = ["toy", "many"] }'
    write_profile(tmp_path, toy="folds = true", many='grid = { cue = ["if", "had"] }', vote=vote)
    run(tmp_path, *flags)
    [made] = [folder for folder in outputs(tmp_path).folders() if folder.name.startswith("vote")]
    ending = "+loud=True" if flags else ""
    assert list(made.record.needs) == [f"toy{ending}+cv", f"many+cue=if{ending}", f"many+cue=had{ending}"]
