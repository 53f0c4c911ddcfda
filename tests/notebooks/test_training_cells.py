"""The cell that trains builds its own model and examples, so a reader can run again from it."""

import pytest

from ifonly import places
from ifonly.runs.notebooks import read_notebook

ENCODER = {"frozen_layers": 1, "batch_size": 64}
FEW_NEGATIVES = {"negatives": [10, 5, 5]}
WORD_VECTORS = {"vectors": "trained", "batch_size": 64}
NOTEBOOKS = {
    "00_starter": {"negatives_per_positive": 1},
    "03_cnn_word_vectors": WORD_VECTORS | {"filters": 2, "imbalance": "undersample"},
    "04_transformer": ENCODER | FEW_NEGATIVES | {"borrowed_positives": 5, "weighted_loss": True},
    "05_discourse_bilstm": WORD_VECTORS | FEW_NEGATIVES | {"hidden_size": 2},
    "07_spans_ner": ENCODER | {"curve_points": 0},
    "08_spans_crf": WORD_VECTORS | {"hidden_size": 8, "learning_rate": 0.05},
    "09_spans_qa": ENCODER,
    "14_joint": ENCODER | FEW_NEGATIVES | {"lora_rank": 0},
}


def run_cells(notebook, parameters):
    """Run the cells that compute, and return the very namespace that their functions read."""
    variables = notebook.defaults | {"data_dir": "sample"} | parameters
    for cell in notebook.code:
        if cell.computes:
            exec(cell.source, variables)
    return variables


def cells_from_the_training(notebook):
    sources = [cell.source for cell in notebook.code if cell.computes]
    [start] = [
        at for at, source in enumerate(sources) if "training.train(" in source or "backward()" in source
    ]
    return sources[start:]


def dev_predictions(variables):
    return [folder.predictions("dev").to_csv() for folder in variables["saved"].per_subtask()]


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_running_again_from_the_training_cell_equals_a_fresh_run(name, tiny_backbone, tmp_path, monkeypatch):
    notebook = read_notebook(places.notebooks_dir() / f"{name}.ipynb")
    parameters = NOTEBOOKS[name] | {"epochs": 1}
    if notebook.defaults.get("backbone"):
        parameters["backbone"] = str(tiny_backbone())
    changes = {"epochs": 2, "seed": 1}

    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "again"))
    variables = run_cells(notebook, parameters)
    first = dev_predictions(variables)
    variables.update(changes)
    for source in cells_from_the_training(notebook):
        exec(source, variables)
    again = dev_predictions(variables)

    monkeypatch.setenv("IFONLY_OUT", str(tmp_path / "fresh"))
    fresh = dev_predictions(run_cells(notebook, parameters | changes))
    assert again == fresh
    assert again != first
