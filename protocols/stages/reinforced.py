"""The rules shared by all stages in which a sound calls for an answer."""

from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from oscine.errors import OscineError
from protocols.plan import Plan, Verdict
from protocols.reinforcement import ScheduleText
from protocols.stages.base import Stage, StageSettings
from protocols.stimulus import GO_NOGO, Stimulus
from protocols.trial import Trial


class ReinforcedSettings(StageSettings):
    OPTIONAL: ClassVar[tuple[str, ...]] = ("feed_corrections",)

    stimuli: str = "training"
    """The stage plays the stimulus set of this name."""
    reinforcement: ScheduleText = "FR1"
    """It says which correct answers earn food, as in `"FR1"`, `"VR2.5"` or `"80%"`."""
    max_corrections: int | None = Field(None, ge=0, le=1000)
    """This replaces `max_corrections` of `[trial]` in this stage."""
    feed_corrections: bool = False
    """A correct answer to a correction can earn food too."""


class Reinforced(Stage):
    """A correct answer is a step towards food; an error brings a timeout and corrections."""

    settings: ReinforcedSettings

    @property
    def schedule(self) -> str:
        return self.settings.reinforcement

    def judge(self, plan: Plan, trial: Trial) -> Verdict:
        if trial.outcome != "answered" or plan.kind == "probe":
            return Verdict.NOTHING
        if trial.correct is False:
            return Verdict.NOTHING if trial.response == "nogo" else Verdict.TIMEOUT
        if trial.response in GO_NOGO and plan.rewarded not in (trial.response, "both"):
            return Verdict.NOTHING
        return Verdict.CREDIT if self.may_feed(plan) else Verdict.FLASH

    def check_length(self, stimulus: Stimulus, duration_s: float) -> None:
        timing = self.context.timing
        is_asked = stimulus.set_name in (
            self.settings.stimuli,
            *getattr(self.settings, "probes", ()),
        )
        if is_asked and 0 < duration_s + timing.response_window_s <= timing.min_listen_s:
            raise OscineError(
                f"{stimulus.name} lasts {duration_s:.3g} s, so its response window would close "
                "before min_listen_s has passed. Lower that, or raise response_window_s."
            )

    def may_feed(self, plan: Plan) -> bool:
        """A correction can be solved without listening, so as a rule it leads to no food."""
        return plan.kind != "correction" or self.settings.feed_corrections

    def is_error(self, trial: Trial) -> bool:
        """Whether the response calls for a correction."""
        return trial.punish

    def repeat(self, plan: Plan, trial: Trial) -> Plan | None:
        timing, own_cap = self.context.timing, self.settings.max_corrections
        cap = timing.max_corrections if own_cap is None else own_cap
        if plan.answer is None or plan.kind == "probe" or plan.repeats >= cap:
            return None
        ignored = trial.outcome == "no_response"
        if self.is_error(trial) or (
            ignored and (plan.kind == "correction" or timing.correct_no_response)
        ):
            return replace(plan, kind="correction", repeats=plan.repeats + 1)
        return None
