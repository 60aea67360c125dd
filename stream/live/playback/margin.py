"""The delay that is set aside for computing and jitter, chosen from what they have been.

A block's lateness runs from when it would have come, had it been as prompt as the promptest, until
its sound is ready. The margin covers the worst block of every recent second but one, so that a
single stall does not cost delay for long after. It shrinks only outside song,
and grows during song only if that sound is coming too late.
"""

import math
from collections import deque

STARTING_S, LONGEST_S = 0.010, 0.050
# The playout reads 1.4 ms ahead, to resample and to fade. The rest is to spare.
HEADROOM_S = 0.002
STEP_S = 0.0005
FEWEST_SECONDS, SECONDS_KEPT = 3, 60
QUIET_S = 0.3  # Longer than the gaps within a bout.


class Margin:
    """`seconds` stays at `fixed_ms` if that is given."""

    def __init__(self, fixed_ms: float | None = None) -> None:
        self._fixed = fixed_ms is not None
        self.seconds = self._wanted_s = STARTING_S if fixed_ms is None else fixed_ms / 1e3
        self.jitter_s = 0.0
        self._worst_s: deque[float] = deque([0.0], maxlen=SECONDS_KEPT)
        self._into_second_s = self._quiet_s = 0.0

    def note(self, late_s: float, duration_s: float, silent: bool) -> bool:
        """Take a block's lateness and the length of its sound. Tell whether the margin moved."""
        self._worst_s[-1] = max(self._worst_s[-1], late_s)
        self._into_second_s += duration_s
        self._quiet_s = self._quiet_s + duration_s if silent else 0.0
        if self._into_second_s >= 1:
            if len(self._worst_s) >= FEWEST_SECONDS:
                self.jitter_s = sorted(self._worst_s)[-2]
                steps = math.ceil((self.jitter_s + HEADROOM_S) / STEP_S)
                self._wanted_s = min(steps * STEP_S, LONGEST_S)
            self._worst_s.append(0.0)
            self._into_second_s = 0.0
        failing = late_s > self.seconds and self._wanted_s > self.seconds
        if self._fixed or self._wanted_s == self.seconds:
            return False
        if moves := failing or self._quiet_s >= QUIET_S:
            self.seconds = self._wanted_s
        return moves
