"""Joins a study to the devices: pecks and replies go in as events, and actions are carried out."""

from collections.abc import Callable
from typing import Any

from oscine.files import plain
from protocols import actions, events
from protocols.study import Study
from rig.box.feeder import Fed, Feeder
from rig.box.host import Host
from rig.box.lights import Lights
from rig.box.loop import Callback, Loop
from rig.box.sounds import Sounds
from rig.records.journal import Journal
from rig.welfare.care import Care
from rig.welfare.faults import Faults


class Trials:
    """Replies come back through the loop, so the study is never entered twice at once.

    `fed` is called after each feed, and `changed` whenever the box's mode may need to change.
    """

    def __init__(
        self,
        study: Study,
        sounds: Sounds,
        host: Host,
        loop: Loop,
        lights: Lights,
        feeder: Feeder,
        care: Care,
        journal: Journal,
        faults: Faults,
        *,
        fed: Callable[[Fed], object],
        changed: Callback,
    ) -> None:
        self.study = study
        self.active = False
        self.heard = sounds.heard
        sounds.send = self.send
        sounds.heeds_background = lambda: study.heeds_background
        self._sounds = sounds
        self._host = host
        self._loop = loop
        self._now = loop.clock.now
        self._lights = lights
        self._feeder = feeder
        self._care = care
        self._journal = journal
        self._faults = faults
        self._feed_ended = fed
        self._changed = changed
        self._broken = False
        self._start_noted = False
        self._carry_out: dict[type, Callable[[Any], object]] = {
            actions.Play: sounds.play,
            actions.Prepare: sounds.prepare,
            actions.Repeat: sounds.repeat,
            actions.CutSound: lambda _: sounds.cut(),
            actions.StopSound: lambda _: sounds.silence(),
            actions.Light: lambda light: lights.set_port(light.port, light.on, light.period_s),
            actions.Timeout: lambda timeout: lights.set_timeout(timeout.on),
            actions.Feed: lambda feed: feeder.feed(feed.duration_s, self._fed),
            actions.SetTimer: self._set_timer,
            actions.Await: lambda turn: host.awaited(turn),
            actions.Record: self._record,
            actions.SaveState: lambda save: journal.save_state(study=save.state),
            actions.Note: lambda note: journal.log(note.kind, note.message),
            actions.Alert: lambda alert: care.alerts.tell(alert.kind, alert.message),
            actions.Rest: lambda _: changed(),
        }

    @property
    def resting(self) -> bool:
        return not self._broken and self.study.resting

    def status(self) -> Any:
        """None once the protocol has failed, which must not stand in the way of saving."""
        try:
            return None if self._broken else plain(vars(self.study.status()))
        except Exception as error:  # noqa: BLE001 (a lab's protocol may raise anything)
            self._break(error)
            return None

    def pecked(self, port: Any, time_s: float) -> None:
        if self.active:
            self.send(events.Peck(time_s, port))

    def send(self, event: events.Event) -> None:
        if self._broken:
            return
        try:
            to_do = self.study.handle(event)
        except Exception as error:  # noqa: BLE001 (a lab's protocol may raise anything)
            self._break(error)
            return
        for action in to_do:
            self._carry_out[type(action)](action)
        if not self._start_noted and self.study.in_trial:
            self._start_noted = True
            self._loop.post(self._note_start)

    def begin_day(self, date: str) -> None:
        self.send(events.NewDay(self._now(), date))

    def resume(self) -> None:
        self.active = True
        self.send(events.Resumed(self._now()))

    def suspend(self, reason: str) -> None:
        self.send(events.Suspended(self._now(), reason))
        self._halt()

    def _break(self, error: Exception) -> None:
        self._broken = True  # Its state may be half changed, so it is never saved again.
        self._faults.crashed("The protocol", error)
        self._halt()

    def _halt(self) -> None:
        self.active = False
        self._sounds.halt()
        self._loop.cancel(self._timer_fired)
        self._feeder.stop()
        self._lights.clear()
        self._host.awaited(None)

    def _set_timer(self, timer: actions.SetTimer) -> None:
        if timer.at_s is None:
            self._loop.cancel(self._timer_fired)
        else:
            self._loop.call_at(timer.at_s, self._timer_fired)

    def _timer_fired(self) -> None:
        self.send(events.TimerFired(self._now()))

    def _fed(self, fed: Fed) -> None:
        self._care.count_earned_food(fed.seconds)
        if self.active:
            now_s = self._now()
            self.send(events.FeedEnded(now_s) if fed.whole else events.FeedFailed(now_s, "hopper"))
        self._feed_ended(fed)

    def _record(self, record: actions.Record) -> None:
        trial, self._start_noted = record.trial, False
        self._care.count_trial(trial.correct if trial.kind == "normal" else None)
        self._host.recorded(trial)
        self._journal.record(trial, record.state, self._care.today, then=self._saved)
        self._changed()

    def _saved(self) -> None:
        self.send(events.TrialSaved(self._now()))

    def _note_start(self) -> None:
        """Leave word that a trial is under way, for the restart after a crash to find."""
        if self._start_noted:
            self._journal.save_state(unfinished="yes")
