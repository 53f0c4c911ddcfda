"""Find counterfactual statements and mark their antecedent and consequent (SemEval-2020 Task 5)."""

import os
import warnings
from typing import TYPE_CHECKING, Any

from ifonly.openmp import limit_spinning

if TYPE_CHECKING:
    from ifonly.inference.finder import load as load

__version__ = "0.1.0"

limit_spinning()

# ONNX Runtime would otherwise report its use to Microsoft. It reads this when it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Importing transformers in Jupyter would otherwise open each notebook with a warning about widgets.
warnings.filterwarnings("ignore", message="IProgress not found")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `import ifonly` stays fast.
    if name == "load":
        from ifonly.inference.finder import load

        return load
    raise AttributeError(f"module 'ifonly' has no attribute {name!r}")
