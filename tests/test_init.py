import os
import subprocess
import sys


def test_importing_ifonly_turns_the_telemetry_of_onnx_runtime_off():
    script = "import os, ifonly; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"1"
