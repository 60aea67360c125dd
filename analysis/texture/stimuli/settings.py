"""What a user may set about the stimulus sets. The numbers are the thesis's, for each singer."""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from analysis.segment.settings import SegmentSettings
from analysis.texture.components import THESIS_SETS, component_sets
from oscine.settings import Settings


class StimulusSettings(Settings):
    training: int = Field(500, ge=2)
    probes: PositiveInt = 20
    """Novel clips, each of which is also shuffled."""
    parents: PositiveInt = 5
    """Shuffled clips that get a synthetic sound for each set of components, and a noise."""
    components: tuple[str, ...] = THESIS_SETS
    spectrum: bool = True
    """Also impose each band's variance on the synthetic sounds."""
    level_db: float = Field(-36.0, le=-10)
    """The RMS level of every file, in dB of full scale."""
    low_hz: PositiveFloat = 500.0
    high_hz: float = Field(9000.0, ge=1000, le=9000)
    background_db: float | None = Field(None, ge=-60, le=0)
    """The common background against the song. By default just enough to mask the recordings'."""
    ramp_s: float = Field(0.005, ge=0, le=0.1)
    seed: NonNegativeInt = 0
    segment: SegmentSettings = SegmentSettings()
    """For recordings that are not segmented yet."""

    @field_validator("components", mode="before")
    @classmethod
    def _one_or_many(cls, typed: Any) -> Any:
        return [typed] if isinstance(typed, str) else typed

    @field_validator("components")
    @classmethod
    def _spelled_alike(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return component_sets(names)
