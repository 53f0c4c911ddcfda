import json

import pytest
from helpers.reading import NO, items, texts
from helpers.tables import table

from ifonly.errors import IfonlyError
from ifonly.tables import sources
from ifonly.tables.table import parse_table

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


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


def test_a_space_after_the_comma_is_text_unless_the_header_has_one_too():
    assert parse_table(b'id, sentence\n1, "a, b"\n', "a.csv").cells.values.tolist() == [["1", "a, b"]]
    assert parse_table(b"id,sentence\n1, a\n", "a.csv").cells.values.tolist() == [["1", " a"]]
