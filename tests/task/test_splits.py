"""The dev split and the folds."""

import hashlib

import pandas as pd
import pytest
from helpers.reposts import posts_and_reposts

from ifonly.errors import IfonlyError
from ifonly.tables import holding_out
from ifonly.task.dataset import load_dataset
from ifonly.task.splits import has_copy, unseen_in, without_fold
from ifonly.text.normalising import sentence_key


def keys(rows):
    return set(rows["sentence"].map(sentence_key))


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


def test_the_folds_of_the_sample_never_change(sample):
    assert fold_hashes(sample) == ["d85a2b414818", "3a54f2add210"]


def test_the_folds_of_the_task_never_change(task_data):
    assert fold_hashes(load_dataset(task_data)) == ["cadf2194a2e0", "c73e7fb5f2a4"]


def fold_hashes(dataset):
    folds = (
        [without_fold(split.train, fold)[1]["sentenceID"].tolist() for fold in range(1, 6)]
        for split in dataset.splits.values()
    )
    return [hashlib.sha256(str(ids).encode()).hexdigest()[:12] for ids in folds]


def test_an_empty_fold_is_refused():
    rows = pd.DataFrame({"sentence": ["The same."] * 10, "gold_label": 1})
    with pytest.raises(IfonlyError, match="Fold 1 is empty"):
        without_fold(rows, 1)


def test_near_copies_are_found_in_every_batch(monkeypatch):
    monkeypatch.setattr(holding_out, "_PAIRS_AT_ONCE", 35)
    posts = posts_and_reposts()["sentence"]
    assert has_copy(posts, posts[::20]).nonzero()[0].tolist() == sorted(
        [*range(0, 200, 20), *range(1, 200, 20)]
    )


def test_near_copies_are_found_despite_garbling_and_small_edits():
    scored = pd.Series(
        ["“If the council had mended the bridge in spring, we’d have been on time,” she said."]
    )
    offered = [
        "â€œIf the council had mended the bridge in spring, weâ€™d have been on time,â€ she said.",
        "If the town council had mended the bridge in spring, we'd have been on time.",
        "If the council had listened, we would have moved.",
    ]
    assert has_copy(pd.Series(offered), scored).tolist() == [True, True, False]
