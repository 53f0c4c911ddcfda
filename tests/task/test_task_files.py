"""Finding and reading the task's four files."""

import shutil

import pytest
from helpers.commands import remove_test_labels

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.tables.table import parse_table
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.task_files import TASK_FILES, standard_path

LAYOUTS = {
    "github": ("Subtask-{n}/subtask{n}_train.csv", "Subtask-{n}/subtask{n}_test.csv"),
    "zenodo": tuple(
        f"SemEval-2020-Task5-Dataset/Subtask-{{n}}/subtask{{n}}_{h}.csv" for h in ("train", "test")
    ),
    "codalab": ("Subtask-{n}-master/train.csv", "Subtask-{n}-test-master/subtask{n}_test.csv"),
    "data folders": ("Subtask{n}_data/train.csv", "Subtask{n}_data/test.csv"),
    "flat": ("subtask{n}_train.csv", "subtask{n}_test.csv"),
}


def lay_out(folder, layout):
    for subtask, subset in TASK_FILES:
        target = folder / LAYOUTS[layout][subset == "test"].format(n=subtask)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(places.SAMPLE / standard_path((subtask, subset)), target)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_found_zipped_or_not(tmp_path, sample, layout):
    unpacked = lay_out(tmp_path / "unpacked", layout)
    archive = shutil.make_archive(tmp_path / "zipped" / "download", "zip", unpacked)
    for location in (unpacked, tmp_path / "zipped", archive, tmp_path):
        assert load_dataset(location).hash == sample.hash


def test_of_two_copies_the_labelled_one_is_used(sample_copy):
    remove_test_labels(sample_copy)
    lay_out(sample_copy, "zenodo")
    lay_out(sample_copy / "a", "flat")
    remove_test_labels(sample_copy)
    assert set(load_test_labels(load_dataset(sample_copy))) == {1, 2}


def test_two_copies_that_differ_are_refused(sample_copy):
    (sample_copy / "subtask1_test.csv").write_text("sentenceID,sentence\n1,Another file\n")
    with pytest.raises(IfonlyError, match="hold different sentences"):
        load_dataset(sample_copy)


@pytest.mark.parametrize(
    ("subtask", "row", "message"),
    [
        (1, "900000,0,A repeated id", "row 401: sentenceID 900000 is already in row 2"),
        (1, "1,maybe,A bad label", "row 401: gold_label is 'maybe'"),
        (1, "1,0,", "row 401: the sentence is ''"),
        (2, "1,Too short,Too,{},0,9,-1,-1", "row 179: the offset 9 is past the last character"),
    ],
)
def test_a_bad_training_row_is_named(sample_copy, subtask, row, message):
    with (sample_copy / standard_path((subtask, "train"))).open("a") as file:
        file.write(row + "\n")
    with pytest.raises(IfonlyError, match=f"subtask{subtask}_train.csv, {message}"):
        load_dataset(sample_copy)


def test_text_is_kept_as_written():
    table = parse_table(
        b'\xef\xbb\xbfid,sentence\r\n007,NA\r\n\r\n8," two  spaces\r\nand a line"\r\n', "file"
    )
    assert table.cells.values.tolist() == [["007", "NA"], ["8", " two  spaces\r\nand a line"]]
