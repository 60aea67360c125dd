"""From Open Ephys messages to a recording folder. Nothing here touches a socket."""

from pathlib import Path
from typing import Any

import numpy as np

from oscine.errors import OscineError
from stream.live.bouts import BoutTracker, Loudness
from stream.live.faults import Faults
from stream.live.network.open_ephys import Block, BlockAssembler
from stream.live.network.streams import read_channel_names
from stream.live.network.wire import Message
from stream.live.settings import CaptureSettings
from stream.live.timeline import silence_between
from stream.settings import DetectorSettings
from stream.sources.record_folder import RecordingWriter
from stream.stages.detector import (
    FEWEST_SHARED_CHANNELS,
    Detector,
    calibrate,
    check_channels,
    is_neural,
)

NO_MICROPHONE = "none"
# Playback is noted this far ahead, which covers its echo and a crash between two notes.
PLAYBACK_TAIL_S = 0.25
SYNC_EVERY_S = 2.0


class Capture:
    """Learns the channels, listens long enough to set the thresholds, then writes all it heard."""

    def __init__(self, folder: Path, settings: CaptureSettings, faults: Faults) -> None:
        self._folder, self._settings = folder, settings
        self.assembler = BlockAssembler(
            faults, (), settings.stream, read_channel_names(settings.channel_names)
        )
        self._channels: tuple[str, ...] = ()
        self._microphone: str | None = None
        self._early: list[Block] = []
        self._early_playback: list[tuple[float, float]] = []
        self._track: Track | None = None

    def process(self, message: Message) -> bool:
        """Take one message, and tell whether it completed a block."""
        block = self.assembler.process(message)
        if block is None:
            return False
        if not self._channels:
            self._learn_channels(block)
        elif self._track:
            self._track.write(block)
        else:
            self._early.append(block)
            heard_s = sum(len(early.voltage) for early in self._early) / block.rate_hz
            if heard_s >= self._settings.detector.calibration_s:
                self._start()
        return True

    def note_playback(self, start_s: float, stop_s: float) -> None:
        """The bird could hear the node between these times of the acquisition clock."""
        if self._track:
            self._track.note_playback(start_s, stop_s)
        elif self._channels:
            self._early_playback.append((start_s, stop_s))

    def summary(self) -> dict[str, Any]:
        source = {"stream": self.assembler.stream.name, "notes": self.assembler.names.notes()}
        return (self._track.summary() if self._track else {"recorded_s": 0.0}) | source

    def close(self) -> None:
        if not self._track and self._early:
            self._start()
        if self._track:
            self._track.close()

    def _learn_channels(self, block: Block) -> None:
        # The first block may have been joined half-way, so wait for the second to end.
        self._early.append(block)
        if len(self._early) >= 3 and self.assembler.channels:
            self._early = []
            self._microphone = _microphone_among(self.assembler.channels, self._settings.microphone)
            self._channels = self.assembler.channels
            self.assembler.want(self._channels)

    def _start(self) -> None:
        early, self._early = self._early, []
        if not self._channels:
            return
        rate_hz = early[0].rate_hz
        detector = self._detector_for(early)
        writer = RecordingWriter(self._folder, rate_hz, self._microphone, detector, self._settings)
        self._track = Track(writer, rate_hz, self._channels, self._microphone, detector)
        for block in early:
            self._track.write(block)
        for stretch in self._early_playback:
            self._track.note_playback(*stretch)

    def _detector_for(self, early: list[Block]) -> DetectorSettings | None:
        settings = self._settings
        neural = [name for name in self._channels if is_neural(name) and name != self._microphone]
        sorted_upstream = any(block.spikes for block in early) or not neural
        if settings.features == "spikes" or (
            settings.features == "auto" and sorted_upstream and len(neural) < FEWEST_SHARED_CHANNELS
        ):
            return None
        if settings.detector.channels:
            settings.detector.check_rate(early[0].rate_hz)
            check_channels(settings.detector.channels, neural)
            return settings.detector
        columns = [self._channels.index(name) for name in neural]
        voltage = np.concatenate([block.voltage[:, columns] for block in early])
        return calibrate(voltage, neural, early[0].rate_hz, settings.detector)


