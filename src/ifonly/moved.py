"""Keep the import paths of earlier releases working after a module or a name has moved."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path leads to its new one. A path is a module, or "module:name" for one name in it.
MOVED = {
    "ifonly.cli:Data": "ifonly.commands.options:Data",
    "ifonly.cli:Direction": "ifonly.commands.reference:Direction",
    "ifonly.cli:Only": "ifonly.commands.options:Only",
    "ifonly.cli:Out": "ifonly.commands.options:Out",
    "ifonly.cli:Sheet": "ifonly.commands.options:Sheet",
    "ifonly.cli:TextColumn": "ifonly.commands.options:TextColumn",
    "ifonly.data.columns:Span": "ifonly.data.columns:Bounds",
    "ifonly.data.own_columns": "ifonly.corpus.own_columns",
    "ifonly.data.own_labels": "ifonly.corpus.own_labels",
    "ifonly.inference.acceleration": "ifonly.fitting.acceleration",
    "ifonly.inference.command": "ifonly.corpus.prediction",
    "ifonly.inference.distillation": "ifonly.fitting.distillation",
    "ifonly.inference.documents": "ifonly.corpus.documents",
    "ifonly.inference.export": "ifonly.fitting.export",
    "ifonly.inference.fine_tuning": "ifonly.fitting.fine_tuning",
    "ifonly.inference.graphs": "ifonly.model.graphs",
    "ifonly.inference.model_card": "ifonly.model.card",
    "ifonly.inference.saved_model:FORMAT_VERSION": "ifonly.model.record:FORMAT_VERSION",
    "ifonly.inference.saved_model:Part": "ifonly.model.record:Part",
    "ifonly.inference.saved_model:RECORD": "ifonly.model.record:RECORD",
    "ifonly.inference.saved_model:SMALL_BACKBONE": "ifonly.model.record:SMALL_BACKBONE",
    "ifonly.inference.saved_model:SPEED_RECORD": "ifonly.model.record:SPEED_RECORD",
    "ifonly.inference.saved_model:SUBTASK_OF_PART": "ifonly.model.record:SUBTASK_OF_PART",
    "ifonly.inference.saved_model:default_model": "ifonly.model.record:default_model",
    "ifonly.inference.saved_model:write_model": "ifonly.model.record:write_model",
    "ifonly.inference.saved_model:write_speed_record": "ifonly.model.record:write_speed_record",
    "ifonly.inference.shortcuts": "ifonly.model.shortcuts",
    "ifonly.inference.writers": "ifonly.corpus.writers",
}


def names_moved_from(module: str) -> Callable[[str], Any]:
    """Make the `__getattr__` of a module that has lost some of its names."""

    def find(name: str) -> Any:
        if f"{module}:{name}" not in MOVED:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        new_module, new_name = MOVED[f"{module}:{name}"].split(":")
        return getattr(importlib.import_module(new_module), new_name)

    return find


class OldPathImporter:
    """Answers an import of an old path with the very module that now stands at the new one."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make its usual empty module, which `exec_module` replaces."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
