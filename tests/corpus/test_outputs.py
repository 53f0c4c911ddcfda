from pathlib import Path

import pytest
from helpers.predicting import NO, YES, everything, predict, write

from ifonly import files
from ifonly.corpus.findings import journal

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions(asked, mode):
    write("found.csv", "earlier")
    Path("found.csv").chmod(mode)
    Path("link.csv").symlink_to("found.csv")
    assert predict("-o", "link.csv", "--force", input=YES.encode()).returncode == 0
    assert YES in Path("found.csv").read_text() and Path("found.csv").stat().st_mode & 0o777 == mode
    files.write_whole(Path("found.csv"), "later")
    assert Path("found.csv").read_text() == "later" and Path("found.csv").stat().st_mode & 0o777 == mode


def test_only_untouched_findings_are_replaced(asked):
    write("1.txt", NO)
    write("2.txt", YES)
    assert [predict(name, "-o", "found.csv").returncode for name in ("1.txt", "2.txt")] == [0, 0]
    write("found.csv", Path("found.csv").read_text().replace(",1,0.9", ",0,0.9"))
    before = {name: Path(name).read_bytes() for name in everything()}
    asked.clear()
    for output in ("found.csv", "1.txt"):
        result = predict("--output", output, "2.txt")
        assert result.returncode == 2 and "--force" in result.stderr
    assert not asked and {name: Path(name).read_bytes() for name in everything()} == before
    assert (
        predict("1.txt", "-o", "found.csv", "--force").returncode == 0 and NO in Path("found.csv").read_text()
    )


def test_labels_typed_during_a_job_are_kept_and_so_is_the_work(asked, monkeypatch):
    write("a.txt", YES)
    predict("a.txt", "-o", "found.csv")
    with monkeypatch.context() as patch:
        patch.setattr(
            journal,
            "predict_as_json",
            lambda *_: write("found.csv", "labels") or "[[true, 0.9, -1, -1, -1, -1]]",
        )
        result = predict("a.txt", "-o", "found.csv")
    assert result.returncode == 2 and Path("found.csv").read_text() == "labels"
    assert YES in Path("found.csv.unfinished/draft.csv").read_text()
