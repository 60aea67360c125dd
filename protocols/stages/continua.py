"""The stages `boundary_search` and `staircase` both keep a window on each continuum.

An easy trial picks a continuum, then a side, and then a step between that end and the window. An
inside trial picks a continuum that is not yet done. The stage ends when all are done. There are no
remedial trials, since they would push the boundary that is being measured.

The records gain `continuum`, `position`, `left_edge`, `right_edge`, `right_is_high`, and a
`difficulty` of `easy` or `inside`. Publish a fit to all normal trials, and not the running
estimate. A staircase's last window is pulled towards the middle.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oscine.errors import OscineError
from protocols.plan import Plan
from protocols.reinforcement import ScheduleText
from protocols.stages.base import Context
from protocols.stages.reinforced import Reinforced, ReinforcedSettings
from protocols.stimulus import Answer, Stimulus
from protocols.trial import Trial


class Continuum:
    """The morphs between two sounds, in order from the left end to the right end."""

    def __init__(self, name: str, stimuli: list[Stimulus]) -> None:
        self.name = name
        self.steps = sorted(stimuli, key=lambda stimulus: stimulus.position or 0)
        self.right_is_high = self.steps[-1].answer == "right"
        if not self.right_is_high:
            self.steps.reverse()
        self.positions = [stimulus.position or 0 for stimulus in self.steps]
        self.indices = np.array([stimulus.index for stimulus in self.steps])
        self.step_at = {position: step for step, position in enumerate(self.positions)}
        if len(self.steps) < 3:
            raise OscineError(f"continuum '{name}' has fewer than three positions.")
        if len(self.step_at) < len(self.steps):
            raise OscineError(f"continuum '{name}' has two stimuli at one position.")
        if (self.steps[0].answer, self.steps[-1].answer) != ("left", "right"):
            raise OscineError(f"continuum '{name}' must run from one side to the other.")


@dataclass
class Window:
    """Steps up to `left` and from `right` on are easy. The boundary is sought between them."""

    left: int
    right: int
    trials: int = 0
    done: bool = False
    midpoint: float | None = None
    error: float | None = None


class SearchSettings(ReinforcedSettings):
    stimuli: str = "morphs"
    """This set holds the morphs. Its table needs the columns `continuum` and `position`."""
    reinforcement: ScheduleText = "VR4"
    inside_share: float


@dataclass
class SearchMemory:
    windows: dict[str, Window] = field(default_factory=dict)


class Search(Reinforced):
    """There are no remedial trials here: they would push the boundary that is being measured."""

    settings: SearchSettings
    memory: SearchMemory

    def __init__(self, settings: SearchSettings, context: Context) -> None:
        super().__init__(settings, context)
        members = defaultdict(list)
        for stimulus in self.stimulus_set(settings.stimuli):
            if stimulus.continuum is None:
                raise OscineError(
                    f"set '{settings.stimuli}' has no continua. Give it as a table with the "
                    "columns path, continuum and position."
                )
            members[stimulus.continuum].append(stimulus)
        self.continua = {name: Continuum(name, members[name]) for name in sorted(members)}
        self.memory.windows = {
            name: self.memory.windows.get(name, Window(0, len(continuum.steps) - 1))
            for name, continuum in self.continua.items()
        }
        for name, window in self.memory.windows.items():
            window.done = self.is_done(self.continua[name], window)

    def inside(self, continuum: Continuum, window: Window) -> tuple[int, Answer | None]:
        """The step to present inside the window, and the answer that it calls for."""
        raise NotImplementedError

    def update(self, continuum: Continuum, window: Window, step: int, trial: Trial) -> None:
        """Take in an answer."""
        raise NotImplementedError

    def is_done(self, continuum: Continuum, window: Window) -> bool:
        """The stopping rule."""
        raise NotImplementedError

    def present(self) -> Plan:
        windows = self.memory.windows
        # Easy trials go on for every continuum, so that the task stays the same to the end.
        unfinished = [name for name in windows if not windows[name].done]
        inside = bool(unfinished) and self.chance(self.settings.inside_share)
        names = unfinished if inside else list(windows)
        continuum = self.continua[names[self.pick(len(names))]]
        window = windows[continuum.name]
        step, answer = self.inside(continuum, window) if inside else self._easy(continuum, window)
        plan = Plan(continuum.steps[step], answer)
        plan.details = {
            "continuum": continuum.name,
            "position": continuum.positions[step],
            "left_edge": continuum.positions[window.left],
            "right_edge": continuum.positions[window.right],
            "right_is_high": continuum.right_is_high,
            "difficulty": "inside" if inside else "easy",
        }
        return plan

    def learn(self, trial: Trial) -> None:
        if trial.kind != "normal" or trial.outcome != "answered" or trial.stimulus is None:
            return
        continuum = self.continua[trial.stimulus.continuum or ""]
        window = self.memory.windows[continuum.name]
        if window.done:
            return
        window.trials += 1
        self.update(continuum, window, continuum.step_at[trial.stimulus.position or 0], trial)
        window.done = self.is_done(continuum, window)
        if window.done:
            self.note(
                "continuum",
                f"Continuum '{continuum.name}' is done after {window.trials} trials, "
                f"with its boundary near position {window.midpoint:.1f}.",
            )

    def finished(self) -> bool:
        return all(window.done for window in self.memory.windows.values())

    def progress(self) -> str:
        done = sum(window.done for window in self.memory.windows.values())
        return f"{done} of {len(self.continua)} continua done"

    def details(self) -> dict[str, Any]:
        continua = [
            {
                "continuum": name,
                "left_edge": self.continua[name].positions[window.left],
                "right_edge": self.continua[name].positions[window.right],
                "trials": window.trials,
                "done": window.done,
                "midpoint": window.midpoint,
                "error": window.error,
            }
            for name, window in self.memory.windows.items()
        ]
        return {"continua": continua}

    def _easy(self, continuum: Continuum, window: Window) -> tuple[int, Answer]:
        if self.chance(0.5):
            return self.pick(window.left + 1), "left"
        return window.right + self.pick(len(continuum.steps) - window.right), "right"
