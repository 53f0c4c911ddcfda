"""What the runner tells a notebook about the run that it is to make."""

import dataclasses
import json
import os
from dataclasses import dataclass, field
from typing import Any, Self

VARIABLE = "IFONLY_ASSIGNMENT"


@dataclass(frozen=True)
class Assignment:
    notebook: str  # the path of the notebook. The kernel runs a copy of it.
    folder: str
    started: float
    parameters: dict[str, Any] = field(default_factory=dict)  # as run.json will record them
    needs: dict[str, list[str]] = field(default_factory=dict)  # each need's other names in the profile
    profile_fields: dict[str, Any] = field(default_factory=dict)  # for run.json, such as `preferred`
    inputs: dict[str, Any] = field(default_factory=dict)  # the fields of inputs.json
    not_current: dict[str, str] = field(
        default_factory=dict
    )  # the outdated and damaged runs, with the reason
    data: str = ""
    new_test: tuple[str, int] | None = None  # under `ifonly submit`, the test file and its subtask
    original: str = ""  # for a new test file, the folder with the weights to load
    shared_folder: str = ""  # set if another run of the command has the same frozen layers

    def as_environment(self) -> dict[str, str]:
        # A notebook may lack the parameter `data_dir`, or call load_dataset() itself.
        data = {"IFONLY_DATA": self.data} if self.data else {}
        return {VARIABLE: json.dumps(dataclasses.asdict(self)), **data}

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return None in a notebook that the runner did not start."""
        text = os.environ.get(VARIABLE)
        return cls(**json.loads(text)) if text else None
