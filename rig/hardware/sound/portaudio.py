"""Sounds are fed to one PortAudio stream that stays open.

A sound that is cut short fades out over 5 ms, from the next block that the card asks for. Where a
resampled file at full scale overshoots between its samples, the overshoot is clipped.

A sound fails if it drops out or plays at the wrong pace. A gap that the sound system hides is found
from the clock, if it is longer than 30 ms plus the stream's buffer. With a size of block that the
self-test found, a single late block fails the sound.

A speaker that takes no sound for 2 s counts as lost, and is opened again in the background. If a
JACK server dies, or opening the speaker hangs for a minute, the keeper starts a new box.

The default output of a USB card goes through ALSA's `dmix`, which buffers 43 ms. Naming the card as
`device` under `[speaker]` avoids that.
"""

import gc
import selectors
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oscine.audio import resample
from oscine.errors import OscineError
from oscine.speaker import STALL_LIMIT_S, RestartNeeded, Speaker, SpeakerError, rescan_devices
from rig.hardware.clock import NEVER, Bell
from rig.hardware.panel.wiring import SpeakerWiring
from rig.hardware.sound.base import RAMP_S, Clip, Ended, Failed, Player, Report, Samples, Started
from rig.hardware.sound.binding import Output, binding_path
from rig.hardware.sound.calibration import Calibration, calibration_path
from rig.hardware.sound.card_guard import CardGuard, present_output
from rig.hardware.sound.levels import CEILING_DB_SPL, playback_gain
from rig.hardware.systemd import AUDIO_PRIORITY

DEFAULT_SPEAKER = SpeakerWiring()
USUAL_RATE = 48_000
# How far a clip may take longer or shorter than it should, beyond the stream's own buffer.
PACE_SLACK_S, PACE_SLACK_SHARE = 0.03, 0.002
LONGEST_REOPENING_S = 60.0
# A square wave, because sound cards and recorders pass no steady voltage.
SYNC_HZ, SYNC_PEAK = 1000, 0.5
# How long another thread may keep the interpreter from a peck or a block. The default is 5 ms.
SWITCH_INTERVAL_S = 0.0002


@contextmanager
def tuned_for_latency() -> Iterator[None]:
    """Keep other threads and the garbage collector from holding up a peck or a block for long."""
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval_s)


@dataclass
class _Playback:
    """One playing of a clip. The audio thread fills it in, and `read` reports on it."""

    clip: Clip
    sent_frames: int = 0
    block_frames: int = 0
    """Like `sent_frames`, with the silence that fills up the last block."""
    onset_s: float | None = None
    offset_s: float = NEVER
    slip_s: float = 0.0
    """How late the block after the last one came."""
    ramp_from: int | None = None
    """The frame at which it was stopped."""
    dropped_out: bool = False
    settled: bool = False
    """No more will be sent, and any underrun in what was sent has come to light."""
    announced: bool = False

    @property
    def stopped(self) -> bool:
        return self.ramp_from is not None


