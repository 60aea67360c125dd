"""Timing shared by the benchmarks, which show speed as a ratio measured in one run."""

import statistics
import time
from collections.abc import Callable


def median_seconds(work: Callable[[], object], repeats: int = 5, warm_up: int = 1) -> float:
    """The median wall time of `work`, after `warm_up` calls that fill caches."""
    for _ in range(warm_up):
        work()
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def duration_text(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} us"


def print_ratio(job: str, ours_s: float, baseline: str, baseline_s: float) -> None:
    print(
        f"{job}: {duration_text(ours_s)}; {baseline}: {duration_text(baseline_s)}; "
        f"{baseline_s / ours_s:.1f} times as fast"
    )
