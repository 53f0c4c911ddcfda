"""Test `ifonly predict` with a tiny trained model."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from helpers.commands import in_process
from helpers.implied import AS_FINDING, CONSEQUENT, IN_TASK, LONE
from hypothesis import given
from hypothesis import strategies as st

import ifonly
from ifonly import places, task
from ifonly.columns import FINDING_COLUMNS
from ifonly.tables.labels import read_labelled_rows
from ifonly.text.sentences import split_text

YES, NO = "If we had left earlier, we would have caught the train.", "The shop opens at nine."


@pytest.fixture
def predict(own_model, tmp_path):
    def call(name, content, *options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return in_process("predict", tmp_path / name, "--model", own_model, *options)

    return call


def rows_of(result):
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout, newline="")))


def test_running_text_is_split_and_located_exactly(predict):
    text = f"A heading\r\n\r\nDr. Smith’s café  is shut. 🙂 {NO}\r\n"
    text += "If we had left  earlier,\r\nwe would have won."
    rows = rows_of(predict("notes.txt", text))
    assert list(rows[0]) == [
        "line",
        "start",
        "end",
        *FINDING_COLUMNS,
        "is_english",
        "is_prose",
        "ifonly_model",
        "ifonly_threshold",
    ]
    assert [(row["line"], row["is_counterfactual"]) for row in rows[2:]] == [("3", "0"), ("4", "1")]
    assert all(text[int(row["start"]) : int(row["end"]) + 1] == row["sentence"] for row in rows)
    last = rows[-1]
    for role in ("antecedent", "consequent"):
        assert last[role] == last["sentence"][int(last[f"{role}_startid"]) : int(last[f"{role}_endid"]) + 1]
    assert last["antecedent"].startswith("If we had left  earlier")


@given(st.text(st.sampled_from(list('aB é🙂.?!"\n\r\t\u2028'))))
def test_splitting_loses_no_character_and_keeps_offsets(text):
    sentences = list(split_text(text))
    assert all(
        text[sentence.start : sentence.start + len(sentence.text)] == sentence.text for sentence in sentences
    )
    assert "".join("".join(sentence.text for sentence in sentences).split()) == "".join(text.split())


def test_a_wrapped_line_is_joined_and_a_list_without_full_stops_is_not():
    start = "We would have stayed for another week or two with"
    assert [len(list(split_text(f"{start}\n{rest}"))) for rest in ("Mary.", "her.", "I wish")] == [1, 1, 2]


def test_a_table_keeps_its_columns_and_all_its_rows(predict):
    rows = rows_of(predict("a.csv", f'id,review,probability\n007,"{NO} {YES}",x\n008,,y\n009,NA,z\n'))
    assert [[row[name] for name in ("id", "input_probability", "row", "sentence")] for row in rows] == [
        ["007", "x", "2", NO],
        ["007", "x", "2", YES],
        ["008", "y", "3", ""],
        ["009", "z", "4", "NA"],
    ]
    assert rows[1]["start"] == str(len(NO) + 1)


def test_a_column_of_sentences_is_not_split_unless_asked(predict):
    table = f'sentence\n"{NO} {YES}"\n'
    assert [len(rows_of(predict("a.csv", table, *flag))) for flag in ([], ["--split"])] == [1, 2]
    assert len(rows_of(predict("a.txt", f"{NO} {YES}\n", "--no-split"))) == 1


def test_every_kind_of_table_gives_the_same_rows(predict, own_model):
    table, workbook = pd.DataFrame({"id": ["a", "b"], "text": [YES, NO]}), io.BytesIO()
    table.to_excel(workbook, index=False)
    expected = rows_of(predict("a.csv", table.to_csv(index=False)))
    assert rows_of(predict("a.tsv", table.to_csv(index=False, sep="\t"))) == expected
    assert rows_of(predict("a.xlsx", workbook.getvalue())) == expected
    assert rows_of(predict("a.jsonl", "\n" + table.to_json(orient="records", lines=True))) == expected
    piped = ["predict", "-", "--model", own_model, "--input-format", "csv"]
    assert rows_of(in_process(*piped, input=table.to_csv(index=False).encode())) == expected


def test_text_is_never_run_as_a_formula_html_or_a_terminal_command(predict, tmp_path):
    text = "=1+1 <script>alert(1)</script> \x1b[2J \ud83d"
    line = json.dumps({"sentence": text, "@note": {"a": [1]}, "n": -5})
    [row] = rows_of(predict("a.jsonl", line))
    assert row["sentence"].startswith("'=1+1") and row["n"] == "-5" and "'@note" in row
    verbatim = json.loads(predict("a.jsonl", line, "--format", "jsonl").stdout)
    assert (verbatim["sentence"], verbatim["@note"], verbatim["n"]) == (text, {"a": [1]}, -5)
    predict("a.jsonl", line, "--output", tmp_path / "page.html")
    assert "&lt;" in (page := (tmp_path / "page.html").read_text()) and "<script" not in page
    assert "\x1b" not in predict("a.jsonl", line, "--format", "text").stdout


def test_the_page_highlights_spans(predict, tmp_path):
    predict("a.txt", YES, "--output", tmp_path / "page.html")
    assert re.search(r'title="antecedent"[^>]*>If we had', (tmp_path / "page.html").read_text())


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", f'a,b\n"{YES}",{NO}\n', [], "--text-column"),
        ("a.csv", f"1,{NO}\n2,{NO}\n", [], "no header"),
        ("a.csv", "text\nx\n", ["--text-column", "body"], "no column 'body'"),
        ("a.jsonl", '{"text": "x"}\n' * 60 + '{"text": "x", "late": 1}\n', [], "'late'"),
        ("a.doc", "x", [], "Save it as plain text"),
        ("a.csv", "id,text\n" + "1,x\n" * 99 + "2,x,y\n", [], "row 101"),
    ],
    ids=["two texts", "no header", "wrong column", "late key", "word", "ragged"],
)
def test_bad_input_is_named_and_leaves_the_output_as_it_was(
    predict, tmp_path, name, content, options, message
):
    (tmp_path / "out.csv").write_text("earlier")
    result = predict(name, content, "--output", tmp_path / "out.csv", "--force", *options)
    assert result.returncode == 2 and message in result.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier"
    # Only a fault that comes after some sentences were answered leaves work to go on from.
    kept = ["out.csv.unfinished"] if message in ("'late'", "row 101") else []
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "out.csv", *kept]


def test_the_input_is_never_overwritten(predict, tmp_path):
    assert "the input itself" in predict("a.csv", "text\nx\n", "-o", tmp_path / "a.csv", "--force").stderr
    assert (tmp_path / "a.csv").read_text() == "text\nx\n"


def test_a_moved_model_needs_neither_the_network_nor_torch(own_model, tmp_path):
    moved = shutil.copytree(own_model, tmp_path / "moved")
    command = [sys.executable, "-X", "importtime", "-m", "ifonly", "predict", "--model", moved]
    bare = {"HF_HUB_OFFLINE": "1", "HOME": str(tmp_path), "IFONLY_DEVICE": "cpu"}
    bare["PYTHONPATH"] = str(places.PACKAGE.parent)
    result = subprocess.run(command, input=YES, capture_output=True, text=True, env=bare)
    assert rows_of(result)[0]["antecedent"].startswith("If we")
    assert not re.search(r"\| +(torch|transformers|huggingface_hub)$", result.stderr, re.MULTILINE)


def test_each_format_shows_the_consequent_alone(implied_model):
    def predict(kind):
        return in_process("predict", "--model", implied_model, "--format", kind, input=LONE.encode()).stdout

    table = pd.read_csv(io.StringIO(predict("csv")), keep_default_na=False)
    for row in (json.loads(predict("jsonl")), table.iloc[0]):
        found = [row[column] for column in (*task.ROLES, *task.OFFSETS)]
        assert found == ["", CONSEQUENT, *AS_FINDING[LONE]]
    assert [line.strip() for line in predict("text").splitlines()[1:]] == [f"consequent: {CONSEQUENT}"]
    for page in (predict("html"), ifonly.load(implied_model)(LONE)._repr_html_()):
        assert re.search(f'By then <em [^>]+><span title="consequent"[^>]+>{CONSEQUENT}</span></em>[.]', page)


def test_findings_and_their_samples_are_read_back(implied_model, tmp_path):
    found, text = tmp_path / "found.csv", "\n".join(IN_TASK).encode()
    in_process("predict", "--model", implied_model, "--output", found, input=text)
    assert read_labelled_rows(found).rows[task.OFFSETS].values.tolist() == [*map(list, AS_FINDING.values())]
    assert in_process("sample", found, "--size", "20", "--output", tmp_path / "sample.xlsx").returncode == 0
    assert in_process("rates", found).returncode == 0
    assert json.loads(in_process("evaluate", found, "--model", implied_model, "--json").stdout)["recall"] == 1
