"""Tuned models, and how they do on continua that were held out."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.perceptual import figures
from analysis.perceptual.apd.distance import APD
from analysis.perceptual.evidence import INTERVAL, Contest, Estimate
from analysis.perceptual.result import (
    COMMON_TERMS,
    PAGE,
    RECORD,
    PerceptualResult,
    Records,
    made_before,
    table_html,
    table_text,
)
from analysis.perceptual.settings import HoldOut
from analysis.perceptual.tuning.comparison import (
    BIRDS,
    COHORT_MODEL,
    MEAN_GUESS,
    MIDDLE_GUESS,
    NAIVE,
    OUTPUT,
    TUNED,
    UNTUNED,
    Comparison,
    Prediction,
    against_controls,
    thesis_p_values,
)
from analysis.perceptual.tuning.judgments import CURVE_TERMS
from oscine.results import Finding, Plot, report
from oscine.results.folder import file_name, unique_names
from oscine.student import critical_t

_CONTROLS = {
    NAIVE: "the untuned distance",
    MEAN_GUESS: "guessing the mean boundary",
    MIDDLE_GUESS: "guessing the middle",
}
_DRAWN = (UNTUNED[0], NAIVE, TUNED, MEAN_GUESS)
_FEW_BIRDS = 3


class TuningStudy(PerceptualResult):
    """Tuned models, and how tuning does on held-out continua, from `tune_distance`.

    The tables are "scores", "controls", "cohorts" and "predictions". The plots are "errors",
    "example" and, if two cohorts share a continuum, "cohorts". `save` also writes each cohort's
    model. The `finding` says whether tuning beat both the untuned distance and deaf guesses.

    Attributes
    ----------
    predictions, comparisons
        Each method's held-out curves, and their errors in midpoint (steps) and steepness.
    models : dict of str to APD
        For each cohort, a model that was tuned on all its curves.
    cohort_predictions
        The curves of `models`, for which nothing was held out.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> motifs = Corpus.from_arrays([Singer(n, syllable_count=1).motif() for n in range(4)], 32_000)
    >>> coarse = MorphSettings(steps=16)
    >>> _ = morph_motifs(motifs, coarse).save("morphs")
    >>> make_listener("morphs", "bird.csv")
    >>> tune_distance("bird.csv", "morphs", APD.untrained()).table_names
    ['scores', 'controls', 'cohorts', 'predictions']
    """

    TITLE = "Tuning the perceptual distance on birds' choices"
    FILES = ("scores.csv", "controls.csv", "cohorts.csv", "predictions.csv", PAGE, RECORD)
    TERMS: ClassVar = {
        **COMMON_TERMS,
        **CURVE_TERMS,
        "Cohort": "Birds that learned to divide the motifs in one way, such as ABCD|EFGH.",
        "Held out": "Each continuum is predicted by a model that was tuned without it.",
        NAIVE: "The distance before tuning. Tuned APD is the distance after it.",
        OUTPUT: "The tuned model's own chance of a right peck, with no distance in between.",
        MEAN_GUESS: "A guess that hears no sound: the mean of the curves used for tuning.",
        MIDDLE_GUESS: "Another such guess: that every boundary lies half way along.",
        BIRDS: "How much a bird differs from the others of its cohort.",
        COHORT_MODEL: "The distance tuned on all of a cohort's curves. It is the saved model.",
        "Excess": "How much more a method errs than the first row of its table.",
        "95% interval": f"{INTERVAL} They allow for curves that share a motif or a bird.",
    }

    predictions: list[Prediction]
    comparisons: list[Comparison]
    models: dict[str, APD]
    cohort_predictions: list[Prediction]
    hold_out: HoldOut

    @cached_property
    def _contest(self) -> Contest:
        return against_controls(self.predictions)

    @property
    def finding(self) -> Finding:
        """Whether tuning placed held-out boundaries better than every control."""
        answer, control, _ = self._contest
        errors, birds = self.comparisons[0], {each.truth.bird for each in self.predictions}
        opening = {
            "yes": "Tuning helped",
            "no": "Tuning did not help",
            "undecided": "Tuning did not clearly help",
        }[answer]
        ratio = self._contest.ratio.text(".2f", " times as much")
        text = (
            f"{opening}: with the {self.hold_out} held out, the tuned distance misses the birds' "
            f"boundaries by {errors.mean_error(TUNED):.1f} steps, and {_CONTROLS[control]} by "
            f"{errors.mean_error(control):.1f}, so it errs {ratio}."
        )
        if answer == "no":
            return Finding(answer, f"{text} Keep the untuned model for such sounds.")
        if answer == "undecided":
            return Finding(answer, f"{text} More motifs, and more birds, would settle it.")
        if self.hold_out == "continuum":
            text += " That holds between these motifs, and says nothing about other sounds."
        if len(birds) < _FEW_BIRDS:
            text += f" It takes at least {_FEW_BIRDS} birds to speak for other birds."
        return Finding(answer, text)

    @property
    def helped(self) -> bool:
        """Whether the finding is yes."""
        return self.finding.answer == "yes"

    @property
    def verdict(self) -> str:
        """The finding's text."""
        return self.finding.text

    @property
    def strengths(self) -> dict[str, float | None]:
        """The share of each cohort's distance that lies between choices, if it has an adapter."""
        return {name: model.about["tuning"]["strength"] for name, model in self.models.items()}

    def summary(self) -> dict[str, Any]:
        files = {cohort: self.saved and self.saved / name for cohort, name in self._files().items()}
        tables = {name: self._tables()[name]() for name in ("scores", "controls", "cohorts")}
        return {**tables, "models": files, "strengths": self.strengths, **self._record()}

    def _record(self) -> dict[str, Any]:
        made = list(self._files().values())
        return super()._record() | {"made": made, "helped": self.helped, "verdict": self.verdict}

    def _files(self) -> dict[str, str]:
        names = [
            Path(f"tuned-{file_name(each.replace('|', '-'))[:100]}.apd") for each in self.models
        ]
        stems = zip(self.models, unique_names(names), strict=True)
        return {cohort: f"{stem}.apd" for cohort, stem in stems}

    def _entries(self, out: Path) -> list[str]:
        earlier = made_before(out / RECORD, (path.name for path in out.glob("tuned-*.apd")))
        return [*{*self._files().values(), *earlier}, *self.FILES]

    def _write_files(self, folder: Path) -> None:
        for cohort, name in self._files().items():
            self.models[cohort].about["tuning"] |= self._record()
            self.models[cohort].save(folder / name)

    def _text(self) -> str:
        wrote = [f"Wrote {self.saved / name}" for name in self._files().values() if self.saved]
        tables = [f"\n{table_text(_shown_rows(each))}" for each in self._scored]
        return "\n".join([*tables, "", *wrote]).rstrip()

    @property
    def _scored(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.scores]

    @cached_property
    def _thesis_p_values(self) -> dict[str, dict[str, float]]:
        return {c.quantity: thesis_p_values(self.predictions, c.quantity) for c in self._scored}

    def _tables(self) -> dict[str, Any]:
        return {
            "scores": partial(_score_rows, self),
            "controls": lambda: self._contest.rows(),
            "cohorts": partial(_cohort_rows, self),
            "predictions": partial(_prediction_rows, self),
        }

    def _plots(self) -> dict[str, Plot]:
        bird, curves = self.predictions[0].truth.bird, self.predictions + self.cohort_predictions
        own = [p for p in self.predictions if p.truth.bird == bird and p.method in _DRAWN]
        example = figures.example_plot(own)
        plots = {"errors": figures.errors_plot(self._scored), "example": example}
        if shared := _cohort_rows(self):
            plots["cohorts"] = figures.cohorts_plot(curves, shared[0]["continuum"])
        return plots

    def _sections(self) -> Iterator[report.Section]:
        plots = {name: plot.html() for name, plot in self._plots().items()}
        ratios = [
            {"control": _CONTROLS[name], "ratio of errors": ratio.brief(".2f")}
            for name, ratio in self._contest.ratios.items()
        ]
        caption = (
            "The tuned distance's error in midpoint over each control's, with its 95% interval. "
            "Tuning helped if all three intervals lie below 1."
        )
        yield report.Section("Tuning against its controls", [table_html(ratios, caption)])
        tables = [
            table_html(_shown_rows(each), f"Mean errors in {each.quantity}, with 95% intervals.")
            for each in self._scored
        ]
        yield report.Section("Every method's errors", [plots["errors"], *tables, plots["example"]])
        if shared := _cohort_rows(self):
            caption = (
                "One cohort's midpoint less the other's, in steps. The birds' difference has a 95% "
                "interval. Nothing was held out from the cohort models."
            )
            table = table_html(list(map(_shown_cohorts, shared)), caption)
            yield report.Section("Do cohorts differ?", [plots["cohorts"], table])


