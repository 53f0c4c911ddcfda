"""Install this copy of ifonly on Colab or Kaggle, beside what the runtime has.

The notebooks' set-up cell runs it, and so does run_all.sh.
"""

import os
import site
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path

# The runtime's torch matches its GPU and its torchvision, and many of Google's libraries need its protobuf.
NOT_UPGRADED = ("torch", "torchvision", "torchaudio", "protobuf")

repository = Path(__file__).resolve().parents[1]
editable = ["-e"] if os.access(repository, os.W_OK) else []  # A Kaggle dataset is read-only.
extras = os.environ.get("IFONLY_EXTRAS", "notebooks")
pins = [f"{name}=={version(name)}" for name in NOT_UPGRADED if any(distributions(name=name))]

pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore"]
subprocess.run([*pip, *pins, *editable, f"{repository}[{extras}]"], check=True)
site.main()  # This finds the new package without a restart.
