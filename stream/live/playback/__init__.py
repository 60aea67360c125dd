"""Playing to the bird: a steady delay, a time limit, muted catch bouts, and a log of it all."""

from typing import Any

from stream.live.bouts import is_song
from stream.live.faults import Faults
from stream.live.network.to_bins import Bins
from stream.live.playback.device import Device
from stream.live.playback.feedback import Feedback
from stream.live.playback.margin import Margin
from stream.live.settings import LiveSettings
from stream.stages.limiter import Floats


class Playback:
    def __init__(self, settings: LiveSettings, rate: int, faults: Faults) -> None:
        self.margin = Margin(settings.margin_ms)
        self._margin_moved, self._arrived_late_s = False, 0.0
        self._rate, self._wait_s = rate, 0.0
        self.silenced = False  # By unfamiliar input. The sound that comes is then silence.
        self._feedback = Feedback(settings)
        self._device = Device(settings.device, rate, faults)

    @property
    def device_s(self) -> float:
        return self._device.ahead_s

    def play(
        self,
        bins: Bins,
        frames: Floats,
        samples: Floats,
        position: int,
        arrival_s: float,
        delay_s: float,
    ) -> tuple[float, float] | None:
        """Queue sound from `position` on. Gives when it is heard, on the acquisition clock."""
        playout = self._device.playout
        if self._margin_moved:
            playout.retime(delay_s)
        playout.delay_s, self._margin_moved = delay_s, False
        # The wait for spikes shortens at the first of them, before which there is nothing to hear.
        if not bins.follows or bins.wait_s < self._wait_s:
            playout.restart(position)
        self._wait_s = bins.wait_s
        self._arrived_late_s = playout.note_clock(bins.end_s, arrival_s)
        # The last sound before a silence is let out, so that it fades.
        silent = self.silenced and not samples.any()
        heard = self._feedback.playing and self._device.working and not silent
        if heard:
            playout.write(samples, position)
        span_s = position / self._rate + delay_s, (position + len(samples)) / self._rate + delay_s
        self._feedback.note(bins, frames, span_s, delay_s, heard)
        return span_s if heard else None

    def note_compute(self, compute_s: float, frames: Floats, samples: Floats) -> None:
        """The `samples` last played were ready this long after their data had arrived."""
        late_s, silent = self._arrived_late_s + compute_s, not is_song(frames)
        self._margin_moved = self.margin.note(late_s, len(samples) / self._rate, silent)

    def report(self) -> dict[str, Any]:
        playout = self._device.playout
        state = "silenced by unfamiliar input" if self.silenced else self._feedback.state
        return {
            "state": state if self._device.working else "the sound device is lost",
            "played_bouts": self._feedback.bouts["played_bout"],
            "catch_bouts": self._feedback.bouts["catch_bout"],
            "drift_ppm": playout.drift_ppm,
            "jitter_ms": 1e3 * self.margin.jitter_s,
            "timing_error_ms": 1e3 * playout.error_s,
            "lost_samples": playout.lost_samples,
        }

    def close(self) -> None:
        self._device.close()
        self._feedback.close()
