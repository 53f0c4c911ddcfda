import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_threads_follow_the_affinity():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "os.environ['OMP_NUM_THREADS'] = '';"
        "from ifonly.inference.graphs import core_count; print(core_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
