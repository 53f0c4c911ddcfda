"""Predictions made outside ifonly: which are refused, and which get a warning."""

import numpy as np
import pytest
from helpers.commands import in_process

from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.task.dataset import load_test_labels
from ifonly.task.outside_predictions import read_outside_predictions


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "outputs"))


@pytest.fixture
def read(sample, tmp_path):
    def read(tables):
        for subset, table in tables.items():
            table.to_csv(f"{subset}.csv", index=False)
        return read_outside_predictions(sample, *(tmp_path / f"{subset}.csv" for subset in tables))

    return read


def gold_rows(sample, subtask):
    split = sample.splits[subtask]
    return {"dev": split.dev, "test": load_test_labels(sample)[subtask], "oof": split.train}


def detections(sample, wrong_every=5):
    """Labels and probabilities that agree, and are wrong on every n-th row."""
    tables = {}
    for subset, rows in gold_rows(sample, 1).items():
        labels = (rows["gold_label"] ^ (np.arange(1, len(rows) + 1) % wrong_every == 0)).astype(int)
        tables[subset] = rows[["sentenceID"]].assign(pred_label=labels, probability=0.1 + 0.8 * labels)
    return tables


def spans(sample, shift=(0, 0, 0, 0)):
    """The gold spans, with `shift` added to their offsets."""
    return {
        subset: rows[["sentenceID"]].join(rows[OFFSETS].where(rows[OFFSETS] < 0, rows[OFFSETS] + [*shift]))
        for subset, rows in gold_rows(sample, 2).items()
    }


def test_sound_predictions_get_no_warning(sample, read):
    assert read(detections(sample)).warnings == read(spans(sample)).warnings == []


def test_labels_need_not_come_from_one_threshold(sample, read):
    tables = detections(sample)
    for table in tables.values():
        table["probability"] /= 10
        table.loc[0, "pred_label"] ^= 1
    assert read(tables).warnings == []


def test_in_sample_rows_are_refused_as_out_of_fold(sample, read):
    with pytest.raises(IfonlyError, match=r"oof\.csv is wrong on 0\.0% of its rows, against 20\.0% on dev"):
        read(detections(sample) | {"oof": detections(sample, wrong_every=1000)["oof"]})
    tables = spans(sample)
    tables["dev"].loc[::2, OFFSETS[2:]] = -1
    with pytest.raises(IfonlyError, match="not out-of-fold predictions"):
        read(tables)


def test_a_smaller_gap_or_a_dev_that_is_too_good_gets_a_warning(sample, read):
    [warning] = read(detections(sample) | {"oof": detections(sample, wrong_every=15)["oof"]}).warnings
    assert "did not train on it" in warning
    [warning] = read(detections(sample, 4) | {"dev": detections(sample, wrong_every=1000)["dev"]}).warnings
    assert "did not train on the dev rows" in warning


@pytest.mark.parametrize("subset", ["dev", "test", "oof"])
def test_probabilities_that_contradict_their_labels_are_refused(sample, read, subset):
    tables = detections(sample)
    tables[subset]["probability"] = 1 - tables[subset]["probability"]
    with pytest.raises(IfonlyError, match=rf"{subset}\.csv, probability is lower where pred_label is 1"):
        read(tables)


def test_probabilities_that_often_disagree_with_their_labels_get_a_warning(sample, read):
    tables = detections(sample)
    tables["test"].loc[::4, "pred_label"] ^= 1
    [warning] = read(tables).warnings
    assert "test.csv, probability and pred_label often disagree" in warning


@pytest.mark.parametrize("subset", ["dev", "test", "oof"])
def test_exclusive_ends_are_refused(sample, read, subset):
    with pytest.raises(IfonlyError, match=rf"{subset}\.csv.*ends are (exclusive|inclusive)"):
        read(spans(sample) | {subset: spans(sample, shift=(0, 1, 0, 1))[subset]})


def test_offsets_that_cut_words_get_a_warning(sample, read):
    warnings = read(spans(sample, shift=(1, 0, 1, 0))).warnings
    assert len(warnings) == 3 and all("start or end inside a word" in warning for warning in warnings)


def test_the_command_warns_of_the_other_class_s_probability_and_adds_the_run(sample):
    for subset, table in detections(sample).items():
        inverted = table[["sentenceID"]].assign(probability=1 - table["probability"])
        inverted.to_csv(f"{subset}.csv", index=False)
    result = in_process("add", "mine", "--data", "sample", "--dev", "dev.csv", "--test", "test.csv")
    assert result.returncode == 0 and "Warning: dev.csv is about as good as guessing" in result.stderr
