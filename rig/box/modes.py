"""A box is always in one mode, by which welfare overrules the protocol.

The first row that applies wins.

| Mode | When | Food |
|---|---|---|
| night | From dusk to dawn | None |
| hopper jammed | A feed was not confirmed | An attempt of 10 s every 2 minutes |
| food by hand | After `oscine rig feed` | As much as was asked for |
| paused | After `oscine rig pause` | Free |
| resting | In a `rest` stage with free food, or with `rest = true` | Free |
| scheduled free food | In the hours of `free_food` | Free |
| top-up | The bird is short of food, and dusk is near | The shortfall |
| fault | Trials cannot run | Free, after the first minute |
| closed | Outside the hours of `trials` | None |
| trials | Otherwise | Earned |

A jammed hopper is tried whatever its sensor says, since it may be the sensor that broke. A trial
under way gets 30 s to finish, except at dusk and on a fault. Once there has been free food, the
day's further trials have `after_free_food` set.
"""

from enum import StrEnum
from typing import NamedTuple

from rig.experiment.schedule import Moment


class Mode(StrEnum):
    """In order of precedence."""

    STOPPED = "stopped"
    NIGHT = "night"
    JAMMED = "hopper jammed"
    BY_HAND = "food by hand"
    PAUSED = "paused"
    RESTING = "resting"
    FREE_FOOD = "scheduled free food"
    TOP_UP = "top-up"
    FAULT = "fault"
    CLOSED = "closed"
    TRIALS = "trials"


class Needs(NamedTuple):
    """Everything beside the schedule that bears on the mode."""

    jammed: bool
    by_hand: bool
    paused: bool
    resting: bool
    on_schedule: bool
    """A resting bird is fed only by the schedule and the top-up."""
    short: bool
    faulty: bool


def choose_mode(moment: Moment, needs: Needs) -> Mode:
    if not moment.lit:
        return Mode.NIGHT
    if needs.jammed:
        return Mode.JAMMED
    if needs.by_hand:
        return Mode.BY_HAND
    if needs.paused:
        return Mode.PAUSED
    if needs.resting and not needs.on_schedule:
        return Mode.RESTING
    if moment.free_food:
        return Mode.FREE_FOOD
    if needs.short:
        return Mode.TOP_UP
    if needs.faulty:
        return Mode.FAULT
    return Mode.TRIALS if moment.trials and not needs.resting else Mode.CLOSED
