import pandas as pd
import pytest
from helpers.labels import NO, NONE, SPANS, YES, findings, labels_of

from ifonly.errors import IfonlyError
from ifonly.tables.labels import read_labelled_rows


@pytest.mark.parametrize("column", ["checked", "Checked", "label", "my verdict"])
def test_a_persons_column_wins_and_a_row_relabelled_0_loses_its_spans(saved, column):
    said = []
    table = findings().assign(stratum=1, weight=1.0, **{column: ["1", "0", ""]})
    labelled = read_labelled_rows(saved(table), say=said.append)
    assert labelled.rows.values.tolist() == [[YES, *SPANS, 1], [YES, *NONE, 0]]
    assert labelled.table.cells["weight"].to_dict() == {2: "1.0", 3: "1.0"}
    assert labelled.label_column == column and "Left out 1 of 3 rows" in said[-1]


def test_our_own_column_is_used_only_when_it_is_named_or_alone(saved):
    said = []
    assert read_labelled_rows(saved(findings()), say=said.append).label_column == "is_counterfactual"
    assert "the model's own verdicts" in said[-1]
    path = saved(findings().assign(checked=""))
    with pytest.raises(IfonlyError, match="checked is empty in every row"):
        read_labelled_rows(path)
    assert read_labelled_rows(path, label="is_counterfactual").rows["gold_label"].tolist() == [1, 1, 0]
    from_the_input = pd.DataFrame({"verified": [0, 1, 1]}).join(findings())
    trimmed = findings()[["sentence", "is_counterfactual"]].assign(mine=[0, 1, 1])
    for table in (from_the_input, trimmed, findings().assign(ann=1, bob=0)):
        with pytest.raises(IfonlyError, match="--label-column"):
            read_labelled_rows(saved(table))


@pytest.mark.parametrize("column", ["is_counterfactual", "mine"])
def test_corrected_findings_are_read_with_their_newer_columns_and_without_foreign_rows(saved, column):
    table = findings().assign(
        page=1,
        is_english=1,
        is_prose=1,
        ifonly_model="base@0",
        ifonly_threshold=1,
        **{column: ["1", "0", ""]},
    )
    table.loc[2, ["is_english", "probability"]] = 0, None
    assert read_labelled_rows(saved(table)).rows.values.tolist() == [[YES, *SPANS, 1], [YES, *NONE, 0]]


@pytest.mark.parametrize("others", [{"annotator": [0, 1]}, {"is_reply": [0, 1], "topic": ["a", "b"]}])
def test_a_column_is_not_the_label_because_it_holds_0_and_1(saved, others):
    with pytest.raises(IfonlyError, match="--label-column"):
        read_labelled_rows(saved({"text": [YES, NO]} | others))
    assert labels_of(saved({"text": [YES, NO], "my label": [1, 0]} | others)) == [1, 0]
    with pytest.raises(IfonlyError, match="--label-column"):
        read_labelled_rows(saved(findings([YES, NO]).assign(**others)))


def test_labels_may_be_words(saved):
    table = {"annotator": [0, 1, 1], "text": [YES, NO, NO]}
    assert labels_of(saved(table | {"kind": ["Counterfactual", "Factual", "Factual"]})) == [1, 0, 0]
    path = saved(table | {"kind": ["Unreal ", "real", "open"]})
    with pytest.raises(IfonlyError, match=r"kind \('Unreal', 'open', 'real'\).*--positive"):
        read_labelled_rows(path)
    with pytest.raises(IfonlyError, match=r"row 2: kind is 'Unreal '.*--positive"):
        read_labelled_rows(path, label="kind")
    with pytest.raises(IfonlyError, match="kind is never 'unrael'"):
        read_labelled_rows(path, label="kind", positive="unrael")
    assert labels_of(path, positive="unreal") == [1, 0, 0]
    with pytest.raises(IfonlyError, match="row 3: kind is empty"):
        read_labelled_rows(saved(table | {"kind": ["unreal", "", "real"]}), positive="unreal")


def test_the_positive_word_matches_in_any_unicode_form(saved):
    table = {"text": [YES, YES, NO], "kind": ["irr\u00e9el", "Irre\u0301el", "r\u00e9el"]}
    assert labels_of(saved(table), positive="irr\u00e9el") == [1, 1, 0]
