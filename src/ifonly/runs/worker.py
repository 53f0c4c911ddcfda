"""Execute one notebook with papermill. The runner starts this as a process of its own for each run."""

import json
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError

from ifonly import errors
from ifonly.runs.execution import ERROR_FILE, JOB_FILE, kill_children


def main(scratch: Path) -> int:
    job = json.loads((scratch / JOB_FILE).read_bytes())
    threading.Thread(target=_end_with_runner, args=(job["runner"], scratch), daemon=True).start()
    _use_this_python_as_kernel(scratch)
    try:
        papermill.execute_notebook(
            job["notebook"], job["executed"], job["parameters"], kernel_name="python3", progress_bar=False
        )
    except papermill.PapermillExecutionError as error:
        cause = _in_a_cell(error.ename, error.evalue)
    except DeadKernelError:
        cause = f"The kernel died, most likely for lack of memory. {errors.NO_MEMORY}"
    except OSError as error:  # papermill saves the notebook after every cell
        cause = errors.explained(error) or ""
    else:
        return 0
    (scratch / ERROR_FILE).write_text(cause, encoding="utf-8")
    return 1


def _in_a_cell(kind: str, message: str) -> str:
    if isinstance(getattr(errors, kind, None), type):  # one of ours, which says it all
        return message
    advice = errors.remedy(f"{kind}: {message}")
    return f"{advice} The cause: {message or kind}" if advice else f"{kind}: {message}"


def _end_with_runner(runner: int, scratch: Path) -> None:
    """A runner that is killed outright cannot stop its kernel, which would train on unseen."""
    while os.getppid() == runner:
        time.sleep(0.2)
    kill_children(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def _use_this_python_as_kernel(scratch: Path) -> None:
    """The user's own `python3` kernel may belong to another environment, so put ours first."""
    spec = {"argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]}
    folder = scratch / "kernels" / "python3"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec | {"display_name": "Python 3", "language": "python"}))
    os.environ["JUPYTER_PATH"] = str(scratch)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
