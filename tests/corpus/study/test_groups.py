import pandas as pd
from helpers.study import FOUND, METADATA, findings, rates_file


def test_names_that_differ_only_in_case_spacing_or_unicode_form_are_one_group(capsys):
    places = ["Qu\u00e9bec"] * 4 + ["Que\u0301bec", "QU\u00c9BEC"] + ["New York"] * 5 + ["new\xa0 york"]
    pd.read_csv(METADATA).assign(**{"r\u00e9gion": places}).to_csv(METADATA, index=False)
    table = rates_file(by=["Re\u0301gion"], metadata=METADATA, against="que\u0301bec")
    assert table[["r\u00e9gion", "sentences"]].values.tolist() == [["New York", 300], ["Qu\u00e9bec", 300]]
    assert table["ratio"][1] == 1 and "count as one" in capsys.readouterr().err


def test_speakers_are_merged_too_but_files_are_not():
    rows = findings().assign(speaker=["Ann", "ANN", "Ann"] * 200, file=["a.txt", "A.txt"] * 300)
    rows.to_csv(FOUND, index=False)
    assert rates_file(by=["speaker"])["speaker"].tolist() == ["Ann"]
    assert rates_file()["file"].tolist() == ["A.txt", "a.txt"]
