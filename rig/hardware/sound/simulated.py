"""A speaker that makes no sound, for either clock, with faults that can be switched on."""

from collections.abc import Callable

import numpy as np

from rig.hardware.clock import NEVER, Bell, Clock
from rig.hardware.sound.base import RAMP_S, Clip, Ended, Failed, Player, Report, Samples, Started

NO_SAMPLES = np.zeros(0, np.float32)


class SimulatedPlayer(Player):
    """A speaker that makes no sound.

    `on_play(clip, onset_s)` is how a simulated bird hears. Set `drop_outs` to spoil clips.

    Examples
    --------
    >>> import numpy as np
    >>> player = SimulatedPlayer(VirtualClock(0), latency_s=0.01)
    >>> player.play(player.prepare(np.zeros(24_000), 48_000))
    >>> player.read()[0].onset_s
    0.01
    """

    def __init__(self, clock: Clock, latency_s: float = 0.01) -> None:
        self.on_play: Callable[[Clip, float], object] | None = None
        self.drop_outs = 0
        self.was_stopped = False
        """Of the last clip that was played."""
        self._clock = clock
        self._latency_s = latency_s
        self._plugged_in = True
        self._playing: Started | None = None
        self._ends_s = NEVER
        self._reports: list[Report] = []
        self._bell = Bell()

    def unplug(self) -> None:
        """Lose the speaker. It is back after `plug_in` and then `reopen`."""
        self._plugged_in = False
        self._bell.ring()

    def plug_in(self) -> None:
        self._plugged_in = True

    def prepare(
        self, samples: Samples, rate: int, level_db_spl: float | None = None, name: str = ""
    ) -> Clip:
        return Clip(name, NO_SAMPLES, len(samples) / rate)

    def play(self, clip: Clip) -> None:
        self._finish()
        if not self._plugged_in:
            self._notice_loss()
        if self.fault:
            self._reports.append(Failed(clip, self.fault))
            return
        onset_s = self._clock.now() + self._latency_s
        self._playing, self._ends_s = Started(clip, onset_s), onset_s + clip.duration_s
        self._reports.append(self._playing)
        self.was_stopped = False
        if self.on_play:
            self.on_play(clip, onset_s)

    def stop(self) -> None:
        fades_s = self._clock.now() + self._latency_s
        if self._playing and fades_s < self._ends_s:
            self._ends_s, self.was_stopped = min(self._ends_s, fades_s + RAMP_S), True

    def read(self) -> list[Report]:
        self._bell.clear()
        if not self._plugged_in:
            self._notice_loss()
        if self._playing and self._ends_s <= self._clock.now():
            self._finish()
        reports, self._reports = self._reports, []
        return reports

    def reopen(self) -> None:
        if self._plugged_in:
            self.fault = None

    def fileno(self) -> int:
        return self._bell.fileno()

    def due_s(self) -> float:
        return -NEVER if self._reports or self._bell.is_rung else self._ends_s

    def close(self) -> None:
        self._bell.close()

    def _notice_loss(self) -> None:
        self.fault = "The speaker is unplugged (a simulated fault)."
        self._finish()

    def _finish(self) -> None:
        """End the clip that is playing, now at the latest."""
        if not (playing := self._playing):
            return
        offset_s = min(self._clock.now(), self._ends_s)
        stopped = self.was_stopped or offset_s < self._ends_s
        self._playing, self._ends_s = None, NEVER
        if self.fault:
            self._reports.append(Failed(playing.clip, self.fault))
        elif self.drop_outs:
            self.drop_outs -= 1
            self._reports.append(Failed(playing.clip, "The sound dropped out (a simulated fault)."))
        else:
            onset_s = min(playing.onset_s, offset_s)
            self._reports.append(Ended(playing.clip, onset_s, offset_s, stopped))
