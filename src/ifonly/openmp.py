"""Make OpenMP's threads sleep while they wait for work, instead of spinning.

A spinning thread keeps a core from the thread that it waits for. On a machine that is doing anything else,
that makes torch up to twelve times slower.
"""

import ctypes
import os
import sys
import threading

# GNU's OpenMP, which torch uses on Linux, spins this often first. A short spin avoids the cost of waking a
# thread between two operations. Other implementations read only the policy.
_SETTINGS = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}


def limit_spinning() -> None:
    """Apply the settings to this process and its children, unless the user has chosen how threads wait."""
    if any(os.environ.get(name) for name in (*_SETTINGS, "KMP_BLOCKTIME")):
        return
    os.environ.update(_SETTINGS)
    # OpenMP reads the environment once, when torch loads it.
    if "torch" in sys.modules and sys.platform == "linux" and hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        threading.Thread(target=_keep_idle_threads, daemon=True).start()


def _keep_idle_threads() -> None:
    """Start more OpenMP threads than there are cores, and leave them asleep.

    GNU's OpenMP then spins only 100 times in every thread: see GOMP_SPINCOUNT in its manual.
    """
    process = ctypes.CDLL(None)
    process.GOMP_parallel(process.getpid, None, (os.cpu_count() or 1) + 1, 0)  # getpid is a harmless task
    threading.Event().wait()  # OpenMP would end those threads together with this one.
