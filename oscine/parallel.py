"""The one map for per-clip work and folds: all cores, progress, and a cache to resume from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oscine.cache import Arrays, Cache
from oscine.console import progress
from oscine.errors import OscineError

if TYPE_CHECKING:
    from oscine.cluster import Cluster

Item = TypeVar("Item")

# About what it costs to start workers that import the numerical libraries.
WORKER_START_S = 3.0


class _Workers(NamedTuple):
    jobs: int | None = None
    cluster: "Cluster | None" = None


_ALL_CORES = _Workers()
_workers = ContextVar("workers", default=_ALL_CORES)


@contextmanager
def use_workers(*, jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Inside the block, run every map on `jobs` cores, or on the Dask cluster at `scheduler`."""
    if jobs is not None and jobs < 1:
        raise OscineError(f"--jobs must be at least 1, not {jobs}.")
    with closing(_connect(scheduler)) if scheduler else nullcontext() as cluster:
        before = _workers.set(_Workers(jobs, cluster))
        try:
            yield
        finally:
            _workers.reset(before)


def job_limit() -> int | None:
    """The cores that `use_workers` allows, for code with threads of its own. None is all."""
    return _workers.get().jobs


def parallel_map(
    function: Callable[[Item], Mapping[str, Any]],
    items: Iterable[Item],
    *,
    description: str = "",
    seconds_each: float = 1.0,
    cached: bool = True,
    threads: bool = False,
) -> list[Arrays]:
    """`function` of each item, in order. The first `OscineError` stops the job.

    `function` is a module-level function, or a `functools.partial` of one with its settings. It
    returns a mapping of arrays, numbers or strings, each of which comes back as an array. Name
    files as `Path` objects, so that the cache notices when they change. `seconds_each` is a rough
    cost, by which a small job is spared the start of workers. `threads` suits work that releases
    the interpreter lock.
    """
    results = []
    for outcome in parallel_outcomes(
        function,
        items,
        description=description,
        seconds_each=seconds_each,
        cached=cached,
        threads=threads,
    ):
        if isinstance(outcome, OscineError):
            raise outcome
        results.append(outcome)
    return results


def parallel_outcomes(
    function: Callable[[Item], Mapping[str, Any]],
    items: Iterable[Item],
    *,
    description: str = "",
    seconds_each: float = 1.0,
    cached: bool = True,
    threads: bool = False,
) -> Iterator[Arrays | OscineError]:
    """Like `parallel_map`, for batches: results come one by one, and a bad item gives its error."""
    items = list(items)
    cache = Cache(function) if cached else None
    paths = [cache.path_for(item) for item in items] if cache else []
    is_new = [not path.exists() for path in paths] if cache else [True] * len(items)
    new_items = [item for item, new in zip(items, is_new, strict=True) if new]
    computed = _compute(function, new_items, seconds_each, threads)
    with progress(description, len(items)) as advance:
        for index, item in enumerate(items):
            outcome: Arrays | OscineError | None
            outcome = cache.load(paths[index]) if cache and not is_new[index] else None
            if outcome is None:
                outcome = next(computed) if is_new[index] else _attempt(function, item)
                if cache and not isinstance(outcome, OscineError):
                    cache.store(paths[index], outcome)
            if cache and index == len(items) - 1:
                cache.trim()
            advance()
            yield outcome


def _compute(
    function: Callable[[Item], Mapping[str, Any]],
    items: Sequence[Item],
    seconds_each: float,
    threads: bool,
) -> Iterator[Arrays | OscineError]:
    jobs, cluster = _workers.get()
    attempt = partial(_attempt, function)
    if cluster is not None and not threads:
        yield from cluster.map(attempt, items)
    elif len(items) < 2 or (not threads and len(items) * seconds_each < 2 * WORKER_START_S):
        yield from map(attempt, items)
    else:
        from joblib import Parallel, delayed

        run = Parallel(jobs or -1, prefer="threads" if threads else None, return_as="generator")
        yield from run(map(delayed(attempt), items))


def _connect(scheduler: str) -> "Cluster":
    from oscine.cluster import Cluster

    return Cluster(scheduler)


def _attempt(function: Callable[[Item], Mapping[str, Any]], item: Item) -> Arrays | OscineError:
    try:
        return {name: np.asarray(value) for name, value in function(item).items()}
    except OscineError as error:
        return error
