import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers.commands import ifonly, in_process, remove_test_labels
from hypothesis import given
from hypothesis import strategies as st

from ifonly import places
from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.submissions import score_files, submission_zip

GOLD_1 = "sentenceID,gold_label,sentence\n007,1,One\n8,0,Two\n9,1,Three\n"
SUBMISSION_1 = "sentenceID,pred_label\n007,1\n8,0\n9,0\n"
GOLD_2 = f"sentenceID,sentence,{','.join(OFFSETS)}\n"
GOLD_2 += "1,If only it had rained,0,20,-1,-1\n2,I wish it had,0,12,-1,-1\n"
TEST = pd.DataFrame({"sentenceID": ["1", "2"], "sentence": ["If only it had rained", "I wish it had"]})


def write(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def write_zip(folder, members):
    with zipfile.ZipFile(folder / "entry.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return folder / "entry.zip"


@given(
    st.lists(st.tuples(*[st.integers(-2, 14)] * 4), min_size=1, max_size=3),
    st.lists(st.text('07a,;"é', min_size=1), min_size=3, max_size=3, unique=True),
)
def test_a_zip_is_refused_or_reads_back_with_full_marks(tmp_path_factory, offsets, ids):
    folder = tmp_path_factory.mktemp("zip")
    rows = pd.DataFrame(offsets, columns=OFFSETS).assign(
        sentenceID=ids[: len(offsets)], sentence="Iwishithadnot"
    )
    is_legal = all(0 <= a < b < 13 and (c == d == -1 or 0 <= c <= d < 13) for a, b, c, d in offsets)
    if not is_legal:
        with pytest.raises(IfonlyError, match=r"row \d"):
            submission_zip(2, rows, rows)
        rows[OFFSETS] = [(0, 2 + abs(drawn[1]) % 10, -1, -1) for drawn in offsets]
    (folder / "subtask2.zip").write_bytes(submission_zip(2, rows, rows))
    verdict = score_files(write(folder, "gold.csv", rows.to_csv(index=False)), folder / "subtask2.zip")
    assert (verdict.scores["f1"], verdict.scores["exact_match"], verdict.warnings) == (1, 1, [])


def test_the_zip_holds_one_file_with_the_official_columns_only():
    predictions = pd.DataFrame(
        {"probability": [0.9, 0.1], "pred_label": [1.0, 0.0], "sentenceID": ["1", "2"]}
    )
    with zipfile.ZipFile(io.BytesIO(submission_zip(1, TEST, predictions))) as archive:
        assert archive.namelist() == ["subtask1.csv"]
        assert archive.read("subtask1.csv") == b"sentenceID,pred_label\n1,1\n2,0\n"


@pytest.mark.parametrize(
    ("second_row", "message"),
    [
        (("2", 0, 13, -1, -1), "row 3: the offset 13 is past the last character"),
        (("2", 4, 4, -1, -1), "row 3: the antecedent's start"),
        (("2", -1, -1, 0, 5), "row 3: an antecedent offset is -1"),
        (("2", 0, 5, 7, -1), "row 3: only one consequent offset"),
        (("2", 0, 5, 9, 7), "row 3: the consequent's start"),
        (("2", 0, 5.5, -1, -1), "row 3: antecedent_endid is '5.5'"),
        (("2", 0, None, -1, -1), "row 3: antecedent_endid is ''"),
        (("5", 0, 5, -1, -1), "row 3: sentenceID 5 is not among"),
    ],
)
def test_an_illegal_zip_is_never_written(second_row, message):
    predictions = pd.DataFrame([("1", 0, 20, -1, -1), second_row], columns=["sentenceID", *OFFSETS])
    with pytest.raises(IfonlyError, match=message):
        submission_zip(2, TEST, predictions)


@pytest.mark.parametrize(
    ("submission", "message"),
    [
        ("", "is empty"),
        ("sentenceID,pred_label\n", "no rows"),
        ("id,label\n007,1\n", "row 1: the header is id,label"),
        ("007,1\n8,0\n9,0\n", "row 1: the header is 007,1"),
        ("id,pred_label\n007,1\n", "lacks the column sentenceID"),
        ("sentenceID,pred_label\n007,1\n8,0\n", "ends at row 3.*missing is sentenceID 9"),
        ("sentenceID,pred_label\n007,1\n9,0\n", "row 3: sentenceID is 9, but must be 8: a row is missing"),
        ("sentenceID,pred_label\n8,1\n007,0\n9,0\n", "row 2: .* out of order"),
        ("sentenceID,pred_label\n007,1\n007,0\n9,0\n", "row 3: sentenceID 007 is already in row 2"),
        (SUBMISSION_1 + "10,1\n", "row 5: sentenceID 10 is not among"),
        (SUBMISSION_1.replace("8,0", "8,2"), "row 3: pred_label is 2"),
        (SUBMISSION_1.replace("8,0", "8,0.7"), "row 3: pred_label is '0.7'"),
        (SUBMISSION_1.replace("8,0", "8,0,0"), "row 3: 3 cells"),
        (SUBMISSION_1.replace("8,0", '8,"0'), "row 3: not valid CSV"),
    ],
)
def test_a_malformed_submission_gets_its_row_and_cause(tmp_path, submission, message):
    with pytest.raises(IfonlyError, match=message):
        score_files(write(tmp_path, "gold.csv", GOLD_1), write(tmp_path, "entry.csv", submission))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["answers.csv"], "holds answers.csv"),
        (["folder/subtask1.csv"], "one file at its root"),
        (["subtask1.csv", "notes.txt"], "one file at its root"),
        (["subtask2.csv"], "misnamed"),
    ],
)
def test_a_zip_must_hold_the_right_name(tmp_path, names, message):
    with pytest.raises(IfonlyError, match=message):
        score_files(
            write(tmp_path, "gold.csv", GOLD_1), write_zip(tmp_path, dict.fromkeys(names, SUBMISSION_1))
        )


