import pandas as pd
import pytest
from helpers.study import FOUND, METADATA, rates_file

from ifonly.commands.rates import rates
from ifonly.corpus.study.metadata import join_metadata
from ifonly.errors import IfonlyError


def test_two_columns_that_could_be_the_key_must_agree():
    table = pd.DataFrame(
        {"no": range(12), "speech": [f"{11 - n}.txt" for n in range(12)], "side": [*"AB"] * 6}
    )
    table.to_csv(METADATA, index=False)
    with pytest.raises(IfonlyError, match=r"'speech' and 'no' could both .* --metadata-key"):
        rates(FOUND, by=["side"], metadata=METADATA)
    sides = rates_file(by=["file", "side"], metadata=METADATA, metadata_key="Speech").set_index("file")[
        "side"
    ]
    assert (sides["texts/0.txt"], sides["texts/11.txt"]) == ("B", "A")


def test_metadata_matches_names_as_people_write_them():
    names = ["a.txt", "2019\\b.txt", "2020/b.txt", "c", "/home/me/texts/d.txt", "caf\u00e9.txt"]
    files = ["texts/a.txt", "x/2019/b.txt", "x/2020/b.txt", "texts/c.txt", "texts/d.txt", "cafe\u0301.txt"]
    metadata, messages = pd.DataFrame({"number": list("123456"), "Speech": names}), []
    about = join_metadata(metadata, [*files, "x/2021/b.txt"], say=messages.append)
    assert about["number"].tolist() == [*"123456", ""]
    assert "column 'Speech' names 6 of the 7" in messages[0] and messages[1].endswith(": x/2021/b.txt")
    with pytest.raises(IfonlyError, match=r"rows 0, 1 all name a\.txt"):
        join_metadata(pd.DataFrame({"file": ["a.txt", "a.txt"], "party": ["L", "R"]}), ["a.txt"])
    with pytest.raises(IfonlyError, match="No column of the metadata names any"):
        join_metadata(metadata, ["z.txt"])


def test_a_name_matches_in_any_case_but_its_own_spelling_wins():
    metadata = pd.DataFrame({"file": ["SPEECH.TXT", "a.txt", "A.txt"], "party": [*"LMR"]})
    assert join_metadata(metadata, ["x/speech.txt", "A.txt", "a.txt"])["party"].tolist() == [*"LRM"]
