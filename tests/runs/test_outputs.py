"""The newest version of each run, history/, and the locks."""

from helpers.in_process_runs import outputs, run
from helpers.toy import OTHER_RECIPE, STRONG, WEAK, WITH_WEIGHTS, write_notebook, write_profile

from ifonly.runs.folders import find_whole_run


def is_submitted(finished, name):
    own = outputs(finished).runs / name / "subtask1.zip"
    return outputs(finished).submission(1).read_bytes() == own.read_bytes()


def test_a_run_on_other_data_goes_to_history_and_comes_back(finished, sample_copy):
    trained = (outputs(finished).runs / "strong" / "run.json").read_bytes()
    with (sample_copy / "Subtask-1" / "subtask1_test.csv").open("a") as file:
        file.write("1,0,One more sentence.\n")
    screen = run(finished, "--only", "strong", "--data", sample_copy)
    [aside] = outputs(finished).history.iterdir()
    assert aside.name == "strong@1" and str(aside.parent) in screen and (aside / "weights").is_dir()
    assert "0 of 2 runs would run" in run(finished, "--dry-run")
    assert run(finished).count(": up to date") == 2
    assert (outputs(finished).runs / "strong" / "run.json").read_bytes() == trained
    assert is_submitted(finished, "strong")
    assert "strong: up to date" in run(finished, "--only", "strong", "--data", sample_copy)


def test_a_run_that_a_different_one_replaces_is_kept_with_its_weights(finished):
    earlier = outputs(finished).folder("strong").csv("test")
    write_notebook(finished, OTHER_RECIPE)
    assert str(outputs(finished).history) in run(finished, "--only", "strong")
    [kept] = outputs(finished).history.glob("strong@1")
    assert find_whole_run(kept).csv("test") == earlier and (kept / "weights").is_dir()


def test_a_repeat_without_weights_keeps_those_of_the_first_time(finished, monkeypatch):
    monkeypatch.setenv("TOY_WITHOUT_WEIGHTS", "1")
    assert "strong: done" in run(finished, "--force")
    assert outputs(finished).folder("strong").weights.is_dir() and not any(
        outputs(finished).history.glob("*")
    )


def test_undoing_a_change_brings_back_the_runs_and_their_ensemble_without_training(finished):
    write_profile(finished, weak=WEAK, strong=STRONG, vote='notebook = "06_ensemble"\nneeds = ["strong"]')
    run(finished)
    first = {folder.name: folder.record for folder in outputs(finished).folders()}
    write_notebook(finished, OTHER_RECIPE)
    assert run(finished).count(": done") == 3
    write_notebook(finished, WITH_WEIGHTS)
    assert "0 of 3 runs" in run(finished, "--dry-run")
    screen = run(finished)
    assert screen.count(" is back from ") == screen.count(": up to date") == 3
    assert {folder.name: folder.record for folder in outputs(finished).folders()} == first
    assert outputs(finished).folder("strong").weights.is_dir()
    assert len(list(outputs(finished).history.iterdir())) == 3


def test_a_failure_while_saving_keeps_the_earlier_version(finished):
    earlier = outputs(finished).folder("strong")
    write_notebook(finished, WITH_WEIGHTS.replace(".write_text('weights')", ".write_text(str(1 / 0))"))
    run(finished, "--only", "strong", status=1)
    assert outputs(finished).folder("strong") == earlier
    assert [path.suffix for path in outputs(finished).unfinished.iterdir()] == [".ipynb"]


def test_a_command_makes_other_runs_while_one_is_locked_and_then_waits_for_that_one(finished, monkeypatch):
    write_notebook(finished, OTHER_RECIPE)
    lock = outputs(finished).lock("weak")
    lock.acquire()
    assert "strong: done" in run(finished, "--only", "strong")
    monkeypatch.setattr("ifonly.runs.runner.time.sleep", lambda seconds: lock.release())
    screen = run(finished)
    assert (
        screen.index("is making the run weak")
        < screen.index("strong: up to date")
        < screen.index("weak: done")
    )
