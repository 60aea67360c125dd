"""One box, from a start to a stop: its parts, and the choice of what it does when.

An exception in the box's own code ends it, since its state can then not be trusted. The keeper
sees to the bird, and starts a new box.
"""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import date
from typing import Any

from oscine import __version__
from oscine.errors import OscineError
from rig.box.absence import Absence
from rig.box.feeder import Fed, Feeder
from rig.box.free_food import FreeFood
from rig.box.health import Health
from rig.box.host import Host, Running
from rig.box.lights import Lights
from rig.box.loop import Loop
from rig.box.modes import Mode, Needs, choose_mode
from rig.box.sounds import Sounds
from rig.box.timekeeper import Timekeeper
from rig.box.trials import Trials
from rig.control.commands import Command
from rig.control.status import Keeping, describe
from rig.experiment.schedule import Day, Schedule
from rig.experiment.setup import Setup, longest_timeout_s
from rig.hardware.clock import NEVER
from rig.hardware.panel.beams import HOPPER, Edge
from rig.keeper.papers import Notes, Report
from rig.records.journal import Journal
from rig.records.recorder import Recorder
from rig.records.store import RecordsFault, create_records
from rig.welfare.briefing import RENEW_DAYS, brief_of
from rig.welfare.care import Care
from rig.welfare.faults import Faults
from rig.welfare.sender import Sender

REVIEW_S = 60.0
REVIEWS_PER_SAVE = 5
# A trial under way may take this long to end before a pause or free food cuts it short.
GRACE_S = 30.0
LAST_SAVE_S = 15.0


