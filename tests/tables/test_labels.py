import json

import pytest
from helpers.commands import in_process
from helpers.implied import AS_FINDING, CONSEQUENT, LONE, ROWS
from helpers.labels import NO, YES, findings

from ifonly import task
from ifonly.errors import IfonlyError
from ifonly.inference.results import Result, Span
from ifonly.tables.labels import read_labelled_rows, read_own_labels


def test_the_formula_escape_is_undone_before_offsets_are_counted(saved):
    spans = Span("- Had we run", 0, 11), Span("we would have won", 14, 30)
    row = Result(f"- {YES}", True, 0.9, *spans).as_dict() | {"checked": 1}
    escaped = row | {"sentence": f"'- {YES}", "antecedent": "'- Had we run"}
    assert read_labelled_rows(saved([escaped])).rows.values.tolist() == [[f"- {YES}", 0, 11, 14, 30, 1]]


def test_a_checked_sample_with_a_few_spans_still_trains_a_detector(saved):
    table = findings([YES, *(f"{NO} {number}" for number in range(19))]).assign(checked=[1, 0] * 10)
    labels = read_own_labels(saved(table))
    assert len(labels.train) + len(labels.dev) == 20 and not labels.has_spans


def test_a_blind_sample_needs_no_column_of_the_model(saved):
    sample = {"finding_id": [*"abc"], "previous_sentence": NO, "sentence": [f"'- {YES}", NO, NO]}
    rows = read_labelled_rows(saved(sample | {"checked": ["1", "", "0"]})).rows
    assert rows[["sentence", "gold_label"]].values.tolist() == [[f"- {YES}", 1], [NO, 0]]


@pytest.mark.parametrize(
    "marks",
    [
        {"antecedent": "", "consequent": CONSEQUENT},
        dict(zip(task.OFFSETS, AS_FINDING[LONE], strict=True)),
        {"label": [[8, 38, "consequent"]]},
    ],
)
def test_a_row_with_a_consequent_alone_is_a_counterfactual(tmp_path, marks):
    (path := tmp_path / "labels.jsonl").write_text(json.dumps({"text": LONE} | marks))
    assert read_labelled_rows(path).rows.values.tolist() == [[LONE, *AS_FINDING[LONE], 1]]


def test_half_an_antecedent_is_refused_and_so_is_a_lone_consequent_in_the_tasks_files(tmp_path):
    path, row = tmp_path / "rows.csv", ROWS[1:].drop(columns=task.LONE_OFFSETS).assign(sentenceID=1)
    row.assign(antecedent_startid=-1).to_csv(path, index=False)
    with pytest.raises(IfonlyError, match="an implied one is written -1,-1"):
        read_labelled_rows(path)
    row.assign(antecedent_startid=-1, antecedent_endid=-1).to_csv(path, index=False)
    assert "in the task every sentence has one" in in_process("score", path, path).stderr
