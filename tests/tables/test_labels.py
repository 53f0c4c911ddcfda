"""Labels from corrected findings, and spans from annotation tools."""

import json

import pandas as pd
import pytest

from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.inference.results import Result, Span
from ifonly.tables.labels import read_labelled_rows, read_own_labels

YES, NO = "Had we run, we would have won.", "The shop is shut."
SPANS, NONE = [0, 9, 12, 28], [-1] * 4


@pytest.fixture
def saved(tmp_path):
    def save(rows, suffix=".csv"):
        path = tmp_path / f"labels{suffix}"
        if suffix == ".csv":
            pd.DataFrame(rows).to_csv(path, index=False)
        else:
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save


def findings(sentences=(YES, YES, NO)):
    spans = Span("Had we run", 0, 9), Span("we would have won", 12, 28)
    results = [
        Result(text, True, 0.9, *spans) if text.startswith(YES) else Result(text, False, 0.1)
        for text in sentences
    ]
    return pd.DataFrame({"row": 1, "start": 0, "end": 1} | result.as_dict() for result in results)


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


def test_the_formula_escape_is_undone_before_offsets_are_counted(saved):
    spans = Span("- Had we run", 0, 11), Span("we would have won", 14, 30)
    row = Result(f"- {YES}", True, 0.9, *spans).as_dict() | {"checked": 1}
    escaped = row | {"sentence": f"'- {YES}", "antecedent": "'- Had we run"}
    assert read_labelled_rows(saved([escaped])).rows.values.tolist() == [[f"- {YES}", 0, 11, 14, 30, 1]]


def test_a_checked_sample_with_a_few_spans_still_trains_a_detector(saved):
    table = findings([YES, *(f"{NO} {number}" for number in range(19))]).assign(checked=[1, 0] * 10)
    labels = read_own_labels(saved(table))
    assert len(labels.train) + len(labels.dev) == 20 and not labels.has_spans


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("label", None),
        ("labels", None),
        ("entities", ["start_offset", "end_offset", "label"]),
        ("spans", ["start", "end", "label"]),
    ],
)
def test_the_exports_of_doccano_and_prodigy_give_inclusive_offsets(saved, key, names):
    spans = [[11, 29, "Consequence"], [0, 10, "ANTECEDENT"]]
    spans = [dict(zip(names, span, strict=True)) for span in spans] if names else spans
    records = [{"text": NO, key: []}, {"text": YES, key: spans, "answer": "accept"}, {"text": NO}]
    records.append({"text": YES, key: [], "answer": "ignore"})
    rows = read_labelled_rows(saved(records, ".jsonl")).rows
    assert rows.values.tolist() == [[NO, *NONE, 0], [YES, *SPANS, 1], [NO, *NONE, 0]]


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([[0, 10, "cause"]], "labelled 'cause'"),
        ([[0, 3, "antecedent"], [4, 10, "antecedent"]], "two antecedents"),
        ([[0, 99, "antecedent"]], "marks no part"),
    ],
)
def test_a_bad_exported_span_is_named(saved, spans, message):
    with pytest.raises(IfonlyError, match=f"row 1: .*{message}"):
        read_labelled_rows(saved([{"text": YES, "label": spans}], ".jsonl"))


def test_exclusive_ends_are_refused_unless_the_text_confirms_them(saved):
    row = {"text": YES} | dict(zip(OFFSETS, [0, 10, 12, 29], strict=True))
    with pytest.raises(IfonlyError, match="one too high"):
        read_labelled_rows(saved([row] * 3))
    confirmed = row | {"antecedent": "Had we run,", "consequent": "we would have won."}
    assert len(read_labelled_rows(saved([confirmed] * 3)).rows) == 3


def labels_of(path, **options):
    return read_labelled_rows(path, **options).rows["gold_label"].tolist()


