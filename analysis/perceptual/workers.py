"""How torch work is shared out among cores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from oscine.cache import Arrays
from oscine.errors import OscineError
from oscine.parallel import Item, job_limit, parallel_outcomes
from oscine.training import torch_threads

# Threads start at once, but share the interpreter. Processes must each import torch first.
_THREADS_FROM_S, _PROCESSES_FROM_S = 0.3, 20.0


def spread(
    work: Callable[[Item], Mapping[str, Any]],
    tasks: Sequence[Item],
    description: str,
    total_s: float,
    threads: bool = True,
) -> Iterator[Arrays]:
    """The cached results in order, on whichever workers suit about `total_s` of work.

    Turn `threads` off for work that mostly holds the interpreter.
    """
    outcomes = parallel_outcomes(
        work,
        tasks,
        description=description,
        seconds_each=total_s / len(tasks),
        threads=threads and _THREADS_FROM_S < total_s < _PROCESSES_FROM_S,
    )
    with torch_threads(1 if len(tasks) > 1 else job_limit()), closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, OscineError):
                raise outcome
            yield outcome