def test_gold_without_labels_for_the_subtask_is_named(tmp_path):
    with pytest.raises(IfonlyError, match="has no labels for it"):
        score_files(write(tmp_path, "gold.csv", GOLD_2), write(tmp_path, "entry.csv", SUBMISSION_1))


def test_gold_may_be_the_data_folder(tmp_path, sample):
    gold = load_test_labels(sample)[2]
    (tmp_path / "entry.zip").write_bytes(submission_zip(2, sample.splits[2].test, gold))
    assert score_files(places.SAMPLE, tmp_path / "entry.zip").scores["exact_match"] == 1


@pytest.mark.parametrize(
    ("gold", "variable"), [("sample", ""), ("inputs", "sample"), ("inputs", "data"), ("inputs", "mine.csv")]
)
def test_gold_may_be_the_sample_or_the_default_data(sample_copy, own_rows, monkeypatch, gold, variable):
    monkeypatch.chdir(sample_copy.parent)
    monkeypatch.setenv("IFONLY_DATA", variable)
    Path("inputs").mkdir()
    own_rows.to_csv("mine.csv", index=False)
    rows = load_test_labels(load_dataset(variable or gold))[2]
    Path("entry.zip").write_bytes(submission_zip(2, rows, rows))
    assert json.loads(in_process("score", gold, "entry.zip", "--json").stdout)["exact_match"] == 1
    assert "inputs lacks Subtask-2" in in_process("score", "./inputs", "entry.zip").stderr


def test_default_data_without_test_labels_is_named(sample_copy, tmp_path, monkeypatch):
    remove_test_labels(sample_copy)
    monkeypatch.setenv("IFONLY_DATA", str(sample_copy))
    with pytest.raises(IfonlyError, match="data has no test labels for subtask 1"):
        score_files("inputs", write(tmp_path, "entry.csv", SUBMISSION_1))


def test_the_command_prints_fractions_as_json(tmp_path):
    entry = write_zip(tmp_path, {"subtask1.csv": SUBMISSION_1, "__MACOSX/._subtask1.csv": "x"})
    result = ifonly("score", write(tmp_path, "gold.csv", GOLD_1), entry, "--json")
    assert json.loads(result.stdout) == pytest.approx({"precision": 1, "recall": 0.5, "f1": 2 / 3})


def test_the_command_scores_an_illegal_row_as_zero_and_warns(tmp_path):
    entry = write(tmp_path, "entry.csv", f"sentenceID,{','.join(OFFSETS)}\n1,0,20,-1,-1\n2,0,12,3,-1\n")
    result = ifonly("score", write(tmp_path, "gold.csv", GOLD_2), entry, "--json")
    assert result.returncode == 0
    assert json.loads(result.stdout) == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "exact_match": 0.5}
    assert "row 3 scores 0: only one consequent offset" in result.stderr


def test_the_command_fails_without_a_traceback(tmp_path):
    result = ifonly("score", write(tmp_path, "gold.csv", GOLD_1), tmp_path / "absent.csv")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: Cannot read")
