"""What a user may set about segmenting."""

from typing import Self

from pydantic import Field, model_validator

from oscine.settings import JobSettings


class SegmentSettings(JobSettings):
    """How syllables, bouts and clips are found.

    The band and the time scale come from the recordings unless you give them.

    Examples
    --------
    >>> SegmentSettings(low_hz=1000, clip_s=2).clip_s
    2.0
    """

    channel: int = Field(0, ge=0)
    """Which channel to use if a file has several, counted from 0."""
    low_hz: float | None = Field(None, ge=1)
    """The lowest frequency at which to look for sounds. By default it is 500 Hz, but it is found
    from the recordings if their sounds lie elsewhere or are faint."""
    high_hz: float | None = Field(None, ge=10, le=1e7)
    """The highest such frequency. By default it is 10 kHz, or is found in the same way."""
    threshold_db: float | None = Field(None, ge=-400, le=400)
    """A fixed threshold, in dB of full scale, in place of the one found from each recording."""
    min_gap_s: float | None = Field(None, ge=0)
    """Sounds closer than this are one syllable. By default 5 ms, with less for fast pulses and
    more for long whistles."""
    min_syllable_s: float | None = Field(None, gt=0)
    """Shorter sounds are left out. By default 20 ms, and less for ultrasound and pulses."""
    bout_gap_s: float = Field(0.5, gt=0)
    """A pause of this many seconds ends a bout."""
    min_bout_syllables: int | None = Field(None, gt=0)
    """The fewest syllables in a bout. Smaller groups are left out as calls or cage noise, so give 1
    to keep them. By default it is 3 if most of the sound is quick song like a finch's, and
    otherwise 1."""
    clip_s: float = Field(4.4, gt=0)
    """The length in seconds of the clips that are cut from bouts."""
    margin_s: float = Field(0.0, ge=0, le=5)
    """Keep up to this many seconds of background on each side of a syllable, for the controls of
    the `calls` command. A margin stops short of the next sound, and other analyses ignore it."""
    report: bool = True
    """Write the report, which takes a second or two."""

    @model_validator(mode="after")
    def _band_rises(self) -> Self:
        if self.low_hz and self.high_hz and self.low_hz >= self.high_hz:
            raise ValueError("`low_hz` must be below `high_hz`")
        return self
