"""Every design runs on one trial machine, which has these states.

    between -> ready -> [cueing] -> [waiting] -> playing -> [cutting] -> answering
    answering -> [flashing] -> [feeding | timeout] -> between

A trial is `ready` once the interval has passed, the last trial is stored and the next sound is in
memory. In shaping, `following` takes the place of the sound. A sound that asks for no answer ends
its trial. Every peck is recorded with its state, up to the last 1,000 of a trial.

| Kind of trial | Correct answer | Wrong answer | No answer |
|---|---|---|---|
| `normal` | A step towards food | Timeout and a correction | Nothing |
| `remedial` | A step towards food | Timeout and a correction | Nothing |
| `correction` | No food | Timeout and another correction | Another correction |
| `probe` | Nothing | Nothing | The same probe again |

A trial whose sound fails has the outcome `sound_failed`. One that night, a pause or free food cuts
short before the answer is `interrupted`. Neither is scored, and the same stimulus comes again.
After a failed feed the answer stands, and the next answer is fed if it is correct.
"""

import math
from collections import deque
from collections.abc import Callable

from protocols import actions as do
from protocols import events as on
from protocols.actions import Action
from protocols.curriculum import Curriculum
from protocols.events import Event
from protocols.plan import Plan, Verdict
from protocols.stimulus import Cue, Port, Stimulus
from protocols.trial import Response, Trial, TrialPeck

BLINK_PERIOD_S = 1.0
FLASH_PERIOD_S = 0.2
SOUND_RETRY_S = 10.0
MAX_PECKS = 1000


