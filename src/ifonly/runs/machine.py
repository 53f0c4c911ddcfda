"""The hardware and the library versions that a run records."""

import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

_LIBRARIES = (
    *("ifonly", "torch", "transformers", "accelerate", "spacy"),
    *("scikit-learn", "imbalanced-learn", "numpy", "pandas"),
)


def libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def hardware() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    described = f"{cores} cores of {_processor()}"
    # Only a run that loaded the training code used a device; asking otherwise would load torch.
    device = sys.modules.get("ifonly.training.device")
    return f"{described}; {device.describe()}" if device else described


def _processor() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if platform.system() == "Darwin":
            return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1].strip()
    return platform.machine()
