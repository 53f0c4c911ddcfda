"""The hardware, the library versions and the commit that a run records."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from ifonly import places

_LIBRARIES = (
    *("ifonly", "torch", "transformers", "accelerate", "spacy", "gensim"),
    *("scikit-learn", "imbalanced-learn", "numpy", "pandas"),
)


def libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def commit() -> str:
    """Name the checkout's commit, with "+edits" if the code differs from it. Outside git it is empty."""
    head = ask_git("rev-parse", "HEAD")
    return f"{head}+edits" if head and ask_git("status", "--porcelain", "src", "notebooks") else head


def ask_git(*arguments: str) -> str:
    """Return what git prints about the checkout, or nothing if it cannot answer."""
    root = places.checkout()
    if root and (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
            return subprocess.check_output(command, stderr=subprocess.DEVNULL).decode().strip()
    return ""


def cores() -> int:
    """Count the physical cores that this process may use. OMP_NUM_THREADS overrides that, as for torch."""
    import joblib  # It knows a container's limits, and is slow to import.

    threads = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(threads)) if threads.isdecimal() else joblib.cpu_count(only_physical_cores=True)


def default_jobs(gpus: Sequence[str], gigabytes: float) -> int:
    """Run one job on each GPU. Without one, run as many as the cores and the free memory allow."""
    return len(gpus) or max(1, min(cores(), int(psutil.virtual_memory().available / 1e9 / gigabytes)))


def hardware() -> str:
    described = f"{cores()} {'core' if cores() == 1 else 'cores'} of {_processor()}"
    # Only a run that loaded the training code used a device; asking otherwise would load torch.
    device = sys.modules.get("ifonly.models.device")
    return f"{described}; {device.describe_device()}" if device else described


def _processor() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if platform.system() == "Darwin":
            return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1].strip()
    return platform.machine()


def nvidia_gpus() -> list[str]:
    """List the GPUs that runs may use, as CUDA_VISIBLE_DEVICES names them. Asking torch would load it."""
    if os.environ.get("IFONLY_DEVICE", "cuda") not in ("cuda", ""):
        return []
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return re.findall(r"^GPU (\d+):", listing.stdout, re.MULTILINE)
    return [name.strip() for name in visible.split(",") if name.strip() not in ("", "-1")]


def why_gpu_is_unused() -> str:
    """Say why torch cannot use the GPU, or return "". Asking in this process would keep GPU memory in use."""
    code = "from ifonly.models.device import why_gpu_is_unused; print(why_gpu_is_unused())"
    return subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout.strip()
