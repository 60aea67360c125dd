"""From messages to closed bins of spike counts. Nothing here touches a socket or a clock."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from oscine.errors import OscineError
from stream.live.faults import BadMessage, Fault, Faults
from stream.live.network import protocol, wire
from stream.live.network.open_ephys import CROSSINGS_STREAM, Block, BlockAssembler
from stream.live.network.units import UnitMatcher
from stream.model import ModelSettings
from stream.names import name_list
from stream.settings import DetectorSettings
from stream.stages.binner import Binner, Counts, Integers
from stream.stages.detector import Detector

# Open Ephys's Spike Detector holds back about the last 100 samples of each block.
SPIKE_WAIT_SAMPLES = 128
MAX_RATE_HZ = 1e6
NOISE_WORTH_A_NOTE = 1.7  # Times that of training.


class Bins(NamedTuple):
    """The bins that one block of data closed. There may be none."""

    first_bin: int
    counts: Counts
    follows: bool  # False at the start, and after a gap or a restart.
    end_s: float  # Where the block ends on the acquisition clock.
    block_s: float
    wait_s: float  # How long a bin stays open for spikes that come late.
    rate_hz: float


class Source(Protocol):
    def process(self, message: wire.Message) -> Bins | None:
        """Take one message. A bad one is counted; a wrong set-up raises `OscineError`."""

    def hint(self) -> str:
        """Why messages may be giving no bins, if that is known."""

    def report(self) -> dict[str, Any]:
        """The `stream`, and `notes` on what the user should know about it."""

    def finish(self) -> None:
        """Raise what too short a run has left unsaid."""

    def check_silent(self, missing_spikes: Mapping[str, float], decoded_s: float) -> None:
        """Look for a unit that should have fired so many times, and may come by another name."""


class OpenEphysSource:
    """Sorted spikes, or threshold crossings if the model was trained on those.

    Bins wait a whole block for sorted spikes, until a spike shows that the sender is more prompt.
    A `patient` source waits that long throughout, as does any once a spike has come so late.
    """

    def __init__(
        self,
        settings: ModelSettings,
        faults: Faults,
        unit_map: Mapping[str, str] | None = None,
        spike_wait_s: float = 0,
        patient: bool = False,
        stream: str | None = None,
        channel_names: Sequence[str] = (),
    ) -> None:
        self._settings, self._faults, self._least_wait_s = settings, faults, spike_wait_s
        self._patient, self._prompt = patient, False
        self._raw = (
            DetectorSettings.model_validate(settings.detector) if settings.detector else None
        )
        if self._raw and unit_map:
            raise OscineError("This model finds its own spikes in raw voltage. Drop `unit_map`.")
        self._detector = Detector(self._raw) if self._raw else None
        channels = self._raw.channels if self._raw else ()
        self._assembler = BlockAssembler(faults, channels, stream, channel_names)
        self._unit_of_channel = np.array([settings.units.index(c) for c in channels], np.int64)
        self._matcher = UnitMatcher(settings.units, unit_map, faults)
        self._binner = Binner(len(settings.units), 1)
        self._wait_samples = self._first_bin = 0
        self._first_message = True

    def process(self, message: wire.Message) -> Bins | None:
        if self._first_message:
            self._take_crossings_if_sent(message)
        block = self._assembler.process(message)
        if block is None:
            return None
        if not block.follows:
            self._start_run(block)
        if not self._raw:
            self._wait_samples = self._wait_for_spikes(block)
        first_bin, rate_hz = self._binner.next_bin, block.rate_hz
        counts, late = self._binner.process(
            self._spikes_in(block), block.end_sample - self._wait_samples
        )
        # The first blocks of a run bring spikes from before it.
        if late and first_bin > self._first_bin:
            self._faults.add("late_spikes", "spikes came after their bin was closed", late)
        return Bins(
            first_bin=first_bin,
            counts=counts,
            follows=block.follows,
            end_s=block.end_sample / rate_hz,
            block_s=len(block.voltage) / rate_hz,
            wait_s=self._wait_samples / rate_hz,
            rate_hz=rate_hz,
        )

    def hint(self) -> str:
        return self._assembler.hint()

    def report(self) -> dict[str, Any]:
        notes = []
        if self._raw and self._detector:
            notes, ratios = self._assembler.names.notes(), self._detector.noise_ratios.tolist()
            pairs = zip(self._raw.channels, ratios, strict=True)
            if noisy := [name for name, ratio in pairs if ratio > NOISE_WORTH_A_NOTE]:
                notes.append(
                    f"The noise is up to {max(ratios):.1f} times the training's on "
                    f"{name_list(noisy)}. Their thresholds have risen, so small spikes are lost."
                )
        return {"stream": self._assembler.stream.name, "notes": notes}

    def finish(self) -> None:
        self._matcher.finish()

    def check_silent(self, missing_spikes: Mapping[str, float], decoded_s: float) -> None:
        self._matcher.check_silent(missing_spikes, decoded_s)

    def _take_crossings_if_sent(self, message: wire.Message) -> None:
        """A replayed `record` folder has no voltage, but what the detector found in it."""
        self._first_message = False
        if self._raw and len(message) > 1 and CROSSINGS_STREAM.encode() in message[1]:
            self._raw = self._detector = None
            self._assembler.want(())

    def _start_run(self, block: Block) -> None:
        samples_per_bin = block.rate_hz * self._settings.mel.hop / self._settings.mel.rate
        self._binner = Binner(len(self._settings.units), samples_per_bin, block.first_sample)
        self._first_bin = self._binner.next_bin
        if self._raw and self._detector:
            self._raw.check_rate(block.rate_hz)
            self._detector.cross_gap(block.first_sample)
            self._wait_samples = self._detector.hold_samples

    def _wait_for_spikes(self, block: Block) -> int:
        least = max(SPIKE_WAIT_SAMPLES, round(self._least_wait_s * block.rate_hz))
        if block.spikes and not self._patient:
            samples = [spike[0] for spike in block.spikes]
            oldest, newest = min(samples), max(samples)
            self._patient = block.follows and oldest < block.first_sample - least
            # Prompt, if no more of the block's end is empty than so few spikes leave by chance.
            chance = 3 * len(block.voltage) / len(block.spikes)
            self._prompt |= newest >= max(block.first_sample, block.end_sample - least - chance)
        if self._prompt and not self._patient:
            return least
        return max(least, self._wait_samples, len(block.voltage) + SPIKE_WAIT_SAMPLES)

    def _spikes_in(self, block: Block) -> Integers:
        if self._detector is None:
            return self._matcher.match(block.spikes)
        samples, channels = self._detector.process(block.voltage)
        return np.column_stack([samples, self._unit_of_channel[channels]])


class RatesSource:
    """Rates that another program has already binned, in Oscine's own protocol."""

    def __init__(self, settings: ModelSettings, faults: Faults) -> None:
        self._settings, self._faults = settings, faults
        self._names = list(settings.units)
        self._order = np.arange(len(self._names))
        self._next_bin: int | None = None

    def process(self, message: wire.Message) -> Bins | None:
        try:
            first_bin, counts = self._read(message)
        except BadMessage as problem:
            self._faults.add(problem.fault, str(problem))
            return None
        expected, self._next_bin = self._next_bin, first_bin + len(counts)
        if expected is None:
            self._faults.add("late_starts", "joined a running sender", first_bin > 0)
        elif first_bin != expected:
            fault: Fault = "gaps" if first_bin > expected else "restarts"
            self._faults.add(fault, f"bin {first_bin} came in place of bin {expected}")
        bin_s = self._settings.bin_s
        return Bins(
            first_bin=first_bin,
            counts=counts,
            follows=first_bin == expected,
            end_s=self._next_bin * bin_s,
            # Blocks end where bins do, so the first bin's own length is no extra wait.
            block_s=(len(counts) - 1) * bin_s,
            wait_s=0,
            rate_hz=self._settings.mel.rate,
        )

    def hint(self) -> str:
        return ""

    def report(self) -> dict[str, Any]:
        return {"stream": None, "notes": []}

    def finish(self) -> None:
        """Every message names its units, so nothing is left to check."""

    def check_silent(self, missing_spikes: Mapping[str, float], decoded_s: float) -> None:
        """Every message names its units, so a silent one is truly silent."""

    def _read(self, message: wire.Message) -> tuple[int, Counts]:
        header = protocol.unpack(protocol.RATES, message)
        first_bin, names = wire.index(header, "bin"), wire.field(header, "units", list)
        bin_s = wire.number(header, "bin_s", 0, 1)
        rates = wire.floats(message, len(names)).reshape(-1, len(names))
        if (
            len(rates) * bin_s > wire.MAX_BLOCK_S
            or first_bin * self._settings.mel.hop > wire.MAX_SAMPLE
        ):
            raise BadMessage(f"rates span over {wire.MAX_BLOCK_S} s, or lie past 2^53", "oversized")
        if names != self._names or not math.isclose(bin_s, self._settings.bin_s, rel_tol=1e-3):
            self._adopt(names, bin_s)
        if not ((rates >= 0) & (rates <= MAX_RATE_HZ)).all():
            raise BadMessage("rates are NaN, negative or above a million a second", "not_finite")
        return first_bin, (rates[:, self._order] * np.float64(bin_s)).astype(np.float32)

    def _adopt(self, names: list[object], bin_s: float) -> None:
        units, given = self._settings.units, [str(name) for name in names]
        problem = ""
        if not math.isclose(bin_s, self._settings.bin_s, rel_tol=1e-3):
            problem = f"bins of {bin_s:g} s, but the model's last {self._settings.bin_s:.6g} s"
        elif sorted(given) != sorted(units):
            odd = sorted(set(given) ^ set(units))[:5] or "one given twice"
            problem = f"other units than the model's ({odd})"
        if not problem:
            self._names, self._order = given, np.array([given.index(unit) for unit in units])
        elif self._next_bin is None:
            raise OscineError(f"The sender has {problem}. Send what the model was trained on.")
        else:
            raise BadMessage(f"a message has {problem}")
