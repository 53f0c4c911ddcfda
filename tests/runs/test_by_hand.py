"""Notebooks as a reader runs them: in Jupyter, on Colab, with papermill, or by `ifonly run NOTEBOOK`."""

import json
import re
import subprocess
import sys

import pytest
from helpers.commands import in_process
from helpers.in_process_runs import load_dataset_once, without_kernels
from helpers.toy import FOLD_PARAMETERS, FOLD_RECIPE, write_notebook

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.outputs import Outputs
from ifonly.runs.status import run_statuses
from ifonly.task.submissions import score_files

PARAMETERS = FOLD_PARAMETERS.replace("None", '"sample"')
OTHER_RECIPE = FOLD_RECIPE.replace("0.6", "0.7")
pytestmark = pytest.mark.usefixtures("by_hand")


def save_copy(folder, recipe=FOLD_RECIPE, parameters=PARAMETERS):
    return write_notebook(folder, recipe, parameters=parameters, name="my_idea")


def states():
    return {status.name: str(status) for status in run_statuses(None)}


def test_in_jupyter_an_unsaved_edit_makes_a_new_version_that_is_marked(
    execute, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("JPY_SESSION_NAME", str(save_copy(tmp_path)))
    first = execute(PARAMETERS, FOLD_RECIPE, "print('a plot')").csv("test")
    assert execute(PARAMETERS, FOLD_RECIPE).name == "my_idea" and states() == {"my_idea": "current"}
    assert "outdated" not in capsys.readouterr().out
    assert execute(OTHER_RECIPE).name == "my_idea"
    assert states() == {"my_idea": "outdated: its code has changed"} and "outdated" in capsys.readouterr().out
    [earlier] = Outputs.of().history.iterdir()
    assert earlier.name == "my_idea@1" and (earlier / "test.csv").read_bytes() == first


def test_a_run_of_unsaved_code_is_current_once_the_notebook_is_saved(execute, tmp_path, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(save_copy(tmp_path)))
    execute(PARAMETERS, OTHER_RECIPE)
    assert states() == {"my_idea": "outdated: its code has changed"}
    save_copy(tmp_path, OTHER_RECIPE)
    assert states() == {"my_idea": "current"}


def test_a_new_default_makes_a_new_version_and_an_override_another_run_as_in_ifonly_run(execute, tmp_path):
    save_copy(tmp_path)
    execute(PARAMETERS, FOLD_RECIPE)
    edited = PARAMETERS.replace("have", "would")
    assert execute(edited, FOLD_RECIPE).name == "my_idea"
    assert states() == {"my_idea": "outdated: its parameter cue has changed"}
    save_copy(tmp_path, parameters=edited)
    assert "my_idea: up to date" in run_notebook("my_idea.ipynb")
    assert execute("fold = 2\nloud = True", FOLD_RECIPE).name == "my_idea+loud=True+fold=2"
    assert execute(edited, "run_name = 'best'", FOLD_RECIPE).name == "best"
    assert execute("cue = 'if'", FOLD_RECIPE).record.parameters["cue"] == "if"
    assert states() == dict.fromkeys(["best", "my_idea", "my_idea+loud=True+fold=2"], "current")
    with pytest.raises(IfonlyError, match="cannot be named"):
        execute("run_name = '../best'", FOLD_RECIPE)


def test_on_colab_a_copy_without_a_file_records_its_own_parameters_and_code(execute):
    recipe = FOLD_RECIPE.replace('"toy"', '"02_classical"')
    first = execute(PARAMETERS + "pooling = 'mean'", recipe)
    assert first.record.parameters == {"fold": 0, "cue": "have", "loud": False, "pooling": "mean"}
    second = execute(recipe.replace("0.6", "0.7"))
    assert second.inputs.hashes["code"] != first.inputs.hashes["code"]
    assert execute(FOLD_RECIPE.replace('"toy"', '"unheard_of"')).record.notebook == "unheard_of"


def test_text_that_is_no_flag_is_refused(execute, tmp_path):
    save_copy(tmp_path)
    with pytest.raises(IfonlyError, match="loud is 'nope', but must be true or false"):
        execute(PARAMETERS, '# Parameters\nloud = "nope"', FOLD_RECIPE)


@pytest.mark.notebooks
def test_papermill_runs_a_renamed_copy_as_itself_and_false_is_false(tmp_path, by_hand):
    (tmp_path / "elsewhere").mkdir()
    copy = save_copy(tmp_path / "elsewhere", parameters=PARAMETERS.replace("False", "True") + "added = 1")
    subprocess.run([sys.executable, "-m", "papermill", copy, "out.ipynb", "-p", "loud", "false"], check=True)
    [run] = by_hand.folders()
    assert (run.name, run.record.notebook) == ("my_idea+loud=False", "my_idea")
    assert run.record.parameters == {"fold": 0, "cue": "have", "loud": False, "added": 1}
    assert run.predictions("test")["probability"].max() == 0.6
    assert states() == {run.name: "current"}


@without_kernels()
def run_notebook(*arguments):
    result = in_process("run", *arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_ifonly_run_takes_a_notebook_and_an_edit_makes_a_new_version(tmp_path, by_hand):
    save_copy(tmp_path)
    assert "Subtask 1: interactive/runs/my_idea/subtask1.zip" in run_notebook("my_idea.ipynb")
    assert "my_idea: up to date" in run_notebook("my_idea.ipynb")
    save_copy(tmp_path, FOLD_RECIPE + "pass")
    assert "my_idea: up to date" in run_notebook("my_idea.ipynb", "--accept")
    save_copy(tmp_path, OTHER_RECIPE)
    screen = run_notebook("my_idea.ipynb")
    assert "my_idea: done" in screen and "--accept" in screen
    assert by_hand.folder("my_idea").predictions("test")["probability"].max() >= 0.7
    assert "named: done" in run_notebook("my_idea.ipynb", "--set", "run_name=named", "cue=if")
    assert [path.name for path in by_hand.history.iterdir()] == ["my_idea@1"]


def test_a_notebook_without_data_dir_still_runs_on_the_data_that_was_named(tmp_path, by_hand, monkeypatch):
    monkeypatch.setenv("IFONLY_DATA", "sample")
    load_dataset_once("sample").labelled[1].to_csv("mine.csv", index=False)
    save_copy(tmp_path, parameters=PARAMETERS.replace('data_dir = "sample"', ""))
    run_notebook("my_idea.ipynb", "--data", "mine.csv")
    assert by_hand.folder("my_idea").record.data == "table"


def test_runs_by_hand_are_stacked_and_a_new_member_makes_a_new_version(tmp_path, by_hand):
    save_copy(tmp_path)
    vote = [places.notebooks_dir() / "06_ensemble.ipynb", "--data", "sample", "--folds"]
    run_notebook("my_idea.ipynb", "--folds")
    run_notebook(*vote)
    assert list(by_hand.folder("06_ensemble+cv").record.needs) == ["my_idea+cv"]
    run_notebook("my_idea.ipynb", "--folds", "--set", "run_name=other", "cue=would")
    run_notebook(*vote)
    assert list(by_hand.folder("06_ensemble+cv").record.needs) == ["my_idea+cv", "other+cv"]
    run_notebook(*vote, "--set", "members=[other]")
    assert list(by_hand.folder("06_ensemble+members=other+cv").record.needs) == ["other+cv"]
    assert "Did you mean 'other+cv'" in in_process("run", *vote, "--set", "members=[othr]").stderr
    run_notebook("my_idea.ipynb", "--set", "run_name=plain")
    refusal = in_process("run", *vote, "--set", "members=[other,plain]").stderr
    assert "plain is not cross-validated" in refusal
    run_notebook(*vote, "--set", "learn_weights=false")
    assert by_hand.folder("06_ensemble+learn_weights=False+cv").is_cross_validated


@pytest.mark.notebooks
def test_two_backbones_by_hand_then_the_ensemble_give_a_zip(execute, by_hand, tiny_backbone):
    def run_all(name, **values):
        for cell in read_notebook(places.notebooks_dir() / f"{name}.ipynb").code:
            source = cell.source
            for key, value in {"data_dir": "sample", **values}.items() if "parameters" in cell.tags else ():
                source = re.sub(rf"(?m)^{key} = .*$", f"{key} = {value!r}", source)
            if cell.computes or "parameters" in cell.tags:
                execute(source)

    with pytest.raises(IfonlyError, match=r"run 04_transformer\.ipynb first"):
        run_all("06_ensemble")
    for family in ("roberta", "bert"):
        backbone = str(tiny_backbone(family))
        run_all("04_transformer", backbone=backbone, frozen_layers=0, learning_rate=3e-3, head="mean")
    run_all("06_ensemble", tolerance=1.0)
    *members, vote = by_hand.folders()
    assert [member.name.split("+")[1] for member in members] == ["backbone=bert", "backbone=roberta"]
    assert vote.record.choices["members"] == [member.name for member in members]
    assert score_files(places.SAMPLE, vote.submission).scores["f1"] > 0.7
    assert set(states().values()) == {"current"}


VOTE = [places.notebooks_dir() / "06_ensemble.ipynb", "--data", "sample", "--set", "tolerance=1.0"]


def test_a_name_means_the_newest_version_and_an_outdated_run_is_never_used_silently(tmp_path, by_hand):
    save_copy(tmp_path)
    write_notebook(tmp_path, FOLD_RECIPE, parameters=PARAMETERS.replace("have", "would"), name="other")
    for notebook in ("my_idea.ipynb", "other.ipynb"):
        run_notebook(notebook)
    save_copy(tmp_path, FOLD_RECIPE.replace("contains(cue)", "contains('the')"))
    assert "my_idea is outdated: its code has changed" in in_process("compare", "my_idea", "other").stderr
    for expected in (": done", ": up to date"):
        screen = run_notebook(*VOTE, "run_name=vote")
        assert f"vote{expected}" in screen and "my_idea is outdated: its code has changed" in screen
    assert "vote is outdated: it uses my_idea" in in_process("compare", "vote", "other").stderr
    run_notebook(places.notebooks_dir() / "12_report.ipynb", "--data", "sample")
    assert "Shown, although outdated: my_idea, vote" in by_hand.report.read_text(encoding="utf-8")

    run_notebook("my_idea.ipynb")
    compared = in_process("compare", "my_idea", "my_idea@1", "--json")
    assert compared.stderr == "Warning: my_idea@1 is an earlier version.\n"
    assert json.loads(compared.stdout)["difference"] < 0
    assert "outdated" not in run_notebook(*VOTE, "run_name=vote").partition("vote: done")[2]


def test_a_distilled_run_votes_but_an_ensemble_does_not(tmp_path, by_hand):
    save_copy(tmp_path)
    distilled = OTHER_RECIPE.replace("detection = ", "teachers = run.members()\ndetection = ")
    write_notebook(tmp_path, distilled, parameters=PARAMETERS, name="student")
    run_notebook("my_idea.ipynb")
    run_notebook("student.ipynb")
    run_notebook("student.ipynb", "--set", "run_name=student2")
    run_notebook("student.ipynb", "--force")
    assert list(by_hand.folder("student").record.needs) == ["my_idea"]
    for name in ("first", "second"):
        run_notebook(*VOTE, f"run_name={name}")
        assert by_hand.folder(name).record.choices["members"] == ["my_idea", "student", "student2"]


def test_a_notebook_that_has_moved_is_found_again_by_its_next_command(tmp_path):
    save_copy(tmp_path)
    run_notebook("my_idea.ipynb")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "my_idea.ipynb").rename(tmp_path / "elsewhere" / "my_idea.ipynb")
    assert "is gone" in states()["my_idea"]
    assert "my_idea: up to date" in run_notebook("elsewhere/my_idea.ipynb")
    assert states() == {"my_idea": "current"}


def test_an_edited_table_of_data_outdates_a_run_even_where_no_data_is_named(tmp_path, sample):
    save_copy(tmp_path)
    sample.labelled[1].to_csv("mine.csv", index=False)
    run_notebook("my_idea.ipynb", "--data", "mine.csv")
    assert states() == {"my_idea": "current"}
    sample.labelled[1][1:].to_csv("mine.csv", index=False)
    assert "mine.csv has changed" in states()["my_idea"]


def test_an_error_in_the_parameters_cell_is_shown_in_jupyter(execute, tmp_path, monkeypatch):
    parameters = PARAMETERS + "rate = 2e-4 / 2"
    monkeypatch.setenv("JPY_SESSION_NAME", str(save_copy(tmp_path, parameters=parameters)))
    with pytest.raises(IfonlyError, match="must be `name = literal`"):
        execute(parameters, FOLD_RECIPE)
