"""Whether a bird has learned, how it does now, and whether it still works.

Learning is judged on blocks of 300 scored trials within a stage. The classes of sound weigh the
same, so a side bias cannot raise the score.

- **Yes** means that the lower end of the interval was above 60% in a run of blocks that lasted into
  another day, or to the end of a stage. The finding gives the day on which the first of them ended,
  and says if the bird has lost ground since.
- **No** means that this never happened, and that the last block is clearly below 60%.
- **Undecided** means that the trials are too few, or that the bird is near 60%.

With three choices the bar is 47%, which lies as far along the way from chance to perfect. For
several birds, the answer is yes if most have learned, and no if at least half have not.

A bird has stopped working if it did under a quarter of its usual trials on two or more days in a
row. The usual number is the median of the seven working days before, and must be at least 50. Days
with no trials are passed over, since they may be days of rest.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from analysis.behavior.birds import Bird, Rows
from analysis.behavior.performance import Row
from oscine.results import Finding
from protocols import measures

LEARNED_ABOVE = 0.6
"""Between two choices. With three, the bar is as far along the way from chance to perfect."""
# Enough to show, nine times in ten, that a bird which guesses is below LEARNED_ABOVE.
JUDGED_TRIALS = 300
_USUAL_DAYS, _FEWEST_USUAL_TRIALS, _FALLEN_SHARE = 7, 50, 0.25
_MOST_NAMED = 5


class Fall(NamedTuple):
    """Days on which a bird did far fewer trials than it had been doing."""

    first_day: str
    last_day: str
    usual_trials: float
    trials: int

    def __str__(self) -> str:
        return (
            f"fell from about {round(self.usual_trials, -1):.0f} trials a day to {self.trials} "
            f"({self.first_day} to {self.last_day})"
        )


def activity(bird: Bird) -> list[Row]:
    """Trials of every kind on each day of the calendar, including the days with none."""
    days = bird.labels("day").array("datetime64[D]")
    counts = np.bincount((days - days.min()).astype(int)).tolist()
    return [{"day": str(days.min() + at), "trials": count} for at, count in enumerate(counts)]


def falls(days: list[Row]) -> Iterator[Fall]:
    """A day with no trials may be a day of rest, and a last day may be short: two must be low."""
    trials = np.array([day["trials"] for day in days])
    worked = np.flatnonzero(trials)
    start = 1
    while start < len(worked):
        usual = float(np.median(trials[worked[:start][-_USUAL_DAYS:]]))
        low = worked[start:][
            np.logical_and.accumulate(trials[worked[start:]] < _FALLEN_SHARE * usual)
        ]
        if usual >= _FEWEST_USUAL_TRIALS and len(low) >= 2:
            during = median_low(trials[low].tolist())
            yield Fall(days[low[0]]["day"], days[low[-1]]["day"], usual, during)
            start += len(low)
        else:
            start += 1


def standing(bird: Bird) -> Row:
    """When the bird learned, and its last `JUDGED_TRIALS` answers in its last stage."""
    trials = bird.trials
    stages = [_blocks(rows) for _, rows in bird.groups(bird.scored, "stage")]
    first = next((rows for blocks in stages for rows in _learned_blocks(bird, blocks)), None)
    now = stages[-1][-1] if stages else bird.scored
    counts = bird.counts(now)
    low, high = counts.balanced_interval
    bar = _bar(counts)
    normal = bird.rows_of("normal")
    since = normal[normal >= now[0]] if len(now) else normal

    def cell(column: str, rows: Rows | None, at: int = -1) -> Any:
        return trials[column][rows[at]] if rows is not None and len(rows) else ""

    return {
        "learned": "yes" if first is not None else "no" if high < bar else "undecided",
        "learned_above": bar,
        "learned_by": cell("day", first),
        "learned_stage": cell("stage", first),
        "now_stage": cell("stage", now),
        "now_first_day": cell("day", now, 0),
        "now_last_day": cell("day", now),
        "now_scored": counts.trials,
        "now_chance": counts.chance,
        "now_balanced": counts.balanced_accuracy,
        "now_balanced_low": low,
        "now_balanced_high": high,
        "now_side_bias": counts.side_bias,
        "now_d_prime": counts.d_prime,
        "now_ignored_share": bird.ignored_share(since),
    }


def finding_of_bird(bird: Row, days: list[Row]) -> Finding:
    name, answer = bird["bird"] + " (simulated)" * bird["simulated"], bird["learned"]
    fall = _present_fall(days)
    fell, bar = f" It {fall}." if fall else "", bird["learned_above"]
    if bird["design_answer"]:
        return Finding(bird["design_answer"], f"{name} {bird['design_text']}{fell}")
    verdict = {
        "yes": f"{name} had learned by {bird['learned_by']}",
        "no": f"{name} had not learned by {bird['now_last_day']}",
        "undecided": f"It is not clear whether {name} has learned",
    }[answer]
    if answer == "yes" and bird["learned_stage"] != bird["now_stage"]:
        verdict += f" in stage '{bird['learned_stage']}', and has gone on to '{bird['now_stage']}'"
    elif answer == "yes" and not bird["now_balanced_low"] > bar:
        verdict += f", but is no longer clearly above {bar:.0%}"
    if np.isnan(bird["now_balanced"]):
        text = f"{verdict}. Up to {bird['last_day']}, its stage has not scored it on every class."
    else:
        text = (
            f"{verdict}: it was {bird['now_balanced']:.0%} correct (95% interval "
            f"{bird['now_balanced_low']:.0%} to {bird['now_balanced_high']:.0%}) in its last "
            f"{bird['now_scored']} scored trials, {dates(bird)}."
        )
        if answer == "undecided":
            text += f" More training would show whether it gets above {bar:.0%}."
    if bird["design_text"]:
        text += f" It {bird['design_text']}"
    return Finding(answer, text + fell)


def finding_of_birds(birds: list[Row], days: dict[str, list[Row]]) -> Finding:
    """Yes if it is for most birds, and no if it is for at least half."""
    if len(birds) == 1:
        return finding_of_bird(birds[0], days[birds[0]["bird"]])
    by_claim = defaultdict(list)
    for bird in birds:
        by_claim[bird["design_claim"]].append(bird)
    text = " ".join(map(_of_like_birds, by_claim.values()))
    if fallen := [bird for bird in birds if _present_fall(days[bird["bird"]])]:
        text += f" Doing far fewer trials than before: {_names(fallen)}."
    answers = [bird["design_answer"] or bird["learned"] for bird in birds]
    if 2 * answers.count("yes") > len(birds):
        return Finding("yes", text)
    return Finding("no" if 2 * answers.count("no") >= len(birds) else "undecided", text)


def _of_like_birds(birds: list[Row]) -> str:
    if len(birds) == 1:
        return finding_of_bird(birds[0], []).text
    if not (claim := birds[0]["design_claim"]):
        return _of_learners(birds)
    did, did_not, unclear = (
        [bird for bird in birds if bird["design_answer"] == answer]
        for answer in ("yes", "no", "undecided")
    )
    remarks = _remarks({"Did not": did_not, "More days would tell for": unclear})
    return f"{len(did)} of {_counted(birds)} {claim}.{remarks}"


def _of_learners(birds: list[Row]) -> str:
    learned, failed, unclear = (
        [bird for bird in birds if bird["learned"] == answer]
        for answer in ("yes", "no", "undecided")
    )
    text = f"{len(learned)} of {_counted(birds)} had learned by "
    text += max(bird["last_day"] for bird in birds)
    if scored := [bird for bird in birds if not np.isnan(bird["now_balanced"])]:
        worst, best = (
            f"{bird['now_balanced']:.0%} ({bird['now_balanced_low']:.0%} to "
            f"{bird['now_balanced_high']:.0%})"
            for bird in (pick(scored, key=lambda b: b["now_balanced"]) for pick in (min, max))
        )
        text += f", and in their last trials they ranged from {worst} to {best} correct"
    bars = " or ".join(sorted({f"{bird['learned_above']:.0%}" for bird in learned}))
    remarks = {
        "Not learned": failed,
        "Too early to tell": unclear,
        f"Not clearly above {bars} now": [
            bird for bird in learned if not bird["now_balanced_low"] > bird["learned_above"]
        ],
    }
    return f"{text}.{_remarks(remarks)}"


def _counted(birds: list[Row]) -> str:
    return f"{len(birds)} {'simulated ' * all(bird['simulated'] for bird in birds)}birds"


def _remarks(remarks: dict[str, list[Row]]) -> str:
    return "".join(f" {what}: {_names(who)}." for what, who in remarks.items() if who)


def _bar(counts: measures.Counts) -> float:
    return 1 - (1 - LEARNED_ABOVE) * (1 - counts.chance) / (1 - measures.CHANCE)


def dates(bird: Row) -> str:
    first, last = bird["now_first_day"], bird["now_last_day"]
    return f"on {last}" if first == last else f"from {first} to {last}"


def _blocks(rows: Rows) -> list[Rows]:
    """Counted back from the end, so that it is the first block that may be short."""
    return np.split(
        rows, range(len(rows) % JUDGED_TRIALS or JUDGED_TRIALS, len(rows), JUDGED_TRIALS)
    )


def _learned_blocks(bird: Bird, blocks: list[Rows]) -> Iterator[Rows]:
    """The first of each run of good blocks that lasts into another day, or to the stage's end.

    One good block among many may be luck, or one good day.
    """
    day = bird.trials["day"]

    def is_good(rows: Rows) -> bool:
        counts = bird.counts(rows)
        return counts.balanced_interval[0] > _bar(counts)

    for good, members in groupby(blocks, is_good):
        first = next(members)
        lasts = (
            each is blocks[-1] or day[each[0]] > day[first[-1]] for each in chain([first], members)
        )
        if good and any(lasts):
            yield first


def _present_fall(days: list[Row]) -> Fall | None:
    return next((fall for fall in falls(days) if fall.last_day == days[-1]["day"]), None)


def _names(birds: list[Row]) -> str:
    names, more = ", ".join(bird["bird"] for bird in birds[:_MOST_NAMED]), len(birds) - _MOST_NAMED
    return f"{names} and {more} more" if more > 0 else names
