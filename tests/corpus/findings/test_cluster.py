"""`ifonly predict --ray`, on two nodes that the test starts on loopback."""

import importlib.util
import os
import subprocess
import sys
import tempfile

import pytest
from helpers import paths
from helpers.commands import in_process

from ifonly.corpus.findings.cluster import ON_THIS_MACHINE

TESTS = paths.TESTS
MODEL = TESTS / "released" / "model"


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason='needs the extra: pip install "ray[data]"')
def test_two_nodes_give_the_same_output_though_a_worker_is_killed(tmp_path):
    (tmp_path / "texts").mkdir()
    for file in range(4):
        lines = (f"If we had left on day {day} of year {file}, we would have won.\n" for day in range(50))
        (tmp_path / "texts" / f"{file}.txt").write_text("".join(lines))
    arguments = ["predict", tmp_path / "texts", "--model", MODEL]
    # Ray's sockets need a short path. It has a process of its own, so that nothing of it outlives the test.
    with tempfile.TemporaryDirectory() as home:
        result = subprocess.run(
            [sys.executable, TESTS / "helpers" / "two_nodes.py", *arguments, "-o", "found.csv"],
            cwd=tmp_path,
            env=os.environ | ON_THIS_MACHINE | {"HOME": home, "RAY_TMPDIR": home},
            capture_output=True,
            text=True,
            timeout=400,
        )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "found.csv").read_bytes().decode() == in_process(*arguments).stdout
    killed = (tmp_path / "killed").read_text()
    workers = {tuple(path.name.split()[1:]) for path in tmp_path.glob("worker *")}
    assert len({node for node, _ in workers}) == 2
    assert len(workers) == 3 and killed in {process for _, process in workers}


def test_without_ray_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setitem(sys.modules, "ray.data", None)
    result = in_process("predict", "--model", MODEL, "--ray", "127.0.0.1:1", input=b"Text.")
    assert result.returncode == 2 and 'pip install "ray[data]"' in result.stderr
