"""Threshold crossings from raw voltage, causally, so that no spike sorter is needed.

Each channel is band-passed by second-order Butterworth filters, and the median across channels is
subtracted. An artefact is most channels, or their median, past threshold at once. With fewer than
8 channels there is no referencing and no artefact test, since one neuron may then be on most of
them. Channels with ADC, AUX or SYNC in their name are not taken for electrodes.

The first two seconds decide which way each channel's spikes point, and which channels are bad. A
channel is left out if it is flat, or if its noise is far from that of the others and it shows no
spikes. `train` names each one, with the reason.

Thresholds follow the noise, which is the median size of the voltage and so ignores spikes. It is
measured every 2,048 samples, counted from the first, so that the cutting of the voltage into
blocks plays no part. A rise is followed with the time constant `follow_s`, and a fall four times
as fast. The first measurements count in full, so a run that starts with other noise than the
training's is right after a tenth of a second.

After a sudden rise in noise, the node may be silent until the thresholds have caught up.
"""

import functools
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from oscine.errors import OscineError
from stream.names import name_list
from stream.settings import DetectorSettings, Polarity
from stream.spans import Mask
from stream.stages.kernels import compiled_for
from stream.stages.kernels.detector import (
    EPOCH_SAMPLES,
    LARGEST_UV,
    Constants,
    Floats,
    Integers,
    State,
    find_crossings,
)

# With fewer channels the median is itself a neuron, and one spike may reach most of them.
FEWEST_SHARED_CHANNELS = 8

# An excursion counts as a spike at so many SDs, and so many spikes count as evidence.
SPIKE_SD, FEWEST_SPIKES = 5.0, 4
# Spikes have one polarity if at least this share of them point that way.
CLEAR_MAJORITY = 0.8

_COMMON_WIDER = 1.5  # The common signal's threshold in its own SDs, against a channel's.
_PULL_ON_MEDIAN = 1.8  # In SDs of the noise, divided by the number of channels.
_MAD_TO_SD = 1 / 0.6745
_FLAT_UV = 1e-3
_LONG_AGO = -(2**62)
_NOT_NEURAL = re.compile(r"ADC|AUX|SYNC", re.IGNORECASE)


