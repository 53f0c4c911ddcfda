"""19_inference, with a small profile on the sample."""

import pandas as pd
import pytest
from helpers.by_hand import run_by_hand
from helpers.in_process_runs import outputs, reference, run
from helpers.toy import write_profile

from ifonly.columns import OFFSETS

NAME = "19_inference"


@pytest.mark.notebooks
def test_restored_weights_make_both_zips(tiny_backbone, sample, tmp_path, monkeypatch):
    tiny = f"backbone = '{tiny_backbone('bert')}', frozen_layers = 1, epochs = 1, learning_rate = 3e-3"
    entry = f"notebook = '14_joint'\nparameters = {{ {tiny} }}"
    profile = write_profile(tmp_path, "weights_in_reference = true", joint=entry)
    run(tmp_path)
    assert reference("save", tmp_path).returncode == 0
    rows = sample.splits[2].test[::-2]
    rows.assign(sentenceID="new-" + rows["sentenceID"]).to_csv(tmp_path / "new.csv", index=False)

    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "fresh"))
    given = {"test_file_2": str(tmp_path / "new.csv"), "reference_dir": str(tmp_path / "reference")}
    run_by_hand(NAME, profile=profile, **given)

    labels, spans = (pd.read_csv(tmp_path / "fresh" / "submissions" / f"subtask{n}.zip") for n in (1, 2))
    detection, pointers = outputs(tmp_path).folder("joint").per_subtask()
    assert labels["pred_label"].eq(detection.predictions("test")["pred_label"]).mean() > 0.97
    assert spans["sentenceID"].tolist() == ("new-" + rows["sentenceID"]).tolist()
    is_same = spans[OFFSETS].to_numpy() == pointers.predictions("test")[OFFSETS].to_numpy()[::-2]
    assert is_same.all(axis=1).mean() >= 0.9  # Other batches round differently.


def test_a_missing_test_file_is_found_before_any_command_runs(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"typo\.csv"):
        run_by_hand(NAME, profile="no-such-profile", test_file_2=str(tmp_path / "typo.csv"))
    with pytest.raises(ValueError, match="Name a test file"):
        run_by_hand(NAME, profile="no-such-profile", test_file_1="", test_file_2="")


def test_a_command_that_fails_stops_the_notebook_and_shows_why(capsys):
    with pytest.raises(RuntimeError, match="`ifonly reference` failed"):
        run_by_hand(NAME, profile="no-such-profile")
    assert "no-such-profile" in capsys.readouterr().out
