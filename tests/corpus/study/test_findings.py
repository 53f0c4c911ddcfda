import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.study import FOUND, METADATA, SAMPLE, checked_sample, findings, rates_file, scores

from ifonly.commands.rates import rates
from ifonly.commands.sample import sample
from ifonly.corpus import read_findings
from ifonly.errors import IfonlyError


def test_a_tables_rows_are_its_documents_and_one_without_text_is_no_sentence():
    rows = findings()[:6].drop(columns=["file", "line"]).assign(row=[2, 2, 3, 4, 10, 10], rate="high")
    rows.loc[2, "sentence"] = ""
    rows.to_csv(FOUND, index=False)
    assert rates_file()[["row", "sentences"]].values.tolist() == [[2, 2], [4, 1], [10, 2]]
    assert rates_file(by=["rate"])[["input_rate", "sentences"]].values.tolist() == [["high", 5]]


@pytest.mark.parametrize("name", ["again.csv", "again.xlsx", "again.jsonl"])
def test_files_saved_again_give_the_same_rates_and_scores(name, capsys):
    rows = checked_sample()
    clean, clean_scores = rates_file(by=["party"], metadata=METADATA, checked=SAMPLE), scores(capsys)
    tables = {"check": rows.round(1), "metadata": pd.read_csv(METADATA), "found": findings()}
    for kind, table in tables.items():
        table, path = table.sample(frac=1, random_state=0).iloc[:, ::-1], f"{kind}-{name}"
        if name.endswith(".csv"):
            table.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig", index=False)
        elif name.endswith(".xlsx"):
            table.to_excel(path, index=False)
        else:
            table.to_json(path, orient="records", lines=True)
    check, metadata, found = (Path(f"{kind}-{name}") for kind in tables)
    pd.testing.assert_frame_equal(rates_file(found, by=["party"], metadata=metadata, checked=check), clean)
    again = scores(capsys, check)
    assert (again.f1, again.intervals["f1"]) == (
        pytest.approx(clean_scores.f1),
        pytest.approx(clean_scores.intervals["f1"]),
    )


def test_sentences_that_are_not_english_count_nowhere(capsys):
    clean = rates_file()
    foreign = findings()[:40].assign(sentence="Ein Satz 0", is_counterfactual=None, probability=None)
    pd.concat([foreign.assign(is_english=0), findings().assign(is_english=1)]).to_csv(FOUND, index=False)
    pd.testing.assert_frame_equal(rates_file(), clean)
    assert "Left out 40 rows that are not English" in capsys.readouterr().err
    assert len(rows := checked_sample(1000)) == 600 and "Satz" not in rows.to_csv()
    Path("mine.csv").write_text("text,label\nEin Satz 0,1\nIt scores 0.9,1\nIt scores 0.1,0\n")
    report = scores(capsys, "mine.csv")
    assert (report.rows, report.not_english, report.recall) == (2, 1, 1)


def as_tables(rows):
    """Make the findings of the same sentences, had each been a row of a table."""
    return rows.drop(columns="line").assign(row=rows.groupby("file").cumcount() + 2, start=0)


def bunched_findings():
    """Only one file of each party has flagged sentences."""
    return findings().assign(is_counterfactual=(np.arange(600) < 70).astype(int))


def test_with_several_files_the_file_is_the_cluster_even_if_it_is_a_table(capsys):
    options = {"by": ["party"], "metadata": METADATA, "against": "R"}
    bunched_findings().to_csv(FOUND, index=False)
    of_texts = rates_file(**options)
    as_tables(bunched_findings()).to_csv(FOUND, index=False)
    capsys.readouterr()
    pd.testing.assert_frame_equal(rates_file(**options), of_texts)
    said = capsys.readouterr().err
    assert re.search("no difference.*Clustered by file.*Clusters: 12.*clustering by file", said, re.DOTALL)
    rates_file(cluster="row", **options)
    assert re.search("a difference.*Clustered by row.*Clusters: 600", capsys.readouterr().err, re.DOTALL)


def test_in_one_table_the_row_is_the_cluster_unless_a_column_is_named():
    rows = bunched_findings().rename(columns={"file": "author"}).assign(row=range(600))
    rows.to_csv(FOUND, index=False)
    assert (read_findings(FOUND).clustered_by, len(set(read_findings(FOUND).clusters))) == ("row", 600)
    by_author = rates_file(by=["line"], cluster="Author")
    bunched_findings().to_csv(FOUND, index=False)
    pd.testing.assert_frame_equal(by_author, rates_file(by=["line"]))


def test_a_cluster_may_come_from_the_metadata_and_an_empty_cell_joins_no_cluster():
    authors = ["Ann"] * 4 + ["ANN"] + ["Bo"] * 4 + [""] * 3
    pd.read_csv(METADATA).assign(author=authors).to_csv(METADATA, index=False)
    found = read_findings(FOUND, metadata=METADATA, cluster="author")
    assert np.unique(found.clusters, return_counts=True)[1].tolist() == [250, 200, 50, 50, 50]
    assert found.keys.columns.empty
    with pytest.raises(IfonlyError, match="has no column 'thread'"):
        read_findings(FOUND, cluster="thread")


def test_sorted_findings_give_the_same_neighbours_and_intervals():
    def neighbours():
        sample(FOUND, 600, SAMPLE, force=True)
        rows = pd.read_csv(SAMPLE).sort_values(["file", "start"], ignore_index=True)
        return rows[["previous_sentence", "sentence", "next_sentence"]]

    expected = neighbours(), rates_file()
    assert expected[0]["previous_sentence"].count() == 600 - 12
    findings().sort_values("probability").to_csv(FOUND, index=False)
    pd.testing.assert_frame_equal(neighbours(), expected[0])
    pd.testing.assert_frame_equal(rates_file(), expected[1])


def test_rows_whose_places_give_no_order_keep_that_of_the_file():
    findings()[:4].drop(columns="line").assign(page=1, start=[0, 40, 0, 20]).to_csv(FOUND, index=False)
    assert read_findings(FOUND).row_numbers.tolist() == [2, 3, 4, 5]


def test_rows_that_are_not_prose_count_nowhere(capsys):
    clean = rates_file()
    citations = findings()[:40].assign(sentence="See 12 U.S. 34.", start=1, is_prose=0)
    pd.concat([citations, findings().assign(is_prose=1)]).to_csv(FOUND, index=False)
    pd.testing.assert_frame_equal(rates_file(), clean)
    assert "documents. Left out 40 rows that are not prose." in capsys.readouterr().err
    assert len(rows := checked_sample(1000)) == 600 and "U.S." not in rows.to_csv()


def test_a_repeated_document_is_reported_even_in_sorted_findings(capsys):
    rates(FOUND)
    assert "repeat" not in capsys.readouterr().err
    rows = pd.concat([findings(), findings()[50:97].assign(file="copy.txt")])
    rows.sort_values("start", kind="stable").to_csv(FOUND, index=False)
    rates(FOUND, output=Path("rates.html"))
    for text in (capsys.readouterr().err, Path("rates.html").read_text()):
        assert "copy.txt repeats texts/1.txt" in text and "Clustered by file" in text
