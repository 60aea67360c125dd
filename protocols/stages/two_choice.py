"""Training on a set of stimuli: two choices, three, or go/no-go."""

from itertools import product
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from oscine.errors import OscineError
from protocols.criterion import RAREST_SIDE, BiasRemedy, Criterion
from protocols.keys import ANY_CASE, TypedPort
from protocols.plan import Plan, Verdict
from protocols.stages.base import STATUS_WINDOW, Context
from protocols.stages.odds import CUE_COLUMNS, ODDS_COLUMNS, check_odds, cues_of, odds_of
from protocols.stages.reinforced import Reinforced, ReinforcedSettings
from protocols.stimulus import GO_NOGO, PORTS, Answer, Cue, Port, Stimulus
from protocols.trial import Kind, Trial

Order = Annotated[Literal["random", "shuffled", "listed"], ANY_CASE]


class TwoChoiceSettings(ReinforcedSettings):
    """The keys of a two-choice `[[stage]]`. Subclass it to add your own.

    Parameters
    ----------
    kind, name, stall_trials
        As in `StageSettings`.
    stimuli : str
        The stage plays the stimulus set of this name.
    reinforcement : str
        It says which correct answers earn food, as in `"FR1"`, `"VR2.5"` or `"80%"`.
    max_corrections : int, optional
        This replaces `max_corrections` of `[trial]` in this stage.
    criterion : Criterion, optional
        The bird moves on when it meets this. A stage without one never ends.
    order : {"random", "shuffled", "listed"}
        Sounds are drawn with replacement, dealt in shuffled rounds, or played as listed.
    bias_remedy : BiasRemedy
        This adds trials on a side that the bird neglects.
    feed_corrections : bool
        A correct answer to a correction can earn food too.
    cues : bool
        The cue lights follow the stimulus table's `cue` and `answer_cue` columns.
    cue_s : float
        The cue is lit for this many seconds before the sound, up to 60, and not during it.
    cue_gap_s : float
        This many seconds pass between that cue and the sound, up to 60.
    odds : bool
        Food and timeouts are drawn by the table's `p_reward` and `p_timeout` columns.

    Examples
    --------
    >>> TwoChoiceSettings(kind="two_choice", criterion={"accuracy": 0.9}).criterion.window
    100
    """

    OPTIONAL: ClassVar[tuple[str, ...]] = ("cues", "cue_s", "cue_gap_s", "odds")

    criterion: Criterion | None = None
    order: Order = "random"
    bias_remedy: BiasRemedy = BiasRemedy()
    cues: bool = False
    cue_s: float = Field(0.0, ge=0, le=60)
    cue_gap_s: float = Field(0.0, ge=0, le=60)
    odds: bool = False

    @model_validator(mode="after")
    def _has_its_cue(self) -> Self:
        if (self.cue_s and not self.cues) or (self.cue_gap_s and not self.cue_s):
            raise ValueError("cue_gap_s needs cue_s, and cue_s needs cues = true")
        return self


