"""How torch work is shared out among cores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import torch

from oscine.cache import Arrays
from oscine.errors import OscineError
from oscine.parallel import Item, parallel_outcomes

# Threads start at once, but share the interpreter. Processes must each import torch first.
_THREADS_FROM_S, _PROCESSES_FROM_S = 0.3, 30.0


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    """Limit torch's own threads inside the block. None leaves them as they are."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def spread(
    work: Callable[[Item], Mapping[str, Any]],
    tasks: Sequence[Item],
    description: str,
    total_s: float,
) -> Iterator[Arrays]:
    """The cached results in order, on whichever workers suit about `total_s` of work."""
    outcomes = parallel_outcomes(
        work,
        tasks,
        description=description,
        seconds_each=total_s / len(tasks),
        threads=_THREADS_FROM_S < total_s < _PROCESSES_FROM_S,
    )
    with torch_threads(1), closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, OscineError):
                raise outcome
            yield outcome
