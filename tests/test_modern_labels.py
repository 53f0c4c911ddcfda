"""The modern labels are offsets only, so these tests check what needs no document."""

import pandas as pd
import pytest

from ifonly.task.prose import PROSE_LABELS

SENTENCE_KEY = ["document", "start", "end", "part"]


@pytest.fixture(scope="module")
def labels():
    return pd.read_csv(PROSE_LABELS / "modern_labels.csv")


@pytest.fixture(scope="module")
def spans():
    return pd.read_csv(PROSE_LABELS / "modern_spans.csv")


def test_each_document_is_in_one_part(labels):
    documents = pd.read_csv(PROSE_LABELS / "modern_documents.csv", index_col="document")
    assert documents.index.is_unique and documents["sha256"].is_unique
    assert set(documents["part"]) == {"train", "tune", "check"}
    assert labels["document"].map(documents["part"]).eq(labels["part"]).all()


def test_labelled_sentences_are_legal_and_neither_repeat_nor_overlap(labels):
    assert labels[["gold_label", "is_doubtful"]].isin([0, 1]).all(axis=None)
    assert labels.eval("0 <= start < end").all()
    in_order = labels.sort_values(["document", "start"])
    previous_end = in_order.groupby("document")["end"].shift(fill_value=-1)
    assert (in_order["start"] > previous_end).all()


def test_no_row_of_the_check_set_was_found_by_search(labels):
    assert set(labels.query("part == 'check'")["drawn"]) == {"cue"}


def test_only_counterfactual_sentences_have_spans(labels, spans):
    labelled = spans.merge(labels, on=SENTENCE_KEY, how="left", validate="one_to_one")
    assert labelled["gold_label"].eq(1).all()


def test_spans_lie_apart_inside_their_sentences(spans):
    assert spans.eval("0 <= consequent_startid < consequent_endid <= end - start").all()
    is_implied = spans.eval("antecedent_startid == antecedent_endid == -1")
    assert is_implied.sum() >= 300
    stated = spans[~is_implied]
    assert stated.eval("0 <= antecedent_startid < antecedent_endid <= end - start").all()
    assert stated.eval("antecedent_endid < consequent_startid or consequent_endid < antecedent_startid").all()
