"""Real exports and their formats, read as `ifonly predict` reads them."""

import bz2
import csv
import datetime
import gzip
import importlib
import io
import json
import lzma
import re
import zipfile
from contextlib import nullcontext
from pathlib import Path

import openpyxl
import pytest
from helpers.reading import NO, YES, items, texts
from hypothesis import given
from hypothesis import strategies as st

from ifonly.corpus.readers.documents import is_readable
from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables import sources
from ifonly.tables.rows import read_rows
from ifonly.tables.sources import only_file, text_lines

# A test that expects no report of something passed over fails if there is one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


class Pipe(io.RawIOBase):
    """It cannot seek, and gives a few bytes at a time."""

    def __init__(self, content, most=1000):
        self.content, self.most = io.BytesIO(content), most

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: self.most])


def table(*rows, delimiter=","):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(rows)
    return out.getvalue()


def workbook(*rows, change=lambda book: None, edits=()):
    book, saved, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited, "w") as new:
        parts = {name: old.read(name).decode() for name in old.namelist()}
        for pattern, replacement in edits:
            assert any(re.search(pattern, part) for part in parts.values())
            parts = {name: re.sub(pattern, replacement, part) for name, part in parts.items()}
        for name, part in parts.items():
            new.writestr(name, part)
    return edited.getvalue()


def unpacked(path):
    with only_file(path).open() as stream:
        return stream.read()


each_grid = pytest.mark.parametrize(("save", "suffix"), [(table, ".csv"), (workbook, ".xlsx")])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("plain_lines", [0, 20_000])
def test_a_first_accent_is_read_right_however_late(encoding, plain_lines):
    lines = [f"{NO}\r\n"] * plain_lines + ["café’s\r", "£5"]
    with pytest.warns(InputWarning) if encoding == "cp1252" else nullcontext():
        assert list(text_lines(io.BytesIO("".join(lines).encode(encoding)), "a")) == lines
    assert list(text_lines(io.BufferedReader(Pipe("".join(lines).encode())), "a")) == lines


@given(st.text("aé🙂\r\n\u010a\u2028"), st.sampled_from(["utf-8", "utf-16", "utf-32"]), st.integers(1, 9))
def test_lines_do_not_depend_on_where_a_pipe_pauses(text, encoding, most):
    pipe = io.BufferedReader(Pipe(text.encode(encoding), most))
    assert list(text_lines(pipe, "a", encoding)) == io.StringIO(text, newline="").readlines()


def test_a_guessed_encoding_is_reported_and_a_given_one_overrules_it():
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        assert texts(b"caf\x8e\n", ".txt") == ["cafŽ"]
    assert texts(b"caf\x8e", ".txt", encoding="mac-roman") == ["café"]
    assert texts("\ufefftext\nTea.", encoding="utf-8") == ["Tea."]
    with pytest.raises(IfonlyError, match="--encoding hex is unknown"):
        texts("text\nTea.", encoding="hex")


def test_utf_16_without_its_mark_is_refused_until_it_is_named():
    with pytest.raises(IfonlyError, match="give --encoding"):
        texts(NO.encode("utf-16-le"), ".txt")
    assert texts(NO.encode("utf-16-le"), ".txt", encoding="utf-16-le") == [NO]


@each_grid
def test_a_row_of_data_never_becomes_the_header(save, suffix):
    rows = [["kind", "post"], ["story", YES], ["comment", "Same"], ["text", NO], ["story", NO]]
    assert texts(save(*rows), suffix) == [YES, "Same", NO, NO]
    assert texts(save(["post"], [YES], ["comment"], [YES], [YES]), suffix) == [YES, "comment", YES, YES]
    with pytest.raises(IfonlyError, match="no header"):
        texts(save([1, "comment", YES], [2, "story", NO]), suffix)


@each_grid
@pytest.mark.parametrize(
    "title", [["Spring"], ["Comment:", "by May"], ["Comment"], ["Who", "", "What"], ["Exported", "2020"]]
)
def test_a_title_is_passed_over_and_reported(save, suffix, title):
    with pytest.warns(InputWarning, match=f"row 1: passed over as a title: '{title[0]}"):
        assert texts(save(title, ["id", "town", "post"], [1, "Ayr", YES], [2, "Rye", NO]), suffix) == [
            YES,
            NO,
        ]


