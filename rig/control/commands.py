"""What people can ask of a box. Each command but `status` is recorded with the trials."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from oscine.settings import Settings

Kind = Literal[
    "status",
    "pause",
    "resume",
    "feed",
    "stop_feed",
    "weight",
    "food_check",
    "water_check",
    "acknowledge",
    "note",
    "reload",
    "edit",
]
ENTRY_KINDS = ("weight", "food_check", "water_check", "note")
"""What a person logs, and so can backdate or correct."""
MAX_BACKDATING_DAYS = 366
MAX_FEED_S = 600
MAX_AMOUNTS = {"feed": (MAX_FEED_S, "seconds"), "weight": (5000, "grams")}


class Edit(Settings):
    """A change to the experiment, from the hub: a new `text`, or a `stage` to move the bird to."""

    model_config = ConfigDict(str_strip_whitespace=False)

    version: Literal[1] = 1
    step: Literal["read", "check", "apply"]
    base: str = Field(default="", max_length=200)
    """What "read" gave for the file that the change was made to."""
    text: str | None = None
    stage: str | None = Field(default=None, max_length=1000)
    by: str = Field(default="", max_length=200)

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        if self.step != "read" and (self.text is None) == (self.stage is None):
            raise ValueError("give either a text or a stage")
        return self


class Corrected(Settings):
    """An earlier entry, as the records have it."""

    id: str = Field(max_length=200)
    done_s: float
    grams: float | None = None
    is_first: bool = False
    """No entry of its kind that counts was done before it."""
    second: tuple[float, float] | None = None
    """With the first weight: the time and grams of the next, which the box may not have at hand."""


class Command(Settings):
    """Keys that an older box lacks are None unless used, and are then not sent."""

    version: Literal[1] = 1
    kind: Kind
    amount: float = 0.0
    """Seconds of food, or grams of bird."""
    instead_of: float | None = Field(default=None, gt=0)
    """The weight, logged earlier, that this one corrects."""
    ago_s: float | None = None
    """How long ago an entry was done. Unsaid, it is now, or the time of the one it corrects."""
    corrects: Corrected | None = None
    withdrawn: Literal[True] | None = None
    """Nothing takes the place of the entry that this one corrects."""
    text: str = Field(default="", max_length=10_000)
    """A note, the reason for a pause, or the key of the one alert to acknowledge."""
    by: str = Field(default="", max_length=200)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.kind in MAX_AMOUNTS and not self.withdrawn:
            most, unit = MAX_AMOUNTS[self.kind]
            if not 0 < self.amount <= most:
                raise ValueError(f"a {self.kind} must be over 0 and at most {most} {unit}")
        if self.instead_of and (self.kind != "weight" or self.corrects):
            raise ValueError("only a weight can be corrected by its figure")
        if self.amends and self.kind not in ENTRY_KINDS:
            raise ValueError("only a weight, a check or a note can be backdated or corrected")
        if self.withdrawn and (self.amount or not self.corrects):
            raise ValueError("a withdrawal names an earlier entry, and has no amount")
        if self.ago_s is not None and not 0 <= self.ago_s <= MAX_BACKDATING_DAYS * 86_400:
            raise ValueError("an entry's time must be in the past, and within the last year")
        if self.kind == "note" and not (self.text or self.withdrawn):
            raise ValueError("a note needs some text")
        return self

    @property
    def amends(self) -> bool:
        return self.ago_s is not None or self.corrects is not None
