import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifonly.errors import IfonlyError
from ifonly.tables.table import parse_table
from ifonly.task.task_files import parse_gold

pytestmark = pytest.mark.filterwarnings("ignore::ifonly.errors.InputWarning")


HEADER = ["sentenceID", "gold_label", "sentence"]


SENTENCES = st.sampled_from(["NA", "null", "007"]) | st.text("ab é’\"',;\t\r\n|", min_size=2).filter(
    lambda text: len(text.strip()) > 1
)


SPELLINGS = [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("no", "Yes")]


@given(
    rows=st.lists(st.tuples(st.booleans(), SENTENCES), min_size=1, max_size=5),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    order=st.permutations(range(3)),
    case=st.sampled_from([str, str.upper, str.lower]),
    spelling=st.sampled_from(SPELLINGS),
    extras=st.sets(st.sampled_from(["title", "index", "empty rows"])),
)
def test_any_way_of_saving_gives_the_clean_rows(
    rows, encoding, delimiter, ending, order, case, spelling, extras
):
    clean = [[f"00{number}", int(label), text] for number, (label, text) in enumerate(rows)]
    table = [list(map(case, HEADER)), *([id, spelling[label], text] for id, label, text in clean)]
    table = [[row[at] for at in order] for row in table]
    if "index" in extras:
        table = [[number - 1 if number else "", *row] for number, row in enumerate(table)]
    if "empty rows" in extras:
        table = [line for row in table for line in ([], row, [""] * len(row))]
    if "title" in extras:
        table.insert(0, ["Our labels, as of May"])
    lines = []
    for row in table:
        csv.writer(line := io.StringIO(), delimiter=delimiter).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + ending)
    read = parse_gold(parse_table("".join(lines).encode(encoding), "a.csv"), 1)
    assert read[HEADER].values.tolist() == clean


@given(st.binary(max_size=60) | st.text('sentence,;"\n\r\t1', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_message_with_the_name(content):
    try:
        assert len(parse_table(content, "a.csv").cells)
    except IfonlyError as error:
        assert "a.csv" in str(error)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sentence\né\n".encode() + "é\n".encode("cp1252"), "line 2: its encoding is mixed"),
        (b'sentenceID,sentence\n1,"never closed\n2,b\n', "row 2: not valid CSV"),
        (b"sentenceID,sentence\n1,a\n2,b, and more\n", "row 3: 3 cells"),
        (b"sentence,Sentence\na,b\n", "the column sentence twice"),
        (b"%PDF\0\0", "not text"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(content, message):
    with pytest.raises(IfonlyError, match=message):
        parse_table(content, "a.csv")


def test_a_whole_number_may_have_an_exponent():
    table = parse_table(b"label;at;half\n1E+00;1.2e+01;1.5E+00\n0,00E+00;-1.000e+00;0\n", "a.csv")
    assert (table.labels("label").tolist(), table.integers("at").tolist()) == ([1, 0], [12, -1])
    with pytest.raises(IfonlyError, match="not a whole number"):
        table.integers("half")
