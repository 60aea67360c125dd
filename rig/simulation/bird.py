"""The simulated bird learns, lapses, has a side bias and may have enough of food.

It hears no sound. It perceives a stimulus's class or a column of the stimulus table, and learns
what to do about that from feedback alone, by the delta rule. Among three choices, it goes by the
class alone. A column `clarity`, from 0 to 1, weakens a stimulus.

It is slow to peck until it has had some meals. The more sounds it has been trained on, the better
it does with new ones. On a continuum, it follows a fixed psychometric curve. In a `detection` stage
with a `quota`, it learns no more, so that its threshold holds still.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Field, ValidationError
from pydantic_core import to_json

from oscine.errors import OscineError
from oscine.files.paths import folded
from oscine.tables import column_name
from protocols.actions import Await
from protocols.events import Peck
from protocols.keys import Rule
from protocols.state import adapter
from protocols.stimulus import PORTS, Stimulus
from protocols.trial import Trial

BIRD_VERSION = 1
# A naive bird is this many times slower to peck, and gets over it in a few tens of meals.
NAIVE_SLOWNESS = 30.0
MEALS_TO_SETTLE = 10.0
# After training on this many sounds, a new one is half as telling as a familiar one.
SOUNDS_TO_GENERALISE = 6.0
BIAS_LEARNING_SHARE = 0.25
# It shares its pecks among the ports as it likes their sounds, and learns that faster than a task.
LIKING_SPEED = 4.0


class BirdSettings(Rule):
    """This section shapes the bird of `oscine rig simulate`. A real box ignores it."""

    OPTIONAL = ("prefers", "preference")

    learning_rate: float = Field(0.05, ge=0, le=1)
    """It learns this share of each error, from 0 to 1."""
    lapse: float = Field(0.05, ge=0, le=1)
    """This share of its answers are guesses."""
    side_bias: float = Field(0.5, ge=-20, le=20)
    """These are its log odds of answering right, or go, before it has learned anything."""
    no_response: float = Field(0.02, ge=0, le=1)
    """It ignores this share of trials."""
    pace_s: float = Field(15.0, gt=0)
    """It waits this many seconds on average before it starts a trial."""
    satiation_s: float | None = Field(None, ge=0)
    """It stops working for the day after this many seconds of food."""
    quits_after: int | None = Field(None, ge=0)
    """It stops working for good after this many trials."""
    percept: str | None = None
    """It perceives this column of the stimulus table, which holds numbers or categories. By
    default, it is `percept` if there is such a column, and otherwise the class.
    """
    curves: str | None = None
    """It follows this table's psychometric curves, which are otherwise drawn from the seed. The
    columns are `continuum`, `lower`, `upper`, `steepness`, `midpoint` and optionally `subject`.
    """
    curves_of: str | None = None
    """It takes the curves of this subject, if the table has several."""
    listener: str | None = None
    """This table of `path` and `p_right` fixes its answers to those stimuli."""
    prefers: str | None = None
    """It likes this class best in a `preference` stage. By default, it is the first by name."""
    preference: float = Field(0.75, ge=0.01, le=0.99)
    """That class gets this share of its pecks, beside one other. At 0.5 it has no preference."""


class Curve(NamedTuple):
    """The chance of giving the answer that belongs to a continuum's highest position."""

    lower: float
    upper: float
    steepness: float
    midpoint: float

    def at(self, position: float) -> float:
        rise = _logistic(self.steepness * (position - self.midpoint))
        return self.lower + (self.upper - self.lower) * rise


@dataclass(slots=True)
class _Mind:
    trials: int = 0
    meals: int = 0
    eaten_today_s: float = 0.0
    sounds_learned: int = 0
    bias_change: float = 0.0
    weights: dict[str, float] = field(default_factory=dict)
    percept_moments: tuple[int, float, float] = (0, 0.0, 0.0)
    """Count, mean and summed squared deviations, so that a percept may have any scale."""
    version: int = BIRD_VERSION


