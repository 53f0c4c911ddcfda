"""The notebook's side of a run: saving one subtask or both, and its checkpoints."""

import re
import shutil
from unittest import mock

import pandas as pd
import pytest
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import RECIPE, write_notebook, write_profile

from ifonly import places
from ifonly.runs import current, model_parts
from ifonly.runs.assignment import VARIABLE, Assignment
from ifonly.runs.current import start_run
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.outputs import Outputs


def test_the_checkpoints_of_another_version_are_neither_used_nor_deleted(tmp_path):
    checkpoint = "from ifonly import resuming\nresuming.folder().mkdir(parents=True)\nif trouble =="
    for cue in ("the", "have"):
        write_notebook(tmp_path, RECIPE.replace("if trouble ==", checkpoint, 1))
        write_profile(tmp_path, toy=f'parameters = {{ cue = "{cue}", trouble = "raise" }}')
        assert "the toy broke" in run(tmp_path, status=1)
    assert len(list(outputs(tmp_path).unfinished.glob("*.checkpoints"))) == 2


JOINT_PARAMETERS = "data_dir = None\nkeep_weights = False\n"

JOINT_RECIPE = """import os
from types import SimpleNamespace

import pandas as pd

from ifonly.runs import Predictions, start_run

run = start_run("toy", globals())
first, second = run.dataset.splits.values()


def detect(rows):
    return pd.DataFrame({"pred_label": rows["sentence"].str.contains("have").astype(int)})


def point(rows):
    end = int(os.environ.get("TOY_END", 5))
    offsets = {"antecedent_startid": 0, "antecedent_endid": end}
    offsets |= {"consequent_startid": -1, "consequent_endid": -1, "no_consequent": 1.0}
    candidates = {"antecedent_starts": "0:1", "antecedent_ends": f"{end}:1"}
    candidates |= {"consequent_starts": "7:1", "consequent_ends": "8:1"}
    return pd.DataFrame(offsets | candidates, index=rows.index)


def save(folder):
    folder.mkdir()
    (folder / "head.json").write_text("{}")


run.save_joint(
    Predictions(detect(first.dev), detect(first.test)),
    Predictions(point(second.dev), point(second.test)),
    SimpleNamespace(save=save) if keep_weights else None,
)
"""

VOTES = {
    "vote": 'notebook = "06_ensemble"\nneeds = ["both"]',
    "spans": 'notebook = "11_spans_ensemble"\nneeds = ["both"]',
}


@pytest.fixture
def folder(tmp_path):
    write_notebook(tmp_path, JOINT_RECIPE, parameters=JOINT_PARAMETERS)
    return tmp_path


def test_it_serves_both_submissions_the_closing_lines_and_the_report(folder):
    write_profile(folder, both="", report='notebook = "12_report"')
    screen = run(folder)
    assert screen.count("from both: dev F1") == 2
    assert re.findall(r"both +done +(\d)", screen) == ["1", "2"]
    for subtask, part in enumerate(outputs(folder).folder("both").per_subtask(), start=1):
        assert outputs(folder).submission(subtask).read_bytes() == part.submission.read_bytes()
    assert outputs(folder).report.read_text(encoding="utf-8").count("The worst errors of both on dev") == 2


def test_both_ensembles_take_it_and_follow_a_change_in_its_second_subtask(folder, monkeypatch):
    write_profile(folder, both="", **VOTES)
    run(folder)
    assert [outputs(folder).folder(name).record.choices["members"] for name in VOTES] == [["both"]] * 2
    assert "0 of 3 runs would run" in run(folder, "--dry-run")
    monkeypatch.setenv("TOY_END", "6")
    run(folder, "--only", "both", "--force")
    assert "spans: done" in run(folder)
    assert set(outputs(folder).folder("spans").predictions("test")["antecedent_endid"]) == {6}


def test_by_hand_it_is_a_member_for_either_subtask(folder, monkeypatch):
    monkeypatch.setenv("IFONLY_OUT", str(folder))
    monkeypatch.chdir(folder)
    exec(JOINT_RECIPE, {"data_dir": "sample", "keep_weights": False})
    for subtask, notebook in ((1, "06_ensemble"), (2, "11_spans_ensemble")):
        [member] = start_run(notebook, {"data_dir": "sample"}, subtask).members()
        assert (member.name, member.record.subtask) == ("toy", subtask)


