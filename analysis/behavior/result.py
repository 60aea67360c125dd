"""What the analysis of behaviour gives, and the tables that it is saved as.

Stages are kept apart. So is a second visit to a stage, which is named as in `test (visit 2)`. Only
the totals of `birds.csv`, `days.csv` and `activity.csv` span stages. A table with no rows is not
written. `summary.json` holds the finding, birds, warnings, settings and inputs.

| File | It has one row for each |
|---|---|
| `birds.csv` | bird. `learned` and the `now_` columns hold its finding. |
| `learning.csv` | block of scored trials |
| `days.csv` | day with normal trials |
| `activity.csv` | day of the calendar, with its trials of every kind |
| `conditions.csv` | stage, probe set and condition |
| `criterion.csv` | bird and stage, with its `trials_to_criterion` or the reason for none |
| `groups.csv` | stage and group |
| `group_learning.csv` | block of each stage and group |
| `probes.csv` | stage, probe set and condition, across birds |
| `probe_stimuli.csv` | probe sound, with the share of right or go answers to it |
| `reaction_times.csv` | stage, kind of trial and result, with quartiles |
| `designs.csv` | measure of a design, for one stage and one class, level, set or day |
| `curves.csv` | stage, probe set and continuum, with its psychometric fit |

The measures are those of the box and the hub. Corrections, remedial trials and shaping never count.
Trials whose position is empty, `NA`, `NaN` or `None` are in no curve.

| Column | Meaning |
|---|---|
| `..._low`, `..._high` | The ends of a 95% interval |
| `trials` | The trials of that kind |
| `scored` | Those that were answered and have a correct side |
| `ignored_share` | The share with no response |
| `accuracy`, `chance` | The share correct, and a half or, with three choices, a third |
| `p_chance` | The two-sided test that answers follow the sound. It needs trials of both sides. |
| `p_fisher` | Fisher's exact test of the same, which takes all trials to be independent |
| `p_binomial` | The exact test against 0.5, which a biased bird can pass without listening |
| `d_prime`, `criterion` | d' and c. A negative criterion leans to the right. |
| `right_share` | The share of answers to the right |
| `side_bias`, `side_biased` | That share with both sides weighted equally, and if it is a bias |
| `towards` | What those columns count: `right`, or `go` in a go/no-go task |
| `first_...` | The same measures on the first hearing of each sound, unless the bird ignored it |
| `baseline_accuracy`, `scaled` | The accuracy that probes are scaled by, and the result |
| `timed_from` | Whether reaction times count from the sound's end or from its onset |

Three choices have no d', side bias or `p_fisher`. Where a bird has reaction times of both kinds,
`median_rt_s` is of the kind that came later.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from analysis.behavior import figures, progress, report
from analysis.behavior.groups import report as groups_report
from analysis.behavior.measured import TABLES, Measured
from analysis.behavior.performance import Row
from oscine.results import Finding, Plot
from oscine.results.report import Section


class Behavior(Measured):
    """The learning, bias, reaction times, psychometric curves and probes of some birds.

    Its plots are "learning", "groups: STAGE", "probes", each bird's name (five panels),
    "BIRD: CURVE" and "BIRD: STAGE, TABLE". Its `finding` says whether the birds have learned, or
    answers the question of a design that has its own, such as preference.

    Attributes
    ----------
    tables : dict of str to list of dict
        The rows of "birds", "learning", "days", "activity", "conditions", "reaction_times",
        "curves", "probes", "probe_stimuli", "designs", "criterion", "groups" and
        "group_learning". Shares lie between 0 and 1, and times are in seconds.
    curves : list of Curve
        Each continuum's `positions`, the `right_share` at each, and their `fit`.
    rt_histograms : dict
        For each bird, `edges_s` and the counts of `correct` and `wrong` answers between them.
    accounts : dict
        For each bird and stage, what its design shows, in words and tables.
    warnings : list of str
        What was found amiss with a bird or its data, such as a side bias.

    Examples
    --------
    >>> from rig import simulate
    >>> from rig.experiment.create import init_bird
    >>> _ = simulate(init_bird("B1").parent, days=1, seed=0)
    >>> result = analyse_behavior("B1")
    >>> result.table("birds")["bird"].tolist()
    ['B1']
    >>> result.plot("learning").savefig("learning.png")
    """

    TITLE = "Behaviour"
    FILES = (*(f"{name}.csv" for name in TABLES), "report.html", "summary.json")
    TERMS = report.TERMS

    @property
    def finding(self) -> Finding:
        """Whether the bird, or most of the birds, learned, and how they do now."""
        days = {name: bird.tables["activity"] for name, bird in self.by_bird().items()}
        return progress.finding_of_birds(self.tables["birds"], days)

    def summary(self) -> dict[str, Any]:
        """Every table, the warnings and the provenance, which the command prints with `--json`."""
        return {**self.tables, **self._record()}

    def _record(self) -> dict[str, Any]:
        found = {"birds": self.tables["birds"], "warnings": self.warnings}
        return {**found, **super().summary(), **self.provenance}

    def _text(self) -> str:
        birds = map(_in_words, self.tables["birds"])
        return "\n".join([*birds, *groups_report.lines(self), *self.warnings])

    def _closing_line(self, saved: Path | None) -> str:
        return super()._closing_line(saved) or "Add `out=DIR` for the report and tables."

    def _tables(self) -> dict[str, Callable[[], list[Row]]]:
        return {name: rows.copy for name, rows in self.tables.items()}

    def _plots(self) -> dict[str, Plot]:
        plots = {"learning": Plot(partial(figures.draw_learning, self))}
        plots |= groups_report.plots(self)
        if self.tables["probes"]:
            plots["probes"] = figures.probes_plot(self)
        for name in self.rt_histograms:
            draw = partial(figures.draw_bird, self, name)
            plots[name] = Plot(draw, size_in=figures.BIRD_SIZE_IN, panels=figures.BIRD_PANELS)
            for stage, found in self.accounts[name].items():
                for table in chain.from_iterable(map(figures.plotted_tables, found)):
                    plots[f"{name}: {stage}, {table.by}"] = figures.table_plot(table)
        for curve in self.curves:
            draw = partial(figures.draw_curve, curve)
            plots[f"{curve.bird}: {curve.title}"] = Plot(draw, size_in=(4, 3))
        return plots

    def _sections(self) -> Iterable[Section]:
        return report.sections(self)


def _in_words(bird: Row) -> str:
    line = f"{bird['bird']}{' (simulated)' * bird['simulated']}: {bird['all_trials']} trials"
    if bird["design_answer"]:
        return f"{line}. It {bird['design_text']}"
    if math.isnan(bird["now_balanced"]):
        return f"{line}, too few of them scored."
    ending = f"bias {bird['now_side_bias']:.0%} {bird['towards']}, d' {bird['now_d_prime']:.2f}"
    if math.isnan(bird["now_d_prime"]):
        ending = f"chance {bird['now_chance']:.0%}"
    return (
        f"{line}, {report.learned(bird)}. Now, in '{bird['now_stage']}': "
        f"{bird['now_balanced']:.1%} correct ({bird['now_balanced_low']:.1%} to "
        f"{bird['now_balanced_high']:.1%}), {bird['now_ignored_share']:.0%} ignored, {ending}."
    )
