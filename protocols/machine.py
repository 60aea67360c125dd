"""The trial machine: one short function for each state.

    between -> ready -> playing -> answering -> [flashing] -> [feeding | timeout] -> between
                  `---> following (shaping) ---^

A function named `_to_...` enters a state and switches its outputs on. One named `_in_...`
handles an event in that state.
"""

from collections import deque
from collections.abc import Callable

from protocols import actions as do
from protocols import events as on
from protocols.actions import Action
from protocols.curriculum import Curriculum
from protocols.events import Event
from protocols.plan import Plan, Verdict
from protocols.stimulus import Port
from protocols.trial import Response, Trial, TrialPeck

BLINK_PERIOD_S = 1.0
FLASH_PERIOD_S = 0.2
SOUND_RETRY_S = 10.0
MAX_PECKS = 1000


class TrialMachine:
    _plan: Plan
    _trial: Trial

    def __init__(self, curriculum: Curriculum) -> None:
        self._course = curriculum
        self._timing = curriculum.design.experiment.trial
        self.phase = "suspended"
        self._handler: Callable[[Event], None] | None = None
        self._actions: list[Action] = []
        self._lit: tuple[Port, ...] = ()
        self._pecks: deque[TrialPeck] = deque(maxlen=MAX_PECKS)
        self._awaited: set[type] = set()
        self._since_s = 0.0
        self._timer_s: float | None = None

    @property
    def in_trial(self) -> bool:
        return self.phase not in ("suspended", "resting", "between", "ready")

    def handle(self, event: Event) -> list[Action]:
        if isinstance(event, on.TrialSaved):
            self._awaited.discard(on.TrialSaved)
        if self.phase == "suspended":
            if isinstance(event, on.Resumed):
                self._to_between(event.time_s, 0.0)
        elif isinstance(event, on.Suspended):
            self._to_suspended(event.time_s)
        elif self._handler is not None and not self._is_stale(event):
            if isinstance(event, on.Peck):
                self._pecks.append(TrialPeck(event.time_s, event.port, self.phase))
            self._handler(event)
        actions, self._actions = self._actions, []
        return [*actions, *self._course.take_messages()]

    def _to_between(self, now_s: float, wait_s: float) -> None:
        plan = self._course.plan()
        if plan is None:
            self._enter("resting", None, now_s)
            self._actions.append(do.Rest())
            return
        self._plan = plan
        self._enter("between", self._in_between, now_s, now_s + max(wait_s, plan.delay_s))
        self._awaited = self._awaited - {on.SoundReady} | {on.TimerFired}
        if plan.stimulus is not None:
            self._awaited.add(on.SoundReady)
            self._actions.append(do.Prepare(plan.stimulus))

    def _in_between(self, event: Event) -> None:
        """Wait for the interval to pass, the last trial to be stored and the sound to load."""
        if isinstance(event, on.SoundFailed):
            self._enter("between", self._in_retry, event.time_s, event.time_s + SOUND_RETRY_S)
            return
        self._awaited.discard(type(event))
        if not self._awaited:
            self._to_ready(event.time_s)

    def _in_retry(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._to_between(event.time_s, 0.0)

    def _to_ready(self, now_s: float) -> None:
        light, limit_s = self._plan.start_light, self._plan.start_limit_s
        until_s = self._patience_ends(now_s) if limit_s is None else now_s + limit_s
        self._enter("ready", self._in_ready, now_s, until_s)
        if light != "unlit":
            self._light(("centre",), BLINK_PERIOD_S if light == "blinking" else None)
        turn = do.Await(now_s, "start", ("centre",), light != "unlit", self._plan.stimulus)
        self._actions.append(turn)

    def _in_ready(self, event: Event) -> None:
        if isinstance(event, on.SoundFailed):
            self._enter("between", self._in_retry, event.time_s, event.time_s + SOUND_RETRY_S)
        elif isinstance(event, on.TimerFired) and self._plan.start_limit_s is None:
            self._course.fall_back()
            self._to_between(event.time_s, 0.0)
            self._actions.append(do.SaveState(self._course.snapshot()))
        elif isinstance(event, on.TimerFired):
            self._trial = self._course.begin(self._plan, event.time_s)
            self._answer("none", event.time_s)
        elif self._is_peck(event, ("centre",)):
            self._trial = self._course.begin(self._plan, event.time_s)
            if self._plan.stimulus is not None:
                self._actions.append(do.Play(self._plan.stimulus, self._trial.number))
                self._enter("playing", self._in_playing, event.time_s)
            elif self._plan.follow is not None:
                self._to_following(self._plan.follow, event.time_s)
            else:
                self._answer("centre", event.time_s, event.time_s - self._since_s)

    def _to_following(self, port: Port, now_s: float) -> None:
        self._course.visit.idle_s += now_s - self._since_s
        self._enter("following", self._in_following, now_s, self._patience_ends(now_s))
        self._light((port,), BLINK_PERIOD_S)
        self._actions.append(do.Await(now_s, "follow", (port,)))

    def _in_following(self, event: Event) -> None:
        """Pecks on other ports are recorded, and change nothing."""
        if isinstance(event, on.TimerFired):
            self._trial.outcome = "no_response"
            self._course.count(self._trial)
            self._course.fall_back()
            self._record(event.time_s)
            self._to_between(event.time_s, self._timing.intertrial_s)
        elif isinstance(event, on.Peck) and self._is_peck(event, self._lit):
            self._answer(event.port, event.time_s, event.time_s - self._since_s)

    def _in_playing(self, event: Event) -> None:
        """Pecks are recorded, and answer nothing."""
        if isinstance(event, on.SoundEnded):
            self._trial.onset_s = event.onset_s - self._trial.started_s
            self._trial.offset_s = event.offset_s - self._trial.started_s
            self._to_answering(event.offset_s)
        elif isinstance(event, on.SoundFailed):
            self._trial.outcome = "sound_failed"
            self._course.count(self._trial)
            self._record(event.time_s)
            self._to_between(event.time_s, SOUND_RETRY_S)

    def _to_answering(self, offset_s: float) -> None:
        go_port, trial = self._plan.go_port, self._trial
        ports: tuple[Port, ...] = (go_port,) if go_port else ("left", "right")
        window_s = self._timing.response_window_s
        self._enter("answering", self._in_answering, offset_s, offset_s + window_s)
        # News of the sound's end can come after a peck that followed it.
        for place, (time_s, port, _) in enumerate(self._pecks):
            if time_s >= offset_s and time_s > trial.started_s and port in ports:
                self._pecks[place] = TrialPeck(time_s, port, "answering")
                self._lit = ports
                self._in_answering(on.Peck(time_s, port))
                return
        self._light(ports)
        self._actions.append(
            do.Await(
                offset_s, "go" if go_port else "choose", ports, True, trial.stimulus, trial.novel
            )
        )

    def _in_answering(self, event: Event) -> None:
        go_nogo, rt_s = self._plan.go_port is not None, event.time_s - self._since_s
        is_late = isinstance(event, on.Peck) and rt_s > self._timing.response_window_s
        if isinstance(event, on.TimerFired) or is_late:
            self._answer("nogo" if go_nogo else "none", event.time_s)
        elif isinstance(event, on.Peck) and self._is_peck(event, self._lit):
            self._answer("go" if go_nogo else event.port, event.time_s, rt_s)

    def _answer(self, response: Response, now_s: float, rt_s: float | None = None) -> None:
        trial = self._trial
        trial.response, trial.rt_s = response, rt_s
        trial.outcome = "no_response" if response == "none" else "answered"
        if response != "none" and trial.answer is not None:
            trial.correct = response == trial.answer
        verdict = self._course.judge(self._plan, trial)
        if verdict in (Verdict.CREDIT, Verdict.FLASH) and self._timing.flash_s:
            self._enter("flashing", self._in_flashing, now_s, now_s + self._timing.flash_s)
            self._light(("centre",), FLASH_PERIOD_S)
        else:
            self._to_consequence(now_s)

    def _in_flashing(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._to_consequence(event.time_s)

    def _to_consequence(self, now_s: float) -> None:
        stimulus = self._plan.stimulus
        own_timeout_s = stimulus.timeout_s if stimulus else None
        timeout_s = self._timing.timeout_s if own_timeout_s is None else own_timeout_s
        if self._trial.reward:
            self._enter("feeding", self._in_feeding, now_s)
            self._actions.append(do.Feed(self._feed_s()))
        elif self._trial.punish and timeout_s:
            self._enter("timeout", self._in_timeout, now_s, now_s + timeout_s)
            self._actions.append(do.Timeout(True))
        else:
            self._finish(now_s)

    def _in_feeding(self, event: Event) -> None:
        if isinstance(event, on.FeedEnded | on.FeedFailed):
            self._trial.fed_s = self._feed_s() if isinstance(event, on.FeedEnded) else 0.0
            self._finish(event.time_s)

    def _in_timeout(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._finish(event.time_s)

    def _finish(self, now_s: float) -> None:
        self._enter("between", None, now_s)
        self._course.complete(self._plan, self._trial)
        self._record(now_s)
        self._to_between(now_s, self._timing.intertrial_s)

    def _to_suspended(self, now_s: float) -> None:
        phase, in_trial = self.phase, self.in_trial
        if phase in ("ready", "following") and self._course.stage.patience_s is not None:
            self._course.visit.idle_s += max(now_s - self._since_s, 0.0)
        if phase == "playing":
            self._actions.append(do.StopSound())
        self._enter("suspended", None, now_s)
        if not in_trial:
            self._actions.append(do.SaveState(self._course.snapshot()))
        elif self._trial.outcome == "interrupted":
            self._course.count(self._trial)
            self._record(now_s)
        else:
            self._course.complete(self._plan, self._trial)
            self._record(now_s)
        self._pecks.clear()

    def _enter(
        self,
        phase: str,
        handler: Callable[[Event], None] | None,
        now_s: float,
        timer_s: float | None = None,
    ) -> None:
        """Every change of state passes here, so no light, timeout or timer is left behind."""
        self._actions += [do.Light(port, False) for port in self._lit]
        if self.phase == "timeout":
            self._actions.append(do.Timeout(False))
        if timer_s is not None or self._timer_s is not None:
            self._actions.append(do.SetTimer(timer_s))
        self.phase, self._handler, self._lit = phase, handler, ()
        self._since_s, self._timer_s = now_s, timer_s

    def _record(self, now_s: float) -> None:
        trial = self._trial
        trial.duration_s = now_s - trial.started_s
        trial.pecks = [peck._replace(time_s=peck.time_s - trial.started_s) for peck in self._pecks]
        self._pecks.clear()
        self._awaited.add(on.TrialSaved)
        self._course.plan()  # The coming trial is part of the saved state.
        self._actions.append(do.Record(trial, self._course.snapshot()))

    def _light(self, ports: tuple[Port, ...], period_s: float | None = None) -> None:
        self._lit = ports
        self._actions += [do.Light(port, True, period_s) for port in ports]

    def _is_peck(self, event: Event, ports: tuple[Port, ...]) -> bool:
        """A peck made before this state began, and only now delivered, does not count."""
        return isinstance(event, on.Peck) and event.port in ports and event.time_s >= self._since_s

    def _is_stale(self, event: Event) -> bool:
        if not isinstance(event, on.TimerFired):
            return False
        # A microsecond allows for a clock that rounds.
        return self._timer_s is None or event.time_s < self._timer_s - 1e-6

    def _patience_ends(self, now_s: float) -> float | None:
        patience_s = self._course.stage.patience_s
        if patience_s is None or self._course.state.finished:
            return None
        return now_s + max(patience_s - self._course.visit.idle_s, 0.0)

    def _feed_s(self) -> float:
        stimulus = self._plan.stimulus
        return self._plan.feed_s or (stimulus.feed_s if stimulus else None) or self._timing.feed_s
