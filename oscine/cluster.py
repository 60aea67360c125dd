"""Per-clip work on the user's own Dask workers, which see the same files under the same paths."""

import io
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from distributed import Client

from oscine import __version__
from oscine.errors import OscineError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 3600  # A batch system may queue its workers for long.
# Enough to keep a large cluster busy, without its memory filling with results.
ITEMS_UNDER_WAY = 512

# Seeds and thread pools belong to a process, so a worker's threads take turns.
_ONE_ITEM_AT_A_TIME = threading.Lock()


class Cluster:
    def __init__(self, address: str) -> None:
        client: Any = Client  # Only partly annotated.
        try:
            self._client = client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OscineError(
                f"No Dask scheduler answers at '{address}': {error}. "
                "Give the address that `dask scheduler` prints."
            ) from error

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Results in order. The scheduler gives the items of a lost worker to the others."""
        try:
            self._client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise OscineError("No worker joined the Dask scheduler within an hour.") from error
        job = self._client.submit(bytes, _pack(function))
        under_way: deque[Any] = deque()
        for item in items:
            under_way.append(self._client.submit(_work, __version__, job, _pack(item), pure=False))
            if len(under_way) > ITEMS_UNDER_WAY:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()

    def close(self) -> None:
        self._client.close()


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A worker has its own working folder, where a relative path would name another file.
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else NotImplemented


def _pack(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer).dump(value)
    return buffer.getvalue()


def _work(version: str, function: bytes, item: bytes) -> Any:
    if version != __version__:
        raise OscineError(f"A worker has Oscine {__version__}, not {version}. Install the same.")
    with _ONE_ITEM_AT_A_TIME:
        return pickle.loads(function)(pickle.loads(item))  # noqa: S301 - sent by the worker's own user
