"""Keep each adapter, assembled with its backbone, in the cache."""

import hashlib
import sys
from pathlib import Path

from ifonly import places
from ifonly.files import staged_folder, sweep
from ifonly.inference.parts import ADAPTER, read_head_record

# An adapter's graph cannot point at its weights yet, since those exist only once it is assembled.
UNBOUND_GRAPH = "unbound.onnx"


def assemble_if_needed(part: Path) -> Path:
    """Return the folder to predict from: `part` itself or, for an adapter, a copy assembled on first use."""
    if not (part / UNBOUND_GRAPH).is_file():
        return part
    target = places.cache_dir() / "models" / _content_hash(part) / "assembled"
    if not target.is_dir():
        # Both are slow to import, and needed once.
        from filelock import FileLock

        from ifonly.inference.assembly import assemble

        backbone = read_head_record(part).get("backbone", {}).get("name")
        print(f"First use: fetching {backbone}, and assembling the model in the cache.", file=sys.stderr)
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(".lock")):
            sweep(target.parent)
            if not target.is_dir():  # another process may have made it while we waited
                with staged_folder(target) as draft:
                    assemble(part, part / UNBOUND_GRAPH, draft)
    return target


def _content_hash(part: Path) -> str:
    hashed = hashlib.sha256()
    for path in sorted([*part.glob("head.*"), *part.glob(f"{ADAPTER}/adapter_*"), part / UNBOUND_GRAPH]):
        hashed.update(path.read_bytes())
    return hashed.hexdigest()[:16]
