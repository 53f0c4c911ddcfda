"""Say which of the package's extras a command lacks, and how to install it."""

import shlex
import sys

# Every other command needs the extra "notebooks". `predict` needs torch only for a model with no ONNX file.
_EXTRA_OF_COMMAND = {
    **dict.fromkeys(["sample", "evaluate", "rates", "score"], "corpus"),
    **dict.fromkeys(["predict", "train", "accelerate", "export"], "train"),
}
_EXTRA_OF_LIBRARY = {"ray": "ray", "spacy": "notebooks", "torch": "train"}


def installation_advice(command: str, error: ModuleNotFoundError) -> str:
    library = (error.name or "a library").partition(".")[0]
    extra = _EXTRA_OF_COMMAND.get(command, "notebooks")
    if library == "submitit":
        extra = "slurm"
    elif extra != "notebooks":
        extra = _EXTRA_OF_LIBRARY.get(library, extra)
    # Since this Python has ifonly already, pip keeps that copy and adds only the extra's libraries.
    line = shlex.join([sys.executable, "-m", "pip", "install", f"ifonly[{extra}]"])
    return f"`ifonly {command}` needs {library} here, which a plain install leaves out. To add it:\n  {line}"
