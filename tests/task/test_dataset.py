"""Which data is loaded, and what a run sees of it."""

import re

import pandas as pd
import pytest
from helpers.commands import remove_test_labels

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.task_files import standard_path
from ifonly.text.normalising import sentence_key


def keys(rows):
    return set(rows["sentence"].map(sentence_key))


def test_test_labels_never_reach_a_run(sample, sample_copy):
    remove_test_labels(sample_copy)
    unlabelled = load_dataset(sample_copy)
    assert unlabelled.hash == sample.hash
    assert [list(split.test.columns) for split in sample.splits.values()] == [["sentenceID", "sentence"]] * 2
    assert load_test_labels(unlabelled) == {}
    assert set(load_test_labels(sample)) == {1, 2}


def test_a_named_folder_must_hold_all_four_files(sample_copy):
    (sample_copy / "Subtask-2" / "subtask2_test.csv").unlink()
    with pytest.raises(IfonlyError, match=r"lacks Subtask-2/subtask2_test\.csv"):
        load_dataset(sample_copy)
    with pytest.raises(IfonlyError, match="does not exist"):
        load_dataset(sample_copy / "typo")


def test_the_argument_wins_over_the_variable(sample_copy, monkeypatch):
    monkeypatch.setenv("IFONLY_DATA", str(sample_copy))
    assert load_dataset().location == sample_copy
    assert load_dataset("sample").location == places.SAMPLE


def test_the_sample_is_large_varied_and_consistent(sample):
    def both_halves(subtask):
        return pd.concat(
            pd.read_csv(places.SAMPLE / standard_path((subtask, subset))) for subset in ("train", "test")
        )

    detection, spans = both_halves(1), both_halves(2)
    assert sample.kind == "sample"
    assert len(keys(detection)) == len(detection) >= 500
    assert set(spans["sentence"]) == set(detection.query("gold_label == 1")["sentence"])
    assert len(spans) >= 200
    for row in spans.itertuples():
        assert row.sentence[row.antecedent_startid : row.antecedent_endid + 1] == row.antecedent
        assert (row.sentence[row.consequent_startid : row.consequent_endid + 1] or "{}") == row.consequent
    for cue in ("wish", "^had ", "^without ", "^but for "):
        assert spans["antecedent"].str.contains(cue, flags=re.IGNORECASE).sum() >= 5
    assert detection.query("gold_label == 0")["sentence"].str.contains(r"\b[Ii]f\b").sum() >= 50
