"""`ifonly compare`, and the paired bootstrap behind it."""

import json
import shutil

import pandas as pd
import pytest
from helpers import paths
from helpers.commands import in_process

from ifonly import places

REFERENCE = places.reference_dir()
[RELEASED_RUN] = (paths.RELEASED / "runs").iterdir()


def test_a_run_does_not_differ_from_itself():
    found = json.loads(in_process("compare", RELEASED_RUN, RELEASED_RUN, "--json").stdout)
    assert [found[key] for key in ("difference", "low", "high", "on", "differing")] == [0, 0, 0, "dev", []]


def test_a_missing_or_edited_run_and_a_wrong_subtask_are_named(tmp_path):
    assert "not a run folder" in in_process("compare", RELEASED_RUN, tmp_path).stderr
    assert "same subtask" in in_process("compare", RELEASED_RUN, RELEASED_RUN, "--subtask", "2").stderr
    edited = shutil.copytree(RELEASED_RUN, tmp_path / "edited")
    (edited / "dev.csv").write_text("sentenceID,pred_label\n")
    assert "not those that the run saved" in in_process("compare", RELEASED_RUN, edited).stderr


@pytest.mark.parametrize(
    ("first", "second", "half"), [("roberta", "svm", "dev"), ("pointers", "rule", "test")]
)
def test_the_difference_is_that_of_the_reference(task_data, first, second, half):
    runs = [REFERENCE / "quick" / name for name in (first, second)]
    options = ["--data", task_data, *(["--test"] if half == "test" else [])]
    found = json.loads(in_process("compare", *runs, *options, "--json").stdout)
    f1 = pd.read_csv(REFERENCE / "results.csv").query("profile == 'quick'").set_index("run")[f"{half}_f1"]
    assert 100 * found["difference"] == pytest.approx(f1[first] - f1[second], abs=0.011)
    assert found["on"] == half and 0 < found["low"] < found["difference"] < found["high"]
    shown = in_process("compare", *runs, *options).stdout
    assert "The first is better." in shown and f"answer {len(found['differing']):,} sentences" in shown


def test_runs_with_different_dev_sets_meet_only_on_test(task_data):
    runs = [REFERENCE / "survey" / f"iitk-baseline+split={split}" for split in ("frozen", "75-25")]
    assert "share only --test" in in_process("compare", *runs, "--data", task_data).stderr
    assert in_process("compare", *runs, "--data", task_data, "--test").returncode == 0
