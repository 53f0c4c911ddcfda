import io

import pytest
from helpers.reading import NO, YES, texts
from helpers.tables import table

from ifonly.errors import IfonlyError, InputWarning
from ifonly.tables.rows import read_rows

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


def test_the_header_of_a_second_file_pasted_on_is_no_row():
    with pytest.warns(InputWarning, match="row 3: skipped, as it repeats"):
        assert texts(table(["id", "text"], [1, YES]) * 2) == [YES, YES]


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [
        (".sav", "SPSS"),
        (".dta", "Stata"),
        (".sas7bdat", "SAS"),
        (".rds", "R data"),
        (".doc", "Word 97"),
        (".xls", "Excel"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(suffix, kind):
    content = b"$FL2\x00\xff\x00"
    with pytest.raises(IfonlyError, match=f"{kind}.*does not read. Save it as"):
        texts(content, suffix)
    with pytest.raises(IfonlyError, match=kind):
        read_rows(io.BytesIO(content), "a", suffix)


def test_a_given_format_overrules_the_name():
    assert texts(f"text\n{NO}\n", ".xls", input_format="tsv") == [NO]
