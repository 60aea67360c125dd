"""What can be set in the analysis of calls."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from analysis.identity.arrays import CallError
from oscine.settings import Settings

_NARROWEST_BAND_HZ = 1000
_USABLE_SHARE_OF_RATE = 0.45  # Above it, converters and resamplers roll off.


class CallSettings(Settings):
    """The first three serve every method; the rest are the paper's."""

    low_hz: float = Field(250, ge=50)
    high_hz: float = 12_000
    cut_db: float = Field(25, ge=6, le=120)

    frame: int = Field(1024, ge=64, le=8192, multiple_of=4)
    shift_s: float = Field(0.02, ge=0, le=0.5)
    neighbours: int = Field(3, ge=1, le=50)
    log_floor_db: float = Field(-40, ge=-160, le=0)
    lpc_order: int = Field(10, ge=1, le=30)
    pitch_low_hz: float = Field(80, ge=20)
    pitch_high_hz: float = 2000
    adft_axis: Literal["dense", "harmonics"] = "dense"

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if (
            self.high_hz < self.low_hz + _NARROWEST_BAND_HZ
            or self.pitch_high_hz < 2 * self.pitch_low_hz
        ):
            raise ValueError("the band must span 1000 Hz or more, and the pitch range an octave")
        return self

    @property
    def hop(self) -> int:
        return self.frame // 4

    def max_shift(self, rate: float) -> int:
        """The fewest whole frames that cover `shift_s`."""
        return math.ceil(self.shift_s * rate / self.hop)

    def band_hz(self, rate: float) -> tuple[float, float]:
        """The band in which calls are found and described, as far as `rate` holds it."""
        high_hz = min(self.high_hz, _USABLE_SHARE_OF_RATE * rate)
        if high_hz < self.low_hz + _NARROWEST_BAND_HZ:
            raise CallError(
                f"A sample rate of {rate:g} Hz holds too little above {self.low_hz:g} Hz. "
                "Lower low_hz, or record at a higher rate."
            )
        return self.low_hz, high_hz


DEFAULTS = CallSettings()