IN_TWO_STEPS = JOINT_RECIPE.replace("globals())", "globals(), subtask=1)").replace(
    "run.save_joint(",
    "run.save(detect(first.dev), detect(first.test))\nassert 'TOY_STOP' not in os.environ\nrun.save_joint(",
)


def test_saving_one_subtask_and_then_both_makes_one_run(folder, monkeypatch):
    monkeypatch.setenv("IFONLY_OUT", str(folder))
    monkeypatch.chdir(folder)
    for _ in range(2):
        exec(IN_TWO_STEPS, {"data_dir": "sample", "keep_weights": False})
    [made] = Outputs.of().folders()
    assert made.record.is_joint and not any(Outputs.of().history.glob("*"))


def test_a_run_that_stopped_between_its_two_saves_is_finished_next_time(folder, monkeypatch):
    write_notebook(folder, IN_TWO_STEPS, parameters=JOINT_PARAMETERS)
    write_profile(folder, both="")
    monkeypatch.setenv("TOY_STOP", "")
    run(folder, status=1)
    monkeypatch.delenv("TOY_STOP")
    assert run(folder).count("from both: dev F1") == 2


def test_both_parts_of_a_saved_model_get_the_same_weights(folder, monkeypatch):
    write_profile(folder, 'model = { detector = "both", spans = "both" }', both="")
    monkeypatch.setattr("ifonly.runs.model_parts._export", mock.Mock())
    for module in (model_parts, current):
        monkeypatch.setattr(module, "write_model", mock.Mock())
    run(folder)
    notebook = read_notebook(places.notebooks_dir() / "13_your_own_text.ipynb")
    assignment = Assignment(str(notebook.path), str(outputs(folder).runs / "own"), 0.0, needs={"both": []})
    monkeypatch.setenv(VARIABLE, assignment.as_environment()[VARIABLE])
    assert start_run(notebook.name, notebook.defaults).saved_model()

    for module in (model_parts, current):
        detector, spans = module.write_model.call_args[0][1].values()
        assert detector.weights == spans.weights == outputs(folder).runs / "both" / "weights"
        assert detector.run == spans.run == "both"
        assert "exact_match" in spans.dev_scores and "exact_match" not in detector.dev_scores


def test_a_model_that_another_replaces_is_kept_with_the_users_files(folder, monkeypatch):
    write_profile(folder, 'model = { detector = "both", spans = "both" }', both="")
    monkeypatch.setattr("ifonly.runs.model_parts._export", mock.Mock())
    monkeypatch.setattr("ifonly.inference.record.model_card", lambda *_: "")
    assert f"--model {outputs(folder).model}" in run(folder)
    (outputs(folder).model / "notes.txt").write_text("Mine.")
    run(folder, "--force")
    assert (outputs(folder).model / "notes.txt").is_file()
    monkeypatch.setenv("TOY_END", "6")
    run(folder, "--force")
    assert [path.read_text() for path in outputs(folder).root.glob("**/model*/notes.txt")] == ["Mine."] * 2
    [earlier] = outputs(folder).history.glob("model@1/model.json")
    assert earlier.read_text() != (outputs(folder).model / "model.json").read_text()


def test_the_reference_keeps_both_subtasks(folder):
    write_profile(folder, both="", **VOTES)
    run(folder)
    zips = [outputs(folder).submission(subtask).read_bytes() for subtask in (1, 2)]
    assert reference("save", folder).returncode == 0
    results = pd.read_csv(folder / "reference" / "results.csv")
    assert results.loc[results["run"] == "both", "subtask"].tolist() == [1, 2]
    shutil.rmtree(folder / "out")
    assert reference("restore", folder).returncode == 0
    assert run(folder).count(": up to date") == 3
    assert [outputs(folder).submission(subtask).read_bytes() for subtask in (1, 2)] == zips
