"""The stages' settings. They need no NumPy, so that a command's help comes at once."""

import math
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from oscine.errors import OscineError
from oscine.settings import JobSettings, Settings
from stream.names import name_list

# The vocoder takes 4 bins (half a window, and two frames of look-ahead). One more is to spare.
DEFAULT_LEAD_BINS = 5
MAX_LEAD_BINS = 100  # Of either sign.
RATE_TOLERANCE = 1e-3

Polarity = Literal["down", "up", "both"]
_CALIBRATED = (
    "rate_hz",
    "thresholds_uv",
    "common_threshold_uv",
    "noise_uv",
    "polarities",
    "unreferenced",
    "dropped",
)


class MelScale(Settings):
    """The frames that a decoder predicts, on a scale from 0 to 1."""

    rate: int = Field(default=30_000, ge=8000, le=192_000)
    """The sample rate of the decoded sound, in Hz."""
    window: int = Field(default=512, ge=64, le=8192)
    """The length of each frame's Hann window, in samples. It must be a power of two."""
    hop: int = Field(default=128, ge=16)
    """The samples from one frame to the next, which is also the width of a bin of spikes."""
    bands: int = Field(default=64, ge=1, le=4096)
    """The number of Slaney mel bands."""
    low_hz: float = Field(default=300, ge=0)
    """The lower edge of the lowest band, in Hz."""
    high_hz: float = 12_000
    """The upper edge of the highest band, in Hz. It may be at most half of `rate`."""
    range_db: float = Field(default=50, gt=0, le=150)
    """How many dB a value of 0 lies below a value of 1."""
    reference_db: float = Field(default=10, ge=-300, le=300)
    """The level of a value of 1, in dB. Training sets it to that of the song's loudest band."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.low_hz < self.high_hz <= self.rate / 2:
            raise ValueError("high_hz must lie above low_hz, and at most at half the rate")
        if self.window & (self.window - 1) or self.window % (2 * self.hop):
            raise ValueError("window must be a power of two, and at least two hops")
        return self


class DetectorSettings(JobSettings):
    """How to find spikes in raw voltage. `calibrate` fills in the fields from `rate_hz` on."""

    low_hz: PositiveFloat = 300
    """The lower edge of the band-pass filter, in Hz."""
    high_hz: PositiveFloat = 6000
    """The upper edge of the band-pass filter, in Hz."""
    threshold_sd: PositiveFloat = 4.0
    """The threshold, in SDs of the noise."""
    polarity: Polarity | Literal["auto"] = "auto"
    """Which way spikes point. `auto` chooses for each channel, from the spikes that it shows."""
    follow_s: float = Field(2.0, ge=0, le=3600)
    """The time constant with which thresholds follow rising noise. 0 keeps them fixed."""
    dead_ms: float = Field(1.0, ge=0.1, le=10)
    """A channel must be back within its threshold this long before it can cross again."""
    blank_before_ms: float = Field(0.5, ge=0, le=10)
    """Crossings this long before an artefact are dropped."""
    blank_after_ms: float = Field(3.0, ge=0, le=100)
    """Crossings this long after an artefact are dropped."""
    bad_noise_ratio: float = Field(4.0, gt=1)
    """A channel so many times noisier or quieter than most is left out, unless it shows spikes.
    Thresholds follow the noise no further than this, either."""
    calibration_s: float = Field(2.0, ge=0.1, le=30)
    """How many seconds of voltage the channels are judged by."""

    rate_hz: PositiveFloat | None = None
    """The sample rate, in Hz. Oscine sets this key and those below it when it calibrates."""
    thresholds_uv: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The size of each good channel's threshold, in microvolts."""
    common_threshold_uv: PositiveFloat | None = None
    """A median across channels that is beyond this is an artefact."""
    noise_uv: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """The noise that each threshold was set for. Without it, thresholds stay fixed."""
    polarities: dict[str, Polarity] = Field(default_factory=dict)
    """Which way each channel crosses, if not down."""
    unreferenced: tuple[str, ...] = ()
    """Channels so quiet that subtracting the median would drown their spikes."""
    dropped: dict[str, str] = Field(default_factory=dict)
    """Why each bad channel is left out."""

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if not self.low_hz < self.high_hz < (self.rate_hz or math.inf) / 2:
            raise ValueError("low_hz must be below high_hz, and high_hz below half the sample rate")
        return self

    @property
    def channels(self) -> tuple[str, ...]:
        """The good channels, which are the model's units."""
        return tuple(self.thresholds_uv)

    def uncalibrated(self) -> Self:
        """The same way of detecting, for another day's channels and noise."""
        return type(self)(**{name: value for name, value in self if name not in _CALIBRATED})

    def notes(self) -> list[str]:
        """What calibration decided that a user should know, a sentence each."""
        notes = [f"Left out channel {name!r}: {why}." for name, why in self.dropped.items()]
        for polarity, way in (("up", "upwards"), ("both", "in both directions")):
            if names := [name for name, found in self.polarities.items() if found == polarity]:
                notes.append(f"Spikes are sought {way} on {name_list(names)}.")
        return notes

    def check_rate(self, rate_hz: float) -> None:
        if self.rate_hz is None or abs(rate_hz / self.rate_hz - 1) > RATE_TOLERANCE:
            raise OscineError(
                f"The voltage is sampled at {rate_hz:g} Hz, but the detector was set up at "
                f"{self.rate_hz} Hz. Acquire at that rate, or record and train again."
            )
