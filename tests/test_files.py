"""What a killed writer leaves is cleared away, and nothing else is."""

import os

from ifonly import files
from ifonly.runs.outputs import Outputs


def test_a_sweep_leaves_the_hidden_files_of_others(tmp_path):
    theirs = {".notes.partial", ".notes.previous"}
    for name in (*theirs, ".0123456789ab.partial"):
        (tmp_path / name).write_text("text")
    files.sweep(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == theirs


def test_a_command_spares_what_a_notebook_in_jupyter_is_saving(tmp_path):
    outputs = Outputs.of(out=tmp_path)
    (abandoned := outputs.runs / ".0123456789ab.partial").mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    run, checkpoint = outputs.runs / "mine", outputs.unfinished / "step.pt"
    outputs.unfinished.mkdir()
    with files.staged_folder(run) as run_draft, files.staged_file(checkpoint) as checkpoint_draft:
        (run_draft / "dev.csv").write_text("predictions")
        checkpoint_draft.write_text("weights")
        with outputs.locked():
            assert not abandoned.exists()
    assert ((run / "dev.csv").read_text(), checkpoint.read_text()) == ("predictions", "weights")