class Track:
    """Puts blocks on the folder's clock, and writes their features, sound and events."""

    def __init__(
        self,
        writer: RecordingWriter,
        rate_hz: float,
        channels: tuple[str, ...],
        microphone: str | None,
        detector: DetectorSettings | None,
    ) -> None:
        self._writer, self._rate_hz, self._settings = writer, rate_hz, detector
        self._detector = Detector(detector) if detector else None
        self._columns = [channels.index(name) for name in detector.channels] if detector else []
        self._microphone = channels.index(microphone) if microphone else None
        self._loudness, self._tracker = Loudness(), BoutTracker()
        self._end: int | None = None
        self._shift = self._synced = 0
        self._noted_playback = 0, 0
        self._counts = {"spikes": 0, "bouts": 0, "ttl_edges": 0}
        self._playback_samples = 0

    def write(self, block: Block) -> None:
        if block.rate_hz != self._rate_hz:
            raise OscineError(
                f"The sample rate changed from {self._rate_hz:g} to {block.rate_hz:g} Hz. What "
                "came before is saved; record the rest into a new folder."
            )
        if block.first_sample != self._end:
            self._start_run(block)
        self._end = block.end_sample
        self._write_spikes(block)
        for edge in block.ttl:
            self._writer.note("ttl", edge.sample + self._shift, edge.line, edge.state)
        self._counts["ttl_edges"] += len(block.ttl)
        self._write_sound(block)
        if self._writer.n_samples - self._synced >= SYNC_EVERY_S * self._rate_hz:
            self._synced = self._writer.n_samples
            self._writer.sync()

    def note_playback(self, start_s: float, stop_s: float) -> None:
        start, stop = (round(time_s * self._rate_hz) + self._shift for time_s in (start_s, stop_s))
        first, last = self._noted_playback
        if not first <= start <= stop <= last:
            stop += round(PLAYBACK_TAIL_S * self._rate_hz)
            self._writer.note("playback", start, stop)
            self._playback_samples += stop - (last if first <= start <= last else start)
            self._noted_playback = start, stop

    def summary(self) -> dict[str, Any]:
        return {
            "recorded_s": self._writer.n_samples / self._rate_hz,
            "features": "crossings" if self._detector else "spikes",
            "units": len(self._writer.units),
            "dropped_channels": self._settings.dropped if self._settings else {},
            "playback_s": self._playback_samples / self._rate_hz,
            **self._counts,
        }

    def close(self) -> None:
        self._note_bout(self._tracker.finish())
        self._writer.close()

    def _start_run(self, block: Block) -> None:
        if self._end is not None:
            self._writer.add_gap(silence_between(self._end, block.first_sample, self._rate_hz))
        self._shift = self._writer.n_samples - block.first_sample
        self._writer.note("run", self._writer.n_samples, block.first_sample)
        if self._detector:
            self._detector.cross_gap(block.first_sample)

    def _write_spikes(self, block: Block) -> None:
        if self._detector:
            samples, units = self._detector.process(block.voltage.take(self._columns, axis=1))
        else:
            rows = [(sample, self._writer.unit_number(unit)) for sample, unit in block.spikes]
            samples, units = np.array(rows, np.int64).reshape(-1, 2).T
        self._writer.add_spikes(samples + self._shift, units)
        self._counts["spikes"] += len(samples)

    def _write_sound(self, block: Block) -> None:
        start = self._writer.n_samples
        sound = block.voltage[:, self._microphone or 0]
        used = self._columns if self._microphone is None else [*self._columns, self._microphone]
        if not np.isfinite(block.voltage)[:, used].all():
            self._writer.add_gap(len(sound))
            return
        self._writer.add_sound(sound)
        if self._microphone is not None:
            start_s, stop_s = start / self._rate_hz, self._writer.n_samples / self._rate_hz
            loud = self._loudness.is_loud(sound, stop_s - start_s)
            self._note_bout(self._tracker.process(loud, start_s, stop_s))

    def _note_bout(self, bout_s: tuple[float, float] | None) -> None:
        if bout_s:
            self._writer.note("bout", *(round(time_s * self._rate_hz) for time_s in bout_s))
            self._counts["bouts"] += 1


def _microphone_among(channels: tuple[str, ...], asked: str | None) -> str | None:
    if asked and asked.lower() == NO_MICROPHONE:
        return None
    if asked:
        matches = [name for name in channels if name.lower() == asked.lower()]
    else:
        matches = [name for name in channels if name.upper().startswith(("ADC", "MIC"))]
    if len(matches) != 1:
        others = [name for name in channels if not is_neural(name)] or channels
        raise OscineError(
            f"Cannot tell which channel is the microphone; the stream has {', '.join(others[-8:])}"
            f". Name it with `microphone`, or give `microphone={NO_MICROPHONE!r}` if the song is "
            "recorded elsewhere."
        )
    return matches[0]
