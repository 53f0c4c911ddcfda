"""Notebooks as a reader runs them in Jupyter."""

import re

import nbclient
import nbformat
import pytest

from ifonly import places
from ifonly.runs.outputs import Outputs
from ifonly.task.submissions import score_files

pytestmark = pytest.mark.notebooks


def by_hand(name, folder, *edits):
    """For each of `edits`, change the parameters cell and run all. As in Jupyter, the kernel stays."""
    notebook = nbformat.read(places.notebooks_dir() / f"{name}.ipynb", as_version=4)
    parameters = next(cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    client = nbclient.NotebookClient(notebook)
    with client.setup_kernel(cwd=str(folder)):
        for values in edits:
            for key, value in {"data_dir": "sample", **values}.items():
                parameters.source = re.sub(rf"(?m)^{key} = .*$", f"{key} = {value!r}", parameters.source)
            nbformat.write(notebook, folder / f"{name}.ipynb")
            for position, cell in enumerate(notebook.cells):
                client.execute_cell(cell, position)


def test_two_backbones_by_hand_then_the_ensemble_give_a_zip(tmp_path, monkeypatch, tiny_backbone):
    monkeypatch.setenv("IFONLY_OUT", str(tmp_path))
    with pytest.raises(nbclient.exceptions.CellExecutionError, match=r"run 04_transformer\.ipynb first"):
        by_hand("06_ensemble", tmp_path, {})
    recipe = {"frozen_layers": 0, "learning_rate": 3e-3, "head": "mean"}
    edits = [recipe | {"backbone": str(tiny_backbone(family))} for family in ("roberta", "bert")]
    by_hand("04_transformer", tmp_path, *edits)
    by_hand("06_ensemble", tmp_path, {"tolerance": 1.0})
    *members, vote = Outputs(tmp_path / "interactive").folders()
    assert [member.name.split("+")[1] for member in members] == ["backbone=bert", "backbone=roberta"]
    assert vote.record.choices["members"] == [member.name for member in members]
    assert score_files(places.SAMPLE, vote.submission).scores["f1"] > 0.7
