"""What a user may set about the study of singers."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from oscine.paths import typed_paths
from oscine.settings import Settings


class SingerSettings(Settings):
    group_by: str | None = None
    """A column, or "none" for the thesis's random split. By default the day, else the recording."""
    folds: int = Field(5, ge=2)
    per_singer: int = Field(500, ge=2)
    """The most syllables, and the most bouts, to draw from each singer."""
    convergence_bouts: NonNegativeInt = 100
    """The most bouts of each singer for the convergence curves."""
    convergence_steps: int = Field(80, ge=2)
    clustering: bool = True
    vgg_weights: Path | None = None
    max_epochs: PositiveInt = 500
    channel: NonNegativeInt = 0
    seed: NonNegativeInt = 0

    @field_validator("vgg_weights")
    @classmethod
    def _as_on_disk(cls, typed: Path | None) -> Path | None:
        return typed and typed_paths([str(typed)], Path())[0]
