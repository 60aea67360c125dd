"""Starts a box, judges it, takes over from it, tells the lab, and hands back."""

from collections.abc import Callable
from typing import Protocol

from rig.hardware.clock import NEVER, Clock
from rig.hardware.panel.base import Hopper, Panel
from rig.keeper.evidence import PATIENCE_S, Evidence
from rig.keeper.needs import Needs
from rig.keeper.papers import Brief, Ended, Loading, Message, Notes, Ready, Report
from rig.keeper.tending import Tending

# A box that has run this long counts as well. If it then ends, it is just started again.
WELL_AFTER_S = 600.0
FIRST_RETRY_S, LONGEST_RETRY_S = 15.0, 600.0
# A start may take long, but it shows its progress at least this often.
SILENT_START_S = 600.0
TELL_EVERY_S, TELL_AGAIN_S = 3600.0, 300.0
# Time for the first bout, so that the message can say whether food is coming.
TELL_AFTER_S = 45.0
NOTE_EVERY_S = {True: 60.0, False: 600.0}
DAYS_NOTED = 400
# A failing box gets a moment to store what it has, and one stopped on purpose all that it needs.
END_S, STOP_S = 1.0, 20.0


class Surroundings(Protocol):
    """The box's process, the panel, the disk and the lab: real, or simulated."""

    until_s: float

    @property
    def clock(self) -> Clock: ...

    def start_box(self) -> None: ...

    def hand_over(self, notes: Notes) -> None:
        """Let the box that is ready take the panel."""

    def end_box(self, within_s: float) -> Ended | None:
        """Ask the box to stop, and then kill it. Gives why, unless it stopped cleanly."""

    def wait(self, until_s: float) -> list[Message]:
        """What the box has said. Returns early if it says anything."""

    def open_panel(self, brief: Brief) -> Panel: ...

    def hopper(self, brief: Brief) -> Hopper: ...

    def keep(self, paper: Brief | Notes) -> None:
        """Store it, without waiting and without raising."""

    def took_over(self, reason: str) -> None: ...

    def tell(self, brief: Brief, title: str, body: str, sent: Callable[[], object]) -> None:
        """Send a message, without waiting and without raising. Call `sent` if it arrives."""


class NoBirdYet(Exception):
    """The box ended before it had ever had a bird, so nothing depends on the keeper."""


