"""Detect a change in a repeating background, by the method of constant stimuli."""

from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, model_validator

from oscine.errors import OscineError
from protocols.criterion import BiasRemedy
from protocols.keys import TypedPort
from protocols.plan import Plan, Verdict
from protocols.stages.base import Context
from protocols.stages.two_choice import Order, TwoChoice, TwoChoiceSettings
from protocols.stimulus import GO_NOGO, Port, Stimulus
from protocols.trial import Trial

# The end of one sound must be known before the next is due.
LEAST_GAP_S = 0.1
SHARE_TOLERANCE = 0.025
WaitSeconds = Annotated[float, Field(gt=0, le=600)]


class DetectionSettings(TwoChoiceSettings):
    port: TypedPort = "right"
    """The bird reports a change on this port. It starts trials on `start_port`."""
    wait_s: tuple[WaitSeconds, WaitSeconds] = (2.0, 6.0)
    """The wait is drawn evenly between these two numbers of seconds, and then runs on to the next
    repeat.
    """
    period_s: float = Field(0.5, gt=LEAST_GAP_S, le=60)
    """The sounds repeat every so many seconds, up to 60. Each must be at least 0.1 s shorter."""
    presentations: int = Field(2, ge=1, le=100)
    """The target is played this many times, unless a report ends it sooner."""
    window_s: float = Field(2.0, gt=0, le=600)
    """The bird has this many seconds to report, from the target's first onset. `answers_from` and
    `response_window_s` do not apply.
    """
    sham_share: float = Field(0.3, ge=0.1, le=0.9)
    """This share of trials are shams, from 0.1 to 0.9. Each shuffled block holds every target
    equally often, and shams in this share to within 0.025.
    """
    quota: int | None = Field(None, ge=1, le=10_000)
    """The stage ends once each target has had this many trials. It cannot go with a criterion."""
    order: Order = "shuffled"
    max_corrections: int | None = Field(0, ge=0, le=1000)
    """There are no corrections here unless you ask for them."""
    # Extra shams or targets would move the criterion that is being measured.
    bias_remedy: BiasRemedy = BiasRemedy(share=0)
    """There are no remedial trials here unless you ask for them."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.wait_s[0] > self.wait_s[1]:
            raise ValueError("wait_s is the shortest wait and then the longest, such as [2, 6]")
        if self.quota and self.criterion:
            raise ValueError("give a criterion to train, or a quota to measure, but not both")
        if self.cue_s:
            raise ValueError("cue_s does not go with a random wait. Take it out")
        return self


def _block(targets: float, sham_share: float) -> tuple[int, int]:
    """The fewest rounds of the targets with which whole shams come near their share, and those."""
    rounds = 0
    while True:
        rounds += 1
        shams = max(round(rounds * targets * sham_share / (1 - sham_share)), 1)
        if abs(shams / (shams + rounds * targets) - sham_share) <= SHARE_TOLERANCE:
            return rounds, shams


class Detection(TwoChoice):
    """One sound repeats all the time, and the bird reports when another takes its place.

    The set's go sounds are the targets, and its one no-go sound is the background. A peck on the
    start port begins a random wait. Then a target alternates with the background, or in a sham
    trial the background simply goes on.

    A report of a target is a step towards food, and one of a sham brings the timeout. A report
    during the wait also brings the timeout. That trial is `aborted` and never scored, and its sound
    comes next. If the background drops out, the trial ends as `sound_failed` with no timeout, and
    comes again. The records gain `wait_s`, `sham` and any `quota`.

    Each repeat starts with the sound card's next block, so the rhythm varies by up to one block.
    The design follows the Dooling lab's, but its defaults were not checked against that lab's
    papers or software.
    """

    settings: DetectionSettings
    answers = GO_NOGO

    def __init__(self, settings: DetectionSettings, context: Context) -> None:
        super().__init__(settings, context)
        shams, targets = self.on_side["nogo"], self.on_side["go"]
        if shams.sum() != 1:
            raise OscineError(
                f"set '{settings.stimuli}' needs one nogo sound, the background, and has "
                f"{shams.sum()}. Make the others go sounds, or take them out."
            )
        if settings.port == context.timing.start_port:
            raise OscineError(
                f"the {settings.port} key cannot both start trials and report a change. Set port, "
                "or start_port under [trial]."
            )
        if context.timing.min_listen_s >= settings.window_s:
            raise OscineError("window_s would be over before min_listen_s. Lower that.")
        self.background = self.stimuli[int(shams.argmax())]
        self._targets = self.indices[targets]
        share, per_round = settings.sham_share, float(self._weights[targets].sum())
        if settings.order == "random":
            self._weights[shams] = per_round * share / (1 - share)
        else:
            rounds, self._weights[shams] = _block(per_round, share)
            self._weights[targets] *= rounds
        self._weighted = True

    def present(self) -> Plan:
        settings, plan = self.settings, super().present()
        plan.go_port, plan.window_s = settings.port, settings.window_s
        plan.background, plan.period_s = self.background, settings.period_s
        plan.times, plan.details["sham"] = settings.presentations, plan.answer == "nogo"
        if settings.quota:
            plan.details["quota"] = settings.quota
        return self._with_new_wait(plan)

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        return Verdict.TIMEOUT if trial.outcome == "aborted" else super().judge(plan, trial)

    def repeat(self, plan: Plan, trial: Trial) -> Plan | None:
        """The bird never heard an aborted trial's sound, so that is still to come."""
        again = plan if trial.outcome == "aborted" else super().repeat(plan, trial)
        return again and self._with_new_wait(again)

    def learn(self, trial: Trial) -> None:
        if trial.kind != "normal" or trial.outcome != "answered" or trial.stimulus is None:
            return
        quota, answered, index = self.settings.quota, self.tally("answered"), trial.stimulus.index
        if quota and trial.answer == "go" and answered[index] < quota:
            answered[index] += 1
            self.made_progress()

    def check_length(self, stimulus: Stimulus, duration_s: float) -> None:
        is_own, period_s = stimulus.set_name == self.settings.stimuli, self.settings.period_s
        if is_own and round(duration_s + LEAST_GAP_S, 6) > period_s:
            raise OscineError(
                f"{stimulus.name} lasts {duration_s:.3g} s, too long to repeat every {period_s:g} "
                f"s. Raise period_s to {duration_s + LEAST_GAP_S:.3g} or more."
            )

    def finished(self) -> bool:
        return self._done == self._wanted if self.settings.quota else super().finished()

    def progress(self) -> str:
        return f"{self._done} of {self._wanted} targets" if self._wanted else super().progress()

    @property
    def has_end(self) -> bool:
        return bool(self.settings.quota or self.settings.criterion)

    @property
    def ports(self) -> frozenset[Port]:
        return super().ports | {self.settings.port}

    @property
    def _wanted(self) -> int:
        return (self.settings.quota or 0) * len(self._targets)

    @property
    def _done(self) -> int:
        return int(self.tally("answered")[self._targets].clip(max=self.settings.quota or 0).sum())

    def _with_new_wait(self, plan: Plan) -> Plan:
        wait_s = round(self.rng.uniform(*self.settings.wait_s), 3)
        return replace(plan, wait_s=wait_s, details={**plan.details, "wait_s": wait_s})

    def _check_weights(self) -> None:
        """The shams' share is a setting, whatever the weights."""
