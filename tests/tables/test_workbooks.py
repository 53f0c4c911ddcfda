import datetime
import io

import openpyxl
import pytest
from helpers.reading import NO, YES, texts
from helpers.tables import Pipe, workbook

from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables.rows import read_rows

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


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


def test_a_hidden_sheet_is_skipped_unless_it_is_named():
    def add_hidden(book):
        sheet = book.create_sheet("Lists")
        sheet["A1"], sheet["A2"], sheet.sheet_state = "text", NO, "hidden"

    content = workbook(["text"], [YES], change=add_hidden)
    with pytest.warns(InputWarning, match="hidden sheets are skipped: Lists"):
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


def test_of_several_sheets_one_must_be_named():
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    for title in ("May", "June"):
        sheet = workbook.create_sheet(title)
        for row in (["A title"], [], ["text", "label"], [title, True]):
            sheet.append(row)
    workbook.save(saved)
    with pytest.raises(IfonlyError, match=r"May, June\. Name one"):
        read_rows(io.BytesIO(saved.getvalue()), "a.xlsx", ".xlsx", ["text"])
    with pytest.warns(InputWarning, match="skipped as a title"):
        rows = read_rows(io.BytesIO(saved.getvalue()), "a.xlsx", ".xlsx", ["text"], "June")
    assert list(rows.records) == [(4, {"text": "June", "label": "TRUE"})]
