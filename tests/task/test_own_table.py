"""A user's labelled table in place of the task's files."""

import pandas as pd
import pytest
from helpers.reposts import REPOST, posts_and_reposts

from ifonly.errors import IfonlyError
from ifonly.task.dataset import load_dataset, load_test_labels
from ifonly.task.splits import without_fold
from ifonly.text.normalising import sentence_key


def keys(rows):
    return set(rows["sentence"].map(sentence_key))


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


def test_a_post_and_its_repost_share_a_subset_and_a_fold(tmp_path):
    posts_and_reposts().to_csv(tmp_path / "posts.csv", index=False)
    for split in load_dataset(tmp_path / "posts.csv").every_split(1):
        for rows in (split.dev, split.test, *(without_fold(split.train, fold)[1] for fold in range(1, 6))):
            counts = rows["sentence"].str.removeprefix(REPOST).value_counts()
            assert len(counts) >= 10 and counts.eq(2).all()


def test_a_table_without_near_copies_keeps_the_hash_that_earlier_releases_gave_it(tmp_path):
    posts_and_reposts()[::2].to_csv(tmp_path / "posts.csv", index=False)
    assert load_dataset(tmp_path / "posts.csv").hash == "ee4b115cda9b07e6"
