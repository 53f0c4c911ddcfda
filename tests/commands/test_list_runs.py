"""`ifonly list`."""

import pytest
from helpers.added_runs import add, guesses, listed, opened
from helpers.commands import in_process
from helpers.in_process_runs import without_kernels
from helpers.toy import OTHER_RECIPE, RECIPE, write_notebook

from ifonly import places

pytestmark = pytest.mark.usefixtures("by_hand_on_sample")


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


def test_the_list_fits_a_terminal_and_says_when_the_code_differs(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with without_kernels():
        for name, recipe in (("one", RECIPE), ("two", OTHER_RECIPE)):
            path = write_notebook(tmp_path, recipe, name=name)
            assert in_process("run", path, "--set", f"cue={name}", f"rate=0.{len(recipe)}").returncode == 0
    lines = in_process("list").stdout.splitlines()[1:]
    assert sum(" code" in line for line in lines) == 2 and max(map(len, lines)) <= 80
