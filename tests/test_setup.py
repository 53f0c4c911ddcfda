"""run_all.sh, with a stand-in for Python that records what it is asked to do."""

import os
import shutil
import subprocess

import pytest

from ifonly import places

FAKE_PYTHON = """#!/bin/sh
echo "$*" >> "$CALLS"
case "$*" in
  "-m venv"*) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" && cp "$0" "$4/bin/pip" ;;
  *"import ifonly"*) exit 1 ;;
  *"ifonly run"*) echo "$IFONLY_FAREWELL"; exit "${RUN_STATUS:-0}" ;;
esac
"""


@pytest.fixture
def run_all(tmp_path):
    checkout, tools = tmp_path / "a checkout", tmp_path / "tools"
    shutil.copytree(places.home() / "scripts", checkout / "scripts")
    for name in ("run_all.sh", "requirements.txt", "pyproject.toml"):
        shutil.copy(places.home() / name, checkout)
    tools.mkdir()
    fakes = {
        "python3": FAKE_PYTHON,
        "uname": '#!/bin/sh\n[ "$1" = -m ] && echo "${PROCESSOR:-arm64}" || echo "$SYSTEM"\n',
        "sw_vers": '#!/bin/sh\necho "${MACOS:-14.0}"\n',
        "nvidia-smi": '#!/bin/sh\n[ "$GPU" ]\n',
    }
    for name, script in fakes.items():
        (tools / name).write_text(script)
        (tools / name).chmod(0o700)

    def call(*arguments, **variables):
        calls = tmp_path / "calls"
        calls.write_text("")
        environment = {"PATH": f"{tools}:{os.defpath}", "CALLS": str(calls), "SYSTEM": "Linux", **variables}
        command = [checkout / "run_all.sh", *arguments]
        result = subprocess.run(command, cwd=tools, env=environment, capture_output=True, text=True)
        return result, calls.read_text()

    call.checkout = checkout
    return call


def test_it_installs_once_and_again_when_the_requirements_change(run_all):
    result, calls = run_all("smoke", "--data", "my data")
    assert "requirements.txt" in calls
    assert calls.endswith("ifonly run smoke --data my data\n")
    assert "jupyter" in result.stdout and "ifonly predict" in result.stdout
    assert "pip install" not in run_all()[1]
    with (run_all.checkout / "requirements.txt").open("a") as file:
        file.write("six\n")
    assert "pip install" in run_all()[1]


@pytest.mark.parametrize(
    ("machine", "cpu_build"), [({}, True), ({"GPU": "yes"}, False), ({"SYSTEM": "Darwin"}, False)]
)
def test_only_linux_without_a_gpu_asks_for_the_cpu_build(run_all, machine, cpu_build):
    assert ("whl/cpu" in run_all(**machine)[1]) == cpu_build


@pytest.mark.parametrize("variable", ["COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE"])
def test_a_hosted_runtime_keeps_its_own_versions(run_all, variable):
    _, calls = run_all(**{variable: "set"})
    assert "scripts/host_install.py" in calls
    assert "venv" not in calls and "requirements.txt" not in calls


@pytest.mark.parametrize(
    ("mac", "is_refused"),
    [({}, False), ({"MACOS": "26.1"}, False), ({"MACOS": "13.6.1"}, True), ({"PROCESSOR": "x86_64"}, True)],
)
def test_a_mac_that_the_pins_do_not_fit_is_told_before_any_install(run_all, mac, is_refused):
    result, calls = run_all(SYSTEM="Darwin", **mac)
    assert result.returncode == (2 if is_refused else 0)
    assert ("Apple silicon and macOS 14" in result.stderr) == is_refused == ("pip install" not in calls)


def test_the_exit_status_is_the_runners(run_all):
    assert [run_all(RUN_STATUS=status)[0].returncode for status in "012"] == [0, 1, 2]


@pytest.mark.parametrize("forbidden", ["", "1"])
def test_the_libraries_are_compiled_ahead_only_if_python_will_not_keep_bytecode(run_all, forbidden):
    assert ("compileall" in run_all(PYTHONDONTWRITEBYTECODE=forbidden)[1]) == bool(forbidden)
