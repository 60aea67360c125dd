"""Song bouts, found as they happen."""

import numpy as np
from numpy.typing import NDArray

# A call is one sound of up to about 0.2 s; a bout is longer, and ends with a pause.
LEAST_SOUND_S = 0.3
ENDING_PAUSE_S = 0.5

LOUD_ABOVE_FLOOR_DB = 12.0
FLOOR_RISE_DB_PER_S = 0.5


class BoutTracker:
    """Joins loud stretches into bouts. Times are seconds on any one clock."""

    def __init__(self) -> None:
        self._start_s = self._stop_s = self._sound_s = 0.0

    def feed(self, loud: bool, start_s: float, stop_s: float) -> tuple[float, float] | None:
        """Take the next stretch, and give the start and stop of the bout that it ends, if any."""
        if not loud:
            return self.finish() if stop_s - self._stop_s >= ENDING_PAUSE_S else None
        if not self._sound_s:
            self._start_s = start_s
        self._sound_s += stop_s - start_s
        self._stop_s = stop_s
        return None

    def finish(self) -> tuple[float, float] | None:
        """End the bout under way, as when the data stop."""
        sound_s, self._sound_s = self._sound_s, 0.0
        return (self._start_s, self._stop_s) if sound_s >= LEAST_SOUND_S else None


class Loudness:
    """Tells whether a microphone is well above its own noise floor, in whatever units."""

    def __init__(self) -> None:
        self._floor_db = np.inf

    def is_loud(self, samples: NDArray[np.float32], duration_s: float) -> bool:
        # Differencing takes out the converter's offset and most of the hum.
        steps = np.diff(samples.astype(np.float64), prepend=samples[0])
        level_db = 10 * np.log10(np.mean(steps**2) + 1e-30)
        self._floor_db = min(level_db, self._floor_db + FLOOR_RISE_DB_PER_S * duration_s)
        return bool(level_db > self._floor_db + LOUD_ABOVE_FLOOR_DB)
