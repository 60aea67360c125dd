"""The one map for per-clip work and folds: all cores, progress, and a cache to resume from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from oscine.cache import Arrays, Cache
from oscine.console import progress
from oscine.errors import OscineError

Item = TypeVar("Item")

# About what it costs to start workers that import the numerical libraries.
WORKER_START_S = 3.0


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
    if len(items) < 2 or (not threads and len(items) * seconds_each < 2 * WORKER_START_S):
        yield from (_attempt(function, item) for item in items)
        return
    from joblib import Parallel, delayed

    workers = Parallel(n_jobs=-1, prefer="threads" if threads else None, return_as="generator")
    yield from workers(delayed(_attempt)(function, item) for item in items)


def _attempt(function: Callable[[Item], Mapping[str, Any]], item: Item) -> Arrays | OscineError:
    try:
        return {name: np.asarray(value) for name, value in function(item).items()}
    except OscineError as error:
        return error
