"""How to score a model, and how to run the whole study."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt

from oscine.settings import JobSettings
from stream.training.recipe import DEFAULT, QUICK_THESIS

DEFAULT_MATCH = 0.65


class ScoreSettings(JobSettings):
    """How to find the motifs of a recording that comes with no table of them.

    Examples
    --------
    >>> ScoreSettings(example_s=(12.4, 12.95)).match
    0.65
    """

    example_s: tuple[float, float] | None = None
    """The start and end of one motif, in seconds. The rest are found, so no table is needed."""
    match: float = Field(default=DEFAULT_MATCH, gt=0, lt=1)
    """How well each quarter of a found motif must correlate with the example."""


class StudySettings(ScoreSettings):
    """How to run the study of `evaluate`.

    Examples
    --------
    >>> StudySettings(folds=3, parts=0).cuts_short
    False
    """

    others: Path | None = None
    """A folder of other birds' motifs, to measure the variability between birds. It has a
    sub-folder for each bird, and one motif in each file."""
    folds: int = Field(default=10, ge=2)
    """How many song-wise folds to make. Bouts are kept whole, so there is at most one for each."""
    parts: int = Field(default=30, ge=0)
    """How many parts to cut the motif into for part-wise training. 0 leaves that scheme out."""
    lead_bins: int | None = None
    """How far ahead every model predicts, in bins of 4.3 ms. By default it is found as `train`
    finds it, once for the default LSTM and once for the models that see ten bins."""
    epochs: PositiveInt | None = None
    """Train no network for more than this many epochs, for a quick first look."""
    seed: NonNegativeInt = 0
    """Fixes the random choices, so that a run can be repeated."""

    @property
    def cuts_short(self) -> bool:
        """Whether `epochs` may stop a network before its own recipe would."""
        return self.epochs is not None and self.epochs < max(DEFAULT.epochs, QUICK_THESIS.epochs)