def _shown_rows(comparison: Comparison) -> Records:
    form = ".1f" if comparison.quantity == "midpoint" else ".3f"
    return [
        {
            "method": each.method,
            f"error in {comparison.quantity}": each.mean.brief(form),
            "excess": Estimate(each.excess, *each.interval).brief(form),
        }
        for each in comparison.scores
    ]


def _shown_cohorts(row: dict[str, Any]) -> dict[str, str]:
    return {
        "continuum": row["continuum"],
        "cohorts": f"{row['cohort']} less {row['minus_cohort']}",
        "birds": Estimate(row["birds"], row["birds_low"], row["birds_high"]).brief(".1f"),
    } | {name: f"{row[name]:.1f}" for name in (COHORT_MODEL, TUNED)}


def _prediction_rows(study: TuningStudy) -> Records:
    return [
        {
            "bird": each.truth.bird,
            "cohort": each.truth.cohort.name,
            "continuum": each.truth.continuum.name,
            "method": each.method,
            "bird_midpoint": each.truth.fit.midpoint,
            "midpoint": each.midpoint,
            "midpoint_error": each.error("midpoint"),
            "bird_steepness": each.truth.fit.steepness,
            "steepness": each.steepness,
            "steepness_error": each.error("steepness"),
            "problem": each.problem,
        }
        for each in study.predictions
    ]