def test_ragged_rows_do_not_turn_the_header_into_a_title():
    with pytest.raises(IfonlyError, match="row 2: 3 cells, but the header has 2"):
        texts(f"id,post\n1,{YES}\n2,{YES}\n")


def test_the_header_of_a_second_file_pasted_on_is_no_row():
    with pytest.warns(InputWarning, match="row 3: passed over, as it repeats"):
        assert texts(table(["id", "text"], [1, YES]) * 2) == [YES, YES]


@each_grid
@pytest.mark.parametrize("import_ids", [[], [['{"ImportId":"startDate"}', '{"ImportId":"QID1_TEXT"}']]])
def test_qualtrics(save, suffix, import_ids):
    content = save(
        ["StartDate", "Q1"], ["Start Date", "Tell us what you regret."], *import_ids, ["2020", YES]
    )
    with pytest.warns(InputWarning, match="survey's header"):
        assert texts(content, suffix) == texts(content, suffix, column="Tell us what you regret.") == [YES]


@each_grid
def test_surveymonkey(save, suffix):
    questions = ["Respondent ID", "What would you have changed?", "Which days?", "", ""]
    choices = ["", "Open-Ended Response", "Monday", "Friday", "Other (please specify)"]
    content = save(questions, choices, ["11", YES, "Monday", "", ""], ["12", NO, "", "Friday", "Never"])
    with pytest.warns(InputWarning, match="row 2: .*survey's header"):
        first, second = items(content, suffix)
    assert (first.sentence, second.sentence) == (YES, NO)
    assert second.fields["Which days? - Other (please specify)"] == "Never"


def test_a_question_may_name_a_column_beside_a_timestamp():
    assert texts(table(["Timestamp", "What would you have done?"], ["1/2/2020 9:00", YES])) == [YES]


@pytest.mark.parametrize("rows_before", [0, 70])
@pytest.mark.parametrize(
    "cells", [['"Open', "plain", 'shut."'], ['"Yes," she said.', '"Whole."'], ['"Never closed', "plain"]]
)
def test_in_a_plain_tsv_quotation_marks_are_text(cells, rows_before):
    cells = [NO] * rows_before + cells
    lines = [f"{number}\t{cell}\n" for number, cell in enumerate(cells)]
    found = items("id\tsentence\n" + "".join(lines), ".tsv")
    assert [(item.fields["row"], item.sentence) for item in found] == list(enumerate(cells, start=2))


def test_a_tsv_with_the_quoting_of_csv_is_unquoted():
    cells = ['"Yes," she said.', "two\nlines", "a\ttab", "a\n\ngap"]
    assert texts(table(["id", "sentence"], *enumerate(cells), delimiter="\t"), ".tsv") == cells


