"""Stages in which the bird only listens, and is fed freely: by its own choice, or to a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field

from oscine.errors import OscineError
from protocols.plan import Plan, Verdict
from protocols.stages.base import Context, Stage, StageSettings
from protocols.stages.two_choice import Order
from protocols.stimulus import PORTS, Port, Stimulus
from protocols.trial import Trial


class ListeningSettings(StageSettings):
    stimuli: str = "training"
    """The stage plays the stimulus set of this name."""
    order: Order = "shuffled"
    """Sounds are drawn with replacement, dealt in shuffled rounds, or played as listed. A round
    holds each sound once, or `weight` times.
    """
    daily_cap: int | None = Field(None, ge=1)
    """After this many sounds, the bird rests until the next dawn. A restart does not lift that."""
    days: int | None = Field(None, ge=1)
    """The stage ends at the dawn after this many days. The first counts even if little of it was
    left, but a day of pause or rest does not.
    """


@dataclass
class ListeningMemory:
    days: int = 0
    today: int = 0
    played: int = 0
    rounds: int = 0


class Listening(Stage):
    """A sound leaves its deck only once it has played whole, so a fault or an edit skips none."""

    settings: ListeningSettings
    memory: ListeningMemory
    answers = ()
    feeds_freely = True

    def __init__(self, settings: ListeningSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.stimuli = self.stimulus_set(settings.stimuli)
        for stimulus in self.stimuli if settings.order != "random" else ():
            stimulus.require_whole_weight(settings.order)

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        return Verdict.NOTHING

    def learn(self, trial: Trial) -> None:
        assert trial.stimulus
        self.memory.today += 1
        self.memory.played += 1
        if self.settings.order != "random":
            self.tally("dealt")[trial.stimulus.index] += 1
        self.made_progress()

    def begin_day(self) -> None:
        """A day counts only if a sound was on offer, so a rest or a pause uses none up."""
        self.memory.days += bool(self.memory.today or self.visit.plan)
        self.memory.today, self.visit.plan = 0, None

    def finished(self) -> bool:
        return self.settings.days is not None and self.memory.days >= self.settings.days

    def progress(self) -> str:
        days, cap = self.settings.days, self.settings.daily_cap
        if self.finished():
            return f"{self.memory.played} sounds played"
        day = f"day {self.memory.days + 1}" + (f" of {days}" if days else "")
        return f"{day}, {self.memory.today}{f' of {cap}' if cap else ''} sounds today"

    def details(self) -> dict[str, Any]:
        return {"played_today": self.memory.today, "daily_cap": self.settings.daily_cap}

    @property
    def has_end(self) -> bool:
        return self.settings.days is not None

    @property
    def rests(self) -> bool:
        cap = self.settings.daily_cap
        return self.finished() or (cap is not None and self.memory.today >= cap)

    @property
    def schedule(self) -> str:
        return ""

    def left_of(self, deck: Sequence[Stimulus]) -> list[float]:
        """How many times each sound is still to come in this round."""
        dealt = self.tally("dealt")[[each.index for each in deck]].tolist()
        return [max((each.weight or 1) - count, 0) for each, count in zip(deck, dealt, strict=True)]

    def draw(self, deck: Sequence[Stimulus]) -> Stimulus:
        if not any(self.left_of(deck)):
            self.tally("dealt")[[each.index for each in deck]] = 0
            self.memory.rounds += 1
        bounds = np.cumsum(self.left_of(deck))
        card = 0 if self.settings.order == "listed" else self.rng.random() * bounds[-1]
        return deck[int(bounds.searchsorted(card, side="right"))]


class PreferenceSettings(ListeningSettings):
    swap_days: int = Field(1, ge=0)
    """The sounds change ports after this many days. With 0, they never do."""


class Preference(Listening):
    """A peck on a port plays one of that port's sounds to its end. Food is free.

    List the sounds under the port that they have on the first day. With one port, this is tutoring.
    In the records, `response` is the port and `class` is what it played. `offered` says what each
    port held, and `swapped` whether that differs from the first day.

    In decide's `preftest.js`, the bird pecks the centre first and is fed after either choice. In
    pyoperant's place preference, sounds play for as long as the bird stays on a perch. Oscine
    counts pecks and whole sounds, and does not measure time on a perch.
    """

    settings: PreferenceSettings

    def __init__(self, settings: PreferenceSettings, context: Context) -> None:
        super().__init__(settings, context)
        for stimulus in (each for each in self.stimuli if each.answer not in PORTS):
            raise OscineError(
                f"{stimulus.name} of set '{settings.stimuli}' has no port. List it under left, "
                "centre or right."
            )
        decks = {port: [each for each in self.stimuli if each.answer == port] for port in PORTS}
        self._decks = {port: deck for port, deck in decks.items() if deck}

    def present(self) -> Plan:
        decks, swap_days = list(self._decks.values()), self.settings.swap_days
        turn = self.memory.days // swap_days % len(decks) if swap_days else 0
        today = dict(zip(self._decks, decks[turn:] + decks[:turn], strict=True))
        offered = (
            f"{port}={'+'.join(sorted({each.label for each in deck}))}"
            for port, deck in today.items()
        )
        plan = Plan(None, None, "preference", {"swapped": turn > 0, "offered": ",".join(offered)})
        plan.choices, plan.asks = {port: self.draw(deck) for port, deck in today.items()}, False
        return plan

    @property
    def ports(self) -> frozenset[Port]:
        return frozenset(self._decks)


class PlaybackSettings(ListeningSettings):
    jitter_s: float = Field(0.0, ge=0, le=3600)
    """Each gap between sounds is `intertrial_s`, and up to this many seconds more."""
    repeats: int | None = Field(None, ge=1)
    """The stage ends after this many rounds of the list."""


class Playback(Listening):
    """The box plays a list of sounds, with no pecks and no port lights. Food is free.

    A sound that fails or is cut short comes again, so each round is whole. The records gain the
    round in `repeat` and the planned gap in `gap_s`. A gap is longer than planned if storing a
    trial or loading a sound takes longer.
    """

    settings: PlaybackSettings

    def __init__(self, settings: PlaybackSettings, context: Context) -> None:
        super().__init__(settings, context)
        if settings.repeats and settings.order == "random":
            raise OscineError('order = "random" has no rounds to count as repeats. Use "shuffled".')

    def present(self) -> Plan:
        stimulus = self.draw(self.stimuli)
        gap_s = round(
            self.context.timing.intertrial_s + self.rng.uniform(0, self.settings.jitter_s), 3
        )
        details = {"repeat": self.memory.rounds + 1, "gap_s": gap_s}
        return Plan(
            stimulus, None, "playback", dict(details), delay_s=gap_s, starts_itself=True, asks=False
        )

    def finished(self) -> bool:
        repeats, rounds = self.settings.repeats, self.memory.rounds
        if repeats is None or rounds + 1 < repeats:
            return super().finished()
        return rounds >= repeats or not any(self.left_of(self.stimuli)) or super().finished()

    def progress(self) -> str:
        repeats = self.settings.repeats
        if repeats is None or self.finished():
            return super().progress()
        return f"repeat {self.memory.rounds + 1} of {repeats}, {super().progress()}"

    @property
    def has_end(self) -> bool:
        return super().has_end or self.settings.repeats is not None

    @property
    def ports(self) -> frozenset[Port]:
        return frozenset()
