"""A bird's results in the words of each stage's design, as `protocols.designs` measures them.

The design is recognised from the records, also from imported ones. The hub gives the same measures,
for the last 14 days of the present stage.

- **Interrupting and go/no-go** give the share interrupted or answered, and the median time, for
  each class and probe sound.
- **Three choices** give the share correct and the share at each port, for each class.
- **Cues and odds** give the accuracy with each cue, and how often food or a timeout followed each
  class and answer.
- **Detection** gives hits and d' at each level against all shams, the threshold, false alarms, and
  reports during the wait.
- **Preference** gives the share of pecks for each set and each port, overall and for each day.
- **Tutoring** gives the sounds that were asked for on each day.
- **Playback** gives how often each sound was played whole, failed or was cut short.
- **Every design** gives the sounds during which the bird pecked. Imported trials do not record
  this.

Where there is something to learn, the measures use the later half of the stage's days, or its
`last_days`. Probes, odds, pecks during the sound and detection with a `quota` use the whole stage.

In detection, the level is the column `level` of the stimulus table, or else `level_db_spl`. The
targets of each `condition`, or else of each class, form a series. Its threshold is where d' is 1.5,
on a straight line between neighbouring levels. Levels at which d' goes the wrong way are averaged
first. The threshold's limits are where the ends of the intervals of d' reach 1.5. Neither is given
beyond the levels that were played. The finding is yes if d' is clearly above 1.5 at some level, and
no if it is clearly below at all of them.

In preference, each day gives a set one share of the pecks. Those shares are averaged for each port
that the set was at, and then over the ports, so that a liking for one side cancels. Each day counts
once in the interval, because pecks come in bouts. Two sets therefore need three days and a swap of
sides. The finding is yes if one set is clearly above an even share, and no if all are clearly
within 10 points of it.
"""

from collections.abc import Iterator

import numpy as np

from analysis.behavior.birds import Bird
from analysis.behavior.performance import Row
from protocols.designs.account import Account
from protocols.designs.stage import accounts
from protocols.designs.tasks import PECKS_DURING_SOUND
from protocols.designs.trials import Trials

Accounts = dict[str, list[Account]]
"""By stage, in order. Shaping has none."""


def accounts_of(bird: Bird, last_days: int | None) -> Accounts:
    """Stages are never pooled here, since their designs may differ."""
    known = {name: bird.labels(name) for name in ("kind", "day", "answer", "response", "outcome")}
    rows = np.flatnonzero(known["kind"].map("shaping".__ne__).array(bool))
    return {
        stage: accounts(Trials(bird.trials, own, known), last_days)
        for (stage,), own in bird.groups(rows, "stage")
    }


def rows(stages: Accounts) -> Iterator[Row]:
    for stage, found in stages.items():
        for account, table in ((each, table) for each in found for table in each.tables):
            for group, measures in table.rows.items():
                place = {"stage": stage, "design": account.design, "by": table.by, "group": group}
                for measure, (value, low, high, _) in measures.items():
                    yield place | {"measure": measure, "value": value, "low": low, "high": high}


def standing(stages: Accounts) -> Row:
    """What the design of the bird's last stage has to say."""
    last = next(reversed(stages.values()), [])
    found = [each for each in last if each.design != PECKS_DURING_SOUND]
    first = found[0] if found else Account("", "")
    return {
        "design": first.design,
        "design_answer": first.answer or "",
        "design_claim": first.claim,
        "design_text": " It ".join(each.text for each in found if each.text),
    }
