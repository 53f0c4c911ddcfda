"""Reach the classes and functions that a notebook defines, without running its training."""

import json
import sys
from functools import cache
from types import ModuleType

from ifonly import places


@cache
def definitions(notebook):
    """Run the notebook's cells that are tagged `parameters` or `definitions`, and return them as a module."""
    path = places.notebooks_dir() / f"{notebook}.ipynb"
    # Dataclasses and pickle look a class's module up by its name.
    module = sys.modules[f"notebook_{notebook}"] = ModuleType(f"notebook_{notebook}")
    for number, cell in enumerate(json.loads(path.read_bytes())["cells"]):
        if {"parameters", "definitions"} & set(cell["metadata"].get("tags", [])):
            exec(compile("".join(cell["source"]), f"{path.name}, cell {number}", "exec"), vars(module))
    return module
