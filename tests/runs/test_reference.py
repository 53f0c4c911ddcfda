"""The committed evidence, and the docs that quote it."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import OTHER_RECIPE, STRONG, write_notebook, write_profile

from ifonly import places
from ifonly.runs.folders import RunFolder
from ifonly.runs.notebooks import recorded
from ifonly.runs.outputs import Outputs
from ifonly.runs.plan import list_all_runs
from ifonly.runs.profiles import load_profile
from ifonly.runs.reference import restore
from ifonly.runs.status import Judge
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.published import PAPER_ROW_BY_NAME
from ifonly.task.scores import score
from ifonly.task.submissions import score_files

REFERENCE = places.reference_dir()


@pytest.fixture(scope="module")
def results():
    return pd.read_csv(REFERENCE / "results.csv")


def test_the_reference_lists_its_runs_and_stays_small(results):
    folders = {(record.parents[1].name, record.parent.name) for record in REFERENCE.glob("*/*/run.json")}
    assert folders == set(zip(results["profile"], results["run"], strict=True))
    sizes = {path: path.stat().st_size for path in REFERENCE.rglob("*") if path.is_file()}
    weights = {path: size for path, size in sizes.items() if path.suffix == ".safetensors"}
    assert {path.parents[2].name for path in weights} == {"best"} and sum(weights.values()) <= 50e6
    assert sum(sizes.values()) - sum(weights.values()) < 20e6


def test_no_record_names_a_path_on_the_machine_that_made_it():
    assert [path for path in REFERENCE.rglob("run.json") if '"/' in path.read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("profile", sorted(folder.name for folder in REFERENCE.glob("*/")))
def test_a_saved_run_has_its_profiles_parameters_so_that_restoring_it_spares_the_training(profile):
    runs = [run for run in list_all_runs(load_profile(profile)) if (REFERENCE / profile / run.name).is_dir()]
    assert runs
    for listed in runs:
        saved = RunFolder.open(REFERENCE / profile / listed.name).record
        then = recorded(listed.notebook.defaults) | saved.parameters
        assert recorded(listed.parameters).items() <= then.items(), listed.name


def test_every_figure_follows_from_its_predictions(results, task_data):
    dataset = load_dataset(task_data)
    labels = load_test_labels(dataset)
    splits = {split.hash: split for subtask in (1, 2) for split in dataset.every_split(subtask)}
    for row in results.itertuples():
        served = RunFolder.open(REFERENCE / row.profile / row.run).per_subtask()
        [folder] = [part for part in served if part.record.subtask == row.subtask]
        dev = score(row.subtask, splits[folder.record.split_hash].dev, folder.predictions("dev"))
        test = score(row.subtask, labels[row.subtask], folder.predictions("test"))
        assert [100 * dev["f1"], 100 * test["f1"]] == pytest.approx([row.dev_f1, row.test_f1], abs=0.006)


def test_each_submission_is_that_of_the_preferred_run_or_the_best_on_dev(results, task_data):
    frozen = results[results["split"].isin(["11500/1500", "3200/351"])]
    for (profile, subtask), rows in frozen.groupby(["profile", "subtask"]):
        verdict = score_files(task_data, REFERENCE / profile / f"subtask{subtask}.zip")
        preferred = [run.name for run in list_all_runs(load_profile(profile)) if run.preferred]
        rows = rows.assign(preferred=rows["run"].isin(preferred))
        best = rows.sort_values(["preferred", "dev_f1", "run"], ascending=[False, False, True]).iloc[0]
        assert 100 * verdict.scores["f1"] == pytest.approx(best["test_f1"], abs=0.006)
        assert verdict.warnings == []


@pytest.mark.parametrize(("layer_decay", "is_up_to_date"), [(1.0, True), (0.9, False)])
def test_a_run_older_than_a_parameter_stands_for_its_default_only(
    task_data, tmp_path, layer_decay, is_up_to_date
):
    saved = shutil.copytree(REFERENCE / "survey" / "pointers", tmp_path / "saved" / "survey" / "pointers")
    record = RunFolder.open(saved).record
    record.parameters.pop("layer_decay")
    record.write(saved)
    profile, outputs = load_profile("survey"), Outputs(tmp_path / "out")
    next(run for run in profile.runs if run.name == "pointers").parameters["layer_decay"] = layer_decay
    restore(profile, outputs, load_dataset(task_data), tmp_path / "saved")
    assert bool(Judge(outputs, profile).status("pointers").current_folder) == is_up_to_date


def test_the_closing_lines_set_a_run_beside_its_paper(results, task_data, tmp_path):
    options = ["survey", "--only", "iitk-bert-cnn", "--data", task_data, "--out", tmp_path]
    assert in_process("reference", "restore", *options).returncode == 0
    [row] = results.query("profile == 'survey' and run == 'iitk-bert-cnn'").itertuples()
    theirs = PAPER_ROW_BY_NAME[row.paper_row].f1
    [line] = [line for line in in_process("run", *options).stdout.splitlines() if row.paper_row in line]
    assert f"has F1 {theirs:.1f}" in line and f"ours is {row.test_f1:.1f} on test" in line


def test_best_restored_needs_no_training(task_data, tmp_path):
    options = ["best", "--data", task_data, "--out", tmp_path]
    restored = in_process("reference", "restore", *options)
    assert restored.returncode == 0 and len(restored.stdout.splitlines()) <= 3
    plan = in_process("run", *options, "--dry-run").stdout
    assert re.findall(r"^ (\S+) +\S+ +run ", plan, re.MULTILINE) == ["report"]
    trained = [folder for folder in Outputs(tmp_path / "best").folders() if not folder.record.needs]
    assert [len(folder.trained_files) for folder in trained] == [1] * 5


def test_the_tables_in_the_docs_are_those_of_the_reference(task_data):
    script = places.home() / "scripts" / "update_docs.py"
    result = subprocess.run(
        [sys.executable, script, "--check", "--data", task_data], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_saving_the_reference_keeps_what_it_replaces_and_what_left_the_profile(finished):
    assert reference("save", finished).returncode == 0
    write_profile(finished, weak=STRONG)
    run(finished)
    assert reference("save", finished).returncode == 0
    assert [path.name for path in (finished / "reference" / "mine").glob("*/")] == ["weak"]
    kept = outputs(finished).history.glob("*/test.csv.gz")
    assert sorted(path.parent.name for path in kept) == ["strong@1", "weak@2"]


def test_saving_an_unfinished_run_names_it_and_not_the_finished_ones(finished):
    shutil.rmtree(outputs(finished).runs / "weak")
    assert "has no finished run of 'weak'." in reference("save", finished, "--only", "weak").stderr
    assert "has no finished run of the profile mine." in reference("save", finished, out="empty").stderr


def test_restore_says_in_one_line_when_the_code_has_changed(finished):
    assert reference("save", finished, "--only", "weak").returncode == 0
    assert "changed" not in reference("restore", finished, out="fresh").stdout
    write_notebook(finished, OTHER_RECIPE)
    assert "weak is outdated: its code has changed" in reference("save", finished).stderr
    printed = reference("restore", finished).stdout  # They were trained here, so they stay.
    assert "nothing, as the runs are there" in printed and "ifonly remove weak --profile" in printed
    restored = reference("restore", finished, out="fresh").stdout
    assert restored.count("The code has changed") == 1