class TrialMachine:
    """Each `_to_...` enters a state and sets its outputs. Each `_in_...` takes an event there."""

    _plan: Plan
    _trial: Trial

    def __init__(self, curriculum: Curriculum) -> None:
        self._course = curriculum
        self._timing = curriculum.design.experiment.trial
        self.phase = "suspended"
        self._handler: Callable[[Event], None] | None = None
        self._actions: list[Action] = []
        self._lit: tuple[Port | Cue, ...] = ()
        self._repeating = do.Repeat(None)
        self._pecks: deque[TrialPeck] = deque(maxlen=MAX_PECKS)
        self._awaited: set[type] = set()
        self._since_s = 0.0
        self._timer_s: float | None = None
        # The response window, and the moment from which a reaction time counts.
        self._opens_s = self._closes_s = self._zero_s = math.inf
        self._was_asked = False
        self._goes_straight_on = False

    @property
    def in_trial(self) -> bool:
        return self.phase not in ("suspended", "resting", "between", "ready")

    @property
    def heeds_background(self) -> bool:
        """The bird is listening for a change, and would take a gap in the background for one."""
        return self.phase in ("waiting", "answering") and self._plan.background is not None

    def handle(self, event: Event) -> list[Action]:
        if isinstance(event, on.TrialSaved):
            self._awaited.discard(on.TrialSaved)
        if isinstance(event, on.NewDay):
            self._begin_day(event)
        elif self.phase == "suspended":
            if isinstance(event, on.Resumed):
                self._to_between(event.time_s, 0.0)
        elif isinstance(event, on.Suspended):
            self._to_suspended(event.time_s)
        elif self._handler is not None and not self._is_stale(event):
            if isinstance(event, on.Peck):
                self._pecks.append(TrialPeck(event.time_s, event.port, self.phase))
            self._handler(event)
        actions, self._actions = self._actions, []
        if self._course.messages:
            actions += self._course.take_messages()
        return actions

    def _begin_day(self, event: on.NewDay) -> None:
        """A trial under way ends by yesterday's plan. One that has not begun is planned again."""
        course = self._course
        if not course.begin_day(event.date) or self.in_trial:
            return
        course.judge_day()
        if self.phase == "resting" or (self.phase != "suspended" and course.visit.plan is None):
            self._to_between(event.time_s, 0.0)
        self._actions.append(do.SaveState(course.snapshot()))

    def _to_between(self, now_s: float, wait_s: float) -> None:
        plan = self._course.plan()
        if plan is None:
            self._enter("resting", None, now_s)
            self._repeat(None)
            self._actions.append(do.Rest())
            return
        self._plan = plan
        self._enter("between", self._in_between, now_s, now_s + max(wait_s, plan.delay_s))
        self._awaited.discard(on.SoundReady)
        self._awaited.add(on.TimerFired)
        if sounds := plan.sounds:
            self._awaited.add(on.SoundReady)
            self._actions.append(do.Prepare(sounds[0], sounds[1:]))

    def _in_between(self, event: Event) -> None:
        """Wait for the interval to pass, the last trial to be stored and the sound to load."""
        if isinstance(event, on.SoundFailed):
            self._to_retry(event.time_s)
            return
        self._awaited.discard(type(event))
        if self._awaited:
            return
        self._repeat(self._plan.background)
        if self._plan.starts_itself or (self._goes_straight_on and self._plan.peck_starts_next):
            self._start(event.time_s)
        else:
            self._to_ready(event.time_s)

    def _to_retry(self, now_s: float) -> None:
        self._goes_straight_on = False
        self._enter("between", self._in_retry, now_s, now_s + SOUND_RETRY_S)

    def _in_retry(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._to_between(event.time_s, 0.0)

    def _to_ready(self, now_s: float) -> None:
        plan, ports = self._plan, self._start_ports
        light, limit_s = plan.start_light, plan.start_limit_s
        until_s = self._patience_ends(now_s) if limit_s is None else now_s + limit_s
        self._enter("ready", self._in_ready, now_s, until_s)
        if light != "unlit":
            self._light(ports, BLINK_PERIOD_S if light == "blinking" else None)
        purpose: do.Purpose = "prefer" if plan.choices else "start"
        self._actions.append(do.Await(now_s, purpose, ports, light != "unlit", plan.stimulus))

    def _in_ready(self, event: Event) -> None:
        if isinstance(event, on.SoundFailed):
            self._to_retry(event.time_s)
        elif isinstance(event, on.TimerFired) and self._plan.start_limit_s is None:
            self._course.fall_back()
            self._to_between(event.time_s, 0.0)
            self._actions.append(do.SaveState(self._course.snapshot()))
        elif isinstance(event, on.TimerFired):
            self._trial = self._course.begin(self._plan, event.time_s)
            self._answer("none", event.time_s)
        elif isinstance(event, on.Peck) and self._is_peck(event, self._start_ports):
            self._start(event.time_s, event.port)

    def _start(self, now_s: float, port: Port | None = None) -> None:
        plan, self._goes_straight_on = self._plan, False
        self._trial = self._course.begin(plan, now_s, plan.choices.get(port) if port else None)
        if self._trial.stimulus is not None and plan.cue_s:
            self._enter("cueing", self._in_cueing, now_s, now_s + plan.cue_s)
            self._light(plan.cue)
        elif self._trial.stimulus is not None:
            self._to_waiting(now_s)
        elif plan.follow is not None:
            self._to_following(plan.follow, now_s)
        else:
            self._answer(port or "none", now_s, now_s - self._since_s)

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

    def _in_cueing(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._to_waiting(event.time_s)

    def _to_waiting(self, now_s: float) -> None:
        plan = self._plan
        if not plan.wait_s:
            self._to_playing(now_s)
            return
        self._enter("waiting", self._in_waiting, now_s, now_s + plan.wait_s)
        if plan.background is not None:
            # Lit from the start, or the light would tell the bird when the change comes.
            self._light(plan.answer_ports)
            self._actions.append(do.Await(now_s, "wait", plan.answer_ports))

    def _in_waiting(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._to_playing(event.time_s)
        elif isinstance(event, on.SoundFailed) and self.heeds_background:
            self._trial.novel = False
            self._end_failed(event.time_s)
        elif self._is_peck(event, self._lit):
            self._abort(event.time_s)

    def _abort(self, now_s: float) -> None:
        self._trial.outcome, self._trial.novel = "aborted", False
        self._course.judge(self._plan, self._trial)
        self._to_consequence(now_s)

    def _to_playing(self, now_s: float) -> None:
        plan, trial = self._plan, self._trial
        assert trial.stimulus
        self._actions.append(do.Play(trial.stimulus, trial.number, plan.times))
        self._enter("playing", self._in_playing, now_s, keep=self._lit if plan.background else ())
        self._light(() if plan.cue_s else plan.cue)
        self._opens_s, self._closes_s, self._was_asked = math.inf, math.inf, False
        if self._answers_from_onset:
            trial.details |= {"answers_from": "onset", "cut": False}

    def _in_playing(self, event: Event) -> None:
        """Until the response window opens, pecks are recorded and answer nothing."""
        if isinstance(event, on.SoundStarted) and self._answers_from_onset:
            self._open_window(event.onset_s)
            self._enter("playing", self._in_playing, event.time_s, self._opens_s, keep=self._lit)
        elif isinstance(event, on.TimerFired):
            self._to_listening(event.time_s)
        elif self._plan.background and self._timer_s is None and self._is_peck(event, self._lit):
            self._actions.append(do.StopSound())  # It is still waiting for its turn.
            self._abort(event.time_s)
        else:
            self._in_sound(event)

    def _to_listening(self, now_s: float) -> None:
        """The sound plays on, and a peck answers it."""
        closes_s = self._closes_s if math.isfinite(self._closes_s) else None
        self._enter("playing", self._in_listening, now_s, closes_s, keep=self._lit)
        self._ask()
        if self._first_answer() is not None:
            self._to_cutting(now_s)

    def _in_listening(self, event: Event) -> None:
        is_answer = isinstance(event, on.Peck) and self._is_answer(self._pecks[-1])
        if is_answer or isinstance(event, on.TimerFired):
            self._to_cutting(event.time_s)
        else:
            self._in_sound(event)

    def _to_cutting(self, now_s: float) -> None:
        """The answer is judged once the sound is known to have played well up to here."""
        self._actions.append(do.CutSound())
        self._enter("cutting", self._in_sound, now_s)

    def _in_sound(self, event: Event) -> None:
        trial = self._trial
        if isinstance(event, on.SoundEnded):
            trial.onset_s = event.onset_s - trial.started_s
            trial.offset_s = event.offset_s - trial.started_s
            if not self._plan.asks:
                self._end_unasked(event.offset_s)
            elif event.time_s < self._opens_s < math.inf:
                self._to_too_soon(event)
            else:
                self._to_answering(event.onset_s, event.offset_s)
        elif isinstance(event, on.SoundFailed):
            self._end_failed(event.time_s)

    def _end_failed(self, now_s: float) -> None:
        self._trial.outcome = "sound_failed"
        self._course.count(self._trial)
        self._record(now_s)
        self._to_between(now_s, SOUND_RETRY_S)

    def _to_too_soon(self, ended: on.SoundEnded) -> None:
        """The sound is shorter than the least listening time, and no light may invite a peck."""

        def in_too_soon(event: Event) -> None:
            if isinstance(event, on.TimerFired):
                self._to_answering(ended.onset_s, ended.offset_s)

        keep = self._plan.answer_ports
        self._enter("answering", in_too_soon, ended.offset_s, self._opens_s, keep=keep)

    def _end_unasked(self, now_s: float) -> None:
        trial, choices = self._trial, self._plan.choices
        trial.outcome = "answered" if choices else "played"
        trial.response = next((port for port in choices if choices[port] is trial.stimulus), "none")
        self._finish(now_s)

    def _to_answering(self, onset_s: float, offset_s: float) -> None:
        plan = self._plan
        self._open_window(onset_s, offset_s)
        keep = (*plan.answer_ports, *plan.answer_cue)
        self._enter("answering", self._in_answering, offset_s, self._closes_s, keep=keep)
        # News of the sound's end can come after a peck that followed it.
        if (place := self._first_answer()) is None:
            self._ask()
            return
        time_s, port, _ = self._pecks[place]
        if time_s >= offset_s:
            self._pecks[place] = TrialPeck(time_s, port, "answering")
        else:
            self._trial.details["cut"] = True
        self._take_answer(port, time_s, max(time_s, offset_s))

    def _in_answering(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._answer(self._plan.response_to(None), event.time_s)
        elif isinstance(event, on.SoundFailed) and self.heeds_background:
            self._end_failed(event.time_s)
        elif isinstance(event, on.Peck) and (
            event.time_s > self._closes_s or self._is_answer(self._pecks[-1])
        ):
            self._take_answer(event.port, event.time_s, max(event.time_s, self._since_s))

    def _take_answer(self, port: Port, pecked_s: float, now_s: float) -> None:
        if pecked_s > self._closes_s:
            self._answer(self._plan.response_to(None), now_s)
        else:
            self._answer(self._plan.response_to(port), now_s, pecked_s - self._zero_s)

    def _answer(self, response: Response, now_s: float, rt_s: float | None = None) -> None:
        trial = self._trial
        trial.response, trial.rt_s = response, rt_s
        trial.outcome = "no_response" if response == "none" else "answered"
        if response != "none" and trial.answer is not None:
            trial.correct = response == trial.answer
        verdict = self._course.judge(self._plan, trial)
        if verdict in (Verdict.CREDIT, Verdict.FLASH) and self._timing.flash_s:
            self._enter("flashing", self._in_flashing, now_s, now_s + self._timing.flash_s)
            self._light((self._timing.start_port,), FLASH_PERIOD_S)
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
            self._goes_straight_on = self._plan.peck_starts_next and self._trial.rt_s is not None
            self._finish(now_s)

    def _in_feeding(self, event: Event) -> None:
        if isinstance(event, (on.FeedEnded, on.FeedFailed)):
            self._trial.fed_s = self._feed_s() if isinstance(event, on.FeedEnded) else 0.0
            self._finish(event.time_s)

    def _in_timeout(self, event: Event) -> None:
        if isinstance(event, on.TimerFired):
            self._finish(event.time_s)

    def _finish(self, now_s: float) -> None:
        self._enter("between", None, now_s)
        self._course.complete(self._plan, self._trial)
        self._record(now_s)
        self._to_between(now_s, 0.0 if self._goes_straight_on else self._timing.intertrial_s)

    def _to_suspended(self, now_s: float) -> None:
        phase, in_trial = self.phase, self.in_trial
        if phase in ("ready", "following") and self._course.stage.patience_s is not None:
            self._course.visit.idle_s += max(now_s - self._since_s, 0.0)
        if phase in ("playing", "cutting"):
            self._actions.append(do.StopSound())
        elif phase in ("cueing", "waiting"):
            self._trial.novel = False
        self._enter("suspended", None, now_s)
        self._repeat(None)
        if not in_trial:
            self._actions.append(do.SaveState(self._course.snapshot()))
        elif self._trial.outcome == "interrupted":
            self._course.count(self._trial)
            self._record(now_s)
        else:
            self._course.complete(self._plan, self._trial)
            self._record(now_s)
        self._pecks.clear()
        self._goes_straight_on = False

    def _enter(
        self,
        phase: str,
        handler: Callable[[Event], None] | None,
        now_s: float,
        timer_s: float | None = None,
        keep: tuple[Port | Cue, ...] = (),
    ) -> None:
        """Every change of state passes here, so no light, timeout or timer is left behind."""
        lit, self._lit = self._lit, ()
        for light in lit:
            if light in keep:
                self._lit += (light,)
            else:
                self._actions.append(do.Light(light, False))
        if self.phase == "timeout":
            self._actions.append(do.Timeout(False))
        if timer_s is not None or self._timer_s is not None:
            self._actions.append(do.SetTimer(timer_s))
        self.phase, self._handler = phase, handler
        self._since_s, self._timer_s = now_s, timer_s

    def _record(self, now_s: float) -> None:
        trial = self._trial
        trial.duration_s = now_s - trial.started_s
        trial.pecks = [
            TrialPeck(at_s - trial.started_s, port, phase) for at_s, port, phase in self._pecks
        ]
        self._pecks.clear()
        self._awaited.add(on.TrialSaved)
        self._course.judge_day()
        self._course.plan()  # The coming trial is part of the saved state.
        # This comes after the feed or timeout, so that the record says whether food came.
        self._actions.append(do.Record(trial, self._course.snapshot()))

    def _light(self, lights: tuple[Port | Cue, ...], period_s: float | None = None) -> None:
        for light in lights:
            if light not in self._lit:
                self._lit += (light,)
                self._actions.append(do.Light(light, True, period_s))

    def _repeat(self, background: Stimulus | None) -> None:
        if background is None and self._repeating.stimulus is None:
            return
        wanted = do.Repeat(background, self._plan.period_s) if background else do.Repeat(None)
        if wanted != self._repeating:
            self._repeating = wanted
            self._actions.append(wanted)

    def _ask(self) -> None:
        plan, trial = self._plan, self._trial
        self._light((*plan.answer_ports, *plan.answer_cue))
        if not self._was_asked:
            self._was_asked = True
            purpose: do.Purpose = "go" if plan.go_port else "choose"
            self._actions.append(
                do.Await(
                    self._opens_s, purpose, plan.answer_ports, True, trial.stimulus, trial.novel
                )
            )

    def _open_window(self, onset_s: float, offset_s: float = math.inf) -> None:
        self._zero_s = onset_s if self._answers_from_onset else offset_s
        self._opens_s = self._zero_s + self._timing.min_listen_s
        window_s = self._plan.window_s
        self._closes_s = (
            onset_s + window_s if window_s else offset_s + self._timing.response_window_s
        )

    def _first_answer(self) -> int | None:
        for place, peck in enumerate(self._pecks):
            if self._is_answer(peck):
                return place
        return None

    def _is_answer(self, peck: TrialPeck) -> bool:
        is_due = peck.time_s >= self._opens_s and peck.time_s > self._trial.started_s
        return is_due and peck.port in self._plan.answer_ports

    def _is_peck(self, event: Event, ports: tuple[Port | Cue, ...]) -> bool:
        """A peck made before this state began, and only now delivered, does not count."""
        return isinstance(event, on.Peck) and event.port in ports and event.time_s >= self._since_s

    def _is_stale(self, event: Event) -> bool:
        if not isinstance(event, on.TimerFired):
            return False
        # A microsecond allows for a clock that rounds.
        return self._timer_s is None or event.time_s < self._timer_s - 1e-6

    @property
    def _answers_from_onset(self) -> bool:
        return self._plan.asks and bool(self._plan.window_s or self._timing.answers_from == "onset")

    @property
    def _start_ports(self) -> tuple[Port, ...]:
        return tuple(self._plan.choices) or (self._timing.start_port,)

    def _patience_ends(self, now_s: float) -> float | None:
        patience_s = self._course.stage.patience_s
        if patience_s is None or self._course.state.finished:
            return None
        return now_s + max(patience_s - self._course.visit.idle_s, 0.0)

    def _feed_s(self) -> float:
        stimulus = self._plan.stimulus
        return self._plan.feed_s or (stimulus.feed_s if stimulus else None) or self._timing.feed_s
