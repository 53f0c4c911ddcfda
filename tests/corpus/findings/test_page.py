import re

import pytest
from helpers.predicting import (
    NO,
    YES,
    predict,
    write,
)

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_the_page_opens_on_totals_and_findings_and_folds_the_rest_away(asked):
    write("texts/<a>.txt", f"First. Second. Before. {YES} After. Last.")
    write("texts/b.csv", f'id,text\n1,Another review.\n2,"{YES}"\n')
    write("texts/c.csv", "")
    write("texts/0.txt", NO)
    page = predict("texts", "--format", "html").stdout
    visible = re.sub(r"<[^>]*>", "", re.sub(r"(?s)<details>.*?</details>", "", page.partition("<body>")[2]))
    in_order = [
        "2 of 9 sentences",
        "Left out: texts/c.csv",
        "&lt;a&gt;.txt",
        "1 of 6",
        "Before.",
        YES,
        "After.",
    ]
    assert re.search(".*".join(map(re.escape, [*in_order, "b.csv", YES, "id: 2"])), visible, re.DOTALL)
    assert all(text in page and text not in visible for text in ("Second.", "Last.", "Another review."))
    assert page.index(NO) > page.index("Documents without a finding: 1") > page.index("id: 2")
