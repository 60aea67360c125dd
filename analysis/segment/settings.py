"""What a user may set about segmenting."""

from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oscine.settings import Settings


class SegmentSettings(Settings):
    """The defaults suit finches and starlings.

    Parameters
    ----------
    channel
        The channel to use, counted from 0.
    low_hz
        The bottom of the band in which song is looked for.
    high_hz
        The top of that band.
    threshold_db
        A fixed threshold, in dB of full scale, in place of the one found from each recording.
    min_gap_s
        Sounds closer than this are one syllable.
    min_syllable_s
        Shorter sounds are dropped.
    bout_gap_s
        A pause this long ends a bout.
    min_bout_syllables
        Smaller groups of sounds beside song are dropped as calls or cage noise. 1 keeps them.
    clip_s
        The length of the clips cut from bouts.
    """

    channel: NonNegativeInt = 0
    low_hz: PositiveFloat = 500.0
    high_hz: PositiveFloat = 10_000.0
    threshold_db: float | None = None
    min_gap_s: NonNegativeFloat = 0.005
    min_syllable_s: PositiveFloat = 0.02
    bout_gap_s: PositiveFloat = 0.5
    min_bout_syllables: PositiveInt = 3
    clip_s: PositiveFloat = 4.4

    @model_validator(mode="after")
    def _band_rises(self) -> Self:
        if self.low_hz >= self.high_hz:
            raise ValueError("low_hz must be below high_hz")
        return self
