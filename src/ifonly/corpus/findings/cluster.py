"""Predict the batches of `ifonly predict` on a Ray cluster. Reading and writing stay with the command."""

import json
import logging
import os
import pickle
import signal
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from itertools import islice
from typing import Any
from unittest import mock

from ifonly.corpus.findings.journal import Batch, Predictor, predict_as_json
from ifonly.errors import IfonlyError
from ifonly.inference.finder import Finder

# The second setting binds Ray to loopback, on any system. Ray reads both when it is imported.
ON_THIS_MACHINE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray Data takes no generator, so it gets this many batches for each core at a time. That bounds the memory.
_BATCHES_PER_CORE = 32


def without_api_server() -> AbstractContextManager[Any]:
    """Keep a new head node from starting the process behind its dashboard.

    Ray starts it even with the dashboard and the usage statistics off, and it then calls the metadata
    addresses of three cloud providers. Ray has no setting against that.
    """
    return mock.patch("ray._private.node.Node.start_api_server")


@contextmanager
def connect(address: str) -> Iterator[Predictor]:
    """Join the cluster at `address`, or start one for "local". Yield a replacement for `predict_batches`."""
    if address == "local":
        os.environ.update(ON_THIS_MACHINE)
    try:
        import ray.data
    except ImportError:
        raise IfonlyError('--ray needs Ray. Install it with: pip install "ray[data]"') from None
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        with without_api_server() if address == "local" else nullcontext():
            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise IfonlyError(f"Cannot use the Ray cluster at {address}: {error}") from None
    with suppress(ValueError):  # Only the main thread may set a handler.
        signal.signal(signal.SIGTERM, on_termination)  # Ray's handler would not say where the work is.
    try:
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield _predict_batches
    except ray.exceptions.RayError as error:
        raise IfonlyError(f"The Ray cluster at {address} failed: {error}") from None
    finally:
        ray.shutdown()


def _predict_batches(finder: Finder, spans: bool, batches: Iterable[Batch]) -> Iterator[tuple[Batch, str]]:
    import ray.data

    cores = max(1, int(ray.cluster_resources().get("CPU", 0)))
    remaining = iter(batches)
    while chunk := list(islice(remaining, cores * _BATCHES_PER_CORE)):
        # As JSON, the sentences pass through Arrow unchanged, even with half a surrogate pair in them.
        rows = [{"sentences": json.dumps(batch.sentences)} for batch in chunk if not batch.saved]
        replies: Iterable[dict[str, str]] = []
        if rows:
            workers = min(cores, len(rows))
            predicted = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                _Worker,
                fn_constructor_args=(pickle.dumps(finder), finder.identity, spans),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers, initial_size=workers),
                num_cpus=1,
            )
            replies = predicted.iter_rows()
        in_order = iter(replies)
        for batch in chunk:
            reply = {"predictions": batch.saved} if batch.saved else next(in_order)
            if not reply["predictions"]:
                raise IfonlyError(f"On a Ray worker: {reply['error']}")
            yield batch, reply["predictions"]


class _Worker:
    """Each worker opens its own Finder. If one dies, Ray starts another and gives it the lost batches."""

    def __init__(self, pickled_finder: bytes, identity: str, spans: bool) -> None:
        # Ray shows a node's GPUs to workers that ask for none, and all would crowd onto the first.
        os.environ.update(CUDA_VISIBLE_DEVICES="", IFONLY_DEVICE="cpu")
        self._pickled_finder, self._identity, self._spans = pickled_finder, identity, spans

    @cached_property
    def _finder(self) -> Finder:
        finder = pickle.loads(self._pickled_finder)
        if finder.identity != self._identity:
            raise IfonlyError(f"{finder.folder} holds another model there, or ifonly is another version.")
        return finder

    def __call__(self, row: dict[str, str]) -> dict[str, str]:
        try:
            return {
                "predictions": predict_as_json(self._finder, json.loads(row["sentences"]), self._spans),
                "error": "",
            }
        except IfonlyError as error:  # If it were raised, Ray would bury the message in a traceback.
            return {"predictions": "", "error": str(error)}
