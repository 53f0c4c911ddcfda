"""The parameter `more_rows`: further rows for train, and never for dev or test."""

import pandas as pd
import pytest

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.runs.fingerprints import MORE_ROWS, identify_downloads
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


def test_an_edited_table_outdates_the_run(table):
    before = identify_downloads({"more_rows": str(table)})[MORE_ROWS]
    table.write_text("text,label\nThe ferry never waits.,0\n")
    assert identify_downloads({"more_rows": str(table)})[MORE_ROWS] != before
