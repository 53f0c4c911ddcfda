"""`ifonly remove`."""

import pytest
from helpers.added_runs import add, guesses, listed, opened
from helpers.commands import in_process
from helpers.in_process_runs import outputs, run
from helpers.toy import FOLD_PARAMETERS, FOLD_RECIPE, write_notebook, write_profile

from ifonly.runs.folders import RunFolder
from ifonly.runs.outputs import Outputs


@pytest.mark.usefixtures("by_hand_on_sample")
def test_a_removed_run_is_whole_in_history_and_frees_its_name(sample):
    add("mine", guesses(sample))
    record = opened("mine").record
    refused = in_process("remove", "mine", "mien")
    assert refused.returncode == 2 and "Did you mean 'mine'" in refused.stderr and len(listed()) == 1
    assert "history/mine@1" in in_process("remove", "mine").stdout
    assert listed() == [] and RunFolder.open(Outputs.of().history / "mine@1").record == record
    assert add("mine", guesses(sample, wrong_every=3)).returncode == 0


def test_a_cross_validated_run_takes_its_folds_and_stays_removed_until_it_is_asked_for(tmp_path):
    write_notebook(tmp_path, FOLD_RECIPE, parameters=FOLD_PARAMETERS)
    profile = write_profile(tmp_path, toy="")
    run(tmp_path, "--folds")
    assert in_process("remove", "toy+cv", "--profile", profile, "--out", tmp_path / "out").returncode == 0
    run(tmp_path)
    assert outputs(tmp_path).names() == ["toy"]
    assert run(tmp_path, "--folds").count(": up to date") == 6
