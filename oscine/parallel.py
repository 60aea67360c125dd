"""The one map for per-clip work and folds: all cores, progress, and a cache to resume from."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from multiprocessing import active_children
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oscine.cache import Arrays, Cache
from oscine.console import progress
from oscine.errors import OscineError

if TYPE_CHECKING:
    from oscine.cluster import Cluster

Item = TypeVar("Item")
Outcome = Arrays | OscineError

# About what it costs to start workers that import the numerical libraries.
WORKER_START_S = 3.0
KEPT_WORKER_START_S = 0.1


class _Workers(NamedTuple):
    jobs: int | None = None
    cluster: "Cluster | None" = None


_ALL_CORES, _ONE_CORE = _Workers(), _Workers(jobs=1)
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
    function: Callable[[Item], Mapping[str, Any]], items: Iterable[Item], **how: Any
) -> list[Arrays]:
    """`parallel_outcomes` as a list, where the first `OscineError` stops the job."""
    results = []
    with closing(parallel_outcomes(function, items, **how)) as outcomes:
        for outcome in outcomes:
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
    local: bool = False,
) -> Generator[Outcome]:
    """`function` of each item, one by one and in order. A bad item gives its `OscineError`.

    `function` is a module-level function, or a `functools.partial` of one with its settings. It
    returns a mapping of arrays, numbers or strings, each of which comes back as an array. Name
    files as `Path` objects, so that the cache notices when they change. `seconds_each` is a rough
    cost, by which a small job is spared the start of workers. `threads` suits work that releases
    the interpreter lock. `local` keeps work off a cluster.
    """
    items = list(items)
    cache = Cache(function) if cached else None
    paths = [cache.path_for(item) for item in items] if cache else []
    new = {index: item for index, item in enumerate(items) if not (cache and paths[index].exists())}
    waiting: dict[int, Outcome] = {}
    with (
        closing(_compute(function, list(new.items()), seconds_each, threads, local)) as computed,
        progress(description, len(items)) as advance,
    ):

        def keep(index: int, outcome: Outcome) -> None:
            # Stored as it ends, so that a slow item holds no finished one at risk.
            if cache and not isinstance(outcome, OscineError):
                cache.store(paths[index], outcome)
            waiting[index] = outcome
            advance()

        for index, item in enumerate(items):
            if index in new:
                while index not in waiting:
                    keep(*next(computed))
            elif cache and (stored := cache.load(paths[index])) is not None:
                waiting[index] = stored
                advance()
            else:
                keep(index, _attempt(function, item))
            if index == len(items) - 1:
                next(computed, None)  # Lets the workers end in order, and stay for the next map.
                if cache:
                    cache.trim()
            yield waiting.pop(index)


def _compute(
    function: Callable[[Item], Mapping[str, Any]],
    numbered: Sequence[tuple[int, Item]],
    seconds_each: float,
    threads: bool,
    local: bool,
) -> Generator[tuple[int, Outcome]]:
    """Each item's number and outcome, in the order in which they end."""
    jobs, cluster = _workers.get()
    # joblib keeps its workers from one map to the next.
    are_kept = any(child.name.startswith("Loky") for child in active_children())
    start_s = 0 if threads else KEPT_WORKER_START_S if are_kept else WORKER_START_S
    is_small = len(numbered) * seconds_each < 2 * start_s
    if numbered and cluster is not None and not local:
        yield from cluster.map(partial(_work, function, None), numbered)
    elif len(numbered) < 2 or jobs == 1 or is_small:
        yield from ((index, _attempt(function, item)) for index, item in numbered)
    else:
        from oscine.cores import on_processes, on_threads

        spread, folder = (on_threads, None) if threads else (on_processes, Path.cwd())
        yield from spread(partial(_work, function, folder), numbered, jobs)


def _connect(scheduler: str) -> "Cluster":
    from oscine.cluster import Cluster

    return Cluster(scheduler)


def _work(
    function: Callable[[Item], Mapping[str, Any]], folder: Path | None, numbered: tuple[int, Item]
) -> tuple[int, Outcome]:
    if folder is not None:
        os.chdir(folder)  # A worker that is kept from an earlier map may stand elsewhere.
    before = _workers.set(_ONE_CORE)  # The other cores have work of their own.
    try:
        return numbered[0], _attempt(function, numbered[1])
    finally:
        _workers.reset(before)


def _attempt(function: Callable[[Item], Mapping[str, Any]], item: Item) -> Outcome:
    try:
        return {name: np.asarray(value) for name, value in function(item).items()}
    except OscineError as error:
        return error