def test_an_oversized_cell_is_called_that():
    lines = ("a" * 100_000 + "\n") * (sources.LONGEST_LINE // 100_000 + 1)
    for content, suffix in ((f'id,text\n1,"{lines}"\n', ".csv"), (json.dumps([{"text": lines}]), ".json")):
        with pytest.raises(IfonlyError, match=r"row \d: a cell is longer than the limit"):
            texts(content, suffix)


@pytest.mark.parametrize("indent", [None, 2])
def test_json_as_an_array_inside_an_object_or_one_object_after_another(indent):
    records = [{"id": 1, "text": YES}, {"id": 2, "text": NO}]
    for whole in (records, {"data": records}, [YES, NO]):
        assert texts(json.dumps(whole, indent=indent), ".json") == [YES, NO]
    assert texts("\n".join(json.dumps(record, indent=indent) for record in records), ".json") == [YES, NO]
    with pytest.raises(IfonlyError, match="not valid JSON"):
        texts(json.dumps(records, indent=indent)[:-9], ".json")


def test_records_without_the_text_stay_and_are_counted():
    content = '{"stars": 5}\n' * 60 + json.dumps({"note": YES})
    with pytest.warns(InputWarning, match="without 'note' have no text: 60"):
        assert texts(content, ".jsonl", column="note") == [""] * 60 + [YES]


def test_a_dotted_path_reaches_nested_text_and_is_suggested():
    content = json.dumps({"talk": [{"by": "ann", "said": YES}, {"said": NO}]}) + "\n"
    found = items(content * 2, ".jsonl", column="talk.0.said")
    assert [(item.sentence, item.fields["talk"][0]) for item in found] == [(YES, {"by": "ann"})] * 2
    with pytest.raises(IfonlyError, match=r"--text-column 'talk\.\*\.said'"):
        items(content * 2, ".jsonl")
    assert texts(content * 2, ".jsonl", column="talk.*.said") == [YES, NO] * 2


def zstd(content):
    return importlib.import_module(sources.COMPRESSIONS[".zst"]).compress(content)


@pytest.mark.parametrize(
    ("ending", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("XZ", lzma.compress), ("zst", zstd)]
)
def test_a_compressed_file_is_read_unless_it_is_damaged_or_too_large(tmp_path, monkeypatch, ending, pack):
    path, content = tmp_path / f"a.csv.{ending}", table(["text"], [YES]).encode()
    path.write_bytes(pack(content))
    assert (only_file(path).suffix, unpacked(path), is_readable(path)) == (".csv", content, True)
    with monkeypatch.context() as patch, pytest.raises(IfonlyError, match="the limit is"):
        patch.setattr(sources, "LARGEST_UNPACKED", len(content) - 1)
        unpacked(path)
    path.write_bytes(pack(content)[:-9])
    with pytest.raises(IfonlyError, match="Cannot unpack"):
        unpacked(path)


def test_pictures_hidden_files_and_lock_files_are_no_documents():
    assert not any(is_readable(Path(name)) for name in ("a.png", "._a.txt", "~$a.xlsx", "a.tar.gz"))


def test_parquet_gives_values_that_json_has_and_keeps_to_the_limit(monkeypatch):
    import pyarrow.parquet

    records = [{"day": datetime.date(2020, 1, 2), "score": float("nan"), "post": {"body": YES}}] * 500
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), saved := io.BytesIO())
    found = items(saved.getvalue(), ".parquet", column="post.body", split=False)[-1]
    assert [found.sentence, *map(found.fields.get, ["day", "score", "row"])] == [YES, "2020-01-02", None, 500]
    with pytest.raises(IfonlyError, match="not a Parquet file"):
        items(saved.getvalue()[:-9], ".parquet")
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 10_000)
    with pytest.raises(IfonlyError, match="the limit is"):
        items(saved.getvalue(), ".parquet", column="post.body", split=False)


def test_a_dictionary_column_counts_only_the_values_that_are_read(monkeypatch):
    import pyarrow.parquet

    posts = pyarrow.array([f"{NO} {number}" for number in range(2000)]).dictionary_encode()
    seen = pyarrow.array([1_000_000_001] * 2000, pyarrow.timestamp("ns"))
    pyarrow.parquet.write_table(pyarrow.table({"text": posts, "seen": seen}), saved := io.BytesIO())
    monkeypatch.setattr(sources, "LARGEST_UNPACKED", 200_000)
    found = items(saved.getvalue(), ".parquet", split=False)
    assert (len(found), found[0].fields["seen"]) == (2000, "1970-01-01T00:00:01")


SRT = """1
00:00:01,000 --> 00:00:02,000
<i>Had we
run,</i>

2
00:00:02,000 --> 00:00:03,000
we would have won.
- Who says

3
00:01:05,000 --> 00:01:06,000
Tea & cake.
"""
VTT = """WEBVTT

NOTE This is not spoken.

opening
00:01.000 --> 00:02.000 align:start
<v Ann>Had we
run,</v>

00:02.000 --> 00:03.000
<v Ann>we would have won.

00:03.000 --> 00:04.000
<v Bob>Who says

01:05.000 --> 01:06.000
<v Bob>Tea &amp; cake.
"""


@pytest.mark.parametrize(("content", "suffix"), [(SRT, ".srt"), (VTT, ".vtt")], ids=["srt", "vtt"])
def test_subtitles_are_joined_across_cues_but_not_speakers_or_pauses(content, suffix):
    found = items(content.replace("\n", "\r\n"), suffix)
    assert [item.sentence for item in found] == [YES, "Who says", "Tea & cake."]
    assert (found[0].fields["time"], found[2].fields["time"]) == ("00:00:01", "00:01:05")
    assert texts(content, suffix, split=False)[0] == "Had we run,"
    with pytest.raises(IfonlyError, match="has no cues"):
        texts(YES, suffix)


