"""How torch work is shared out among cores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from oscine.cache import Arrays
from oscine.errors import OscineError
from oscine.parallel import Item, job_limit, parallel_outcomes, threads_suffice
from oscine.training import torch_threads

_THREADS_FROM_S = 0.3
_TORCH_IMPORTS_S = 3.0  # By two workers, which is set against the work that they would share.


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
        seconds_each=max(total_s - _TORCH_IMPORTS_S, 0) / len(tasks),
        threads=threads and total_s > _THREADS_FROM_S and threads_suffice(total_s),
    )
    with torch_threads(1 if len(tasks) > 1 else job_limit()), closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, OscineError):
                raise outcome
            yield outcome