@pytest.mark.parametrize("column", ["is_counterfactual", "mine"])
def test_corrected_findings_are_read_with_their_newer_columns_and_without_foreign_rows(saved, column):
    table = findings().assign(
        page=1, is_english=1, ifonly_model="base@0", ifonly_threshold=1, **{column: ["1", "0", ""]}
    )
    table.loc[2, ["is_english", "probability"]] = 0, None
    assert read_labelled_rows(saved(table)).rows.values.tolist() == [[YES, *SPANS, 1], [YES, *NONE, 0]]


def test_a_blind_sample_needs_no_column_of_the_model(saved):
    sample = {"finding_id": [*"abc"], "previous_sentence": NO, "sentence": [f"'- {YES}", NO, NO]}
    rows = read_labelled_rows(saved(sample | {"checked": ["1", "", "0"]})).rows
    assert rows[["sentence", "gold_label"]].values.tolist() == [[f"- {YES}", 1], [NO, 0]]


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


STUDIO_SPANS = [
    {"start": 12, "end": 29, "text": "we would have won", "labels": ["Consequent"]},
    {"start": 0, "end": 10, "text": "Had we run", "labels": ["Antecedent"]},
]
MARKED = {"result": [{"type": "labels", "from_name": "parts", "value": span} for span in STUDIO_SPANS]}


def studio_task(text, *annotations):
    return {"id": 1, "data": {"text": text}, "annotations": annotations, "predictions": [MARKED]}


@pytest.mark.parametrize("text", [None, "data.text"])
def test_label_studios_export_gives_only_what_people_submitted(saved, text):
    nothing = {"result": []}
    tasks = [
        studio_task(YES, MARKED, MARKED, nothing | {"was_cancelled": True}),
        studio_task(YES, nothing, MARKED | {"ground_truth": True}),
        studio_task(NO, nothing),
        studio_task(YES),
    ]
    rows = read_labelled_rows(saved(tasks, ".jsonl"), text).rows
    assert rows.values.tolist() == [[YES, *SPANS, 1], [YES, *SPANS, 1], [NO, *NONE, 0]]
    with pytest.raises(IfonlyError, match="row 1: its annotations disagree"):
        read_labelled_rows(saved([studio_task(YES, MARKED, nothing)], ".jsonl"), text)


def test_label_studios_choices_and_its_flat_export_are_read(saved):
    def chosen(choice):
        return {"result": [{"type": "choices", "from_name": "kind", "value": {"choices": [choice]}}]}

    tasks = [studio_task(YES, chosen("Yes")), studio_task(NO, chosen("No"))]
    assert labels_of(saved(tasks, ".jsonl")) == [1, 0]
    flat = [{"text": YES, "annotator": 1, "parts": json.dumps(STUDIO_SPANS)}, {"text": NO, "annotator": 1}]
    assert read_labelled_rows(saved(flat)).rows.values.tolist() == [[YES, *SPANS, 1], [NO, *NONE, 0]]


@pytest.mark.parametrize("width", [1, 2], ids=["characters", "utf-16"])
@pytest.mark.parametrize("is_export", [True, False])
def test_offsets_after_emoji_may_count_characters_or_utf16_units(saved, width, is_export):
    a, b, c, d = (offset + 2 * width + 1 for offset in SPANS)
    exported = {"label": [[a, b + 1, "antecedent"], [c, d + 1, "consequent"]]}
    spans = exported if is_export else dict(zip(OFFSETS, (a, b, c, d), strict=True))
    rows = read_labelled_rows(saved([{"text": f"😩😩 {YES}"} | spans], ".jsonl")).rows
    assert rows[OFFSETS].values.tolist() == [[offset + 3 for offset in SPANS]]


def test_offsets_that_fit_the_words_in_either_unit_are_refused(saved):
    record = {"text": "😩😩😩 if we go up to it", "label": [[7, 12, "antecedent"]]}
    with pytest.raises(IfonlyError, match=r"row 1: .*UTF-16"):
        read_labelled_rows(saved([record], ".jsonl"))
