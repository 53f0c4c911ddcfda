import functools
import hashlib
import http.server
import re
import shutil
import threading

import pandas as pd
import pytest
from helpers.commands import remove_test_labels
from hypothesis import given
from hypothesis import strategies as st

from ifonly import places
from ifonly.errors import IfonlyError, NoDataError
from ifonly.tables.holding_out import hold_out
from ifonly.tables.table import parse_table
from ifonly.task import download
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.splits import unseen_in, without_fold
from ifonly.task.task_files import PARTS, standard_path
from ifonly.text.normalising import sentence_key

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
    for subtask, half in PARTS:
        target = folder / LAYOUTS[layout][half == "test"].format(n=subtask)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(places.SAMPLE / standard_path((subtask, half)), target)
    return folder


def keys(rows):
    return set(rows["sentence"].map(sentence_key))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_found_zipped_or_not(tmp_path, sample, layout):
    unpacked = lay_out(tmp_path / "unpacked", layout)
    archive = shutil.make_archive(tmp_path / "zipped" / "download", "zip", unpacked)
    for location in (unpacked, tmp_path / "zipped", archive, tmp_path):
        assert load_dataset(location).hash == sample.hash


def test_test_labels_never_reach_a_run(sample, sample_copy):
    remove_test_labels(sample_copy)
    unlabelled = load_dataset(sample_copy)
    assert unlabelled.hash == sample.hash
    assert [list(split.test.columns) for split in sample.splits.values()] == [["sentenceID", "sentence"]] * 2
    assert load_test_labels(unlabelled) == {}
    assert set(load_test_labels(sample)) == {1, 2}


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


