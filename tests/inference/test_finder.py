import pickle

import pandas as pd
import pytest
import spacy
from helpers.implied import AS_FINDING, CONSEQUENT, IN_TASK, LONE, offsets_found
from helpers.saved_models import GERMAN, MODEL, NO, YES

import ifonly
from ifonly import task
from ifonly.errors import IfonlyError
from ifonly.inference.results import Result
from ifonly.inference.saved_model import load_model


@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_column_comes_back_with_its_index_and_its_missing_rows(finder, dtype):
    column = pd.Series([f"{NO} {YES}", None, " ", NO], pd.Index(["a", "b", "c", "a"], name="id"), dtype)
    found = finder(column).to_frame()
    assert (found.index.name, list(found.index)) == ("id", ["a", "a", "b", "c", "a"])
    assert found["is_counterfactual"].tolist() == [False, True, False, False, False]
    assert found["start"].tolist()[:2] == [0, len(NO) + 1]
    assert list(finder([NO, YES]).to_frame().index) == [0, 1]
    assert list(finder(column[:0]).to_frame()) == list(found)


@pytest.mark.parametrize("table", [pd.DataFrame({"text": [YES]}), {"text": [YES]}])
def test_a_whole_table_is_refused_with_what_to_pass(finder, table):
    with pytest.raises(TypeError, match="Pass the column"):
        finder(table)


def test_another_threshold_changes_the_verdicts_and_survives_pickling(finder):
    lenient = ifonly.load(MODEL, threshold=0.01)
    assert [found.is_counterfactual for found in (*finder(NO), *lenient(NO))] == [False, True]
    copy = pickle.loads(pickle.dumps(lenient))
    assert copy(NO) == lenient(NO) and copy.identity == lenient.identity != finder.identity
    with pytest.raises(IfonlyError, match="between 0 and 1"):
        ifonly.load(MODEL, threshold=float("nan"))


def test_another_language_gets_no_verdict_by_any_way_in(finder):
    from ifonly.inference.saved_model import load_model

    texts = [YES, GERMAN, "如果我们早点出发就能赶上火车了", NO]
    results = finder(texts)
    assert results[1] == Result(GERMAN, None, None, text_index=1, is_english=False)
    assert results._repr_html_().count("not English") == 2
    for found in (results.to_frame(), load_model(MODEL).predict(texts)):
        assert found["is_english"].tolist() == found["probability"].notna().tolist() == [1, 0, 0, 1]
        assert found["is_counterfactual"].mean() == 0.5
        assert found["sentence"][~found["is_counterfactual"]].tolist() == [NO]
    with pytest.raises(IfonlyError, match="not English"):
        finder.explain(GERMAN)


def test_english_gets_a_verdict(finder, sample):
    texts = [*sample.labelled[1]["sentence"], "A bell \x07 and half an emoji \ud83d"]
    assert all(result.is_english for result in finder(texts, spans=False))


def test_the_graph_torch_and_spacy_agree_on_a_lone_consequent(implied_model):
    assert offsets_found(implied_model) == AS_FINDING
    on_torch = load_model(implied_model).predict(IN_TASK)[task.OFFSETS]
    assert list(on_torch.itertuples(index=False)) == list(AS_FINDING.values())
    nlp = spacy.blank("en")
    nlp.add_pipe("ifonly", config={"model": str(implied_model)})
    doc = nlp(LONE)
    marks = [(span.label_, span.text) for span in doc.spans["ifonly"]]
    assert marks == [("COUNTERFACTUAL", LONE), ("CONSEQUENT", CONSEQUENT)]
