"""A study's accuracy beside its controls, and the one rule that makes a finding of them.

An accuracy's *lead* is how far it lies above chance. The answer is **yes** if all of these hold:

1. At least two birds have a second day or recording to hold out. If the days differ, no day gives
   sounds for both training and testing.
2. The interval of the balanced accuracy lies above chance, and above what a cage or other such
   column gives alone.
3. Neither the noise floor nor the length reaches four fifths of the sounds' lead. Where most clips
   have no moment 10 dB below their mean level, the floor is the sound itself and does not count.
4. In disguise, the sounds beat chance (p < 0.05) and keep three quarters of their lead on a log
   scale. For four birds that were named without a fault, that is 71%.
5. In `calls`, the disguised sounds also keep four fifths of the lead that the echo has alone.

It is **no** if the interval reaches down to chance, and stays under a quarter of the way from
chance to 100%. Otherwise it is **undecided**. Real voices stay undecided if they differ in length
as clearly as in sound, or only in their overall spectrum, as microphones do.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analysis.recognition.accuracy import Accuracy, numbered, p_of_chance
from analysis.recognition.controls import (
    name_by_condition,
    name_by_echo,
    name_by_floor,
    name_by_length,
)
from analysis.recognition.design import DAY_COLUMNS, FILE_COLUMNS, Design, Names
from analysis.recognition.noise import Floats
from oscine.results import Finding, Plot
from oscine.results.report import Section, paragraph, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RECORDED, DISGUISED = "as recorded", "in disguise"
FLOOR, LENGTH, ECHO = "noise floor alone", "length alone", "echo alone"

TERMS = {
    "Held out": "Named by a classifier that learnt from none of the bird's sounds of that day, "
    "recording or other group.",
    "Balanced accuracy": "The share of each bird's sounds that were named rightly, averaged over "
    "birds. Chance is one in the number of birds.",
    "95% interval": "The range of accuracies to expect of these birds over many more days or "
    "recordings. It is given in brackets, and counts days or recordings, not single sounds.",
    "p": "How often chance alone would give a result at least this strong.",
    "Noise floor": "The spectrum of the quietest moments of a clip. In a tightly cut clip it "
    "holds some of the voice too.",
    "Echo": "How the level falls after a sound, or the fine ripple that a room's reflections give "
    "its spectrum.",
    "Disguise": "Every clip is filtered to the same overall spectrum, which undoes a microphone's "
    "colouring. It is given a random echo, and noise that covers the noise floor of every bird.",
}

_LEVEL = 0.05
# Each is a share of a lead over chance.
_USEFUL = 1 / 4  # Of the lead of a faultless classifier.
_EXPLAINS = 4 / 5  # Of the sounds' lead, which a control reaches.
# On a log scale, since the same blur costs more points among many birds than among few.
_SURVIVES = 3 / 4  # Of the sounds' lead, which the disguise leaves.
_QUIET = 0.1  # Of a clip's mean power. A floor above this is the sound itself.


@dataclass(frozen=True)
class Evidence:
    """Balanced `accuracies`, and their `p_values` against chance. `weigh` makes it.

    Both are by test: `RECORDED`, `DISGUISED`, `FLOOR`, `LENGTH`, `ECHO`, and such as "cage alone".
    Unless the clips `have_quiet` moments, their floor is the voice, and so is no control.
    """

    design: Design
    accuracies: dict[str, Accuracy]
    p_values: dict[str, float]
    have_quiet: bool = True

    def finding(self, sounds: str) -> Finding:
        """Whether the birds can be told apart by their `sounds`, a plural such as "calls".

        "Yes" needs days or recordings to hold out, an accuracy above chance, no control that does
        about as well, and most of the accuracy left in disguise. "No" needs an interval
        that rules out a useful accuracy. All else is "undecided".
        """
        design, found = self.design, self.accuracies[RECORDED]
        held = f"with each {design.grouping} held out" if design.holds_out else "within recordings"
        result = (
            f"{held}, the right bird was named {found.value:.0%} of the time, averaged over "
            f"{round(1 / design.chance)} birds (95% interval {found.low:.0%} to {found.high:.0%}; "
            f"chance is {design.chance:.0%})"
        )
        is_useless = found.high < design.chance + _USEFUL * (1 - design.chance)
        if design.holds_out and is_useless and not self._beats_chance():
            return Finding("no", f"The birds cannot be told apart by these {sounds}: {result}.")
        if doubt := self._doubt():
            text = f"The {sounds} may or may not tell the birds apart: {result}, {doubt}"
            return Finding("undecided", " ".join([text, *self._tied()]))
        text = (
            f"The birds can be told apart by their {sounds}: {result}, and "
            f"{self.accuracies[DISGUISED].value:.0%} with noise and microphone disguised."
        )
        if self._rivals(FLOOR):
            text += f" The {sounds} have no quiet moments, so their noise floor is no control."
        return Finding("yes", " ".join([text, *self._tied(), *self._unknown()]))

    def of_other(self, predicted: ArrayLike, disguised: ArrayLike | None) -> "Evidence":
        """The same controls, beside the names that other features gave."""
        names = {RECORDED: predicted} | ({} if disguised is None else {DISGUISED: disguised})
        other = evidence_of(self.design, names)
        shared = [test for test in self.accuracies if test not in (RECORDED, DISGUISED)]
        return replace(
            self,
            accuracies=other.accuracies | {test: self.accuracies[test] for test in shared},
            p_values=other.p_values | {test: self.p_values[test] for test in shared},
        )

    def rows(self) -> list[dict[str, Any]]:
        """A row for each test, for a table or a summary."""
        return [
            {"test": test, "balanced_accuracy": value, "low": low, "high": high}
            | {"chance": self.design.chance, "p_chance": self.p_values[test]}
            for test, (value, low, high) in self.accuracies.items()
        ]

    def plot(self) -> Plot:
        caption = "Balanced accuracy and its 95% interval, from the sounds and from each control."
        return Plot(self._draw, caption, (5.5, 1.2 + 0.35 * len(self.accuracies)))

    def section(self, sounds: str, title: str = "Is it the bird or the recording?") -> Section:
        """The part of a report that explains the controls. Add `TERMS` to the result's own."""
        about = (
            f"A classifier can learn a cage's noise or a microphone instead of a voice. So the "
            f"birds are also named from the {sounds} in disguise, and from things that are not "
            "their voice. If the voice names the bird, most of the accuracy survives the "
            f"disguise, and nothing else does nearly as well as the {sounds}."
        )
        columns = {
            "Named from": [_label(test, sounds) for test in self.accuracies],
            "Balanced accuracy": [each.cell for each in self.accuracies.values()],
            "p": list(map(p_text, self.p_values.values())),
        }
        shown = table(columns, f"Chance is {self.design.chance:.0%}.")
        return Section(title, [paragraph(about), shown, self.plot().html()])

    def _doubt(self) -> str | None:
        """What stands in the way of a "yes", and what would settle it."""
        design, found, chance = self.design, self.accuracies[RECORDED], self.design.chance
        if not design.holds_out:
            return (
                "but fewer than two birds have a second day, or recording of several clips, to "
                "hold out. Record each bird on several days, and give a column 'day'."
            )
        if not self._beats_chance():
            return "which may be chance. Record each bird on more days."
        for name, values in design.conditions.items():
            if name in DAY_COLUMNS and self._straddles(values):
                remedy = f"Record each bird on more than one {name}, and hold each out."
                return f"but one {name} gave sounds for training and for testing. {remedy}"
            alone = self.accuracies.get(_alone(name))
            if alone is not None and alone.value >= found.low:
                remedy = (
                    f"Hold it out with `group_by='{name}'`."
                    if len(set(design.individuals[design.divided_by(values)])) > 1
                    else f"Record each bird with another {name}, and hold that out."
                )
                return f"but knowing the {name} alone names {alone.value:.0%}. {remedy}"
        swap = "Record the birds with the same equipment, or swap it."
        remedies = {FLOOR: swap, LENGTH: "Check that all were cut alike, or match their lengths."}
        for test, remedy in remedies.items():
            if self._rivals(test) and (test != FLOOR or self.have_quiet):
                value = self.accuracies[test].value
                return f"but the {test} names {value:.0%}, so this may not be the voice. {remedy}"
        if DISGUISED not in self.accuracies:
            return (
                "but they have not been tested in disguise. Make the same features of the sounds "
                "that are saved in the folder 'disguised', and give them as `disguised_features`."
            )
        left, needed = self.accuracies[DISGUISED], chance * (found.value / chance) ** _SURVIVES
        if self.p_values[DISGUISED] >= _LEVEL or left.value < needed:
            return (
                f"but only {left} with noise and microphone disguised, so this may not be the "
                "voice. Record more days, with the same equipment for all birds. Voices that "
                "differ only in their overall spectrum cannot be told from microphones."
            )
        # The disguise leaves part of a long echo, so what it leaves must nearly match the echo.
        echo = self.accuracies.get(ECHO)
        if echo and left.value - chance < _EXPLAINS * (echo.value - chance):
            return (
                f"but the {ECHO} names {echo.value:.0%}, so this may be the rooms and not the "
                "voice. Record the birds in the same room, or swap them between rooms."
            )
        return None

    def _rivals(self, control: str) -> bool:
        """Whether a control names the birds about as well as their sounds do."""
        found, chance = self.accuracies[RECORDED].value, self.design.chance
        return self.accuracies[control].value - chance >= _EXPLAINS * (found - chance)

    def _straddles(self, days: Names) -> bool:
        """Whether the days differ, and something finer, such as files, was held out instead."""
        design = self.design
        own = design.scored & (days != "")
        pairs = numbered(design.individuals[own], days[own])
        is_finer = len(set(numbered(pairs, design.groups[own]))) > len(set(pairs))
        return is_finer and len(set(days[own])) > 1 and design.grouping not in design.conditions

    def _beats_chance(self) -> bool:
        return self.accuracies[RECORDED].low > self.design.chance

    def _tied(self) -> list[str]:
        """The conditions that differ between birds and never within one."""
        return [
            f"Each bird has one {name}, so the study cannot exclude the {name}."
            for name, values in self.design.conditions.items()
            if len(set(values)) > 1 and not self.design.divided_by(values).any()
        ]

    def _unknown(self) -> list[str]:
        """What the study was not told, and so could not test."""
        design = self.design
        days = set(design.conditions) & set(DAY_COLUMNS)
        lacking = ["day"] * (design.grouping in FILE_COLUMNS and not days)
        lacking += ["cage"] * (set(design.conditions) == days)
        names = " or ".join(lacking)
        said = f"No {names} was given. If each bird had one, the study cannot exclude the {names}."
        return [said] if lacking else []

    def _draw(self, axes: "Axes") -> None:
        value, low, high = 100 * np.array(list(self.accuracies.values())).T
        places = np.arange(len(value))
        axes.errorbar(value, places, xerr=[value - low, high - value], fmt="o", label="accuracy")
        axes.axvline(100 * self.design.chance, color="black", ls=":", label="chance")
        axes.set_yticks(places, list(self.accuracies))
        axes.set(xlabel="Balanced accuracy (%); the dotted line is chance", ylabel="Test")
        axes.set(xlim=(0, 102), ylim=(len(places) - 0.5, -0.5))