@pytest.fixture
def server(sample_copy, tmp_path, monkeypatch):
    """Serve the sample in place of the organisers' repository."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sample_copy)
    hashes = {
        part: hashlib.sha256((sample_copy / standard_path(part)).read_bytes()).hexdigest() for part in PARTS
    }
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        monkeypatch.setattr(download, "BASE_URL", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setattr(download, "SHA256", hashes)
        monkeypatch.setattr(places, "inputs_dir", lambda: tmp_path / "inputs")
        yield sample_copy
        httpd.shutdown()


def test_missing_files_are_downloaded_once(server, sample):
    assert load_dataset().hash == sample.hash
    shutil.rmtree(server)
    assert load_dataset().location == places.inputs_dir()


def test_a_download_with_the_wrong_hash_is_not_kept(server):
    (server / standard_path((1, "train"))).write_text("tampered")
    with pytest.raises(NoDataError, match="hash is wrong"):
        load_dataset()
    assert not [path for path in places.inputs_dir().rglob("*") if path.is_file()]


def test_the_download_hashes_are_those_of_the_real_files(task_data):
    for part, expected in download.SHA256.items():
        assert hashlib.sha256((task_data / standard_path(part)).read_bytes()).hexdigest() == expected


@given(st.lists(st.integers(0, 30), max_size=20), st.integers(0, 50))
def test_a_split_is_exact_stratified_and_keeps_copies_together(copied, size):
    numbers = [*range(200), *copied]
    sentences = pd.Series([f"Sentence {n}" for n in range(200)] + [f"'sentence  {n}.'" for n in copied])
    strata = pd.Series([number % 4 == 0 for number in numbers])
    held = hold_out(sentences, strata, size)
    assert held.sum() == size
    assert abs(strata[held].sum() - size * strata.mean()) <= 0.5 + 1e-9
    assert not set(sentences[held].map(sentence_key)) & set(sentences[~held].map(sentence_key))


def test_the_real_split_is_frozen(task_data):
    dataset = load_dataset(task_data)
    sizes = [[len(split.train), len(split.dev), len(split.test)] for split in dataset.splits.values()]
    assert sizes == [[11500, 1500, 7000], [3200, 351, 1950]]
    assert dataset.splits[1].dev["gold_label"].sum() == 168
    assert dataset.kind == "task"  # by the hash of the split, so any change to it fails here
    assert not any(keys(split.train) & keys(split.dev) for split in dataset.splits.values())


def test_borrowed_sentences_exclude_dev_and_test_in_any_spelling(sample):
    split = sample.splits[1]
    offered = pd.Series([f'"{split.dev["sentence"][0].upper()}"', split.test["sentence"][0], "A new one."])
    assert unseen_in(split, offered).tolist() == ["A new one."]


def test_the_sample_is_large_varied_and_consistent(sample):
    def both_halves(subtask):
        return pd.concat(
            pd.read_csv(places.SAMPLE / standard_path((subtask, half))) for half in ("train", "test")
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


def test_folds_are_even_stratified_and_cover_train_once(sample):
    train = sample.splits[1].train
    folds = [without_fold(train, fold) for fold in range(1, 6)]
    assert sorted(pd.concat(held for _, held in folds)["sentenceID"]) == sorted(train["sentenceID"])
    for rest, held in folds:
        assert len(rest) + len(held) == len(train)
        assert not keys(rest) & keys(held)
        assert len(held) == pytest.approx(len(train) / 5, abs=1)
        assert held["gold_label"].sum() == pytest.approx(train["gold_label"].sum() / 5, abs=1)


def test_the_quarter_split_is_another_split_of_the_same_rows(sample):
    frozen, quarter = sample.every_split(1)
    assert (len(quarter.train), len(quarter.dev)) == (299, 100)
    assert keys(quarter.train) | keys(quarter.dev) == keys(frozen.train) | keys(frozen.dev)
    assert quarter.hash != frozen.hash


def test_a_table_is_split_with_copies_on_one_side_in_both_subtasks(own_rows, tmp_path):
    shouted = own_rows.assign(text=own_rows["text"].str.upper(), antecedent="", consequent="")
    pd.concat([own_rows, shouted]).to_csv(tmp_path / "mine.tsv", sep="\t", index=False)
    dataset = load_dataset(tmp_path / "mine.tsv")
    detection, spans = ([split.train, split.dev, split.test] for split in dataset.splits.values())
    assert dataset.kind == "table" and [len(rows) for rows in detection] == pytest.approx(
        [510, 128, 160], abs=4
    )
    assert sum(len(keys(rows)) for rows in detection) == len(own_rows)
    assert all(keys(marked) <= keys(rows) for marked, rows in zip(spans, detection, strict=True))
    assert sum(map(len, spans)) == own_rows["label"].sum()
    assert pd.concat(detection)["sentenceID"].is_unique  # although the table's own ids repeat
    assert list(detection[2]) == list(spans[2]) == ["sentenceID", "sentence"]
    gold = load_test_labels(dataset)[1]
    assert gold["sentence"].equals(detection[2]["sentence"])
    assert gold["gold_label"].mean() == pytest.approx(own_rows["label"].mean(), abs=0.02)


@pytest.mark.parametrize(
    ("columns", "least_label", "subtask"),
    [(["id", "text", "label"], 0, 1), (["id", "text", "antecedent", "consequent"], 1, 2)],
)
def test_a_table_offers_only_the_subtask_that_it_has_labels_for(
    own_rows, tmp_path, columns, least_label, subtask
):
    own_rows.loc[own_rows["label"] >= least_label, columns].to_csv(tmp_path / "mine.csv", index=False)
    dataset = load_dataset(tmp_path / "mine.csv")
    assert list(dataset.splits) == list(load_test_labels(dataset)) == [subtask]
    dev = dataset.split(subtask).dev
    assert own_rows.set_index("id").loc[dev["sentenceID"], "text"].tolist() == dev["sentence"].tolist()
    with pytest.raises(IfonlyError, match=f"too few labels for subtask {3 - subtask}"):
        dataset.split(3 - subtask)


def test_a_table_that_is_too_small_is_refused_with_its_counts(own_rows, tmp_path):
    own_rows.groupby("label").head(9).to_csv(tmp_path / "mine.csv", index=False)
    with pytest.raises(IfonlyError, match="too few rows to split: 9 counterfactual, 9 not, 9 marked"):
        load_dataset(tmp_path / "mine.csv")
