"""Holding out rows, with their copies and near-copies."""

import pandas as pd
from helpers.reposts import REPOST, posts_and_reposts
from hypothesis import given
from hypothesis import strategies as st

from ifonly.tables import holding_out
from ifonly.tables.holding_out import group_near_copies, hold_out
from ifonly.tables.labels import read_own_labels
from ifonly.text.normalising import sentence_key


@given(st.lists(st.integers(0, 30), max_size=20), st.integers(0, 50))
def test_a_split_is_exact_stratified_and_keeps_copies_together(copied, size):
    numbers = [*range(200), *copied]
    sentences = pd.Series([f"Sentence {n}" for n in range(200)] + [f"'sentence  {n}.'" for n in copied])
    strata = pd.Series([number % 4 == 0 for number in numbers])
    held = hold_out(sentences.map(sentence_key), strata, size)
    assert held.sum() == size
    assert abs(strata[held].sum() - size * strata.mean()) <= 0.5 + 1e-9
    assert not set(sentences[held].map(sentence_key)) & set(sentences[~held].map(sentence_key))


def test_a_chain_of_near_copies_is_one_group_across_batches(monkeypatch):
    monkeypatch.setattr(holding_out, "_PAIRS_AT_ONCE", 1)
    words = [
        "one",
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
    ]
    first, middle, last = (" ".join(words[start : start + 8]) for start in (0, 2, 4))
    assert group_near_copies(pd.Series([first, last]), print).nunique() == 2
    groups = group_near_copies(pd.Series([first, "Another sentence.", last, middle, "ANOTHER"]), print)
    assert pd.factorize(groups)[0].tolist() == [0, 1, 0, 0, 2]


def test_sentences_from_one_template_are_split_with_a_warning():
    said = []
    sentences = pd.Series([f"If the train had left on time, we would have saved {n}." for n in range(50)])
    assert group_near_copies(sentences, said.append).is_unique
    assert "50 of 50 sentences are near-copies" in said[0]


def test_the_rows_that_training_holds_out_have_their_reposts_with_them(tmp_path):
    posts_and_reposts().to_csv(tmp_path / "posts.csv", index=False)
    dev = read_own_labels(tmp_path / "posts.csv").dev
    assert len(dev) == 40 and dev["sentence"].str.removeprefix(REPOST).value_counts().eq(2).all()
