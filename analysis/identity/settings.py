"""What can be set in the analysis of calls."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from analysis.recognition.settings import OwnFeatureSettings
from oscine.errors import OscineError
from oscine.settings import JobSettings

FINCH_BAND_HZ = (250.0, 12_000.0)
NARROWEST_BAND_HZ = 1000  # At a time scale of 1.
USABLE_SHARE_OF_RATE = 0.45  # Above it, converters and resamplers roll off.


class CallSettings(JobSettings):
    """How a call is cut and described.

    The first five settings serve every method. The others serve only the paper's study.
    A study finds the band and time scale from its calls, and keeps them in `calls.settings`.
    A function of one call takes those that are not set to be a finch's: 250 Hz to 12 kHz, and 1.

    Examples
    --------
    >>> CallSettings(low_hz=500).band_hz(16_000)
    (500.0, 7200.0)
    """

    low_hz: float | None = Field(None, ge=10, le=1e6)
    """The bottom of the band of the calls. By default it is found from them."""
    high_hz: float | None = Field(None, ge=100, le=1e7)
    """The top of that band, which is kept to 45% of the sample rate. By default it is found."""
    time_scale: float | None = Field(None, ge=1 / 64, le=64)
    """The length of the default method's frames, where a finch's is 1 and a bat's about 0.25.
    By default it is found from the band and the length of the calls."""
    cut_db: float = Field(25, ge=6, le=120)
    """How far below its peak a call starts and ends, unless it meets noise or echo first."""
    recut: bool = False
    """Find each call between its onset and offset. Use this if your times include background."""

    frame: int = Field(1024, ge=64, le=8192, multiple_of=4)
    """The number of samples in each frame of a spectrogram."""
    shift_s: float = Field(0.02, ge=0, le=0.5)
    """The largest shift, either way, by which two calls are aligned."""
    neighbours: int = Field(3, ge=1, le=50)
    """How many of the nearest calls vote on a name. LMNN uses as many."""
    log_floor_db: float = Field(-40, ge=-160, le=0)
    """The level below which log magnitudes flatten out, in dB relative to the call's RMS."""
    lpc_order: int = Field(10, ge=1, le=30)
    """The order of linear prediction."""
    pitch_low_hz: float = Field(80, ge=20)
    """The lowest pitch to look for."""
    pitch_high_hz: float = 2000
    """The highest pitch to look for."""
    adft_axis: Literal["dense", "harmonics"] = "dense"
    """Whether the adaptive DFT measures every frequency, or only multiples of its basis."""

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.low_hz and self.high_hz and self.high_hz < 1.1 * self.low_hz:
            raise ValueError("`high_hz` must lie at least a tenth above `low_hz`")
        if self.pitch_high_hz < 2 * self.pitch_low_hz:
            raise ValueError("the pitch range must span an octave")
        return self

    def for_calls(self) -> "CallSettings":
        """Without those of a study, which an identifier does not store."""
        return CallSettings(**{name: getattr(self, name) for name in CallSettings.model_fields})

    @property
    def hop(self) -> int:
        return self.frame // 4

    def max_shift(self, rate: float) -> int:
        """The fewest whole frames that cover `shift_s`."""
        return math.ceil(self.shift_s * rate / self.hop)

    @property
    def scale(self) -> float:
        return self.time_scale or 1

    def band_hz(self, rate: float) -> tuple[float, float]:
        """The band in which calls are found and described, as far as `rate` holds it."""
        low_hz, high_hz = self.low_hz or FINCH_BAND_HZ[0], self.high_hz or FINCH_BAND_HZ[1]
        top_hz, narrowest_hz = USABLE_SHARE_OF_RATE * rate, NARROWEST_BAND_HZ / self.scale
        if top_hz < low_hz + narrowest_hz:
            raise OscineError(
                f"A sample rate of {rate:g} Hz holds too little above {low_hz:g} Hz. "
                "Lower `low_hz`, or record at a higher rate."
            )
        if high_hz < low_hz + narrowest_hz:
            raise OscineError(
                f"The band from {low_hz:g} to {high_hz:g} Hz must span {narrowest_hz:g} Hz. "
                "Change `low_hz` or `high_hz`, or raise `time_scale`."
            )
        return low_hz, min(high_hz, top_hz)


class LabelSettings(JobSettings):
    """How new calls are read. The rest is fixed by the identifier.

    Examples
    --------
    >>> LabelSettings(channel=1).channel
    1
    """

    channel: int = Field(0, ge=0)
    """Which channel to use if a file has several, counted from 0."""


class StudySettings(OwnFeatureSettings, CallSettings, LabelSettings):
    """How a study of calls is run, with all of `CallSettings`.

    Examples
    --------
    >>> StudySettings(group_by="day", paper=False, low_hz=500).paper
    False
    """

    group_by: str | None = None
    """The column whose groups are held out whole, such as a day or a cage, or `none` to leave out
    single calls. By default it is the day or sub-folder, or else the recording."""
    group_pattern: str | None = None
    """A regular expression that finds the day or recording in each file name."""
    paper: bool = True
    """Run the paper's comparison and maps beside the default method."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the random choices, so that a run can be repeated."""


DEFAULTS = CallSettings()
