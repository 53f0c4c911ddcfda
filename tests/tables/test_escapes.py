import re

from hypothesis import given
from hypothesis import strategies as st

from ifonly.tables.escapes import spreadsheet_safe


@given(st.text(st.sampled_from(list("'=+-@ \t\r1a."))))
def test_the_documented_rule_undoes_the_formula_escape(cell):
    escaped = spreadsheet_safe(cell)
    assert re.sub(r"^'(?='*(\s*[=+\-@]|[\t\r]))", "", escaped) == cell
    assert not escaped.lstrip().startswith(("=", "@"))
