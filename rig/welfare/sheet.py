"""The care sheet shows a bird's care over any period, from its own folder or the hub's copy.

`care-sheet.html` starts with the subject, and a row for each day with its weights, checks, food and
alerts. Below that come every entry, alert and command, with who gave it. An entry stands under the
time at which it was done, and also says when it was logged if that was later. One that was
corrected or withdrawn is struck out.

`care-sheet.csv` has a row for each of those, and one of kind `food` for each day. Count only the
rows whose `status` is `stands`. A correction's `corrects` is the `id` of the entry that it
replaces. Times are on the lab's clock.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, get_args

from oscine.errors import OscineError
from oscine.files import PathLike, provenance, write_json, write_text
from oscine.results.folder import result_folder
from oscine.tables import csv_text
from rig.control.commands import Kind
from rig.experiment.schedule import DaySettings
from rig.records.identity import Identity, last_good_identity
from rig.records.store import RECORDS_FILE, Records, has_records, stored_settings
from rig.welfare.care import Tally
from rig.welfare.entries import ENTRY_KINDS, Entry, entries_of
from rig.welfare.sheet_page import Line, page

# Besides these, whatever a person did is shown.
_TROUBLE = ("alert", "recovered", "alert_failed", "keeper", "unclean_stop", "fed_by_hand")
_FILES = ("care-sheet.html", "care-sheet.csv", "care-sheet.json")

Local = Callable[[float], datetime]
Event = tuple[str, float, str, str, str]


@dataclass(frozen=True)
class CareSheet:
    """Weights, checks, food and alerts, and who did what.

    Attributes
    ----------
    bird : str
    since, until : date
        The first and last day.
    about : dict
        What heads the page, such as the subject.
    lines : list of Line
        The rows of the CSV, in order of time.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> _ = send_command("B1", "weight", amount=78.5, by="Ana")
    >>> "78.5" in care_sheet("B1").html()
    True
    """

    bird: str
    since: date
    until: date
    about: dict[str, Any]
    lines: list[Line]

    def html(self) -> str:
        """A whole page to print."""
        return page(self.bird, self.since, self.until, self.about, self.lines)

    def csv(self) -> str:
        """A row for each entry, alert, action and day's food."""
        return csv_text(["bird", *Line._fields], ([self.bird, *line] for line in self.lines))

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write the page and the CSV to the folder `out`. Gives the page."""
        with result_folder(out, _FILES, [], overwrite) as fresh:
            write_text(fresh / _FILES[0], self.html())
            (fresh / _FILES[1]).write_bytes(self.csv().encode())
            period = {"bird": self.bird, "since": self.since, "until": self.until}
            write_json(fresh / _FILES[2], provenance(period))
        return Path(out, _FILES[0])


def care_sheet(folder: PathLike, since: date | None = None, until: date | None = None) -> CareSheet:
    """A bird's care in a period. An entry belongs to the day on which it was done.

    Parameters
    ----------
    folder : path
        The bird's folder, or the hub's copy of it.
    since, until : date, optional
        The first and last day on the lab's clock. By default, those of the records.

    Returns
    -------
    CareSheet

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> _ = send_command("B1", "weight", amount=78.5, by="Ana")
    >>> [(line.weight_g, line.by) for line in care_sheet("B1").lines]
    [(78.5, 'Ana')]
    """
    folder = Path(folder)
    if not has_records(folder):
        raise OscineError(f"Nothing is on record in {folder}: it has no {RECORDS_FILE}.")
    if since and until and since > until:
        raise OscineError(f"`since` ({since}) is after `until` ({until}). Swap them.")
    with closing(Records(folder)) as records:
        ids = [row_id for (row_id,) in records.select("SELECT id FROM events ORDER BY seq")]
        rows = zip(ids, records.checked_rows("events"), strict=True)
        events: list[Event] = [(row_id, *values) for row_id, values in rows]
        state = records.state()
        settings = stored_settings(folder, state) or {}
        local = _labs_clock(records, settings)
    identity, notes = last_good_identity(folder)
    entries = {entry.id: entry for entry in entries_of(events)}
    lines = [_entry_line(entry, entries, local) for entry in entries.values()]
    lines += [*_other_lines(events, local), *_food_lines(events, state)]
    lines.sort(key=lambda line: (line.date, line.time or "~"))
    latest_s = _latest_s(events, state)
    latest = local(latest_s) if latest_s else None
    about = _about(identity, settings, state, latest) | ({"Note": notes[0]} if notes else {})
    days = [line.date for line in lines] or [date.today()]
    first = since or min(days[0], until or date.max)
    last = until or max(days[-1], first)
    lines = [line for line in lines if first <= line.date <= last]
    return CareSheet(identity.bird or folder.resolve().name, first, last, about, lines)


def _latest_s(events: list[Event], state: dict[str, str]) -> float:
    """The box's own last word. The hub's notes and an import say nothing of the days between."""
    for _, wall_s, kind, _, text in reversed(events):
        if kind not in ("import", "simulation") and json.loads(text).get("at") != "hub":
            return float(max(wall_s, json.loads(state.get("box", "{}")).get("time", 0)))
    return 0.0


def _labs_clock(records: Records, settings: dict[str, Any]) -> Local:
    """Most files name no time zone, and this computer's may not be the box's. Trials tell."""
    query = "SELECT min(time), utc_offset_s FROM trials WHERE visit GROUP BY day, 2 ORDER BY 1"
    zone = DaySettings(timezone=settings.get("day", {}).get("timezone")).zone
    known = [] if zone else list(records.select(query))

    def in_zone(wall_s: float) -> datetime:
        return datetime.fromtimestamp(wall_s, zone).astimezone(zone)

    def by_trials(wall_s: float) -> datetime:
        _, offset_s = known[max(0, bisect_right(known, (wall_s,)) - 1)]
        return datetime.fromtimestamp(wall_s, timezone(timedelta(seconds=offset_s)))

    agrees = all(in_zone(at_s).utcoffset() == timedelta(seconds=ahead_s) for at_s, ahead_s in known)
    return in_zone if agrees else by_trials


def _about(
    identity: Identity, settings: dict[str, Any], state: dict[str, str], latest: datetime | None
) -> dict[str, Any]:
    welfare = settings.get("welfare", {})
    about = {
        "Simulated": state.get("kind") == "simulated" and "This is no real bird.",
        "Cohort": identity.cohort,
        **{
            key.replace("_", " ").capitalize(): str(v) for key, v in identity.subject_fields.items()
        },
        "Normal weight now (g)": welfare.get("normal_weight_g"),
        "Least food a day now (s)": welfare.get("daily_food_s"),
        "Records up to": latest and f"{latest:%Y-%m-%d %H:%M} (UTC{latest:%z})",
    }
    return {name: value for name, value in about.items() if value}


def _line(done: datetime, kind: str, **fields: Any) -> Line:
    return Line(done.date(), f"{done:%H:%M:%S}", kind, **fields)


def _entry_line(entry: Entry, entries: dict[str, Entry], local: Local) -> Line:
    def logged(each: Entry) -> str:
        return f"{local(each.logged_s):%Y-%m-%d %H:%M}" + f" by {each.by}" * bool(each.by)

    status, remarks = "withdrawal" if entry.is_withdrawal else "stands", []
    if entry.corrects:
        wrong = entries[entry.corrects]
        what = f"{wrong.grams:g} g" if wrong.grams else "the entry"
        verb = "Withdraws" if entry.is_withdrawal else "Corrects"
        remarks.append(f"{verb} {what} of {local(wrong.done_s):%Y-%m-%d %H:%M}.")
    if entry.is_backdated:
        remarks.append(f"{'Logged' if entry.corrects else 'Backdated: logged'} {logged(entry)}.")
    if entry.corrected_by:
        right = entries[entry.corrected_by]
        status = "withdrawn" if right.is_withdrawal else "corrected"
        to = f" to {right.grams:g} g" if right.grams else ""
        remarks.append(f"{status.capitalize()}{to} on {logged(right)}.")
    return _line(
        local(entry.done_s),
        entry.kind,
        weight_g=entry.grams,
        text=entry.text,
        by=entry.by,
        status=status,
        backdated=entry.is_backdated,
        logged=local(entry.logged_s).isoformat(timespec="seconds"),
        remark=" ".join(remarks),
        id=entry.id,
        corrects=entry.corrects or "",
    )


def _other_lines(events: list[Event], local: Local) -> Iterator[Line]:
    for event_id, wall_s, kind, message, text in events:
        details = json.loads(text)
        if kind not in ENTRY_KINDS and (
            kind in _TROUBLE or kind in get_args(Kind) or "by" in details
        ):
            reason = f" Reason: {details['text']}" if kind == "pause" and "text" in details else ""
            remark = "Noted by the hub." if details.get("at") == "hub" else ""
            yield _line(
                local(wall_s),
                kind,
                text=message + reason,
                by=details.get("by", ""),
                remark=remark,
                id=event_id,
            )


def _food_lines(events: list[Event], state: dict[str, str]) -> Iterator[Line]:
    """A restored backup can count a day twice. The larger count holds."""
    days: list[tuple[Tally, str]] = []
    for _, _, kind, _, text in events:
        if kind == "day":
            days.append((Tally(**json.loads(text)), ""))
        elif kind == "keeper":
            given_s = json.loads(text)["food_s"].items()
            days += [
                (Tally(day, free_s=food_s), "From the keeper alone.") for day, food_s in given_s
            ]
    if (today := Tally(**json.loads(state.get("care", "{}")).get("today", {}))).date:
        days.append((today, "" if today.was_closed else "So far."))
    days.sort(key=lambda each: (each[0].food_s, not each[1]))
    for tally, remark in {tally.date: (tally, remark) for tally, remark in days}.values():
        yield Line(
            date.fromisoformat(tally.date),
            kind="food",
            earned_food_s=round(tally.earned_s, 1),
            free_food_s=round(tally.free_s, 1),
            trials=tally.trials,
            remark=f"{'Earned too little.' * tally.was_short} {remark}".strip(),
        )
