import base64
import re
from pathlib import Path

import pytest
from helpers.study import FOUND, SAMPLE, checked_sample, findings

from ifonly.commands.rates import rates


@pytest.mark.filterwarnings("error:constrained_layout")
def test_people_see_counts_per_thousand_and_their_text_as_text(capsys):
    name = "<script>$x^$\x1b[31m"
    findings().assign(kind=name).to_csv(FOUND, index=False)
    checked_sample()
    rates(
        FOUND,
        by=["kind", "file"],
        against="<script>$x^$ [31m, texts/0.txt",
        checked=SAMPLE,
        output=Path("rates.html"),
    )
    rates(FOUND, by=["kind"])
    page, shown = Path("rates.html").read_text(encoding="utf-8"), capsys.readouterr().out
    figure = f"{1000 * findings()['is_counterfactual'].mean():.1f} ("
    assert figure in shown and figure in page and "corrected per 1,000" in page
    assert "\x1b" not in shown and "<script>" not in page and "&lt;script&gt;" in page
    assert "&lt;script&gt;$x^$" in base64.b64decode(re.search('base64,([^"]+)', page)[1]).decode()
