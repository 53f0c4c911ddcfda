"""Find spaCy's English pipeline, and install it if it is missing."""

import importlib
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import staged_folder

NAME = "en_core_web_sm"
VERSION = "3.8.0"
CONDA_CLIENTS = ("micromamba", "mamba", "conda")


def ensure_model() -> str:
    """Return what to pass to `spacy.load`: the installed package, or a copy from conda-forge in the cache."""
    copy = _copy_in_cache()
    if _is_installed():
        return NAME
    if copy.is_dir():
        return str(copy)
    print(f"Installing spaCy's {NAME} ...", flush=True)
    failures = [_failure_of("spacy download", [sys.executable, "-m", "spacy", "download", NAME])]
    if _is_installed():
        return NAME
    for client in filter(shutil.which, CONDA_CLIENTS):
        failures.append(_copy_from_conda_forge(client, copy))
        if copy.is_dir():
            return str(copy)
    raise IfonlyError(
        f"Could not install spaCy's {NAME}.\n" + "\n".join(failures) + "\n"
        f"Run `python -m spacy download {NAME}` where GitHub can be reached, "
        f"or put one of {', '.join(CONDA_CLIENTS)} on the PATH."
    )


def installed_version() -> str:
    """Read the version of the model that `ensure_model` would give. It is empty if there is none yet."""
    package = importlib.util.find_spec(NAME)
    folder = Path(package.origin).parent if package and package.origin else _copy_in_cache()
    with suppress(OSError, ValueError, KeyError):
        return json.loads((folder / "meta.json").read_bytes())["version"]
    return ""


def _copy_in_cache() -> Path:
    return places.cache_dir() / f"{NAME}-{VERSION}"


def _is_installed() -> bool:
    importlib.invalidate_caches()
    return importlib.util.find_spec(NAME) is not None


def _copy_from_conda_forge(client: str, target: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "model")
        options = ["-y", "-p", str(prefix), "--no-deps", "--override-channels", "-c", "conda-forge"]
        failure = _failure_of(client, [client, "create", *options, f"spacy-model-{NAME}={VERSION}"])
        # Clients differ in where they put a package when the environment has no Python.
        if found := next(prefix.glob(f"**/{NAME}-{VERSION}/config.cfg"), None):
            with staged_folder(target) as draft:
                shutil.copytree(found.parent, draft, dirs_exist_ok=True)
    return failure


def _failure_of(label: str, command: list[str]) -> str:
    """Run `command`, and return its last line of output, to show if the model is still missing."""
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    except subprocess.TimeoutExpired:
        return f"  {label}: no answer in 10 minutes"
    lines = (result.stdout + result.stderr).strip().splitlines() or [f"exit status {result.returncode}"]
    return f"  {label}: {lines[-1][:200]}"


if __name__ == "__main__":
    try:
        ensure_model()
    except IfonlyError as error:
        sys.exit(str(error))
