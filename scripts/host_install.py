"""Install this copy of ifonly into a kernel on Colab or Kaggle. The notebooks' set-up cell runs it."""

import os
import site
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

copy = Path(__file__).resolve().parents[1]
source = ["-e", copy] if os.access(copy, os.W_OK) else [copy]  # a Kaggle dataset is read-only

# The runtime's torch matches its GPU and its torchvision, so pip must leave them as they are.
present = [name for name in ("torch", "torchvision", "torchaudio") if any(distributions(name=name))]
pins = [f"{name}=={version(name)}" for name in present]

pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
subprocess.run([*pip, *pins, *source], check=True)
site.main()  # finds the new package without a restart
