"""The PDF reader, on pages that the tests draw. `test_documents.py` compares it with the other formats."""

import pytest
from helpers.pdfs import draw_pdf
from helpers.reading import NO, YES, items, texts

from ifonly.errors import IfonlyError, InputWarning

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")

FIRST = "If the members of the committee had listened to the warn-"
SECOND = "ings of the engineer, and had ordered a new shaft from"
THIRD = "Corrin, the ferry would have sailed."


def test_a_sentence_runs_over_a_page_past_its_footnote_and_changing_heads():
    content = draw_pdf(
        [(72, 750, "Causes"), (500, 750, "41"), (72, 200, FIRST), (72, 188, SECOND), (72, 90, f"7 {NO}", 8)],
        [(72, 750, "42"), (400, 750, "Consequences"), (72, 700, THIRD), (72, 688, YES), (300, 40, "- ii -")],
    )
    whole = f"{FIRST[:-1]}{SECOND} {THIRD}"
    found = [(item.fields["page"], item.sentence) for item in items(content, ".pdf")]
    assert found == [(1, whole), (2, YES), (1, NO)]


def test_a_tables_first_row_on_each_page_is_no_running_head():
    rows = [
        [(72, 700, f"{year}"), (200, 700, text), (72, 670, "Total")] for year, text in ((1, YES), (2, NO))
    ]
    assert {YES, NO} < set(texts(draw_pdf(*rows), ".pdf"))


def test_a_deposition_in_a_pdf_loses_its_line_numbers():
    lines = [
        "Q. Did you run?",
        "A. No. Had we run, we",
        "would have won.",
        "Q. And the shop?",
        f"A. {NO}",
        "",
    ]
    page = [
        piece
        for at, line in enumerate(lines)
        for piece in [(50, 700 - 24 * at, f"{at + 1}"), (110, 700 - 24 * at, line)]
    ]
    found = items(draw_pdf(page), ".pdf")
    assert [(item.fields["speaker"], item.sentence) for item in found][2:] == [
        ("A", YES),
        ("Q", "Q. And the shop?"),
        ("A", f"A. {NO}"),
    ]


def test_scanned_pages_are_named():
    with pytest.raises(IfonlyError, match="is a scan"):
        items(draw_pdf([], picture_on=[1]), ".pdf")
    with pytest.warns(InputWarning, match="need OCR: 1, from page 2"):
        assert texts(draw_pdf([(72, 700, YES)], [], picture_on=[2]), ".pdf") == [YES]
