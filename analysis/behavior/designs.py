"""A bird's results in the words of each stage's design, as `protocols.designs` measures them."""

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
