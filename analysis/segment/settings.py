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
    """The channel to use of files with several, counted from 0."""
    low_hz: float | None = Field(None, gt=0)
    """The bottom of the band in which sounds are looked for. By default 500 Hz, or that of the
    recordings' own band if their sounds lie elsewhere or are faint."""
    high_hz: float | None = Field(None, gt=0)
    """The top of that band. By default 10 kHz, or that of the recordings' own band."""
    threshold_db: float | None = None
    """A fixed threshold, in dB of full scale, in place of the one found from each recording."""
    min_gap_s: float | None = Field(None, ge=0)
    """Sounds closer than this are one syllable. By default 5 ms, with less for fast pulses and
    more for long whistles."""
    min_syllable_s: float | None = Field(None, gt=0)
    """Shorter sounds are left out. By default 20 ms, and less for ultrasound and pulses."""
    bout_gap_s: float = Field(0.5, gt=0)
    """A pause this long ends a bout."""
    min_bout_syllables: int | None = Field(None, gt=0)
    """Smaller groups of sounds beside song are left out as calls or cage noise. 1 keeps them. By
    default 3 beside quick song like a finch's that holds most of the sound, and otherwise 1."""
    clip_s: float = Field(4.4, gt=0)
    """The length of the clips that are cut from bouts."""
    margin_s: float = Field(0.0, ge=0, le=5)
    """Keep up to this much background on each side of a syllable, for the background control of
    `calls`. A margin stops short of the next sound. Other analyses use the syllable alone."""
    report: bool = True
    """Write the report, which takes a second or two."""

    @model_validator(mode="after")
    def _band_rises(self) -> Self:
        if self.low_hz and self.high_hz and self.low_hz >= self.high_hz:
            raise ValueError("`low_hz` must be below `high_hz`")
        return self
