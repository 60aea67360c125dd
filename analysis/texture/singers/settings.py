"""What a user may set about the study of singers."""

from pathlib import Path

from pydantic import Field, field_validator

from analysis.recognition.settings import OwnFeatureSettings
from analysis.texture.settings import Definition
from oscine.files.paths import typed_paths


class SingerSettings(OwnFeatureSettings):
    """How many sounds are drawn, how they are held out, and what is computed.

    Examples
    --------
    >>> SingerSettings(group_by="day", clustering=False).folds
    5
    """

    group_by: str | None = None
    """The column whose groups are held out whole, such as a cage or microphone, or `none` for the
    thesis's random split. By default the day or sub-folder, or else the recording."""
    folds: int = Field(5, ge=2, le=10_000)
    """The number of parts that are held out in turn."""
    per_singer: int = Field(500, ge=2)
    """The most syllables, and the most clips, to draw from each singer."""
    stable_length: Definition = "separate"
    """How the stable length is found. `separate` compares two excerpts of a bout, and `thesis`
    compares an excerpt with its whole bout."""
    convergence_bouts: int = Field(100, ge=0)
    """The most stretches of each singer's song from which to find the stable length."""
    convergence_steps: int = Field(80, ge=2)
    """The most excerpts to measure in each stretch."""
    clustering: bool = True
    """Map and cluster with UMAP, which is slow to start."""
    vgg_weights: Path | None = None
    """A file of ImageNet weights, for the VGG19 baseline."""
    max_epochs: int = Field(500, gt=0)
    """The most passes of a classifier over its training sounds."""
    channel: int = Field(0, ge=0)
    """Which channel to use if a file has several, counted from 0."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the random choices, so that a run can be repeated."""

    @property
    def files(self) -> list[Path]:
        """Those that the settings name."""
        return list(filter(None, [self.vgg_weights, self.features, self.disguised_features]))

    @field_validator("vgg_weights")
    @classmethod
    def _as_on_disk(cls, typed: Path | None) -> Path | None:
        return typed and typed_paths([str(typed)], Path())[0]
