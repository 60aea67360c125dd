"""Columns of the stimulus table give each sound its cue lights and its odds.

With `cues = true`, the lights under `cue` are lit during the sound, and those under `answer_cue`
while an answer counts. A cell holds `red`, `green`, `blue`, or several as in `red+blue`.

With `odds = true`, `p_reward` is the chance that a correct answer is a step towards food, and
`p_timeout` is the chance that a wrong one brings the timeout. An empty cell means 1.

Columns such as `p_reward_left` and `p_timeout_go` give the chances after one response, whether or
not it is correct. The responses are `left`, `centre`, `right`, `go`, `nogo` and `none`. Either
column replaces both of the general ones for that response.

As in `gng.js` of the Meliza lab's decide, one draw settles food, a timeout or nothing, so the two
chances cannot add up to more than 1. A wrong peck is corrected whether or not it drew the timeout.
decide also feeds corrections, which here takes `feed_corrections`. It can correct a missed go
sound, and Oscine cannot.
"""

import math
from typing import cast, get_args

from oscine.errors import OscineError
from protocols.plan import Verdict
from protocols.stimulus import CUES, Cue, Stimulus
from protocols.trial import Response

CUE_COLUMNS = ("cue", "answer_cue")
RESPONSES: tuple[Response, ...] = get_args(Response)
ODDS_COLUMNS = tuple(
    f"p_{result}{ending}"
    for result in ("reward", "timeout")
    for ending in ("", *(f"_{response}" for response in RESPONSES))
)


def cues_of(stimulus: Stimulus, column: str) -> tuple[Cue, ...]:
    cell = stimulus.columns.get(column, "")
    names = dict.fromkeys(filter(None, (name.strip().lower() for name in cell.split("+"))))
    if not set(names) <= set(CUES):
        raise OscineError(
            f"{stimulus.name} has '{cell}' under {column}. Write {', '.join(CUES)}, several "
            "joined by +, or nothing."
        )
    return cast("tuple[Cue, ...]", tuple(names))


def odds_of(stimulus: Stimulus, response: Response, usual: Verdict) -> tuple[float, float]:
    """The chances of food and of a timeout, for a response that would earn `usual` without odds."""
    food, timeout = (_chance(stimulus, f"p_{each}_{response}") for each in ("reward", "timeout"))
    if food is None and timeout is None:
        if usual is Verdict.CREDIT:
            food = _chance(stimulus, "p_reward", 1.0)
        elif usual is Verdict.TIMEOUT:
            timeout = _chance(stimulus, "p_timeout", 1.0)
    return food or 0.0, timeout or 0.0


def check_odds(stimulus: Stimulus) -> None:
    for column in stimulus.columns:
        if column in ODDS_COLUMNS:
            _chance(stimulus, column)
        elif column.startswith(("p_reward", "p_timeout", "p_punish")):
            raise OscineError(
                f"the column {column} gives no odds. Use p_reward or p_timeout, alone or with one "
                f"of _{', _'.join(RESPONSES)} at the end."
            )
    for response in RESPONSES:
        if round(sum(odds_of(stimulus, response, Verdict.NOTHING)), 9) > 1:
            raise OscineError(
                f"{stimulus.name}: p_reward_{response} and p_timeout_{response} add up to more "
                "than 1. A response brings food or a timeout, never both."
            )


def _chance(stimulus: Stimulus, column: str, default: float | None = None) -> float | None:
    cell = stimulus.columns.get(column, "")
    try:
        chance = float(cell.replace(",", ".")) if cell else default
    except ValueError:
        chance = math.nan
    if chance is not None and not 0 <= chance <= 1:
        raise OscineError(f"{stimulus.name} has '{cell}' under {column}. Write 80% as 0.8.")
    return chance