@pytest.mark.parametrize("number", ["{}\n", ""], ids=["numbered", "unnumbered"])
@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n\n\n"])
def test_captions_lose_their_tags_and_none_of_their_text(number, gap):
    cues = ['{\\an8}<font color="red">If a <b and c> d,</font>', "x < 3 or y > 4 in", "the year\n1999"]
    blocks = [
        f"{number.format(at + 1)}00:00:0{at},000 --> 00:00:0{at + 1},000\n{cue}"
        for at, cue in enumerate(cues)
    ]
    assert texts(gap.join(blocks), ".srt") == ["If a <b and c> d, x < 3 or y > 4 in the year 1999"]


def test_rolling_captions_give_each_line_once():
    cues = [" \nhad<00:00:00.500><c> we run</c>", "had we run\n ", "had we run\nwe<00:00:02.500><c> win</c>"]
    blocks = [f"00:00:0{at}.000 --> 00:00:0{at + 1}.000\n{cue}" for at, cue in enumerate(cues)]
    assert texts("\n\n".join(["WEBVTT", *blocks]), ".vtt") == ["had we run we win"]


STRICT = [
    ("schemas.openxmlformats.org/spreadsheetml/2006/main", "purl.oclc.org/ooxml/spreadsheetml/main"),
    ("schemas.openxmlformats.org/officeDocument/2006/rel", "purl.oclc.org/ooxml/officeDocument/rel"),
]


@pytest.mark.parametrize("edits", [[], STRICT, [("<fill>.*?</fill>", "<fill/>")]])
def test_a_workbooks_cells_are_read_as_they_are_shown(edits):
    values = [" a_x000D_\nb ", 7, 1.5, 111, "#N/A", datetime.date(2020, 1, 2), False]
    edits = [*edits, ("<v>111</v>", "<v>1234567890123456789</v>")]
    content = workbook([], ["", "", *"abcdefg"], [None, None, *values], edits=edits)
    [(number, record)] = read_rows(io.BufferedReader(Pipe(content)), "a.xlsx", ".xlsx").records
    shown = [" a\r\nb ", "7", "1.5", "1234567890123456789", "#N/A", "2020-01-02", "FALSE"]
    assert (number, record) == (3, dict(zip("abcdefg", shown, strict=True)))


def test_a_hidden_sheet_is_passed_over_unless_it_is_named():
    def add_hidden(book):
        sheet = book.create_sheet("Lists")
        sheet["A1"], sheet["A2"], sheet.sheet_state = "text", NO, "hidden"

    content = workbook(["text"], [YES], change=add_hidden)
    with pytest.warns(InputWarning, match="hidden sheets are passed over: Lists"):
        assert texts(content, ".xlsx") == [YES]
    assert texts(content, ".xlsx", sheet="Lists") == [NO]


def test_a_formula_without_a_stored_value_is_reported():
    rows = ["id", "text"], [1, YES], [2, "=B2"]
    with pytest.warns(InputWarning, match="without a stored value .* B3"):
        assert texts(workbook(*rows), ".xlsx") == [YES, ""]
    stored = [(r'<c r="B3">.*?</c>', f'<c r="B3" t="str"><f>B2</f><v>{YES}</v></c>')]
    assert texts(workbook(*rows, edits=stored), ".xlsx") == [YES, YES]


def test_a_cell_in_the_far_corner_does_not_fill_the_memory():
    content = workbook(["text"], [YES], change=lambda book: book.active.cell(1_000_000, 16_000, "x"))
    with pytest.raises(IfonlyError, match="reach row 1,000,000 and column 16,000"):
        texts(content, ".xlsx")


@pytest.mark.parametrize("encoding", ["macintosh", "shift_jis", "gbk"])
def test_another_legacy_encoding_is_refused_unless_it_is_named_or_declared(encoding):
    text = "I wouldn’t have gone."
    with pytest.warns(InputWarning), pytest.raises(IfonlyError, match="give --encoding"):
        texts(text.encode(encoding), ".txt")
    assert texts(text.encode(encoding), ".txt", encoding=encoding) == [text]
    with pytest.warns(InputWarning, match=f"read as {encoding.capitalize()}"):
        assert texts(f'<meta charset="{encoding}"><p>{text}'.encode(encoding), ".html") == [text]