class Keeper:
    """Holds the panel whenever no box does. Without a brief, it only starts the box."""

    def __init__(self, around: Surroundings, brief: Brief | None, notes: Notes) -> None:
        self.notes = notes
        self._around = around
        self._now = now = around.clock.now
        self._needs = Needs(brief, notes, around.clock) if brief else None
        self._tending = Tending(self._open_panel, around.clock)
        self._evidence: Evidence | None = None
        self._start_s = self._boxless_s = now()
        self._loading_s: float | None = None
        """When the box that is starting last showed progress."""
        self._heard_until_s = now()
        self._told_of_trouble = False
        self._is_ready = False
        self._last_box_ended: Ended | None = None
        self._handed_s: float | None = None
        self._retry_s = FIRST_RETRY_S
        self._tell_s = self._note_s = now()
        notes.in_charge = False

    def run(self) -> Ended | None:
        """Until the surroundings' `until_s`. Gives what was wrong at the end, if anything."""
        around = self._around
        try:
            while self._now() < around.until_s:
                again_s = self._without_box() if self._handed_s is None else self._with_box()
                again_s = min(again_s, self._note(), around.until_s)
                self._heard_until_s = self._now()
                for message in around.wait(again_s):
                    self._hear(message)
            return self._stop()
        finally:
            self._tending.let_go()

    def _stop(self) -> Ended | None:
        self._tending.let_go()
        left_s = self._evidence.too_hot_s - self._now() if self._evidence else NEVER
        failure = self._around.end_box(min(STOP_S, max(END_S, left_s)))
        if failure and self._needs:  # It may have left the hopper up, and the light wrong.
            self._tending.step(self._needs, feeding=False)
        return self.notes.ended if self.notes.in_charge else failure

    def _with_box(self) -> float:
        assert self._handed_s is not None
        now_s, notes = self._now(), self.notes
        deadline_s, failing = self._evidence.deadline() if self._evidence else (NEVER, "")
        if self._heard_until_s >= deadline_s:  # A keeper that was held up first hears the box out.
            self._lose_box(Ended(failing), was_well=False)
            return now_s
        if notes.ended and now_s >= self._handed_s + WELL_AFTER_S:
            notes.ended, self._retry_s = None, FIRST_RETRY_S
            self._end_takeover()
        return deadline_s

    def _without_box(self) -> float:
        now_s, needs, notes = self._now(), self._needs, self.notes
        # A box on trial could cost two minutes, which a hungry bird cannot spare near dusk.
        may_hand_over = not (notes.in_charge and needs and needs.food_now)
        if self._is_ready and may_hand_over and self._tending.is_rested:
            self._hand_over()
            return now_s
        # Starting a process reads the disk, which must not be able to hold the hopper up.
        may_start = may_hand_over and now_s >= self._start_s and not self._tending.is_up
        if self._loading_s is None and may_start:
            self._loading_s = now_s
            self._around.start_box()
        if needs is None:
            return NEVER
        needs.set_clock()
        if self._loading_s is not None and not self._is_ready:
            if self._heard_until_s >= self._loading_s + SILENT_START_S:
                self._lose_box(Ended("The box has hung in its start."), was_well=False)
            elif now_s >= self._boxless_s + PATIENCE_S and not notes.in_charge:
                notes.ended = Ended("The box has not finished starting after two minutes.")
                self._take_over()
        feeding = notes.in_charge and not (self._is_ready and may_hand_over)
        again_s = self._tending.step(needs, feeding)
        if notes.in_charge:
            self._tell_lab(needs)
        return min(again_s, self._start_s) if now_s < self._start_s else again_s

    def _hear(self, message: Message) -> None:
        needs, notes = self._needs, self.notes
        if isinstance(message, Report):
            if needs and self._evidence:
                if notes.date != message.date or notes.food_s != message.food_s:
                    notes.date, notes.food_s = message.date, message.food_s
                if notes.alerts or message.alerts:
                    notes.alerts = [text for key, text in message.alerts.items() if key != "keeper"]
                if notes.took_over_s is not None and "keeper" not in message.alerts:
                    self._end_takeover()  # It is acknowledged, so the next one is news.
                needs.set_clock(message.wall_s - message.time_s)
                self._evidence.add(message)
        elif isinstance(message, Loading):
            self._loading_s = self._now()
        elif isinstance(message, Ready):
            self._is_ready = True
        elif isinstance(message, Ended):
            ran_s = 0.0 if self._handed_s is None else self._now() - self._handed_s
            self._lose_box(message, was_well=ran_s >= WELL_AFTER_S)
        else:
            self._around.keep(message)
            if needs and self._evidence:
                needs.renew(message)
                self._evidence.hopper = self._around.hopper(message)
            else:
                self._needs = Needs(message, notes, self._around.clock)
                self._begin_judging()

    def _hand_over(self) -> None:
        self._tending.let_go()
        self._is_ready, self._handed_s = False, self._now()
        self.notes.in_charge, self._note_s = False, self._now()
        self._note()
        self._begin_judging()
        self._around.hand_over(self.notes)
        self.notes.off_s = 0.0

    def _begin_judging(self) -> None:
        if needs := self._needs:
            self._evidence = Evidence(needs, self._around.hopper(needs.brief), self._now())

    def _lose_box(self, ended: Ended, was_well: bool) -> None:
        self._around.end_box(END_S)
        if self._needs is None:
            raise NoBirdYet(ended.reason)
        now_s = self._now()
        if self._evidence:
            self._tending.rest(self._evidence.heat_s(now_s))
            self._boxless_s, self._last_box_ended = now_s, ended
        elif (first := self._last_box_ended) and first.reason != ended.reason:
            # A start that fails must not hide why one was needed.
            reason = f"{first.reason} Then a new box could not start. {ended.reason}"
            ended = Ended(reason, first.traceback or ended.traceback)
        self._evidence = self._loading_s = self._handed_s = None
        self._is_ready, self._start_s, self.notes.ended = False, now_s, ended
        if not was_well:
            self._start_s += self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
            self._take_over()

    def _take_over(self) -> None:
        notes = self.notes
        assert self._needs and notes.ended
        if not notes.in_charge:
            self._around.took_over(notes.ended.reason)
        if notes.took_over_s is None:
            notes.took_over_s, self._tell_s = self._needs.wall(), self._now() + TELL_AFTER_S
        notes.in_charge, self._note_s = True, self._now()

    def _end_takeover(self) -> None:
        notes = self.notes
        notes.took_over_s = notes.told_s = None
        notes.given_s = {notes.date: notes.given_s.get(notes.date, 0.0)}
        self._told_of_trouble, self._note_s = False, self._now()

    def _tell_lab(self, needs: Needs) -> None:
        notes, wall_s, problem = self.notes, needs.wall(), self._tending.problem
        if problem and not self._told_of_trouble:
            self._told_of_trouble, notes.told_s = True, None
        is_due = notes.told_s is None or abs(wall_s - notes.told_s) >= TELL_EVERY_S
        if not is_due or self._now() < self._tell_s:
            return
        self._tell_s = self._now() + TELL_AGAIN_S
        assert notes.ended
        brief = needs.brief
        doing = "It keeps the light to its schedule, and gives free food by day."
        lines = [
            f"The box is not working, so its keeper has taken over. {notes.ended.reason}",
            f"The keeper has trouble too, so see to the bird now. {problem}" if problem else doing,
            f"The bird has had {needs.food_s:.0f} s of its {brief.daily_food_s:g} s of food today.",
            *notes.alerts,
            "This repeats every hour until the box works again.",
        ]
        title = " ".join(f"URGENT: Oscine box {brief.bird}: keeper".split())
        self._around.tell(
            brief, title, "\n\n".join(lines), lambda: setattr(notes, "told_s", wall_s)
        )

    def _note(self) -> float:
        if self._needs is None:
            return NEVER
        if self._now() >= self._note_s:
            notes = self.notes
            self._note_s = self._now() + NOTE_EVERY_S[notes.in_charge]
            notes.wall_s = self._needs.wall()
            notes.given_s = dict(list(notes.given_s.items())[-DAYS_NOTED:])
            self._around.keep(notes)
        return self._note_s

    def _open_panel(self) -> Panel:
        assert self._needs
        return self._around.open_panel(self._needs.brief)
