import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import paths
from helpers.commands import ifonly
from helpers.predicting import MODEL, YES, predict, rows_in, write

from ifonly import places
from ifonly.corpus.table_files import write_table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_a_label_stays_in_its_sentence_but_is_not_read_or_marked(asked):
    write("a.txt", f"Q. Why?\nA. {YES}\nQ. And?\n")
    row = rows_in(predict("a.txt").stdout)[1]
    assert (row["speaker"], row["sentence"]) == ("A", f"A. {YES}")
    assert (row["antecedent"], row["antecedent_startid"]) == ("If", "3")


def test_every_format_is_read_without_the_libraries_of_training():
    import pyarrow.parquet

    shutil.copytree(paths.DOCUMENTS, "texts", ignore=shutil.ignore_patterns("locked.pdf"))
    for extension in ("csv", "jsonl", "xlsx"):
        write_table(Path(f"texts/a.{extension}"), ["text"], [[YES]])
    seen = pyarrow.array([1_000_000_001], pyarrow.timestamp("ns"))
    pyarrow.parquet.write_table(pyarrow.table({"text": [YES], "seen": seen}), "texts/a.parquet")
    write("texts/a.srt", f"1\n00:00:01,000 --> 00:00:02,000\n{YES}\n")
    write("texts/a.eml", f"From: ann@example.org\n\n{YES}\n")
    absent = [
        "pyarrow",
        "torch",
        "transformers",
        "pandas",
        "scipy",
        "sklearn",
        "matplotlib",
        "spacy",
        "IPython",
    ]
    for name in absent:
        write(f"absent/{name}.py", "raise ModuleNotFoundError(name=__name__)")
    path = os.pathsep.join(["absent", str(places.PACKAGE.parent)])
    result = ifonly(
        "predict", "texts", "--model", MODEL, "-o", "found.html", env=os.environ | {"PYTHONPATH": path}
    )
    assert result.returncode == 0 and "Files read: 12." in result.stderr, result.stderr


def test_the_threshold_and_the_encoding_are_used():
    write("a.txt", "Mr. Dvořák was here.".encode("cp1250"))
    low, high = (predict("a.txt", "--encoding", "cp1250", "--threshold", cut) for cut in ("0.001", "0.999"))
    assert [rows_in(result.stdout)[0]["is_counterfactual"] for result in (low, high)] == ["1", "0"]
    assert "Dvořák" in low.stdout and "Threshold: 0.001." in low.stderr
    assert all("between 0 and 1" in predict("a.txt", "--threshold", cut).stderr for cut in ("50", "nan"))


def test_warnings_are_plain_lines_that_name_their_file():
    write("texts/a.txt", "word " * 700)
    shutil.copy("texts/a.txt", "texts/c.txt")
    assert re.findall(r"(?m)^Warning: texts/(.)\.txt: .*one sentence", predict("texts").stderr) == ["a", "c"]


def test_files_and_rows_that_repeat_another_are_named(asked):
    first, second = (
        " ".join(f"The {shop} opens on day {day} of May." for day in range(9)) for shop in ("bank", "inn")
    )
    for name, text in {"a": first, "b": second, "c": f"Corrected copy. {first}"}.items():
        write(f"texts/{name}.txt", text)
    write("a.csv", f"text\n{first}\n{second}\n{second}\n")
    assert "nearly: 1." in (said := predict("texts").stderr) and "texts/c.txt repeats texts/a.txt" in said
    assert "row 4 repeats row 3" in predict("a.csv").stderr
    assert "repeat" not in predict("texts/a.txt", "texts/b.txt").stderr
