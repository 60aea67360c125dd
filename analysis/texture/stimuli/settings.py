"""What a user may set about the stimulus sets."""

from pydantic import Field

from analysis.segment.settings import SegmentSettings
from analysis.texture.components import THESIS_SETS
from analysis.texture.settings import NoiseSettings


class StimulusSettings(NoiseSettings):
    """The sizes of the sets, and how their sounds are matched. The numbers are the thesis's.

    Examples
    --------
    >>> StimulusSettings(probes=10, components="MC0P").components
    ('MC0P',)
    """

    components: tuple[str, ...] = THESIS_SETS
    """The sets of M, C0, P, C1 and C2 to synthesise, such as MC0P."""
    training: int = Field(500, ge=2)
    """The most training clips of each singer."""
    probes: int = Field(20, gt=0)
    """The most novel clips of each singer. Each is also shuffled."""
    parents: int = Field(5, gt=0)
    """How many of each singer's shuffled clips are made into synthetic sounds and a noise."""
    share_recordings: bool = False
    """If recordings are too few to hold out, take probes from those that give training clips."""
    level_db: float = Field(-36.0, le=-10)
    """The RMS level of every file, in dB of full scale."""
    low_hz: float = Field(500.0, gt=0)
    """The bottom of the band that song is limited to."""
    high_hz: float = Field(9000.0, ge=1000, le=9000)
    """The top of that band."""
    background_db: float | None = Field(None, ge=-60, le=0)
    """The level of the noise that is added to every sound, in dB relative to the song. By default
    it is just enough to mask the recordings' own background."""
    ramp_s: float = Field(0.005, ge=0, le=0.1)
    """The length of the fade at each end."""
    segment: SegmentSettings = SegmentSettings()
    """How to cut recordings that are not segmented yet."""