class PortAudioPlayer(Player):
    """Never raises for a missing device: `fault` is set, so that the box can carry on.

    Any card or mixer level but the bound one is a fault too. The binding is kept beside the
    calibration. An uncalibrated box keeps it beside `panel_file`, or else only while it runs.
    The self-test, in which a person sets the volume, turns `watch_mixer` off.

    A block that the self-test found takes the place of `[speaker] block_frames`. Only one such
    block is kept in hand, so each is timed: one that is late fails its clip, whether or not the
    sound system owns up to a gap.

    The sync channel is silent unless `sends_sync`. That takes a calibration of this very wiring,
    which the self-test stores only once it has found that the bird cannot hear the channel.

    Examples
    --------
    >>> from rig.hardware.panel.wiring import SpeakerWiring
    >>> speaker = SpeakerWiring(device="no such card")
    >>> with PortAudioPlayer(speaker) as player:
    ...     player.fault is not None
    True
    """

    def __init__(
        self,
        speaker: SpeakerWiring = DEFAULT_SPEAKER,
        calibration: Calibration | None = None,
        ceiling_db_spl: float = CEILING_DB_SPL,
        *,
        panel_file: Path | None = None,
        watch_mixer: bool = True,
    ) -> None:
        self.sends_sync = calibration is not None and calibration.speaker == speaker
        self._wiring = speaker
        self._calibration = calibration
        self._ceiling_db_spl = ceiling_db_spl
        self._extra_latency_s = (calibration and calibration.latency_s) or 0.0
        self._tested_frames = calibration.block_frames if calibration else None
        self._runs_dry_s = NEVER
        self._was_late = False
        self._playbacks: list[_Playback] = []
        self._lock = threading.Lock()
        self._bell = Bell()
        file = calibration.file if calibration else panel_file and calibration_path(panel_file)
        measured = calibration.measured if calibration else None
        self._guard = CardGuard(speaker, measured, file and binding_path(file))
        self._watch_mixer = watch_mixer
        # One descriptor for the loop, which wakes it for the bell and for the mixers.
        self._waker = selectors.DefaultSelector()
        self._waker.register(self._bell, selectors.EVENT_READ)
        self._stream: Speaker | None = None
        self._reopened_s = 0.0
        self._opener: threading.Thread | None = None
        self._underruns = 0
        self._filled_s = NEVER
        try:
            self._open(speaker.rate, rescan=False)
        except SpeakerError as error:
            self.fault = str(error)
        # Fixed from here on, so that clips outlast a reopening.
        self.rate: int = self._stream.rate if self._stream else speaker.rate or USUAL_RATE
        turns = np.linspace(0, np.pi, round(RAMP_S * self.rate) + 2, dtype=np.float32)[1:-1]
        self._ramp = (1 + np.cos(turns)) / 2

    def prepare(
        self, samples: Samples, rate: int, level_db_spl: float | None = None, name: str = ""
    ) -> Clip:
        if samples.ndim > 1 and not self._wiring.stereo:
            raise OscineError("A stereo sound needs stereo = true under the panel's [speaker].")
        gain = playback_gain(
            samples, rate, level_db_spl, self._calibration, self._ceiling_db_spl, name or "A sound"
        )
        ready = resample(gain.astype(samples.dtype) * samples, rate, self.rate)
        # A file that touches full scale can pass it between its samples, as it would in any DAC.
        return Clip(name, np.clip(ready, -1, 1, out=ready), len(ready) / self.rate)

    def play(self, clip: Clip) -> None:
        self.stop()
        with self._lock:
            self._playbacks.append(_Playback(clip))

    def stop(self) -> None:
        with self._lock:
            for playback in self._playbacks:
                if not playback.stopped and playback.sent_frames < len(playback.clip.samples):
                    playback.ramp_from = playback.sent_frames

    def read(self) -> list[Report]:
        self._bell.clear()
        now_s = time.monotonic()
        if not self.fault and self._stream:
            self._check(self._stream)  # After `now_s`, so that it covers each clip that has ended.
        reports: list[Report] = []
        with self._lock:
            for playback in list(self._playbacks):
                if playback.onset_s is not None and not playback.announced:
                    playback.announced = True
                    reports.append(Started(playback.clip, playback.onset_s))
                if outcome := self._outcome(playback, now_s):
                    self._playbacks.remove(playback)
                    reports.append(outcome)
        return reports

    def reopen(self) -> None:
        # Closing a dead device can take seconds, and the bird's lights and food cannot wait.
        if not self.fault:
            return
        if self._opener and self._opener.is_alive():
            self.needs_restart = time.monotonic() - self._reopened_s > LONGEST_REOPENING_S
        else:
            self._reopened_s = time.monotonic()
            self._opener = threading.Thread(target=self._open_afresh, daemon=True)
            self._opener.start()

    def output(self) -> Output:
        """The card that plays, and its mixer levels as they are now. Can be slow."""
        if self.fault or not self._stream:
            raise SpeakerError(self.fault or "The speaker is closed.")
        return present_output(self._stream.name)

    def fileno(self) -> int:
        return self._waker.fileno()

    def due_s(self) -> float:
        if self.fault:
            return -NEVER if self._playbacks else self._bell.due_s()
        offsets_s = [playback.offset_s for playback in self._playbacks]
        return min(self._filled_s + STALL_LIMIT_S, self._bell.due_s(), *offsets_s)

    def close(self) -> None:
        if self._opener:
            self._opener.join(STALL_LIMIT_S)
        self._close_stream()
        self._waker.close()
        self._bell.close()

    def _check(self, stream: Speaker) -> None:
        try:
            for key, _ in self._waker.select(0):
                if key.fileobj is not self._bell:
                    self._guard.check(key.data)
            stream.check()
        except SpeakerError as error:
            for mixer in self._guard.mixers.values():
                self._waker.unregister(mixer)  # That of a lost card is readable for ever.
            self.fault = str(error)
        if stream.priority_refused and not self.notice:
            refusal, stream.priority_refused = stream.priority_refused, None
            self.notice = f"Sound has no real-time priority ({refusal}), so it may drop out."

    def _outcome(self, playback: _Playback, now_s: float) -> Ended | Failed | None:
        clip, onset_s, offset_s = playback.clip, playback.onset_s, playback.offset_s
        if self.fault or not self._stream:
            return Failed(clip, self.fault or "The speaker is closed.")
        if playback.dropped_out:
            frames = self._tested_frames or self._wiring.block_frames
            return Failed(
                clip,
                f"The sound dropped out. If it recurs, set [speaker] block_frames above {frames}, "
                "and run: oscine rig selftest DIR --only speaker",
            )
        if offset_s > now_s:
            return None
        if onset_s is None:
            return Ended(clip, offset_s, offset_s, playback.stopped)
        # Not every sound system owns up to a gap, or to running at another rate.
        slack_s = self._stream.latency_s + PACE_SLACK_S + PACE_SLACK_SHARE * (offset_s - onset_s)
        if abs(playback.slip_s) > slack_s:
            return Failed(clip, f"The speaker was {playback.slip_s:+.3f} s off its pace.")
        return Ended(clip, onset_s, offset_s, playback.stopped)

    def _fill(self, block: NDArray[np.float32], onset_s: float) -> None:
        """Runs in PortAudio's thread."""
        self._filled_s = time.monotonic()
        underruns = self._stream.underruns if self._stream else 0
        gap, self._underruns = underruns != self._underruns or self._was_late, underruns
        with self._lock:
            for playback in self._playbacks:
                if not playback.settled and not self.fault:
                    self._advance(playback, block, onset_s + self._extra_latency_s, gap)
                if not playback.settled:  # The next clip waits for this one's ramp.
                    break
        if self._tested_frames and (stream := self._stream):
            self._time_block(len(block) / stream.rate, onset_s)

    def _time_block(self, block_s: float, onset_s: float) -> None:
        self._was_late = time.monotonic() > self._runs_dry_s
        # A sound system has at least one block in hand, though some say that they have none.
        self._runs_dry_s = max(onset_s, self._filled_s + block_s) + block_s

    def _advance(
        self, playback: _Playback, block: NDArray[np.float32], onset_s: float, gap: bool
    ) -> None:
        piece = self._next_piece(playback, len(block))
        playback.dropped_out = gap and playback.sent_frames > 0
        if playback.dropped_out or len(piece) == 0:
            if playback.onset_s is None:
                playback.offset_s = self._filled_s
            else:
                playback.offset_s = playback.onset_s + playback.sent_frames / self.rate
                playback.slip_s = onset_s - (playback.onset_s + playback.block_frames / self.rate)
            playback.settled = True
            self._bell.ring()
            return
        self._route(piece, block[: len(piece)], playback.sent_frames)
        playback.sent_frames += len(piece)
        playback.block_frames += len(block)
        if playback.onset_s is None:
            playback.onset_s = onset_s
            self._bell.ring()

    def _next_piece(self, playback: _Playback, frames: int) -> Samples:
        piece = playback.clip.samples[playback.sent_frames :][:frames]
        if playback.ramp_from is None:
            return piece
        if playback.ramp_from == 0:  # Nothing was heard, so nothing need fade.
            return piece[:0]
        ramp = self._ramp[playback.sent_frames - playback.ramp_from :][: len(piece)]
        return np.transpose(piece[: len(ramp)].T * ramp)

    def _route(self, piece: Samples, block: NDArray[np.float32], first_frame: int) -> None:
        if block.ndim == 1:
            block[:] = piece
            return
        sync_channel = self._wiring.sync_channel
        block[:, : 1 if sync_channel == 2 else 2] = piece.reshape(len(piece), -1)
        if sync_channel and self.sends_sync:
            half_turns = 2 * SYNC_HZ * (first_frame + np.arange(len(piece))) // self.rate
            block[:, sync_channel - 1] = np.where(half_turns % 2, -SYNC_PEAK, SYNC_PEAK)

    def _open(self, rate: int | None, rescan: bool) -> None:
        with self._guard.aimed() as device:
            if rescan:
                rescan_devices()
            stream = self._stream = Speaker(
                self._fill,
                device=device,
                rate=rate,
                block_frames=self._tested_frames or self._wiring.block_frames,
                latency="block" if self._tested_frames else "low",
                priority=AUDIO_PRIORITY,
                channels=self._wiring.sync_channel or (2 if self._wiring.stereo else None),
            )
        try:
            if rate not in (None, stream.rate):
                raise SpeakerError(
                    f"The speaker runs at {stream.rate} Hz. Set that under [speaker]."
                )
            if self._watch_mixer:
                self.notice = self._guard.hold(stream.name) or self.notice
            self._runs_dry_s = NEVER
            stream.start()
        except SpeakerError:
            self._close_stream()
            raise
        for number, mixer in self._guard.mixers.items():
            self._waker.register(mixer, selectors.EVENT_READ, number)
        self._filled_s, self.needs_restart, self.fault = time.monotonic(), False, None

    def _open_afresh(self) -> None:
        try:
            self._close_stream()
            self._open(self.rate, rescan=True)
        except SpeakerError as error:
            self.fault, self.needs_restart = str(error), isinstance(error, RestartNeeded)
        self._bell.ring()

    def _close_stream(self) -> None:
        stream, self._stream = self._stream, None
        self._guard.release()
        if stream:
            stream.close()
