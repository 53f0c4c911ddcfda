"""What a notebook's set-up cell does on Colab or Kaggle, once ifonly is installed."""

import os
import shutil
from pathlib import Path

from ifonly import places
from ifonly.runs.assignment import VARIABLE

DRIVE = Path("/content/drive")


def prepare(keep_on_drive: bool) -> None:
    """Say where outputs go, and whether there is a GPU. Elsewhere, or under the runner, do nothing."""
    is_colab, is_kaggle = "COLAB_RELEASE_TAG" in os.environ, "KAGGLE_KERNEL_RUN_TYPE" in os.environ
    if VARIABLE in os.environ or not (is_colab or is_kaggle):
        return
    # Kaggle's image is built on Colab's, so it has both variables.
    if is_kaggle:
        os.environ.setdefault("IFONLY_OUT", str(Path.cwd() / "outputs"))
        print(f"Outputs go to {places.outputs_dir()}. Save a version, or turn on Persistence, to keep them.")
    elif keep_on_drive and _mount():
        os.environ.setdefault("IFONLY_OUT", str(DRIVE / "MyDrive" / "ifonly-outputs"))
        print(f"Outputs go to {places.outputs_dir()}, where the next notebook finds them.")
    else:
        print(f"Outputs go to {places.outputs_dir()}, and end with this runtime: see keep_on_drive above.")
    if not shutil.which("nvidia-smi"):
        print("This runtime has no GPU, so training is slow. You can choose one in its settings.")


def _mount() -> bool:
    if not (DRIVE / "MyDrive").is_dir():
        try:
            from google.colab import drive

            drive.mount(str(DRIVE))
        except Exception as error:  # Declining Google's dialog raises one of several types of error.
            print(f"Google Drive was not mounted ({error}).")
    return (DRIVE / "MyDrive").is_dir()
