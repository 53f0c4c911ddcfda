"""Run a real notebook's cells in this process, as a reader does by hand."""

from types import SimpleNamespace

from ifonly import places
from ifonly.runs.notebooks import read_notebook


def run_by_hand(name, **parameters):
    """Run the cells that compute, on the sample unless `data_dir` is given, and return their variables."""
    notebook = read_notebook(places.notebooks_dir() / f"{name}.ipynb")
    variables = notebook.defaults | {"data_dir": "sample"} | parameters
    for cell in notebook.code:
        if cell.computes:
            exec(cell.source, variables)
    return SimpleNamespace(**variables)
