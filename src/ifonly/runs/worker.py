"""Execute one notebook with papermill. The runner starts this as a process of its own for each run."""

import json
import os
import sys
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError

from ifonly.runs.execution import ERROR_FILE, JOB_FILE


def main(scratch: Path) -> int:
    job = json.loads((scratch / JOB_FILE).read_bytes())
    _use_this_python_as_kernel(scratch)
    try:
        papermill.execute_notebook(
            job["notebook"], job["executed"], job["parameters"], kernel_name="python3", progress_bar=False
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == "IfonlyError" else f"{error.ename}: {error.evalue}"
    except DeadKernelError:
        cause = "The kernel died, most likely for lack of memory. Try a smaller batch_size or backbone."
    else:
        return 0
    (scratch / ERROR_FILE).write_text(cause, encoding="utf-8")
    return 1


def _use_this_python_as_kernel(scratch: Path) -> None:
    """The user's own `python3` kernel may belong to another environment, so put ours first."""
    spec = {"argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    folder = scratch / "kernels" / "python3"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec | {"display_name": "Python 3", "language": "python"}))
    os.environ["JUPYTER_PATH"] = str(scratch)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