def _score_rows(study: TuningStudy) -> Records:
    return [
        {
            "quantity": comparison.quantity,
            "method": score.method,
            "curves": len(score.errors),
            "mean_error": score.mean.value,
            "sd": score.errors.std(),
            "excess": score.excess,
            "excess_low": score.interval[0],
            "excess_high": score.interval[1],
            "p_value": score.p_value,
            "mean_error_low": score.mean.low,
            "mean_error_high": score.mean.high,
            "thesis_p_value": study._thesis_p_values[comparison.quantity].get(score.method, np.nan),
        }
        for comparison in study.comparisons
        for score in comparison.scores
    ]


def _cohort_rows(study: TuningStudy) -> Records:
    """Where two cohorts share a continuum: how far apart its boundaries lie. Widest first."""
    midpoints: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for each in study.predictions + study.cohort_predictions:
        cell = midpoints[each.truth.continuum.name, each.truth.cohort.name]
        cell[each.method].append(each.estimate("midpoint"))
        if each.method == TUNED:
            cell["birds"].append(each.truth.fit.midpoint)
    rows: Records = [
        {"continuum": first[0], "cohort": first[1], "minus_cohort": second[1]}
        | {
            name: np.mean(midpoints[first][name]) - np.mean(midpoints[second][name])
            for name in ("birds", COHORT_MODEL, NAIVE, TUNED, OUTPUT)
        }
        | _limits(midpoints[first]["birds"], midpoints[second]["birds"])
        for first, second in itertools.combinations(sorted(midpoints), 2)
        if first[0] == second[0] and midpoints[first]["birds"] and midpoints[second]["birds"]
    ]
    return sorted(rows, key=lambda row: -abs(row["birds"]))


def _limits(first: list[float], second: list[float]) -> dict[str, float]:
    """Student's interval for the difference between two cohorts' birds."""
    margin, freedom = np.nan, len(first) + len(second) - 2
    if freedom:
        variance = sum(len(each) * np.var(each) for each in (first, second)) / freedom
        error = np.sqrt(variance / len(first) + variance / len(second))
        margin = critical_t(freedom) * error
    difference = float(np.mean(first) - np.mean(second))
    return {"birds_low": difference - margin, "birds_high": difference + margin}
