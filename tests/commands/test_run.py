"""`ifonly run`, along a competitor's whole path on the sample."""

import json
import re

import pytest
from helpers.added_runs import add, guesses, listed, opened
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels

from ifonly import places
from ifonly.commands.running.summary import print_ensemble
from ifonly.commands.terminal import console
from ifonly.task.submissions import score_files

pytestmark = pytest.mark.usefixtures("by_hand_on_sample")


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
    assert "learn_weights=None" in shown and "learn_weights=False" in shown and "learning_rate" not in shown


def test_a_new_member_never_changes_the_method_and_the_console_names_it(sample):
    def run(*options):
        with without_kernels():
            return in_process("run", "06_ensemble.ipynb", *options).stdout

    add("first", guesses(sample, wrong_every=20))
    assert "06_ensemble is an equal vote of first." in run()
    assert "06_ensemble+cv is a stack of first (1.00)." in run("--folds")
    add("second", guesses(sample, wrong_every=3))
    screen = run()
    assert "is an equal vote of first. It left out second." in screen
    assert f"Its zip: {places.shown(opened('06_ensemble').submission)}" in screen
    assert "is a stack of first (" in run("--folds")


@pytest.mark.parametrize(("stack_f1", "loses"), [(0.8, True), (0.95, False)])
def test_a_stack_that_loses_to_the_plain_mean_says_so(sample, capsys, stack_f1, loses):
    add("stack", guesses(sample))
    nested = {"the stack": stack_f1, "the plain mean": 0.9}
    folder = opened("stack").update_record(
        choices={"members": ["a"], "weights": {"a": 1}, "nested_f1": nested}
    )
    print_ensemble(console(), folder)
    assert ("loses to the plain mean: F1 80.0 against 90.0" in capsys.readouterr().out) == loses
