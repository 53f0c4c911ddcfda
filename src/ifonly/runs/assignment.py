"""What the runner tells a notebook about the run that it is."""

import dataclasses
import json
import os
from dataclasses import dataclass, field
from typing import Any, Self

VARIABLE = "IFONLY_ASSIGNMENT"


@dataclass(frozen=True)
class Assignment:
    notebook: str  # paths, as text
    folder: str
    fingerprint: str  # a report's; any other run works out its own
    started: float
    needs: list[str] = field(default_factory=list)  # names of folders beside `folder`
    record: dict[str, Any] = field(default_factory=dict)  # the fields of run.json that the runner knows
    left_out: dict[str, str] = field(default_factory=dict)  # for a report: the runs not to show, and why
    data: str = ""

    def as_environment(self) -> dict[str, str]:
        # A notebook may lack the parameter `data_dir`, or call load_dataset() itself.
        data = {"IFONLY_DATA": self.data} if self.data else {}
        return {VARIABLE: json.dumps(dataclasses.asdict(self)), **data}

    @classmethod
    def from_environment(cls) -> Self | None:
        """Return None in a notebook that the runner did not start."""
        text = os.environ.get(VARIABLE)
        return cls(**json.loads(text)) if text else None
