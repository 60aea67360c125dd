"""Per-clip work on the user's own Dask workers, which see the same files under the same paths.

It needs Dask 2025.4 or newer. A command waits up to an hour for the first worker. Give each
worker one thread, since it takes one clip at a time. The clips of a lost worker go to the
others. Results equal those of your own cores, apart from rounding, and go into the cache on your
own machine. The distances between all pairs in `calls`, the training of a single network and the
writing of results also stay on your own machine.
"""

import io
import logging
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, KilledWorker, as_completed
from distributed.client import ClosedClientError
from distributed.comm.core import CommClosedError

from oscine import __version__
from oscine.console import say
from oscine.errors import OscineError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 3600  # A batch system may queue its workers for long.
# Enough to keep a large cluster busy, without its memory filling with results.
ITEMS_UNDER_WAY = 512
_LOG = logging.getLogger("distributed.client")

# Seeds and thread pools belong to a process, so a worker's threads take turns.
_ONE_ITEM_AT_A_TIME = threading.Lock()


# It uses Dask's own client and not joblib's backend, so that paths are made absolute on the way,
# and a lost worker holds no data that cannot be sent again.
class Cluster:
    def __init__(self, address: str) -> None:
        # It logs a traceback for each try to reach a lost scheduler, which `map` reports once.
        self._log_level = _LOG.level
        _LOG.setLevel(logging.CRITICAL)
        client: Any = Client  # Only partly annotated.
        try:
            self._client = client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            _LOG.setLevel(self._log_level)
            raise OscineError(
                f"No Dask scheduler answers at '{address}': {error}. "
                "Give the address that `dask scheduler` prints."
            ) from error

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Results as they end. The scheduler gives the items of a lost worker to the others."""
        if not self._client.nthreads():
            say("Waiting for a worker to join the Dask scheduler, for up to an hour.")
        try:
            self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise OscineError("No worker joined the Dask scheduler within an hour.") from error
        try:
            yield from self._results(function, items)
        except KilledWorker as error:
            raise OscineError(
                "One item killed every Dask worker that took it, perhaps for lack of memory. "
                "Finished work is kept: give the workers more, and run the command again."
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise OscineError(
                "The Dask scheduler was lost. Finished work is kept: run the command again."
            ) from error

    def _results(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        # The scheduler must hold the job, however large: data sent to a worker dies with it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            job = self._client.submit(bytes, _pack(function))
        futures = (
            self._client.submit(_work, __version__, job, _pack(item), pure=False) for item in items
        )
        ending: Any = as_completed  # Not annotated.
        under_way = ending(list(islice(futures, ITEMS_UNDER_WAY)), loop=self._client.loop)
        for future in under_way:
            yield future.result()
            under_way.update(list(islice(futures, 1)))

    def close(self) -> None:
        self._client.close()
        _LOG.setLevel(self._log_level)


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A worker has its own working folder, where a relative path would name another file.
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else NotImplemented


def _pack(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer).dump(value)
    return buffer.getvalue()


def _unpack(packed: bytes) -> Any:
    return pickle.loads(packed)  # noqa: S301 - sent by the worker's own user


_unpack_job = lru_cache(maxsize=1)(_unpack)


def _work(version: str, function: bytes, item: bytes) -> Any:
    if version != __version__:
        raise OscineError(f"A worker has Oscine {__version__}, not {version}. Install the same.")
    with _ONE_ITEM_AT_A_TIME:
        return _unpack_job(function)(_unpack(item))
