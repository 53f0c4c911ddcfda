"""Which runs are current, and --accept."""

import re
import shutil

import pytest
from helpers.commands import in_process
from helpers.in_process_runs import outputs, run
from helpers.toy import OTHER_RECIPE, PARAMETERS, RECIPE, STRONG, WEAK, write_notebook, write_profile

from ifonly.runs.status import run_statuses


def is_submitted(finished, name):
    own = outputs(finished).runs / name / "subtask1.zip"
    return outputs(finished).submission(1).read_bytes() == own.read_bytes()


def test_a_run_whose_rerun_failed_is_named_and_kept_but_not_submitted(finished):
    write_profile(finished, weak=WEAK, strong='parameters = { cue = "have", trouble = "raise" }')
    closing = run(finished, status=1).partition("do not compete")[2]
    assert "strong is outdated: its parameter" in closing
    assert is_submitted(finished, "weak") and outputs(finished).folder("strong")


def test_a_run_that_left_the_profile_is_out_of_the_submission_and_the_report(finished):
    write_profile(finished, weak=WEAK, report='notebook = "12_report"')
    assert "strong is outdated: it is no longer in the profile" in run(finished)
    assert is_submitted(finished, "weak") and outputs(finished).folder("strong")
    page = outputs(finished).report.read_text(encoding="utf-8")
    assert "The worst errors of weak" in page
    assert page.count("strong") == page.count("Left out, as outdated or damaged: strong") == 1


def test_without_a_current_run_there_is_no_submission(finished):
    good = outputs(finished).submission(1).read_bytes()
    write_profile(finished, weak='parameters = { trouble = "raise" }')
    assert "Subtask 1 has no current run" in run(finished, status=1)
    [moved] = outputs(finished).submission(1).parent.iterdir()
    assert (moved.name, moved.read_bytes()) == ("subtask1.outdated.zip", good)


def test_a_forced_run_that_fails_leaves_its_current_result_in_place(finished, monkeypatch):
    monkeypatch.setattr("ifonly.runs.current.Run.save", None)
    assert "still counts" in run(finished, "--only", "strong", "--force", status=1)
    assert is_submitted(finished, "strong")


def test_runs_made_by_set_compete_until_their_code_changes(finished):
    write_profile(finished, weak=WEAK, a_vote='notebook = "06_ensemble"\nneeds = ["weak"]')
    shutil.rmtree(outputs(finished).runs / "strong")
    run(finished, "--set", "cue=have")
    assert "outdated" not in run(finished, "--only", "weak")
    assert is_submitted(finished, "weak+cue=have")
    write_notebook(finished, OTHER_RECIPE)
    screen = run(finished, "--only", "weak")
    assert "weak+cue=have is outdated: its code has changed" in screen
    assert "a_vote+cue=have is outdated: a run that it needs" in screen
    assert is_submitted(finished, "weak")


def test_a_run_made_by_set_follows_the_profile_in_its_other_parameters(finished):
    run(finished, "--only", "weak", "--set", "cue=would")
    write_profile(finished, weak='parameters = { cue = "a" }', strong=STRONG)
    assert "weak+cue=would is outdated" not in run(finished)
    write_profile(finished, weak='parameters = { cue = "a", rate = 0.7 }', strong=STRONG)
    assert "weak+cue=would is outdated: its parameter" in run(finished)


def test_a_value_that_left_a_grid_is_not_taken_for_a_setting(tmp_path):
    write_profile(tmp_path, toy='grid = { cue = ["have"] }')
    run(tmp_path)
    write_profile(tmp_path, toy=WEAK)
    assert "toy+cue=have is outdated" in run(tmp_path)


def test_accept_keeps_the_chosen_runs_until_the_next_change_and_records_it(finished):
    before = outputs(finished).folder("strong")
    write_notebook(finished, OTHER_RECIPE)
    assert "0 of 2 runs" in run(finished, "--accept", "--dry-run")
    assert outputs(finished).folder("strong") == before
    screen = run(finished, "--only", "strong", "--accept")
    assert "strong: up to date" in screen and "weak is outdated" in screen
    after = outputs(finished).folder("strong")
    assert after.inputs.accepted[0].endswith("its code has changed") and after.record == before.record
    listing = in_process("list", finished / "mine.toml", "--out", finished / "out").stdout
    assert re.search(r"strong .* current, accepted ", listing) and not re.search("weak .*accepted", listing)
    assert "1 of 2 runs" in run(finished, "--dry-run")
    write_notebook(finished, OTHER_RECIPE + "pass")
    assert "2 of 2 runs" in run(finished, "--dry-run")


def test_accepting_an_ensemble_trains_none_of_its_members(finished):
    write_profile(finished, weak=WEAK, strong=STRONG, last='needs = ["weak"]')
    run(finished)
    write_notebook(finished, OTHER_RECIPE)
    assert run(finished, "--only", "last", "--accept").count(": up to date") == 2


def test_a_run_on_other_data_cannot_be_accepted(finished, sample_copy):
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    assert "strong: done" in run(finished, "--only", "strong", "--accept", "--data", sample_copy)


@pytest.mark.parametrize("setting", [f"cue={'a-long-value-' * 6}", "run_name=named"])
def test_a_variant_follows_the_profile_whatever_its_name(tmp_path, setting):
    write_notebook(tmp_path, parameters=f"{PARAMETERS}run_name = ''")
    profile = write_profile(tmp_path, toy="")
    run(tmp_path, "--set", setting)
    assert [str(status) for status in run_statuses(profile, out=tmp_path / "out")] == ["current"]
    write_profile(tmp_path, toy="parameters = { rate = 0.7 }")
    [status] = run_statuses(profile, out=tmp_path / "out")
    assert str(status) == "outdated: its parameter rate has changed"


def test_a_variant_of_an_ensemble_is_outdated_when_the_profile_gives_it_another_member(finished):
    write_profile(finished, weak=WEAK, strong=STRONG, last='needs = ["weak"]')
    run(finished, "--only", "last", "--set", "rate=0.6")
    write_profile(finished, weak=WEAK, strong=STRONG, last='needs = ["weak", "strong"]')
    assert "last+rate=0.6 is outdated: its list of needs has changed" in run(finished, "--only", "weak")


def test_accept_keeps_no_run_of_other_parameters_or_other_members(finished):
    write_profile(finished, weak=WEAK, strong=STRONG, last='needs = ["weak"]')
    run(finished)
    write_notebook(finished, OTHER_RECIPE)
    write_profile(finished, weak='parameters = { cue = "a" }', strong=STRONG, last='needs = ["weak"]')
    assert re.findall(r"(\w+): done", run(finished, "--accept")) == ["weak", "last"]


def test_a_parameter_that_a_notebook_has_gained_counts_once_the_run_is_accepted(finished):
    recipe = RECIPE.replace("* rate", "* rate / k")
    write_notebook(finished, recipe, parameters=f"{PARAMETERS}k = 1")
    assert run(finished, "--accept").count(": up to date") == 2
    write_notebook(finished, recipe, parameters=f"{PARAMETERS}k = 2")
    assert "its parameter k has changed" in run(finished, "--dry-run")


def test_a_variant_is_preferred_only_while_the_profile_prefers_its_run(finished):
    write_profile(finished, weak=f"{WEAK}\npreferred = true", strong=STRONG)
    run(finished, "--only", "weak", "--set", "rate=0.6")
    write_profile(finished, weak=WEAK, strong=STRONG)
    assert "from strong:" in run(finished)
