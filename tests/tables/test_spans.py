import json

import pandas as pd
import pytest
from helpers.implied import AS_FINDING, LONE
from helpers.labels import NO, NONE, SPANS, YES, labels_of

from ifonly import task
from ifonly.columns import OFFSETS
from ifonly.errors import IfonlyError
from ifonly.tables import with_empty_antecedents
from ifonly.tables.labels import read_labelled_rows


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


def test_an_implied_antecedent_scores_as_a_span_without_words():
    gold = pd.DataFrame([AS_FINDING[LONE]] * 2, columns=task.OFFSETS).assign(sentence=LONE)
    found = pd.DataFrame([AS_FINDING[LONE], (0, 6, 8, 37)], columns=task.OFFSETS)
    scores = task.span_scores_by_row(with_empty_antecedents(gold), with_empty_antecedents(found))
    assert scores[["precision", "recall", "exact_match"]].values.tolist() == [[1, 1, 1], [6 / 8, 1, 0]]