def weigh(
    design: Design,
    predicted: ArrayLike,
    disguised: ArrayLike,
    floors: Floats,
    lengths_s: ArrayLike,
    echoes: Mapping[str, Floats] | None = None,
) -> Evidence:
    """Run the controls, which take little time, and score them beside a study's own answers.

    Parameters
    ----------
    design : Design
    predicted, disguised : array of str, shape (clips,)
        The names that the study's main classifier gave with each clip's group held out, from the
        clips as recorded and in `Disguise`. Choose that classifier beforehand: the best of several
        would beat chance too often. Only the design's `scored` clips count.
    floors : array of shape (clips, frequencies)
        The "floor" of `measure_spectra`.
    lengths_s : array of shape (clips,)
    echoes : dict, optional
        Of `measure_echo`, with each key stacked by clip.
    """
    names = {RECORDED: predicted, DISGUISED: disguised}
    names |= {FLOOR: name_by_floor(design, floors), LENGTH: name_by_length(design, lengths_s)}
    if echoes:
        names[ECHO] = name_by_echo(design, echoes)
    for name, values in design.conditions.items():
        alone = name_by_condition(design, values)
        # What is held out, or the same for all birds, gives no bird away.
        if design.accuracy(alone).value > design.chance + 1e-9:
            names[_alone(name)] = alone
    have_quiet = np.median(floors[design.scored].mean(axis=1)) < _QUIET
    return replace(evidence_of(design, names), have_quiet=bool(have_quiet))


def evidence_of(design: Design, names: dict[str, ArrayLike]) -> Evidence:
    """Score the names that each test gave to the clips."""
    scored = design[design.scored]
    groups = scored.groups if design.holds_out else None
    p_values = {
        test: p_of_chance(
            np.asarray(given)[design.scored] == scored.individuals, scored.individuals, groups
        )
        for test, given in names.items()
    }
    return Evidence(design, {test: design.accuracy(each) for test, each in names.items()}, p_values)


def p_text(p: float) -> str:
    return "too few birds" if np.isnan(p) else f"{p:.2g}" if p >= 0.001 else "<0.001"


def _alone(condition: str) -> str:
    return f"{condition} alone"


def _label(test: str, sounds: str) -> str:
    return f"The {sounds} {test}" if test in (RECORDED, DISGUISED) else f"The {test}"
