"""Habits in Jupyter: running a cell again, changing a parameter, and interrupting a training."""

import pytest
from helpers.in_process_runs import load_dataset_once
from nbformat import v4, write
from safetensors.numpy import load_file

from ifonly.errors import IfonlyError
from ifonly.runs.status import run_statuses

PARAMETERS = 'data_dir = "sample"\nepochs = 2\nrate = 0.1\nkeep_weights = False'
START = """import pandas as pd
import torch

from ifonly import runs

run = runs.start_run("mine", globals(), subtask=1)
"""
DEFINE = "def list_steps():\n    return range(epochs)"
BUILD = "weight = torch.zeros(1, requires_grad=True)\nsteps = list_steps()"
TRAIN = """optimizer = torch.optim.SGD([weight], rate)
for step in steps:
    if step == 1 and "trouble" in globals():
        raise globals().pop("trouble")
    optimizer.zero_grad()
    (-weight).backward()
    optimizer.step()
"""
SAVE = """def predict(rows):
    return pd.DataFrame({"pred_label": 1, "probability": weight.item()}, index=rows.index)

saved = run.save(predict(run.split.dev), predict(run.split.test))
"""
AFTER = "summary = f'{epochs} epochs'"
CELLS = [PARAMETERS, START, DEFINE, BUILD, TRAIN, SAVE, AFTER]


def save_notebook(sources):
    cells = [v4.new_code_cell(source) for source in sources]
    cells[0].metadata["tags"] = ["parameters"]
    write(v4.new_notebook(cells=cells), "mine.ipynb")


@pytest.fixture(autouse=True)
def after_running_all(by_hand, execute, tmp_path, monkeypatch):
    save_notebook(CELLS)
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "mine.ipynb"))
    for cell in CELLS:
        execute(cell, cell_id=cell)


def saved_runs():
    """Each run's status and its weight, which is `rate` times the number of steps that it really took."""
    return {
        status.name: (str(status), round(status.folder.predictions("dev")["probability"][0], 3))
        for status in run_statuses(None)
    }


def test_saving_twice_makes_one_run(execute, by_hand):
    execute(SAVE, SAVE)
    assert saved_runs() == {"mine": ("current", 0.2)} and not any(by_hand.history.glob("*"))


def test_a_model_that_its_cell_has_trained_twice_is_not_saved(execute, capsys):
    execute(TRAIN, cell_id=TRAIN)
    assert "this run cannot be saved" in capsys.readouterr().out
    with pytest.raises(IfonlyError, match=r"cell \[8\], `optimizer = .* had trained before"):
        execute(SAVE)
    execute(BUILD, TRAIN, SAVE)
    assert saved_runs() == {"mine": ("current", 0.2)}


def test_a_parameter_that_changed_after_a_cell_used_it_is_refused_until_that_cell_runs_again(execute):
    execute("epochs = 4")
    with pytest.raises(IfonlyError, match=r"cell \[4\], `weight = .* ran with epochs = 2, which is now 4"):
        execute(SAVE)
    execute(BUILD, TRAIN, SAVE)
    assert saved_runs() == {"mine": ("current", 0.2), "mine+epochs=4": ("current", 0.4)}


def test_other_data_takes_a_new_start_but_keep_weights_does_not(execute):
    load_dataset_once("sample").labelled[1].to_csv("mine.csv", index=False)
    execute("keep_weights = True", SAVE)
    with pytest.raises(IfonlyError, match="ran with data_dir = 'sample'"):
        execute("data_dir = 'mine.csv'", BUILD, TRAIN, SAVE)


@pytest.mark.parametrize(
    ("trouble", "message"), [("KeyboardInterrupt", "interrupted"), ("MemoryError", "an error")]
)
def test_a_training_that_did_not_end_is_not_saved(execute, trouble, message):
    with pytest.raises((KeyboardInterrupt, MemoryError)):
        execute(f"trouble = {trouble}", BUILD, TRAIN)
    with pytest.raises(IfonlyError, match=message):
        execute(SAVE)
    assert saved_runs() == {"mine": ("current", 0.2)}
    execute(*CELLS)
    assert saved_runs() == {"mine": ("current", 0.2)}


def test_an_edited_cell_and_a_scratch_cell_do_not_block_saving_but_mark_the_run(execute):
    first, second = (TRAIN.replace("rate", f"rate * {factor}") for factor in (2, 3))
    execute(*CELLS[:4], "print(epochs)")
    with pytest.raises(NameError):
        execute("typo = wieght")
    with pytest.raises(KeyboardInterrupt):
        execute("trouble = KeyboardInterrupt", first, cell_id="training")
    execute("epochs = 1", BUILD)
    execute(second, cell_id="training")
    with pytest.raises(IfonlyError, match="ran with rate"):
        execute("rate = 0.2", SAVE)
    execute("rate = 0.1", SAVE)
    assert saved_runs()["mine+epochs=1"] == ("outdated: its code has changed", 0.3)


def test_a_cell_that_trains_again_replaces_the_weights_that_it_had_kept(execute):
    keep = "from ifonly import training\ntraining.keep_trained(torch.nn.Linear({}, 1))"
    execute(*CELLS[:5])
    for cell_id, width in (("first", 1), ("second", 2), ("first", 3), ("second", 4), ("second", 5)):
        execute(keep.format(width), cell_id=cell_id)
    assert [load_file(path)["weight"].shape[1] for path in execute(SAVE).trained_files] == [3, 5]


def test_a_timed_cell_is_checked_like_any_other(execute):
    execute(*CELLS[:3], f"%%time\n{BUILD}", TRAIN)
    with pytest.raises(IfonlyError, match="ran with epochs = 2"):
        execute("epochs = 4", SAVE)


def test_code_that_reuses_a_parameters_name_or_repeats_a_cell_does_not_change_the_record(execute):
    cells = [*CELLS[:3], "len([])", BUILD, "len([])", TRAIN, "for rate in (0.5, 0.9):\n    pass", SAVE]
    save_notebook(cells)
    assert execute(*cells).record.parameters == {"epochs": 2, "rate": 0.1}
    assert saved_runs() == {"mine": ("current", 0.2)}


def test_a_value_that_was_computed_before_the_start_is_recorded(execute):
    assert execute("epochs = 1 + 2", *CELLS[1:6]).name == "mine+epochs=3"
    assert saved_runs()["mine+epochs=3"] == ("current", 0.3)


@pytest.mark.parametrize(("leftover", "state"), [("", "current"), ("\nrate /= 2", "outdated")])
def test_running_on_from_an_edited_cell_is_current_unless_its_old_code_left_something(
    execute, leftover, state
):
    edited = BUILD.replace("zeros(1,", "full([1], 0.5,")
    save_notebook([*CELLS[:3], edited, *CELLS[4:]])
    execute(BUILD.replace("zeros", "ones") + leftover, edited, cell_id=BUILD)
    execute(TRAIN, SAVE)
    assert saved_runs()["mine"][0].startswith(state)


def test_an_edited_cell_that_updates_a_variable_keeps_the_effect_of_its_old_code(execute):
    old, new = (f"rate = rate / {divisor}" for divisor in (2, 4))
    save_notebook([*CELLS[:4], new, *CELLS[4:]])
    execute(*CELLS[:4])
    execute(old, new, cell_id="halve")
    execute(TRAIN, SAVE)
    assert saved_runs()["mine"][0].startswith("outdated")
