"""Run an ifonly command on a new cluster of two nodes, and kill the first worker that gets a batch.

Each worker leaves a file with its node and its process in the working directory.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from ifonly import cli
from ifonly.corpus.findings import cluster

FOLDER = Path.cwd()
NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000}


class MortalWorker:
    def __init__(self, *arguments):
        self.worker = cluster._Worker(*arguments)  # In a worker's process, this is still the real one.
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
        (FOLDER / f"worker {ray.get_runtime_context().get_node_id()} {os.getpid()}").touch()

    def __call__(self, row):
        with suppress(FileExistsError):
            with (FOLDER / "killed").open("x") as note:
                note.write(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return self.worker(row)


if __name__ == "__main__":
    cluster._Worker = MortalWorker
    nodes = Cluster()
    try:
        with cluster.without_api_server():
            nodes.add_node(**NODE, include_dashboard=False, no_monitor=True)
        nodes.add_node(**NODE)
        assert nodes.address.startswith("127.0.0.1:")
        sys.argv += ["--ray", nodes.address]
        cli.main()
    finally:
        nodes.shutdown()