class Bird:
    def __init__(
        self,
        settings: BirdSettings,
        seed: int,
        state: str | None = None,
        *,
        curves: Mapping[str, Curve] | None = None,
        p_right: Mapping[str, float] | None = None,
    ) -> None:
        self.settings, self._seed = settings, seed
        self._curves, self._p_right = curves, p_right or {}
        self._percept_column = column_name(settings.percept or "percept")
        self._mind = _Mind() if state is None else _load_mind(state)
        self._has_three_choices = False
        self._liked = folded(settings.prefers or "")

    def check(self, stimuli: Sequence[Stimulus]) -> None:
        """Refuse, before any trial, tables and columns that do not fit the experiment."""
        for stimulus in stimuli:
            self.p_right(stimulus)
        prefers, labels = self.settings.prefers, {folded(each.label) for each in stimuli}
        self._liked = self._liked or min(labels, default="")
        if prefers and self._liked not in labels:
            raise OscineError(
                f"simulated_bird.prefers: there is no class '{prefers}'. Name one, or take it out."
            )
        listed = (each.name in self._p_right or each.sha256 in self._p_right for each in stimuli)
        if self.settings.listener is not None and not any(listed):
            raise OscineError(
                f"{self.settings.listener} lists none of this experiment's stimuli, so it would "
                "decide no answer. Name the table that was made for them."
            )

    def react(self, turn: Await) -> Peck | None:
        """The peck that the bird will make, if any."""
        # Drawn afresh for each trial and turn, so that a restart or a night changes nothing.
        rng = random.Random(f"{self._seed} {self._mind.trials} {turn.purpose}")
        if turn.purpose in ("start", "prefer"):
            if self._has_stopped_working():
                return None
            slowness = 1 + NAIVE_SLOWNESS * math.exp(-self._mind.meals / MEALS_TO_SETTLE)
            wait_s = 0.3 + rng.expovariate(1) * self.settings.pace_s * slowness
            likings = [self._mind.weights.get(f"port {port}", 1.0) for port in turn.ports]
            return Peck(turn.time_s + wait_s, rng.choices(turn.ports, likings)[0])
        time_s = turn.time_s + rng.lognormvariate(-0.7, 0.4)
        self._has_three_choices = len(turn.ports) == len(PORTS)
        if turn.purpose == "wait" and rng.random() >= self.settings.lapse:
            return None
        if turn.stimulus is None:
            return Peck(time_s, turn.ports[0])
        if rng.random() < self.settings.no_response:
            return None
        if self._has_three_choices:
            guesses = rng.random() < self.settings.lapse
            beliefs = None if guesses else self._beliefs(turn.stimulus)
            return Peck(time_s, rng.choices(PORTS, beliefs)[0])
        goes_right = rng.random() < self.p_right(turn.stimulus, turn.novel)
        if turn.purpose == "go":
            return Peck(time_s, turn.ports[0]) if goes_right else None
        return Peck(time_s, "right" if goes_right else "left")

    def p_right(self, stimulus: Stimulus, novel: bool = False) -> float:
        """The chance of answering right, or of going."""
        fixed = self._p_right.get(stimulus.name, self._p_right.get(stimulus.sha256))
        if fixed is not None:
            return fixed
        if self._follows_curve(stimulus):
            return self._on_curve(stimulus)
        lapse = self.settings.lapse
        return lapse / 2 + (1 - lapse) * self._belief(*self._perceive(stimulus, novel))

    def learn(self, trial: Trial) -> None:
        mind, stimulus = self._mind, trial.stimulus
        mind.trials += 1
        if trial.fed_s:
            mind.meals += 1
            self.eat(trial.fed_s)
        if stimulus and trial.kind == "preference" and trial.outcome == "answered":
            self._learn_port(trial.response, stimulus)
        if stimulus is None or trial.correct is None or trial.kind == "probe":
            return
        if self._has_three_choices:
            self._learn_three(stimulus, trial.answer)
            return
        # Targets too faint to hear would teach it to guess, so it keeps its trained criterion.
        if self._follows_curve(stimulus) or trial.details.get("quota"):
            return
        feature, strength = self._perceive(stimulus, trial.novel)
        error = (trial.answer in ("right", "go")) - self._belief(feature, strength)
        step = self.settings.learning_rate * error
        mind.weights[feature] = mind.weights.get(feature, 0.0) + step * strength
        mind.bias_change += BIAS_LEARNING_SHARE * step
        mind.sounds_learned += trial.novel
        self._adapt_to(_number(self._percept(stimulus)))

    def eat(self, seconds: float) -> None:
        self._mind.eaten_today_s += seconds

    def wake(self) -> None:
        """A new day, and the bird is hungry again."""
        self._mind.eaten_today_s = 0.0

    def state(self) -> str:
        return to_json(self._mind).decode()

    def _learn_port(self, port: str, heard: Stimulus) -> None:
        """A song is as good as a meal for getting used to the keys."""
        mind, share = self._mind, self.settings.preference
        liking = share / (1 - share) if folded(heard.label) == self._liked else 1.0
        expected = mind.weights.get(f"port {port}", 1.0)
        rate = min(LIKING_SPEED * self.settings.learning_rate, 1.0)
        mind.weights[f"port {port}"] = expected + rate * (liking - expected)
        mind.meals += 1

    def _learn_three(self, stimulus: Stimulus, answer: str | None) -> None:
        weights = self._mind.weights
        for port, belief in zip(PORTS, self._beliefs(stimulus), strict=True):
            step = self.settings.learning_rate * ((port == answer) - belief)
            weights[_link(port, stimulus)] = weights.get(_link(port, stimulus), 0.0) + step

    def _beliefs(self, stimulus: Stimulus) -> list[float]:
        """Among three ports it goes by the class alone."""
        drives = [self._mind.weights.get(_link(port, stimulus), 0.0) for port in PORTS]
        drives[-1] += self.settings.side_bias
        odds = [math.exp(drive - max(drives)) for drive in drives]
        return [each / sum(odds) for each in odds]

    def _has_stopped_working(self) -> bool:
        settings, mind = self.settings, self._mind
        sated = settings.satiation_s is not None and mind.eaten_today_s >= settings.satiation_s
        return sated or (settings.quits_after is not None and mind.trials >= settings.quits_after)

    def _percept(self, stimulus: Stimulus) -> str:
        percept = stimulus.columns.get(self._percept_column, "")
        if self.settings.percept and not percept:
            raise OscineError(
                f"simulated_bird.percept: {stimulus.name} has nothing under "
                f"'{self.settings.percept}'. Add that column to its table."
            )
        return percept

    def _perceive(self, stimulus: Stimulus, novel: bool) -> tuple[str, float]:
        """Which feature the stimulus has, and how strongly."""
        percept, clarity = self._percept(stimulus), _number(stimulus.columns.get("clarity", ""))
        strength = 1.0 if clarity is None else clarity
        if novel:
            known = self._mind.sounds_learned
            strength *= known / (known + SOUNDS_TO_GENERALISE)
        value = _number(percept)
        if value is None:
            return f"class {percept or stimulus.label}", strength
        count, mean, squares = self._mind.percept_moments
        standard = (value - mean) / math.sqrt(squares / count) if squares else 0.0
        return "percept", strength * max(-3.0, min(standard, 3.0))

    def _belief(self, feature: str, strength: float) -> float:
        bias = self.settings.side_bias + self._mind.bias_change
        return _logistic(self._mind.weights.get(feature, 0.0) * strength + bias)

    def _adapt_to(self, percept: float | None) -> None:
        if percept is not None:
            count, mean, squares = self._mind.percept_moments
            new_mean = mean + (percept - mean) / (count + 1)
            squares += (percept - mean) * (percept - new_mean)
            self._mind.percept_moments = (count + 1, new_mean, squares)

    def _follows_curve(self, stimulus: Stimulus) -> bool:
        on_continuum = stimulus.continuum is not None
        return on_continuum and (self._curves is not None or not self._percept(stimulus))

    def _on_curve(self, stimulus: Stimulus) -> float:
        left_end, right_end = stimulus.ends or (0, 1)
        name = stimulus.continuum or ""
        if self._curves is None:
            curve = self._own_curve(name, min(left_end, right_end), abs(right_end - left_end))
        elif folded(name) in self._curves:
            curve = self._curves[folded(name)]
        else:
            raise OscineError(f"simulated_bird.curves has no curve for '{name}'. Add a row for it.")
        p_high = curve.at(stimulus.position or 0)
        return p_high if right_end > left_end else 1 - p_high

    def _own_curve(self, continuum: str, lowest: int, length: int) -> Curve:
        rng, guess = random.Random(f"{self._seed} {continuum}"), self.settings.lapse / 2
        midpoint = lowest + length * rng.uniform(0.3, 0.7)
        return Curve(guess, 1 - guess, rng.uniform(15, 45) / length, midpoint)


def _link(port: str, stimulus: Stimulus) -> str:
    return f"{port} for class {stimulus.label}"


def _load_mind(state: str) -> _Mind:
    try:
        mind: _Mind = adapter(_Mind).validate_json(state)
    except ValidationError as error:
        raise OscineError("The simulated bird's state is damaged. Start a new folder.") from error
    if mind.version != BIRD_VERSION:
        raise OscineError("Another version of Oscine simulated this bird. Start a new folder.")
    return mind


def _number(text: str) -> float | None:
    """The value of a cell that holds a number. Any other cell names a category."""
    if not text:
        return None
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _logistic(drive: float) -> float:
    return (1 + math.tanh(drive / 2)) / 2
