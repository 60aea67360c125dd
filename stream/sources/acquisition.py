"""Any neural recording as spikes, with what else it holds: microphone, TTL pulses and gaps.

Raw voltage is read in pieces and goes through the live node's detector, so a long recording needs
little memory. Files that a crash cut short are read up to the cut. Of a phy folder or an NWB file,
every unit is used unless its label or its `quality` is `noise`.

Times count from the start of the recording, which may last up to a week. Units are matched to a
model by name, in any order. A unit that only one side has is refused, except by `adapt`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.console import progress
from oscine.files import PathLike
from oscine.settings import parse_settings
from stream.model import ModelSettings
from stream.settings import DetectorSettings
from stream.sources import Spikes, is_nwb, read_spikes
from stream.sources.raw import RawRecording, is_raw
from stream.sources.record_folder import is_recording, read_recording
from stream.sources.signals import Edges, Stream, edges_between
from stream.spans import Seconds
from stream.stages.binner import count_spikes
from stream.stages.detector import detect_in_blocks

_BLOCK_SAMPLES = 8192


class Activity(NamedTuple):
    """Spikes, and the detector's settings if they are threshold crossings that it found."""

    spikes: Spikes
    detector: DetectorSettings | None = None


@dataclass(frozen=True)
class Acquisition:
    """`covered_s` is when units were being recorded, and `unusable_s` has rows of (start, stop).

    Raw voltage goes through the detector only when `spikes` or `detector` is first asked for, so
    that a mistake in the other inputs is refused before that long wait.
    """

    find_activity: Callable[[], Activity]
    rate: float
    covered_s: tuple[float, float]
    unusable_s: Seconds = field(default_factory=lambda: np.empty((0, 2)))
    gaps_s: Seconds = field(default_factory=lambda: np.empty((0, 2)))  # Also among the unusable.
    microphone: Path | Stream | None = None
    motifs_s: Seconds | None = None
    raw: RawRecording | None = None
    ttl: Callable[[int, int], Edges] | None = None  # The edges from one sample up to another.

    @property
    def spikes(self) -> Spikes:
        return self._activity.spikes

    @property
    def detector(self) -> dict[str, Any] | None:
        used = self._activity.detector
        return used.model_dump(mode="json") if used else None

    @cached_property
    def _activity(self) -> Activity:
        return self.find_activity()


def read_acquisition(
    path: PathLike,
    detector: Mapping[str, Any] | None = None,
    stream: str | None = None,
    microphone: str | None = None,
) -> Acquisition:
    """Read a `record` folder, raw voltage, a FALCON file or sorted spikes.

    Raw voltage, less the `microphone` channel, goes through the live node's detector, with
    `detector` as its settings.
    """
    source = Path(path)
    if is_recording(source):
        return _from_record_folder(source)
    if is_raw(source):
        settings = parse_settings(detector or {}, DetectorSettings, "Detector")
        raw = RawRecording(source, stream)
        voltage = raw.electrodes
        detect = partial(_detect, voltage, raw.voltage_channels(microphone), settings)
        return Acquisition(detect, voltage.rate, (0, voltage.duration_s), raw=raw, ttl=voltage.ttl)
    if is_nwb(source) and (falcon := _from_falcon(source)):
        return falcon
    spikes = read_spikes(source)
    covered_s = float(spikes.samples[0]) / spikes.rate, spikes.duration_s
    return Acquisition(partial(Activity, spikes), spikes.rate, covered_s)


def bin_spikes(
    spikes: Spikes, settings: ModelSettings, first_bin: int, bins: int
) -> NDArray[np.float32]:
    per_bin = spikes.rate * settings.mel.hop / settings.mel.rate
    edges = [int((first_bin - 1) * per_bin), int((first_bin + bins + 1) * per_bin)]
    near = slice(*np.searchsorted(spikes.samples, edges))
    return count_spikes(
        spikes.samples[near],
        spikes.units[near],
        n_units=len(spikes.names),
        samples_per_bin=per_bin,
        first_bin=first_bin,
        n_bins=bins,
    )


def _from_record_folder(folder: Path) -> Acquisition:
    recording = read_recording(folder)
    rate, ttl = recording.rate_hz, recording.ttl
    spikes = Spikes.build(
        recording.spike_samples, recording.spike_units, recording.unit_names, rate, folder
    )
    return Acquisition(
        partial(Activity, spikes, recording.detector),
        rate,
        covered_s=(0, recording.n_samples / rate),
        unusable_s=recording.unusable / rate,
        gaps_s=recording.gaps / rate,
        microphone=recording.microphone,
        ttl=partial(edges_between, ttl[np.argsort(ttl[:, 0], kind="stable")]),
    )


def _from_falcon(path: Path) -> Acquisition | None:
    from stream.sources.nwb_series import is_falcon, read_falcon  # It loads h5py.

    if not is_falcon(path):
        return None
    falcon = read_falcon(path)
    return Acquisition(
        partial(Activity, falcon.spikes),
        falcon.spikes.rate,
        covered_s=(0, falcon.sound.duration_s),
        microphone=falcon.sound,
        motifs_s=falcon.motifs_s,
    )


def _detect(voltage: Stream, channels: tuple[str, ...], settings: DetectorSettings) -> Activity:
    with progress("Detecting spikes", -(-voltage.samples // _BLOCK_SAMPLES)) as advance:

        def blocks() -> Iterator[NDArray[np.float32]]:
            for block in voltage.blocks(channels, _BLOCK_SAMPLES):
                yield block
                advance()

        samples, units, used = detect_in_blocks(blocks(), channels, voltage.rate, settings)
    return Activity(Spikes.build(samples, units, used.channels, voltage.rate, voltage.path), used)
