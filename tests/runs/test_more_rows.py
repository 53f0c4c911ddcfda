"""The parameter `more_rows`: further rows for train, and never for dev or test."""

import pandas as pd
import pytest
from helpers.in_process_runs import run
from helpers.toy import PARAMETERS, RECIPE, write_notebook, write_profile

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.more_rows import with_more_rows
from ifonly.runs.notebooks import read_notebook

NEW = "Had the ferry waited, we would have been home by noon."


@pytest.fixture
def table(tmp_path, sample):
    rows = [
        (NEW, 1, "Had the ferry waited", "we would have been home by noon"),
        ("The ferry never waits.", 0, "", ""),
        (sample.splits[1].dev["sentence"][0].upper(), 0, "", ""),
    ]
    pd.DataFrame(rows, columns=["text", "label", "antecedent", "consequent"]).to_csv(
        tmp_path / "more.csv", index=False
    )
    return tmp_path / "more.csv"


def test_a_notebook_trains_on_more_rows_and_keeps_its_dev(table, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    notebook, split = read_notebook(places.notebooks_dir() / "02_classical.ipynb"), sample.splits[1]
    variables = notebook.defaults | {"data_dir": "sample", "more_rows": str(table)}
    for cell in notebook.code:
        if cell.computes and "train" not in variables:
            exec(cell.source, variables)
    added = variables["train"][len(split.train) :]
    assert added[["sentence", "gold_label"]].values.tolist() == [[NEW, 1], ["The ferry never waits.", 0]]
    assert variables["dev"].equals(split.dev)


def test_subtask_2_takes_the_rows_with_spans(table, sample):
    split = sample.splits[2]
    [added] = with_more_rows(split.train, str(table), [split.dev])[len(split.train) :].itertuples()
    assert (added.sentence, added.antecedent_endid, added.consequent_startid) == (NEW, 19, 22)
    table.write_text("text,label\nThe ferry never waits.,0\nI wish it had.,1\n")
    with pytest.raises(IfonlyError, match="none of its rows has spans"):
        with_more_rows(split.train, str(table), [split.dev])


def test_the_table_counts_as_it_was_when_the_notebook_read_it(table, tmp_path):
    original = table.read_bytes()
    read_then_edit = (
        "from ifonly.runs import with_more_rows\n"
        "with_more_rows(run.split.train, more_rows, [run.split.dev])\n"
        "Path(more_rows).write_text('text,label\\nThe ferry never waits.,0\\n')\n\n\n"
    )
    recipe = RECIPE.replace("def predict", f"{read_then_edit}def predict")
    write_notebook(tmp_path, recipe, parameters=f"{PARAMETERS}more_rows = {str(table)!r}")
    write_profile(tmp_path, toy="")
    assert "toy is outdated: its table of more rows has changed" in run(tmp_path)
    table.write_bytes(original)
    assert "0 of 1 runs" in run(tmp_path, "--dry-run")
