"""`ifonly add`, `list` and `compare` by name, and a competitor's whole path on the sample."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels

from ifonly import places
from ifonly.columns import OFFSETS
from ifonly.runs.folders import RunFolder
from ifonly.task.dataset import load_test_labels
from ifonly.task.scores import detection_scores
from ifonly.task.submissions import score_files


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "outputs"))
    monkeypatch.setenv("IFONLY_DATA", "sample")


def gold_rows(sample, subtask):
    split = sample.splits[subtask]
    return {"dev": split.dev, "test": load_test_labels(sample)[subtask], "oof": split.train}


def guesses(sample, wrong_every=4):
    """Probabilities that are right but for every so-manieth row."""
    tables = {}
    for part, rows in gold_rows(sample, 1).items():
        flags = rows["gold_label"] ^ (np.arange(len(rows)) % wrong_every == 0)
        tables[part] = pd.DataFrame({"sentenceID": rows["sentenceID"], "probability": 0.125 + 0.75 * flags})
    return tables


def add(name, tables, *options, **saving):
    for part, table in tables.items():
        table.to_csv(f"{part}.csv", index=False, **saving)
    return in_process("add", name, *(f"--{part}={part}.csv" for part in tables), *options)


def opened(name, profile="interactive"):
    return RunFolder.open(places.outputs_dir() / profile / "runs" / name)


def listed(*arguments):
    return json.loads(in_process("list", *arguments, "--json").stdout)


def test_shuffled_rows_from_a_spreadsheet_make_the_same_run(sample):
    tables = guesses(sample)
    assert "a probability of 0.5 or more" in add("plain", tables).stdout
    messy = {
        part: rows.sample(frac=1, random_state=0)
        .assign(sentenceID=rows["sentenceID"] + ".0")
        .rename(columns=str.upper)
        for part, rows in tables.items()
    }
    assert add("messy", messy, sep=";", decimal=",", encoding="utf-16").returncode == 0
    run = opened("messy")
    assert run.record.predictions_hash == opened("plain").record.predictions_hash
    expected = {
        part: detection_scores(rows["gold_label"], tables[part]["probability"] > 0.5)
        for part, rows in gold_rows(sample, 1).items()
    }
    assert (run.record.dev_scores, run.record.oof_scores) == (expected["dev"], expected["oof"])
    assert score_files(places.SAMPLE, run.submission).scores == expected["test"]


def test_given_labels_overrule_the_threshold_and_offsets_make_a_span_run(sample):
    add("all-yes", {part: rows.assign(pred_label=1) for part, rows in guesses(sample).items()})
    assert opened("all-yes").record.dev_scores["recall"] == 1
    add("spans", {part: rows[["sentenceID", *OFFSETS]][::-1] for part, rows in gold_rows(sample, 2).items()})
    assert score_files(places.SAMPLE, opened("spans").submission).scores["exact_match"] == 1


@pytest.mark.parametrize(
    ("subtask", "column", "cell", "message"),
    [
        (1, "sentenceID", "7", "row 4: sentenceID 7 is not among subtask 1's test rows"),
        (1, "sentenceID", "", "row 4: sentenceID is empty"),
        (1, "probability", "1.2", "row 4: probability is '1.2'"),
        (1, "probability", "nan", "row 4: probability is 'nan'"),
        (1, "probability", "", "row 4: probability is ''"),
        (1, "pred_label", "0", "and dev.csv has pred_label"),
        (2, "antecedent_endid", "999", "row 4: the offset 999 is past the last character"),
    ],
)
def test_the_row_at_fault_is_named_as_it_stands_in_the_file(sample, subtask, column, cell, message):
    tables = guesses(sample) if subtask == 1 else gold_rows(sample, 2)
    tables["test"] = tables["test"][::-1].astype(str).reset_index(drop=True)
    tables["test"].loc[2, column] = cell
    result = add("mine", tables)
    assert result.returncode == 2 and "test.csv" in result.stderr and message in result.stderr
    assert listed() == []


def test_a_missing_row_is_named(sample):
    tables = guesses(sample)
    lost = tables["oof"]["sentenceID"][5]
    assert f"The first is sentenceID {lost}." in add("mine", tables | {"oof": tables["oof"].drop(5)}).stderr


def test_a_name_is_never_given_to_other_predictions(sample):
    assert add("mine", guesses(sample)).returncode == add("mine", guesses(sample)).returncode == 0
    before = opened("mine").record
    assert "is another run" in add("mine", guesses(sample, wrong_every=3)).stderr
    assert opened("mine").record == before


def test_the_list_ranks_on_folds_only_if_all_runs_have_them(sample):
    good, bad = guesses(sample, wrong_every=10), guesses(sample, wrong_every=4)
    add("lucky-on-dev", good | {"oof": bad["oof"]})
    add("good-on-folds", bad | {"oof": good["oof"]})
    assert [run["name"] for run in listed()] == ["good-on-folds", "lucky-on-dev"]
    add("no-folds", {part: guesses(sample, wrong_every=5)[part] for part in ("dev", "test")})
    runs = listed()
    assert [run["name"] for run in runs] == ["lucky-on-dev", "no-folds", "good-on-folds"]
    assert runs[1]["oof_f1"] is None and runs[0]["oof_f1"] < runs[0]["dev_f1"] < 1
    (opened("no-folds").path / "dev.csv").unlink()
    shown = in_process("list").stdout
    assert f"{100 * runs[0]['oof_f1']:.1f}" in shown and "no-folds is damaged" in shown
    assert "test" not in shown.replace(str(places.outputs_dir()), "")


def test_compare_takes_names_and_prefers_out_of_fold_rows(sample):
    add("good", guesses(sample, wrong_every=10))
    add("bad", guesses(sample, wrong_every=3), "--profile", "smoke")
    add("no-folds", {part: guesses(sample)[part] for part in ("dev", "test")})

    def compared(*arguments):
        found = json.loads(in_process("compare", *arguments, "--json").stdout)
        return found["on"], found["rows"], found["f1s"][0]

    split, record = sample.splits[1], opened("good").record
    assert compared("good", "bad") == ("oof", len(split.train), record.oof_scores["f1"])
    on_dev = ("dev", len(split.dev), record.dev_scores["f1"])
    assert compared("good", "bad", "--dev") == compared("good", "no-folds") == on_dev
    assert f"F1 on {len(split.train)} out-of-fold rows" in in_process("compare", "good", "bad").stdout
    add("bad", guesses(sample), "--profile", "quick")
    assert "quick, smoke. Name one in --profile" in in_process("compare", "good", "bad").stderr


def test_from_a_copy_of_the_starter_to_a_stacked_submission(sample, tiny_backbone, tmp_path):
    starter = (places.notebooks_dir() / "00_starter.ipynb").read_text(encoding="utf-8")
    copy, edits = re.subn(r"pooled = [^#]+", "pooled = tokens[:, 0]  ", starter)
    assert edits == 1
    (tmp_path / "mine.ipynb").write_text(copy, encoding="utf-8")
    settings = [f"backbone={tiny_backbone('bert')}", "learning_rate=3e-3"]

    def run(notebook, *options):
        with without_kernels():
            result = in_process("run", notebook, "--folds", *options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(places.notebooks_dir() / "00_starter.ipynb", "--set", *settings, "run_name=mean")
    run("mine.ipynb", "--set", *settings, "run_name=first-token")
    runs = {run["name"]: run for run in listed() if run["subtask"] == 1}
    assert set(runs) == {"mean+cv", "first-token+cv"}
    assert [run["status"] for run in runs.values()] == ["current"] * 2
    assert runs["first-token+cv"]["notebook"] == "mine"

    found = json.loads(in_process("compare", "first-token+cv", "mean+cv", "--json").stdout)
    assert found["on"] == "oof" and found["differing"]
    assert found["f1s"] == [runs[name]["oof_f1"] for name in ("first-token+cv", "mean+cv")]

    add("outside", guesses(sample, wrong_every=20))
    printed = run(places.notebooks_dir() / "06_ensemble.ipynb")
    stack = opened("06_ensemble+cv")
    assert set(stack.record.needs) == {*runs, "outside"} and places.shown(stack.submission) in printed
    assert stack.record.oof_scores["f1"] > max(run["oof_f1"] for run in runs.values())
    assert score_files(places.SAMPLE, stack.submission).scores["f1"] > 0.85

    run(places.notebooks_dir() / "06_ensemble.ipynb", "--set", "learn_weights=false", "run_name=vote")
    shown = in_process("list").stdout
    assert "learn_weights=True" in shown and "learn_weights=False" in shown and "learning_rate" not in shown