class Detector:
    """Band-pass, common-median reference and threshold, for calibrated settings.

    The crossings do not depend on how the voltage is cut into blocks.
    """

    def __init__(self, settings: DetectorSettings, trace_rows: int = 1) -> None:
        if settings.rate_hz is None or not settings.channels:
            raise OscineError("The detector has no thresholds yet. Call `calibrate` first.")
        per_ms, n_channels = settings.rate_hz / 1000, len(settings.channels)
        self.hold_samples = round(settings.blank_before_ms * per_ms)
        ways = [settings.polarities.get(name, "down") for name in settings.channels]
        alone, reach = set(settings.unreferenced), np.float32(settings.bad_noise_ratio)
        self._thresholds, self._noise = _starting_levels(settings)
        follows = settings.follow_s and settings.noise_uv
        lowest = self._noise / reach
        lowest[-1] = _FLAT_UV
        self._constants = Constants(
            coefficients=_butterworth(settings.low_hz, settings.high_hz, settings.rate_hz),
            downward=np.array([way != "up" for way in ways], np.float32),
            upward=np.array([way != "down" for way in ways], np.float32),
            referenced=np.array([name not in alone for name in settings.channels], np.float32),
            shared=n_channels >= FEWEST_SHARED_CHANNELS,
            dead_samples=max(round(settings.dead_ms * per_ms), 1),
            blank_before=self.hold_samples,
            blank_after=round(settings.blank_after_ms * per_ms),
            rise=EPOCH_SAMPLES / settings.rate_hz / settings.follow_s if follows else 0.0,
            widths=self._thresholds / self._noise,
            lowest=lowest,
            highest=self._noise * reach,
            misjudged=_misjudged_noise(),
        )
        self.traces = np.zeros((trace_rows, n_channels + 1), np.float32)
        self.reset()
        examples = self._constants, self._state, self.traces, 0, self._held, 0
        self._find = compiled_for(find_crossings, *examples)

    @property
    def noise_ratios(self) -> Floats:
        """Each channel's noise now, over what it was at calibration."""
        return self._state.noise[:-1] / self._noise[:-1]

    def reset(self, first_sample: int = 0) -> None:
        """Start afresh, with the next block beginning at `first_sample`."""
        n_channels = len(self._noise) - 1
        self._state = State(
            history=np.zeros((6, n_channels), np.float32),
            last_beyond=np.zeros(n_channels, np.int64),
            last_artefact=np.zeros(1, np.int64),
            keys=np.zeros(n_channels, np.int32),
            thresholds=self._thresholds.copy(),
            noise=self._noise.copy(),
            under_noise=np.zeros(n_channels + 1, np.int32),
            is_beyond=np.zeros(-(-n_channels // 8) * 8, np.uint8),
            seen=np.zeros(1, np.int64),
            traces=self.traces,
        )
        self.cross_gap(first_sample)

    def cross_gap(self, first_sample: int) -> None:
        """Go on from `first_sample`, and forget the voltage but not its noise."""
        self._next_sample, self._primed = first_sample, False
        self._held = np.empty((0, 2), np.int64)
        self._state.history[:] = 0
        self._state.last_beyond[:] = self._state.last_artefact[:] = _LONG_AGO

    def process(self, voltage_uv: ArrayLike) -> tuple[Integers, Integers]:
        """Take (samples, channels); give the sample number and channel of each crossing.

        Those in the last `hold_samples` come with the next block: an artefact may yet undo them.
        """
        voltage = np.ascontiguousarray(voltage_uv, np.float32)
        n_channels = len(self._noise) - 1
        if voltage.shape[1:] != (n_channels,):
            raise OscineError(f"The detector takes (samples, {n_channels}), not {voltage.shape}.")
        if len(voltage) and not self._primed:
            # An electrode's offset would otherwise enter the filter as a huge step.
            self._state.history[:2] = np.where(np.abs(voltage[0]) < LARGEST_UV, voltage[0], 0)
            self._primed = True
        most = len(self._held) + n_channels * (len(voltage) // self._constants.dead_samples + 1)
        found = np.empty((most, 2), np.int64)
        found[: len(self._held)] = self._held
        n_found = self._find(
            self._constants, self._state, voltage, self._next_sample, found, len(self._held)
        )
        self._next_sample += len(voltage)
        settled = np.searchsorted(found[:n_found, 0], self._next_sample - self.hold_samples)
        self._held = found[settled:n_found].copy()
        return found[:settled, 0].copy(), found[:settled, 1].copy()


def is_neural(channel: str) -> bool:
    """False for the names that Open Ephys gives to analogue inputs and sync lines."""
    return not _NOT_NEURAL.search(channel)


def calibrate(
    voltage_uv: Floats, names: Sequence[str], rate_hz: float, settings: DetectorSettings
) -> DetectorSettings:
    """Judge each channel by a stretch of voltage, (samples, channels), and set its threshold.

    A flat channel is left out. So is one whose noise is far from that of most, unless it shows
    spikes. Among fewer than 8 channels "most" means little, and it must be `bad_noise_ratio`
    times further still. A channel with too few spikes to show its polarity takes that of the
    others if they agree, and otherwise crosses both ways.
    """
    if len(set(names)) < len(names):
        raise OscineError("Two channels have the same name. Give each its own in Open Ephys.")
    settings = settings.uncalibrated().changed(rate_hz=rate_hz)
    # Referencing would hide a dead channel, so each is first judged alone.
    traces, alone = _as_detected(voltage_uv, settings, np.ones(len(names), bool))
    if not (alone[:-1] > _FLAT_UV).any():
        raise OscineError("No channel carries a signal. Check the headstage and channel selection.")
    calm = _without_artefacts(traces[:, :-1], alone[:-1], rate_hz)
    dropped = _bad_channels(traces, alone[:-1], calm, settings)
    good = [column for column in range(len(names)) if column not in dropped]
    alone, kept = alone[good], [names[column] for column in good]
    traces, noises = _as_detected(voltage_uv[:, good], settings, np.zeros(len(good), bool))
    if (drowned := noises[:-1] > 2 * alone).any():
        traces, noises = _as_detected(voltage_uv[:, good], settings, drowned)
    noises, common = noises[:-1], noises[-1]
    if (typical := np.median(noises)) <= _FLAT_UV:
        raise OscineError("Most channels carry the very same signal. Check for a short circuit.")
    # Each channel pulls the median towards itself, and so looks quieter than its peaks are.
    referenced = ~drowned & (len(good) >= FEWEST_SHARED_CHANNELS)
    true_noises = (noises + referenced * _PULL_ON_MEDIAN * typical / len(good)).astype(np.float32)
    thresholds = settings.threshold_sd * true_noises
    ways = _polarities(traces, true_noises, calm, settings)
    common_threshold = max(np.median(thresholds), _COMMON_WIDER * settings.threshold_sd * common)
    return settings.changed(
        thresholds_uv=dict(zip(kept, thresholds.tolist(), strict=True)),
        common_threshold_uv=float(common_threshold),
        noise_uv=dict(zip(kept, noises.tolist(), strict=True)),
        polarities={name: way for name, way in zip(kept, ways, strict=True) if way != "down"},
        unreferenced=tuple(itertools.compress(kept, drowned)),
        dropped={names[column]: why for column, why in dropped.items()},
    )


def detect_in_blocks(
    blocks: Iterable[Floats], names: Sequence[str], rate_hz: float, settings: DetectorSettings
) -> tuple[Integers, Integers, DetectorSettings]:
    """The crossings of a recording given in pieces, (samples, channels), and the settings used.

    Settings that have no thresholds yet are calibrated on the recording's start.
    """
    pieces = iter(blocks)
    head: list[Floats] = []
    if not settings.channels:
        wanted = round(settings.calibration_s * rate_hz)
        while sum(map(len, head)) < wanted and (piece := next(pieces, None)) is not None:
            head.append(piece)
        if sum(map(len, head)) < wanted:
            raise OscineError(f"The recording is shorter than {settings.calibration_s:g} s.")
        neural = [column for column, name in enumerate(names) if is_neural(name)]
        start = np.concatenate(head)[:wanted, neural]
        settings = calibrate(start, [names[column] for column in neural], rate_hz, settings)
    settings.check_rate(rate_hz)
    check_channels(settings.channels, names)
    columns = [names.index(name) for name in settings.channels]
    detector = Detector(settings)
    found = [detector.process(p.take(columns, axis=1)) for p in itertools.chain(head, pieces)]
    samples, units = np.concatenate([np.empty((2, 0), np.int64), *found], axis=1)
    return samples, units, settings


def check_channels(wanted: Iterable[str], present: Iterable[str], note: str = "") -> None:
    have = list(present)
    if missing := [name for name in wanted if name not in have]:
        raise OscineError(
            f"{len(missing)} needed channels are missing ({name_list(missing)}); the data has "
            f"{len(have)} ({name_list(have)}). Channels are matched by name: select the same "
            f"ones as in the training recording. {note}".rstrip()
        )


def _as_detected(
    voltage: Floats, settings: DetectorSettings, unreferenced: Mask
) -> tuple[Floats, Floats]:
    """The traces that thresholds are applied to, and their SDs. The common signal comes last."""
    names = np.arange(voltage.shape[1]).astype(str)
    blind = settings.changed(
        thresholds_uv=dict.fromkeys(names.tolist(), float(LARGEST_UV)),
        unreferenced=names[unreferenced].tolist(),
    )
    detector = Detector(blind, trace_rows=len(voltage))
    detector.process(voltage)
    # The median ignores spikes. Neighbouring samples tell it little more than one of them does.
    return detector.traces, np.median(np.abs(detector.traces[::4]), axis=0) * _MAD_TO_SD


def _without_artefacts(traces: Floats, noises: Floats, rate_hz: float) -> Mask:
    """The samples over 5 ms from any at which most channels are far out at once."""
    if len(noises) < FEWEST_SHARED_CHANNELS:
        return np.ones(len(traces), bool)
    artefact = (np.abs(traces) > SPIKE_SD * noises).mean(axis=1) > 0.5
    return np.asarray(np.convolve(artefact, np.ones(round(0.01 * rate_hz)), "same") == 0)


def _spikes(trace: Floats, noise: float, calm: Mask, settings: DetectorSettings) -> tuple[int, int]:
    """How many spikes point down, and how many up. A spike points the way of its largest phase."""
    far = np.flatnonzero((np.abs(trace) > SPIKE_SD * noise) & calm)
    starts = np.flatnonzero(np.diff(far, prepend=_LONG_AGO) > 1e-3 * (settings.rate_hz or 0))
    up = np.maximum.reduceat(trace[far], starts) > -np.minimum.reduceat(trace[far], starts)
    return int((~up).sum()), int(up.sum())


def _bad_channels(
    traces: Floats, noises: Floats, calm: Mask, settings: DetectorSettings
) -> dict[int, str]:
    """Why each bad column is bad."""
    working = noises[noises > _FLAT_UV]
    # Of an even number the upper middle one, so that one channel at least is always kept.
    typical = np.sort(working)[len(working) // 2]
    ratio = settings.bad_noise_ratio ** (1 if len(working) >= FEWEST_SHARED_CHANNELS else 2)
    bad = {}
    for column, noise in enumerate(noises.tolist()):
        if noise <= _FLAT_UV:
            bad[column] = "it is flat"
        elif (
            not 1 / ratio <= noise / typical <= ratio
            and max(_spikes(traces[:, column], noise, calm, settings)) < FEWEST_SPIKES
        ):
            bad[column] = f"no spikes, and noise of {noise:.1f} uV where most have {typical:.1f}"
    return bad


def _polarities(
    traces: Floats, noises: Floats, calm: Mask, settings: DetectorSettings
) -> list[Polarity]:
    if settings.polarity != "auto":
        return [settings.polarity] * len(noises)
    shown: dict[int, Polarity] = {}
    for column, noise in enumerate(noises.tolist()):
        down, up = _spikes(traces[:, column], noise, calm, settings)
        if down + up >= FEWEST_SPIKES:
            shown[column] = _majority(down, up, down + up)
    ways = list(shown.values())
    usual = _majority(ways.count("down"), ways.count("up"), max(len(ways), 1))
    return [shown.get(column, usual) for column in range(len(noises))]


def _majority(down: int, up: int, total: int) -> Polarity:
    if max(down, up) < CLEAR_MAJORITY * total:
        return "both"
    return "down" if down > up else "up"


def _starting_levels(settings: DetectorSettings) -> tuple[Floats, Floats]:
    """The thresholds, and the median size of the noise that they go with. The common comes last."""
    common = settings.common_threshold_uv or float(LARGEST_UV)
    sds = [settings.noise_uv.get(name, 0) for name in settings.channels]
    sds.append(common / (_COMMON_WIDER * settings.threshold_sd))
    thresholds = np.array([*settings.thresholds_uv.values(), common], np.float32)
    return thresholds, np.maximum(np.array(sds, np.float32) / _MAD_TO_SD, _FLAT_UV)


@functools.cache
def _misjudged_noise() -> Floats:
    """Normal noise's median size over a guess, by how many of an epoch's samples are under that.

    It is 0 where all are: the channel may then be flat.
    """
    shares = np.arange(EPOCH_SAMPLES).clip(1) / EPOCH_SAMPLES
    sds = [NormalDist().inv_cdf((1 + share) / 2) for share in shares.tolist()]
    return np.append(1 / (_MAD_TO_SD * np.array(sds)), 0).astype(np.float32)


def _butterworth(low_hz: float, high_hz: float, rate_hz: float) -> Floats:
    """Second-order high-pass and low-pass sections, without the second that scipy takes to load."""
    sections = []
    for cutoff_hz, passes_low in ((low_hz, False), (high_hz, True)):
        k = math.tan(math.pi * cutoff_hz / rate_hz)
        scale = 1 / (1 + math.sqrt(2) * k + k * k)
        gain = k * k * scale if passes_low else scale
        sections += [gain, 2 * (k * k - 1) * scale, (1 - math.sqrt(2) * k + k * k) * scale]
    return np.array(sections, np.float32)
