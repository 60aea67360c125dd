"""What can be set in the analysis of behaviour."""

from datetime import date

from pydantic import Field

from oscine.settings import JobSettings


class BehaviorSettings(JobSettings):
    """Which trials to use, and which of their columns to divide them by.

    Examples
    --------
    >>> BehaviorSettings(by="class", since="2025-03-01").since
    datetime.date(2025, 3, 1)
    """

    by: str = "condition"
    """The column that holds each trial's condition."""
    continuum: str = "continuum"
    """The column that tells psychometric curves apart."""
    position: str = "position"
    """The column of numbers along which the curves are fitted."""
    pool_stages: bool = False
    """Join the trials of all stages in each condition, probe set and curve."""
    block_trials: int = Field(100, ge=10)
    """Trials in each point of a learning curve."""
    last_days: int | None = Field(None, ge=1)
    """How many days at the end of each stage are used to measure its design. By default the later
    half of the stage is used."""
    group_by: str = "cohort"
    """What divides the birds into groups: cohort, or any field of their subject, such as sex."""
    criterion_accuracy: float = Field(0.8, gt=0.5, le=1)
    """The share correct on each side that counts as reaching the criterion."""
    criterion_window: int = Field(100, ge=2)
    """The scored trials over which the criterion is judged."""
    since: date | None = None
    """The first day to use, such as 2025-03-01."""
    until: date | None = None
    """The last day to use."""
