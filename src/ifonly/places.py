"""Say where ifonly's files and folders are, whatever the working directory."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
SAMPLE = PACKAGE / "task" / "sample"
SHIPPED = PACKAGE / "shipped"  # the trained models that come with the package, one folder each


def checkout() -> Path | None:
    """Return the repository's root, or None if ifonly was installed from a wheel."""
    root = PACKAGE.parents[1]
    return root if (root / "run_all.sh").is_file() else None


def home() -> Path:
    return checkout() or Path.cwd()


def notebooks_dir() -> Path:
    return (checkout() or PACKAGE) / "notebooks"


def inputs_dir() -> Path:
    return home() / "inputs"


def outputs_dir() -> Path:
    return _from_environment("IFONLY_OUT") or home() / "outputs"


def reference_dir() -> Path:
    return home() / "outputs" / "reference"


def cache_dir() -> Path:
    shared = _from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    return _from_environment("IFONLY_CACHE") or shared / "ifonly"


def shown(path: Path) -> str:
    """Format a path for a message: relative to the working directory, if it is inside it."""
    path = path.absolute()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
