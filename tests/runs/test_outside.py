"""`ifonly add`."""

import pytest
from helpers.added_runs import add, gold_rows, guesses, listed, opened

from ifonly import places
from ifonly.columns import OFFSETS
from ifonly.task.scores import detection_scores
from ifonly.task.submissions import score_files

pytestmark = pytest.mark.usefixtures("by_hand_on_sample")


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
