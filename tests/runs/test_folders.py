"""A run folder is whole, or it is reported as damaged."""

import json

import pytest
from helpers.in_process_runs import outputs, run

from ifonly.errors import IfonlyError
from ifonly.runs.folders import RunFolder, find_whole_run


def is_submitted(finished, name):
    own = outputs(finished).runs / name / "subtask1.zip"
    return outputs(finished).submission(1).read_bytes() == own.read_bytes()


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("test.csv", lambda content: content.replace(b",1,", b",0,")),
        ("test.csv", lambda content: content[:100]),
        ("test.csv", lambda content: b""),
        ("dev.csv", lambda content: b"\xff" + content),
        ("subtask1.zip", lambda content: content[:100]),
        ("run.json", lambda content: content.replace(b'"f1"', b'"f2"')),
        ("weights/encoder/model.safetensors", lambda content: content[:2]),
        ("weights/encoder/model.safetensors", None),
    ],
)
def test_a_damaged_run_is_named_never_submitted_and_made_again(finished, file, change):
    path = outputs(finished).runs / "strong" / file
    good, good_zip = path.read_bytes(), outputs(finished).submission(1).read_bytes()
    path.write_bytes(change(good)) if change else path.unlink()
    assert "strong is damaged" in run(finished, "--only", "weak")
    assert is_submitted(finished, "weak")
    screen = run(finished)
    assert "strong is damaged" in screen and "strong: done" in screen
    assert outputs(finished).submission(1).read_bytes() == good_zip


def test_every_field_of_the_record_is_typed_and_needed(finished):
    path = outputs(finished).runs / "strong"
    record = json.loads((path / "run.json").read_text())

    def opened(content):
        (path / "run.json").write_text(json.dumps(content))
        return find_whole_run(path)

    for field in record:
        assert opened(record | {field: [[]]}) is None, field
        assert opened({name: record[name] for name in record if name != field}) is None, field


def test_a_run_from_a_newer_ifonly_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(IfonlyError, match="Upgrade ifonly"):
        RunFolder.open(tmp_path)
