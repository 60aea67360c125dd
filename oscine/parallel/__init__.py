"""The one map for per-clip work and folds: all cores, progress, and a cache to resume from."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from oscine.console import progress
from oscine.errors import OscineError
from oscine.parallel.cache import Arrays, Cache

if TYPE_CHECKING:
    from oscine.parallel.cluster import Cluster

Item = TypeVar("Item")
Outcome = Arrays | OscineError


class _Workers(NamedTuple):
    jobs: int | None = None
    cluster: "Cluster | None" = None


_ALL_CORES, _ONE_CORE = _Workers(), _Workers(jobs=1)
_workers = ContextVar("workers", default=_ALL_CORES)


@contextmanager
def use_workers(*, jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Inside the block, run every map on `jobs` cores, or on the Dask cluster at `scheduler`."""
    if jobs is not None and jobs < 1:
        raise OscineError(f"`jobs` must be at least 1, not {jobs}.")
    with closing(_connect(scheduler)) if scheduler else nullcontext() as cluster:
        before = _workers.set(_Workers(jobs, cluster))
        try:
            yield
        finally:
            _workers.reset(before)


def job_limit() -> int | None:
    """The cores that `use_workers` allows, for code with threads of its own. None is all."""
    return _workers.get().jobs


def uses_cluster() -> bool:
    """Whether maps go to a Dask cluster, for code that would otherwise use threads of its own."""
    return _workers.get().cluster is not None


def parallel_map(
    function: Callable[[Item], Mapping[str, Any]], items: Iterable[Item], **how: Any
) -> list[Arrays]:
    """`parallel_results` as a list."""
    return list(parallel_results(function, items, **how))


def parallel_results(
    function: Callable[[Item], Mapping[str, Any]], items: Iterable[Item], **how: Any
) -> Generator[Arrays]:
    """`parallel_outcomes`, where the first `OscineError` stops the job."""
    with closing(parallel_outcomes(function, items, **how)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome, OscineError):
                raise outcome
            yield outcome


def parallel_outcomes(
    function: Callable[[Item], Mapping[str, Any]],
    items: Iterable[Item],
    *,
    description: str = "",
    cached: bool = True,
    thread_safe: bool = False,
    local: bool = False,
    light: bool = False,
) -> Generator[Outcome]:
    """`function` of each item, one by one and in order. A bad item gives its `OscineError`.

    `function` is a module-level function, or a `functools.partial` of one with its settings. It
    returns a mapping of arrays, numbers or strings, each of which comes back as an array. Name
    files as `Path` objects, so that the cache notices when they change. `thread_safe` says that
    items may run side by side in one process, which those that seed torch or draw figures may not.
    `local` keeps work off a cluster. `light` says that it imports little besides NumPy, so that a
    worker starts soon enough to help with a short job.
    """
    cache = Cache(function) if cached else None
    job = _Job(function, cache)
    tasks = [
        _Task(n, item, cache.path_for(item) if cache else None) for n, item in enumerate(items)
    ]
    new = {task.number: task for task in tasks if not (task.kept_at and task.kept_at.exists())}
    waiting: dict[int, Outcome] = {}
    computed = _compute(job, list(new.values()), len(tasks) == 1, thread_safe, local, light)
    with closing(computed), progress(description, len(tasks)) as advance:
        for task in tasks:
            while task.number not in waiting:
                number, outcome = next(computed) if task.number in new else job.recall(task)
                waiting[number] = outcome
                advance()
            if task is tasks[-1]:
                next(computed, None)  # Lets the workers end in order, and stay for the next map.
            yield waiting.pop(task.number)


class _Task(NamedTuple):
    number: int
    item: Any
    kept_at: Path | None


class _Job(NamedTuple):
    function: Callable[[Any], Mapping[str, Any]]
    cache: Cache | None

    def run(self, task: _Task) -> tuple[int, Outcome]:
        try:
            arrays = {name: np.asarray(value) for name, value in self.function(task.item).items()}
        except OscineError as error:
            return task.number, error
        self.keep(task, arrays)
        return task.number, arrays

    def run_beside_others(self, task: _Task) -> tuple[int, Outcome]:
        before = _workers.set(_ONE_CORE)  # The other cores have work of their own.
        try:
            return self.run(task)
        finally:
            _workers.reset(before)

    def keep(self, task: _Task, outcome: Outcome) -> None:
        if self.cache and task.kept_at and not isinstance(outcome, OscineError):
            self.cache.store(task.kept_at, outcome)

    def recall(self, task: _Task) -> tuple[int, Outcome]:
        stored = self.cache.load(task.kept_at) if self.cache and task.kept_at else None
        return self.run(task) if stored is None else (task.number, stored)


def _compute(
    job: _Job, tasks: Sequence[_Task], is_lone: bool, thread_safe: bool, local: bool, light: bool
) -> Generator[tuple[int, Outcome]]:
    """Each task's number and outcome, in the order in which they end. Each is stored by then."""
    jobs, cluster = _workers.get()
    if tasks and cluster is not None and not local:
        yield from _on_cluster(cluster, job, tasks)
    elif is_lone or not tasks:
        yield from map(job.run, tasks)  # A lone item has all the cores to itself.
    else:
        from oscine.parallel.local import on_cores

        yield from on_cores(job.run_beside_others, tasks, jobs, thread_safe, light)


def _on_cluster(
    cluster: "Cluster", job: _Job, tasks: Sequence[_Task]
) -> Iterator[tuple[int, Outcome]]:
    """Results are stored here, since a worker may not see this machine's cache."""
    by_number = {task.number: task for task in tasks}
    for number, outcome in cluster.map(job._replace(cache=None).run_beside_others, tasks):
        job.keep(by_number[number], outcome)
        yield number, outcome


def _connect(scheduler: str) -> "Cluster":
    from oscine.parallel.cluster import Cluster

    return Cluster(scheduler)
