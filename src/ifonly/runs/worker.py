"""Execute one notebook with papermill. The runner starts this as a process of its own for each run."""

import json
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ifonly import errors
from ifonly.runs.execution import ERROR_FILE, JOB_FILE, kill_children

# jsonschema and papermill would spend seconds of every run on importing these. The kernel still has them.
_UNUSED_EXTRAS = ("rfc3987_syntax", "pyarrow")
# At its default of collecting garbage every 700 objects, Python takes seconds longer to import torch.
_START_KERNEL = (
    "import gc; gc.set_threshold(20_000); "
    "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
)


def main(scratch: Path) -> int:
    for name in _UNUSED_EXTRAS:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    import papermill
    from nbclient.exceptions import DeadKernelError

    job = json.loads((scratch / JOB_FILE).read_bytes())
    threading.Thread(target=_end_with_runner, args=(job["runner"], scratch), daemon=True).start()
    _use_this_python_as_kernel(scratch)
    # papermill takes its paths for format strings.
    source, target = (job[key].replace("{", "{{").replace("}", "}}") for key in ("notebook", "executed"))
    try:
        papermill.execute_notebook(
            source, target, job["parameters"], kernel_name="python3", progress_bar=False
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
    wait_for_end_of(runner)
    kill_children(os.getpid())
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(1)


def wait_for_end_of(pid: int) -> None:
    """The process need not be our parent: on Windows, a virtual environment's launcher stands between."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)


def _use_this_python_as_kernel(scratch: Path) -> None:
    """The user's own `python3` kernel may belong to another environment, so put ours first."""
    spec = {"argv": [sys.executable, "-P", "-c", _START_KERNEL, "-f", "{connection_file}"]}
    folder = scratch / "kernels" / "python3"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec | {"display_name": "Python 3", "language": "python"}))
    os.environ["JUPYTER_PATH"] = str(scratch)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
