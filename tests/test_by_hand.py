"""Notebooks as a reader runs them in Jupyter."""

import re

import nbclient
import nbformat
import pytest

from ifonly import places
from ifonly.evaluation.submissions import score_files
from ifonly.runs.outputs import Outputs

pytestmark = pytest.mark.notebooks


def by_hand(name, folder, **values):
    """Edit the parameters cell and run all, as in Jupyter."""
    notebook = nbformat.read(places.notebooks_dir() / f"{name}.ipynb", as_version=4)
    cell = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    for parameter, value in {"data_dir": "sample", **values}.items():
        cell.source = re.sub(rf"(?m)^{parameter} = .*$", f"{parameter} = {value!r}", cell.source)
    nbformat.write(notebook, folder / f"{name}.ipynb")
    nbclient.execute(notebook, cwd=str(folder))


def test_two_backbones_by_hand_then_the_ensemble_give_a_zip(tmp_path, monkeypatch, tiny_backbone):
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    with pytest.raises(nbclient.exceptions.CellExecutionError, match=r"run 04_transformer\.ipynb first"):
        by_hand("06_ensemble", tmp_path)
    for family in ("roberta", "bert"):
        backbone = str(tiny_backbone(family))
        by_hand(
            "04_transformer", tmp_path, backbone=backbone, frozen_layers=0, learning_rate=3e-3, head="mean"
        )
    by_hand("06_ensemble", tmp_path, tolerance=1.0)
    *members, vote = Outputs(tmp_path / "interactive").folders()
    assert [member.name.split("-")[1] for member in members] == ["bert", "roberta"]
    assert vote.record.choices["members"] == [member.name for member in members]
    assert score_files(places.SAMPLE, vote.submission).scores["f1"] > 0.7
