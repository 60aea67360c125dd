"""What a user may set about measuring and synthesising a corpus."""

from typing import Any, Literal

from pydantic import Field, field_validator

from analysis.texture.components import component_sets
from oscine.settings import JobSettings

Definition = Literal["separate", "thesis"]  # of the stable length


class TextureSettings(JobSettings):
    """How a corpus is measured.

    Examples
    --------
    >>> TextureSettings(window="flat").window
    'flat'
    """

    window: Literal["tapered", "flat"] | None = None
    """One window for all the sounds. By default tapered, or flat if any is under 0.5 s."""
    channel: int = Field(0, ge=0)
    """Which channel to use if a file has several, counted from 0."""


class NoiseSettings(JobSettings):
    """What all jobs that synthesise have in common."""

    components: tuple[str, ...] = ("MC0PC1C2",)
    """One or more sets of M, C0, P, C1 and C2, such as MC0P, or `thesis` for its eight."""
    spectrum: bool = True
    """Give the synthetic sounds the original's spectrum, which is each band's variance."""
    seed: int = Field(0, ge=0)
    """Fixes the random choices, so that a run can be repeated."""

    @field_validator("components", mode="before")
    @classmethod
    def _one_or_many(cls, typed: Any) -> Any:
        return [typed] if isinstance(typed, str) else typed

    @field_validator("components")
    @classmethod
    def _spelled_alike(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return component_sets(names)


class SynthesisSettings(NoiseSettings):
    """Which noises to make of each sound.

    Examples
    --------
    >>> SynthesisSettings(components=["p+m", "all"]).components
    ('MP', 'MC0PC1C2')
    """

    max_evaluations: int | None = Field(None, ge=0)
    """The work after which a sound is given up. Song needs about 100. By default 1300, and up
    to 5200 for sounds under 3 s."""
    channel: int = Field(0, ge=0)
    """Which channel to use if a file has several, counted from 0."""
