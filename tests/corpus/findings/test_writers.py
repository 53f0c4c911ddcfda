import json

import pytest
from helpers.predicting import (
    NO,
    YES,
    predict,
    rows_in,
    write,
)

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_a_foreign_sentence_is_marked_in_every_format_and_counted_apart():
    write("a.txt", f"{NO}\n\nWenn wir früher gegangen wären, hätten wir den Zug noch rechtzeitig erreicht.")
    result = predict("a.txt", "--threshold", "0.999")
    english, german = rows_in(result.stdout)
    assert [german[name] for name in ("is_counterfactual", "probability", "is_english")] == ["", "", "0"]
    assert (english["is_english"], english["ifonly_threshold"]) == ("1", "0.999") and "@" in english[
        "ifonly_model"
    ]
    assert "0 of 1 sentences. Left out 1 row that is not English." in result.stderr
    last = json.loads(predict("a.txt", "--format", "jsonl").stdout.splitlines()[-1])
    assert (last["is_counterfactual"], last["probability"], last["is_english"]) == (None, None, False)
    assert all("not English" in predict("a.txt", "--format", kind).stdout for kind in ("text", "html"))


def test_a_row_that_is_not_prose_is_marked_in_every_format_and_counted_apart(asked):
    write("a.txt", f"{YES}\n\n* * *\n\n12 U.S. 345 (1990).\n")
    result = predict("a.txt")
    assert [row["is_prose"] for row in rows_in(result.stdout)] == ["1", "0", "0"]
    page = predict("a.txt", "--format", "html").stdout
    assert "1 of 1 sentences. Left out 2 rows that are not prose." in result.stderr
    assert "1 of 1 sentences, or 1,000.0 per 1,000. Left out 2 rows that are not prose." in page
    assert json.loads(predict("a.txt", "--format", "jsonl").stdout.splitlines()[1])["is_prose"] is False
    assert predict("a.txt", "--format", "text").stdout.count("not prose") == 2


def test_a_flagged_row_that_is_not_prose_keeps_its_verdict_but_is_not_shown_as_a_finding(asked):
    write("a.txt", YES)
    write("found.csv", predict("a.txt").stdout.replace(",1,1,stand-in", ",1,0,stand-in"))
    result = predict("found.csv")
    [row] = rows_in(result.stdout)
    assert (row["is_counterfactual"], row["is_prose"]) == ("1", "0") and "0 of 0" in result.stderr
    assert 'class="yes"' not in predict("found.csv", "--format", "html").stdout
