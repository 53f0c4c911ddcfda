"""What a killed writer leaves is cleared away, and nothing else is."""

from ifonly import files


def test_a_sweep_leaves_the_hidden_files_of_others(tmp_path):
    theirs = {".notes.partial", ".notes.previous"}
    for name in (*theirs, ".0123456789ab.partial"):
        (tmp_path / name).write_text("text")
    files.sweep(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == theirs