class Box:
    """Built in the thread that runs it. Each part is given only the parts that it uses."""

    def __init__(self, setup: Setup, host: Host) -> None:
        saved = setup.saved or {}
        self.setup = setup
        self.host = host
        self.mode = Mode.STOPPED
        self._last_run: dict[str, Any] = json.loads(saved.get("box", "{}"))
        self._notes, host.keepers_notes = host.keepers_notes, Notes()
        self.loop = loop = Loop(host.clock, host.threads, lambda e: self.faults.note_error(e))
        # The keeper has kept the time while no box ran.
        last_wall_s = self._notes.wall_s if self._notes.ended else self._last_run.get("time")
        self.time = time = Timekeeper(host.clock, last_wall_s)
        self.schedule = schedule = Schedule(setup.settings.day)
        self.recorder = Recorder(
            setup.folder, loop, self._state_to_save, self._records_failed, host.trials_per_batch
        )
        self.journal = journal = Journal(setup, self.recorder, time, schedule, host.told)
        self.care = care = Care(setup.settings.welfare, saved.get("care"), time.wall, journal.log)
        self.faults = faults = Faults(care.alerts, loop, journal.log, changed=self.update)
        self.absence = Absence(self._last_run, time, schedule, care, faults, journal)
        self.lights = lights = Lights(host.panel, loop, faults, switched=self._show_keeper)
        self.feeder = feeder = Feeder(host.panel, loop, host.heat, switched=self._show_keeper)
        self.health = Health(host, loop, faults, care.alerts, lights, feeder, self.restart)
        self.free_food = FreeFood(host, feeder, care, journal, then=self._feed_ended)
        self.trials = setup.study and Trials(
            setup.study,
            Sounds(setup, host, loop, self.health, journal.log),
            host,
            loop,
            lights,
            feeder,
            care,
            journal,
            faults,
            fed=self._feed_ended,
            changed=self._update_soon,
        )
        send = host.sender(setup)
        self.sender = send and Sender(
            setup.settings.bird_name(setup.folder), care.alerts, send, loop, journal.log
        )
        self.hands_over = False
        """Once it has stopped: whether a new box should take over, on a new setup."""
        self._day: Day | None = None
        self._briefed = date.min
        self._can_store = False
        self._feeds_freely = False
        self._closing_by_s = NEVER
        self._update_is_posted = False
        self._reviews = 0
        self._restarting = False
        self._stopping = False

    def turns(self) -> Iterator[None]:
        """Run until stopped, yielding before each wait."""
        try:
            self._start()
            while not self._stopping and self.loop.clock.now() < self.host.until_s:
                yield
                self.loop.turn()
            self.hands_over = self._restarting and self._stopping
            yield from self._stop()
        finally:
            self.host.stopped()
            self.recorder.close()
            self.loop.close()

    def stop(self) -> None:
        self._stopping, self._restarting = True, False

    def restart(self) -> None:
        """Hand over to a new box, once the trial under way is over and all is stored."""
        self._restarting = True
        self.update()

    def obey(self, command: Command) -> Any:
        """Carry out a command, and give the reply."""
        if command.kind == "status":
            return self.status()
        if command.kind == "feed" and self.mode in (Mode.NIGHT, Mode.JAMMED):
            raise OscineError(f"The box cannot feed now ({self.mode}). Feed the bird by hand.")
        reply = self.care.obey(command)
        if command.kind in ("reload", "edit"):
            self._restarting = True
        if command.kind == "acknowledge" and command.text == "clock":
            self.absence.review_clock(believe=True)
        self._update_soon()
        return reply

    def status(self) -> dict[str, Any]:
        state = {**(self.setup.saved or {}), **self._own_state()}
        settings = self.setup.settings
        keeping = Keeping(settings.bird_name(self.setup.folder), settings.day, settings.welfare)
        return describe(state, keeping, running=True)

    def update(self) -> None:
        """Bring the lights, trials and free food into line with the hour and the bird's needs."""
        wall_s = self.time.wall()
        if self._stopping or self.loop.clock.now() >= self.host.until_s:
            return
        day = self.schedule.day_at(wall_s)
        moment = day.at(wall_s)
        if day is not self._day:
            self._begin_day(day)
        self.lights.set_daytime(moment.lit)
        self.care.review_food(day)
        shortfall_s = self.care.shortfall_s(day)
        top_up_s = self.care.settings.top_up_at_s(day)
        change_s = min(moment.until_s, top_up_s) if wall_s < top_up_s else moment.until_s
        again_s = self._enter(choose_mode(moment, self._needs(shortfall_s)), shortfall_s)
        self.loop.call_at(min(again_s, self.time.time_of(change_s)), self.update)
        self._show_keeper()
        if self.sender:
            self.sender.deliver()

    def _begin_day(self, day: Day) -> None:
        if self._day and self._day.date < day.date:  # With no night, nothing has closed it yet.
            self.care.review_food(self._day)
        follows_another, self._day = self._day is not None, day
        if self.care.begin_day(day, self._notes.given_s, follows_another):
            self.host.day_began()
        if self.trials:
            self.trials.begin_day(day.date.isoformat())
        if self.host.has_keeper and not 0 <= (day.date - self._briefed).days < RENEW_DAYS:
            self._brief_keeper(day.date)

    def _brief_keeper(self, today: date) -> None:
        setup, self._briefed = self.setup, today
        timeout_s = longest_timeout_s(setup.settings, setup.design)
        self.host.show(brief_of(setup.folder, setup.settings, today, self.host.wiring, timeout_s))

    def _show_keeper(self) -> None:
        care, now_s = self.care, self.loop.clock.now()
        wall_s, today = self.time.wall_of(now_s), care.today
        lit, is_up = self.lights.house_is_lit, self.host.heat.is_up
        alerts = care.alerts.about_care()
        self.host.show(Report(now_s, wall_s, lit, is_up, today.date, today.food_s, alerts))

    def _needs(self, shortfall_s: float) -> Needs:
        return Needs(
            jammed="hopper" in self.faults.since_s,
            by_hand=self.care.by_hand.owed_s > 0,
            paused=self.care.history.paused,
            resting=self.trials is not None and self.trials.resting,
            on_schedule=bool(self.setup.study and self.setup.study.rests_on_schedule),
            short=shortfall_s > 0,
            faulty=bool(self.faults.since_s),
        )

    def _enter(self, mode: Mode, shortfall_s: float) -> float:
        """Gives the time at which to look again."""
        trials, now_s = self.trials, self.loop.clock.now()
        handing_over = self._restarting and not self.recorder.failure
        feeds_freely = bool(self.setup.study and self.setup.study.feeds_freely)
        # A free bout must be over before a trial can ask for the hopper.
        is_other = mode is not self.mode or feeds_freely != self._feeds_freely
        if trials and trials.active and (is_other or handing_over):
            self._closing_by_s = min(self._closing_by_s, now_s + GRACE_S)
            may_finish = mode is not Mode.NIGHT and (self.feeder.busy or not self.faults.since_s)
            if trials.study.in_trial and may_finish and now_s < self._closing_by_s:
                return self._closing_by_s
            trials.suspend(mode)
        self._closing_by_s = NEVER
        if handing_over:
            self._stopping = True
            return NEVER
        if mode is not self.mode:
            self.journal.log("mode", f"Mode: {mode}.", mode=mode)
        if is_other:
            self.mode, self._feeds_freely = mode, feeds_freely
            self.free_food.mode_changed(mode)
            if not (trials and trials.active):
                self.feeder.stop()
        if self.feeder.busy:
            return NEVER
        if mode is Mode.TRIALS and trials and not trials.active and self._can_store:
            if trials.study.ports:  # In playback, a day without a peck is no sign of illness.
                self.care.trials_begin()
            trials.resume()
        return self.free_food.serve(shortfall_s, all_day=feeds_freely and self._can_store)

    def _heard(self, edge: Edge) -> None:
        if edge.is_peck:
            if self.trials:
                self.trials.pecked(edge.sensor, edge.time_s)
            self.care.count_peck(self.time.wall_of(edge.time_s))
        elif edge.sensor == HOPPER:
            self.feeder.sensor_changed(edge.broken)

    def _read_player(self) -> None:
        player = self.host.player
        for report in player.read():
            if self.trials:
                self.trials.heard(report)
        if player.fault or player.notice:
            self.health.review_speaker()

    def _feed_ended(self, fed: Fed) -> None:
        if fed.fault or fed.whole:
            self.faults.set("hopper", fed.fault)
        self._update_soon()

    def _update_soon(self) -> None:
        """Once for all that one turn has changed."""
        if not self._update_is_posted:
            self._update_is_posted = True
            self.loop.post(self._update_as_posted)

    def _update_as_posted(self) -> None:
        self._update_is_posted = False
        self.update()

    def _start(self) -> None:
        setup, log = self.setup, self.journal.log
        self.host.started(Running(setup, self.loop, self.care, log, self.obey, self.stop))
        self.health.watch_panel(self._heard)
        self.loop.watch(self.host.player, self._read_player)
        log("start", f"Oscine {__version__} started.", simulated=setup.simulated)
        self.absence.report_start(setup, self._notes)
        self.journal.store_settings()
        self.journal.log_edits()
        wall_s = self.time.wall()
        day = self.schedule.day_at(wall_s)
        self._begin_day(day)
        self.lights.set_daytime(day.at(wall_s).lit)
        self.health.start(setup.problem)
        self._read_player()
        self.recorder.save(then=self._first_stored, force=True)
        self.loop.call_at(self.host.until_s, self._wake)
        self._review()

    def _wake(self) -> None:
        """Ends the loop's wait, so that the time is looked at."""

    def _first_stored(self) -> None:
        self._can_store = True
        self.update()

    def _review(self) -> None:
        self.loop.call_later(REVIEW_S, self._review)
        self.absence.review_clock()
        self.health.review(self.setup.study)
        self.care.review_checks()
        self.update()
        self._reviews += 1
        if self._reviews % REVIEWS_PER_SAVE == 0:  # So that the time of a power cut is known.
            self.recorder.save()

    def _stop(self) -> Iterator[None]:
        self._stopping = True
        if self.trials and self.trials.active:
            self.trials.suspend(Mode.STOPPED)
        self.feeder.stop()
        deadline_s = self.loop.clock.now() + LAST_SAVE_S
        self.loop.call_at(deadline_s, self._wake)
        self.loop.cancel(self._review)
        while self.feeder.busy and self.loop.clock.now() < deadline_s:
            yield
            self.loop.turn()
        self.mode = Mode.STOPPED
        self.journal.log("stop", "Stopped.")
        self.recorder.save(force=True)
        while self.recorder.busy and self.loop.clock.now() < deadline_s:
            yield
            self.loop.turn()
        if self.recorder.busy:
            raise RecordsFault(f"The last records were not stored. {self.recorder.failure or ''}")

    def _records_failed(self, problem: str | None) -> None:
        self.faults.set("records", problem)
        if problem:
            self.host.records_failed(problem)
        else:  # A backup that was put back may be older than the last edit.
            self.journal.store_settings()

    def _state_to_save(self) -> dict[str, str]:
        # A box that could not read its records knows less than they do.
        return {} if self.setup.saved is None else self._own_state() | self.host.state()

    def _own_state(self) -> dict[str, str]:
        trials = self.trials
        state = {
            "time": self.time.wall(),
            "mode": self.mode,
            "phase": trials.study.phase if trials and trials.active else None,
            "simulated": self.setup.simulated,
            "was_synchronised": self.absence.was_synchronised,
            "takeover_told_s": self.absence.takeover_told_s,
            "study": (trials and trials.status()) or self._last_run.get("study"),
            "alerts_failing": self.sender.failure if self.sender else None,
            "recent": list(self.journal.recent),
        }
        return {"box": json.dumps(state), "care": self.care.saved()}


def turns(host: Host, setup: Setup) -> Generator[None, None, None]:
    """Run boxes one after another, each on a fresh setup, until one is stopped for good."""
    if setup.saved is not None:
        create_records(setup.folder)
    box = Box(setup, host)
    while True:
        yield from box.turns()
        if not box.hands_over:
            return
        try:
            setup = host.load()
        except Exception as problem:  # noqa: BLE001 (a lab's protocol may raise anything)
            box = Box(setup := setup.without_trials(problem), host)
            box.faults.note_error(problem)
        else:
            box = Box(setup, host)


def operate(host: Host, setup: Setup) -> None:
    with closing(turns(host, setup)) as running:
        for _ in running:
            pass