class TwoChoice(Reinforced):
    """The bird answers each sound with a peck on the left port or the right one.

    Examples
    --------
    >>> class AgainAndAgain(TwoChoice):
    ...     def learn(self, trial):
    ...         if self.criterion_is_met():
    ...             self.note("round", "The criterion is met once more.")
    ...             self.restart_criterion()
    """

    settings: TwoChoiceSettings
    go_share: float | None = None

    def __init__(self, settings: TwoChoiceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.stimuli = self.stimulus_set(settings.stimuli)
        self._check_answers()
        self.check_columns(self.stimuli)
        self.indices = np.array([stimulus.index for stimulus in self.stimuli])
        self.on_side = {
            answer: np.array([stimulus.answer == answer for stimulus in self.stimuli])
            for answer in self.answers
        }
        self._weighted = any(each.weight or each.answer is None for each in self.stimuli)
        self._weights = np.array([stimulus.weight or 1.0 for stimulus in self.stimuli])
        self._check_weights()
        self.in_use = np.ones(len(self.stimuli), dtype=bool)
        if any(_doubles(stage, settings.stimuli) for stage in context.earlier):
            introduced = context.introduced[self.indices] > 0
            for on_side in self.on_side.values():
                if (introduced & on_side).any():
                    self.in_use[on_side] = introduced[on_side]

    def present(self) -> Plan:
        neglected = self._neglected_side()
        if neglected and self.chance(self.settings.bias_remedy.share):
            # Remedial trials are not scored, so they must not use up a first presentation.
            familiar = self.in_use & self.on_side[neglected] & self.was_heard()
            if familiar.any():
                return self.plan_for(self.stimuli[self._draw(familiar)], "remedial")
        stimulus = self.draw()
        return self.plan_for(stimulus, "normal" if stimulus.answer else "probe")

    def plan_for(self, stimulus: Stimulus, kind: Kind) -> Plan:
        settings, plan = self.settings, Plan(stimulus, stimulus.answer, kind)
        if kind == "probe":
            plan.details["probe_set"] = stimulus.set_name
        if "centre" in self.answers:
            plan.ports = PORTS
        if settings.cues:
            plan.cue, plan.answer_cue = (cues_of(stimulus, column) for column in CUE_COLUMNS)
            plan.cue_s, plan.wait_s = settings.cue_s, settings.cue_gap_s
        return plan

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        usual = super().judge(plan, trial)
        if not self.settings.odds or plan.stimulus is None:
            return usual
        (food, timeout), lot = odds_of(plan.stimulus, trial.response, usual), self.rng.random()
        if lot < food and self.may_feed(plan):
            return usual if usual is Verdict.CREDIT else Verdict.FOOD
        if food <= lot < food + timeout:
            return Verdict.TIMEOUT
        return Verdict.FLASH if usual in (Verdict.CREDIT, Verdict.FLASH) else Verdict.NOTHING

    def is_error(self, trial: Trial) -> bool:
        if self.settings.odds:  # Whether a timeout came is then a matter of luck.
            return trial.correct is False and trial.response != "nogo"
        return super().is_error(trial)

    def draw(self) -> Stimulus:
        """The stimulus for a normal trial."""
        among = self.in_use
        if not self._weighted and self.order != "listed":
            of_side = among & self.on_side[self._draw_side()]
            among = of_side if np.count_nonzero(of_side) else among
        row = self._draw(among) if self.order == "random" else self._deal(among)
        return self.stimuli[row]

    @property
    def order(self) -> Order:
        return self.settings.order

    def was_heard(self) -> NDArray[np.bool_]:
        return self.context.heard[self.indices] > 0

    def criterion_is_met(self) -> bool:
        criterion = self.settings.criterion
        return criterion is not None and criterion.is_met(self.visit.score)

    def finished(self) -> bool:
        return self.criterion_is_met()

    def progress(self) -> str:
        if (criterion := self.settings.criterion) is None:
            return f"{self.in_use.sum()} stimuli"
        return criterion.progress(self.visit.score)

    @property
    def has_end(self) -> bool:
        return self.settings.criterion is not None or type(self).finished is not TwoChoice.finished

    @property
    def score_window(self) -> int:
        criterion = self.settings.criterion
        judged = criterion.window if criterion else 0
        return max(STATUS_WINDOW, judged, self.settings.bias_remedy.window)

    @property
    def cues(self) -> frozenset[Cue]:
        stimuli = self.all_stimuli if self.settings.cues else ()
        return frozenset(cue for each in stimuli for at in CUE_COLUMNS for cue in cues_of(each, at))

    @property
    def all_stimuli(self) -> tuple[Stimulus, ...]:
        return self.stimuli

    def check_columns(self, stimuli: tuple[Stimulus, ...]) -> None:
        for stimulus in stimuli if self.settings.odds else ():
            check_odds(stimulus)
        for stimulus, column in product(stimuli if self.settings.cues else (), CUE_COLUMNS):
            cues_of(stimulus, column)

    def _draw_side(self) -> Answer:
        if self.go_share is None:
            return self.answers[self.pick(len(self.answers))]
        return "go" if self.chance(self.go_share) else "nogo"

    def _draw(self, among: NDArray[np.bool_]) -> int:
        rows = among.nonzero()[0]
        if not self._weighted:
            return int(rows[self.pick(len(rows))])
        bounds = self._weights[rows].cumsum()
        return int(rows[bounds.searchsorted(self.rng.random() * bounds[-1])])

    def _deal(self, among: NDArray[np.bool_]) -> int:
        """Draw without replacement, from a deck that holds each stimulus `weight` times."""
        dealt, rows = self.tally("dealt"), among.nonzero()[0]
        if (dealt[self.indices[rows]] >= self._weights[rows]).all():
            dealt[self.indices[rows]] = 0
        left = (self._weights[rows] - dealt[self.indices[rows]]).clip(min=0).cumsum()
        card = 0 if self.order == "listed" else self.pick(int(left[-1]))
        row = int(rows[left.searchsorted(card, side="right")])
        dealt[self.indices[row]] += 1
        return row

    def _neglected_side(self) -> Answer | None:
        remedy = self.settings.bias_remedy
        counts = self.visit.score.last(remedy.window)
        if remedy.share == 0 or len(self.answers) != 2 or counts.trials < remedy.window:
            return None
        bias = counts.side_bias
        # The remedy stops halfway back to even, so that it does not flicker at the threshold.
        limit = (remedy.threshold + 0.5) / 2 if self.visit.remedy_on else remedy.threshold
        biased = max(bias, 1 - bias) >= limit
        low, high = self.answers
        if biased != self.visit.remedy_on:
            self.visit.remedy_on = biased
            change = "begin" if biased else "end"
            self.note("side_bias", f"{bias:.0%} of answers are '{high}': remedial trials {change}.")
        if not biased:
            return None
        return low if bias > 0.5 else high

    def _check_weights(self) -> None:
        if self.go_share and (self._weighted or self.settings.order == "listed"):
            raise OscineError(
                "the set's weights or its listed order already say how often go comes. "
                "Take out go_share."
            )
        if self.settings.criterion is None or not (
            self._weighted or self.settings.order == "listed"
        ):
            return
        for answer, on_side in self.on_side.items():
            share = self._weights[on_side].sum() / self._weights.sum()
            if round(share * RAREST_SIDE, 9) < 1:
                raise OscineError(
                    f"only {share:.1%} of trials would call for '{answer}', and the criterion "
                    f"needs {1 / RAREST_SIDE:.0%} on each side. Give that side more weight."
                )

    def _check_answers(self) -> None:
        name = self.settings.stimuli
        for stimulus in self.stimuli:
            is_probe = stimulus.answer is None and self.settings.odds
            if stimulus.answer not in self.answers and not is_probe:
                raise OscineError(
                    f"{stimulus.name} of set '{name}' calls for {stimulus.answer or 'no answer'}, "
                    f"but this kind of stage needs {' or '.join(self.answers)}."
                )
            if self.settings.order != "random":
                stimulus.require_whole_weight(self.settings.order)
        for key, columns in (("cues", CUE_COLUMNS), ("odds", ODDS_COLUMNS)):
            has_columns = any(each.columns.keys() & columns for each in self.stimuli)
            if getattr(self.settings, key) and not has_columns:
                raise OscineError(
                    f"{key} = true needs a table with a column such as {columns[0]}, and set "
                    f"'{name}' has none."
                )
        for answer in self.answers:
            if not any(stimulus.answer == answer for stimulus in self.stimuli):
                raise OscineError(f"set '{name}' has no stimulus for '{answer}'. Add at least one.")


def _doubles(stage: object, set_name: str) -> bool:
    return isinstance(stage, TwoChoiceSettings) and (stage.kind, stage.stimuli) == (
        "doubling",
        set_name,
    )


class ThreeChoiceSettings(TwoChoiceSettings):
    bias_remedy: BiasRemedy = BiasRemedy(share=0)
    """This cannot be turned on here."""

    @field_validator("bias_remedy")
    @classmethod
    def _is_off(cls, remedy: BiasRemedy) -> BiasRemedy:
        if remedy.share:
            raise ValueError("it needs two sides. Take it out, and rely on corrections")
        return remedy


class ThreeChoice(TwoChoice):
    """The bird answers left, centre or right. Each gets a third of the trials.

    Each must reach the criterion, and there is no remedy for side bias.
    """

    settings: ThreeChoiceSettings
    answers = PORTS


class GoNoGoSettings(TwoChoiceSettings):
    """The keys of a go/no-go `[[stage]]`.

    Parameters
    ----------
    kind, name, stall_trials, stimuli, reinforcement, max_corrections, criterion, order, bias_remedy
        As in `TwoChoiceSettings`.
    feed_corrections, cues, cue_s, cue_gap_s, odds
        As there too.
    port : {"left", "centre", "right"}
        A peck on this port counts as go.
    nogo_port : {"left", "centre", "right"}, optional
        A peck on this port counts as no-go at once.
    rewarded : {"go", "nogo", "both"}
        These correct answers lead to food.
    peck_starts_next : bool
        An answering peck that brings neither food nor a timeout starts the next trial at once.
    go_share : float, optional
        This share of trials has a go sound, from 0.1 to 0.9. By default, half do. It cannot go with
        weights in the stimulus table.

    Examples
    --------
    >>> GoNoGoSettings(kind="go_nogo").port
    'centre'
    """

    OPTIONAL: ClassVar[tuple[str, ...]] = ("nogo_port", "rewarded", "peck_starts_next", "go_share")

    port: TypedPort = "centre"
    nogo_port: TypedPort | None = None
    rewarded: Annotated[Literal["go", "nogo", "both"], ANY_CASE] = "go"
    peck_starts_next: bool = False
    go_share: float | None = Field(None, ge=0.1, le=0.9)

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.nogo_port == self.port:
            raise ValueError(f"the {self.port} port cannot mean both go and no-go")
        return self

    @property
    def answer_ports(self) -> set[Port]:
        return {self.port, self.nogo_port or self.port}

    def applied_to(self, plan: Plan) -> Plan:
        plan.go_port, plan.nogo_port = self.port, self.nogo_port
        plan.rewarded, plan.peck_starts_next = self.rewarded, self.peck_starts_next
        return plan


class GoNoGo(TwoChoice):
    """The bird pecks after a go sound, and holds back after a no-go sound.

    By default, a hit is a step towards food, and a false alarm brings the timeout and corrections.
    Misses and correct rejections earn nothing. The criterion holds for go and no-go sounds
    separately.

    Examples
    --------
    >>> class FedForWaiting(GoNoGo):
    ...     def judge(self, plan, trial):
    ...         return Verdict.CREDIT if trial.correct else super().judge(plan, trial)
    """

    settings: GoNoGoSettings
    answers = GO_NOGO

    def __init__(self, settings: GoNoGoSettings, context: Context) -> None:
        self.go_share = settings.go_share
        super().__init__(settings, context)

    def present(self) -> Plan:
        return self.settings.applied_to(super().present())

    @property
    def ports(self) -> frozenset[Port]:
        return super().ports | self.settings.answer_ports
