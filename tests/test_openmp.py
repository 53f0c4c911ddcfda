"""OpenMP's threads do not spin for long, whichever of torch and ifonly is imported first."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these settings are those of GNU's OpenMP")


def run_python(program, **variables):
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    return subprocess.run(
        [sys.executable, "-c", program], env=inherited | variables, capture_output=True, text=True, check=True
    )


def test_torch_gets_a_short_spin_count():
    assert "GOMP_SPINCOUNT = '1000'" in run_python("import ifonly, torch", OMP_DISPLAY_ENV="verbose").stderr


@pytest.mark.parametrize("chosen", [{"OMP_WAIT_POLICY": "ACTIVE"}, {"GOMP_SPINCOUNT": "5"}])
def test_the_users_own_setting_is_kept(chosen):
    program = "import ifonly, os; print({name: os.environ[name] for name in os.environ if 'OMP_' in name})"
    assert run_python(program, **chosen).stdout.strip() == str(chosen)


def test_after_torch_openmp_gets_more_threads_than_cores_which_shortens_its_spinning():
    program = """
import os, time, torch
before = len(os.listdir("/proc/self/task"))
import ifonly
for _ in range(600):
    if (added := len(os.listdir("/proc/self/task")) - before) > os.cpu_count():
        break
    time.sleep(0.05)
print(added - os.cpu_count(), torch.get_num_threads())
"""
    assert run_python(program, OMP_NUM_THREADS="1").stdout.split() == ["1", "1"]
