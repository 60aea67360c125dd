"""A bird's probe results, by stage, set and condition, measured as the reports measure them."""

from collections import defaultdict
from typing import Any

import numpy as np

from protocols import measures
from protocols.uncertainty import Answers
from rig.hub.backup.copies import Copy, extra

_DAYS_WITH_PROBES = """
SELECT day, min(first_seq), max(last_seq) FROM hub_tallies GROUP BY day HAVING max(kind = 'probe')
"""
_TRIALS_OF_DAY = f"""
SELECT time, day, visit, stage, stimulus, kind, answer, response, outcome,
    iif(kind = 'probe', coalesce({extra("probe_set")}, 'probe'), NULL),
    iif(kind = 'probe', coalesce({extra("condition")}, ''), NULL)
FROM trials WHERE day = ? AND seq BETWEEN ? AND ?
"""


def probe_results(copy: Copy) -> list[dict[str, Any]]:
    """Only the days with probes are read, since no other can be their baseline."""
    days = list(copy.select(_DAYS_WITH_PROBES))
    trials = [trial for day in days for trial in copy.select(_TRIALS_OF_DAY, *day)]
    if not trials:
        return []
    trials.sort(key=lambda trial: trial[0])
    columns = np.array(trials, object).T
    _, day, visit, stage, stimulus, kind, answer, response, outcome, sets, conditions = columns
    groups = defaultdict(list)
    for row in np.flatnonzero(kind == "probe"):
        groups[visit[row], sets[row], conditions[row]].append(row)
    answered = outcome == "answered"
    scored = np.flatnonzero((kind == "normal") & answered & (answer != ""))
    results = []
    for (_, name, condition), listed in groups.items():
        rows = np.array(listed)
        probes = Answers.of(answer[rows], response[rows], day[rows], stimulus[rows])
        near = measures.same_period(rows[answered[rows]], scored, day, visit)
        baseline = measures.performance(kind[near], answer[near], response[near])
        results.append(
            {
                "stage": stage[rows[0]],
                "set": name,
                "condition": condition,
                "ignored": measures.ignored_share(outcome[rows]),
                "p": probes.p_chance,
                "scaled": measures.scaled_accuracy(
                    probes.even_accuracy, baseline.even_accuracy, baseline.chance
                ),
                "scaled_interval": measures.scaled_interval(probes, baseline),
                **measures_of(probes),
            }
        )
    return results


def measures_of(counts: measures.Counts) -> dict[str, Any]:
    return {
        "trials": counts.trials,
        "accuracy": counts.accuracy,
        "chance": counts.chance,
        "interval": counts.accuracy_interval,
        "bias": counts.side_bias,
        "side_biased": counts.is_side_biased,
        "d_prime": counts.d_prime,
    }
