"""A distance tuned on ratings or choices, and how it does on held-out sounds."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from analysis.perceptual import figures
from analysis.perceptual.apd.distance import APD
from analysis.perceptual.evidence import INTERVAL, Contest, Design, Estimate
from analysis.perceptual.result import (
    COMMON_TERMS,
    PAGE,
    RECORD,
    PerceptualResult,
    Records,
    table_html,
    table_text,
)
from analysis.perceptual.tuning.likeness.triplets import Floats, Triplets
from oscine.results import Finding, Plot, report

TUNED, UNTUNED, DEAF = "tuned APD", "untuned APD", "deaf guess"
_CONTROLS = {UNTUNED: "the untuned distance", DEAF: "a guess that hears no sound"}
_MODEL = "tuned.apd"
_LARGEST_DESIGN = 10**7  # cases by sounds. Among so many sounds, each one adds little doubt.


class LikenessStudy(PerceptualResult):
    """A distance tuned on ratings or choices, from `tune_on_likeness`.

    The tables are "scores", "controls" and "listeners", and the plot is "listeners". `save` also
    writes the model, as `tuned.apd`. The `finding` says whether tuning beat both the untuned
    distance and a guess that hears no sound.

    Attributes
    ----------
    model : APD
        Tuned on all the judgments. It gives the untuned distances if tuning did not help.
    triplets
        The judgments, each as a sound X, the sound that is nearer to it, and the further one.
    agreements : dict of str to array
        For each method, the share of held-out triplets that it orders as the listener did. There
        is one number for each X of each listener.

    Examples
    --------
    >>> from oscine.audio import write_sound
    >>> from oscine.synthetic import Singer
    >>> from oscine.tables import write_rows
    >>> for n in range(4):
    ...     write_sound(f"{n}.wav", Singer(n, syllable_count=1).motif(), 32_000)
    >>> rows = [("0.wav", "2.wav", "1.wav", "a"), ("0.wav", "3.wav", "1.wav", "b")]
    >>> write_rows("choices.csv", ["a", "x", "b", "choice"], rows)
    >>> tune_on_likeness("choices.csv").table_names
    ['scores', 'controls', 'listeners']
    """

    TITLE = "Tuning the perceptual distance on ratings and choices"
    FILES = (_MODEL, "scores.csv", "controls.csv", "listeners.csv", PAGE, RECORD)
    TERMS: ClassVar = {
        "APD": COMMON_TERMS["APD"],
        "Triplet": "A sound X and two others, of which the listener found one more like X.",
        "Agreement": "The share of triplets that a method orders as the listener did, averaged "
        "over the sounds that were X. Chance is 50%.",
        "Held out": "Each sound is scored by a distance that was tuned without it.",
        "Deaf guess": "It hears no sound, and knows only how often the listener chose each side "
        "and each sound.",
        "95% interval": f"{INTERVAL} They allow for answers that share an X, a bird or a study.",
    }

    triplets: Triplets
    agreements: dict[str, Floats]
    model: APD

    @cached_property
    def _design(self) -> Design:
        """Cases fare alike if they share a group of studies, a listener or an X."""
        triplets, cases = self.triplets, self.triplets.cases()[0]
        groups, listeners, sounds = (
            each[cases, None].tolist() for each in (triplets.group, triplets.listener, triplets.x)
        )
        if len(cases) * len(triplets.sounds) > _LARGEST_DESIGN:
            return Design(len(cases), groups, listeners)
        return Design(len(cases), groups, listeners, sounds)

    @cached_property
    def _contest(self) -> Contest:
        errors = {name: 1 - each for name, each in self.agreements.items()}
        return Contest.of(self._design, errors.pop(TUNED), errors)

    @property
    def finding(self) -> Finding:
        """Whether the tuned distance ordered held-out triplets better than both controls."""
        answer, control, _ = self._contest
        verb = {"yes": "helped", "no": "did not help", "undecided": "did not clearly help"}[answer]
        held = "studies" if np.ptp(self.triplets.group) else "sounds"
        text = (
            f"Tuning {verb}: on held-out {held}, the tuned distance agrees with "
            f"{self.agreements[TUNED].mean():.1%} of the triplets, and {_CONTROLS[control]} with "
            f"{self.agreements[control].mean():.1%}, so it errs "
            f"{self._contest.ratio.text('.2f', ' times as often')}."
        )
        if answer == "undecided":
            text += " Judgments of more sounds would settle it."
        return Finding(answer, text)

    def summary(self) -> dict[str, Any]:
        tables = {name: make() for name, make in self._tables().items()}
        return {**tables, "model": self.saved and self.saved / _MODEL, **self._record()}

    def _write_files(self, folder: Path) -> None:
        self.model.about["tuning"] |= self._record()
        self.model.save(folder / _MODEL)

    def _scores(self) -> dict[str, Estimate]:
        return {name: self._design.share(each) for name, each in self.agreements.items()}

    def _by_listener(self) -> Records:
        numbers = self.triplets.listener[self.triplets.cases()[0]]
        return [
            self.triplets.listeners[number]._asdict()
            | {"sounds": int((own := numbers == number).sum())}
            | {name: float(each[own].mean()) for name, each in self.agreements.items()}
            for number in np.unique(numbers)
        ]

    def _tables(self) -> dict[str, Any]:
        return {
            "scores": lambda: [
                {"method": name, **score.cells("agreement")}
                for name, score in self._scores().items()
            ],
            "controls": self._contest.rows,
            "listeners": self._by_listener,
        }

    def _shown(self) -> Records:
        scores = self._scores().items()
        return [{"method": name, "agreement": score.brief(".1%")} for name, score in scores]

    def _text(self) -> str:
        wrote = f"\n\nWrote {self.saved / _MODEL}" if self.saved else ""
        return f"\n{table_text(self._shown())}{wrote}"

    def _plots(self) -> dict[str, Plot]:
        rows = self._by_listener()
        names = [f"{row['study']} {row['bird']}".strip() for row in rows]
        shares = {method: [row[method] for row in rows] for method in self.agreements}
        return {"listeners": figures.agreements_plot(names, shares)}

    def _sections(self) -> Iterator[report.Section]:
        table = table_html(self._shown(), "Agreement on held-out sounds, with 95% intervals.")
        parts = [table, self._plots()["listeners"].html()]
        yield report.Section("Tuning against its controls", parts)
