"""Put the notebooks into the wheel without their outputs, which only readers of the repository need."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NotebooksWithoutOutputs(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._temporary = tempfile.TemporaryDirectory()
        if version == "editable":  # An editable install reads the repository's notebooks.
            return
        folder = Path(self._temporary.name) / "notebooks"
        shutil.copytree(Path(self.root) / "notebooks", folder, ignore=shutil.ignore_patterns(".*"))
        for path in folder.glob("*.ipynb"):
            notebook = json.loads(path.read_bytes())
            for cell in notebook["cells"]:
                if cell["cell_type"] == "code":
                    cell |= {"outputs": [], "execution_count": None}
            path.write_text(json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        build_data["force_include"][str(folder)] = "ifonly/notebooks"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._temporary.cleanup()
