"""What a study of calls gives, and the files that it is saved as.

| File | Contents |
|---|---|
| `report.html` | The finding, scores, confusions, controls, and the paper's Figures 1 to 5 |
| `cuts.html` | Every clip with its cut, or of over 1,500 the 480 of most unusual length |
| `predictions.csv` | A row for each input |
| `controls.csv` | The balanced accuracy of the calls and of each control |
| `summary.json` | The finding and all numbers, with the version, settings, seed and inputs |
| `comparison.csv` | The paper's 28 conditions |
| `maps.npz` | `tsne`, `importance`, `shuffled_importance` and `variance` |
| `identifier.safetensors` | What `identify` needs |

`predictions.csv` has `path`, `individual`, `predicted`, `group`, `validation`,
`predicted_leave_one_out`, `onset_s`, `offset_s` and `copy_of`. `predicted` is the default method's
answer with the call's group held out. The times are those of the cut, from the start of the clip. A
stretch's `path` ends in `@` and its onset. A clip that could not be used has no prediction, and its
`validation` is `left out`. Each name in `maps.npz` ends in `_sound` or `_residual`.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.band import Band
from analysis.identity import figures, report
from analysis.identity.classifier import held_out
from analysis.identity.classifier.identifier import FILE_NAME
from analysis.identity.cuts import LEGEND, cuts_sections
from analysis.identity.measured import WITHIN_RECORDING, Measured
from analysis.identity.paper.maps import TOP_SHARE
from analysis.identity.validation import (
    LEAVE_ONE_OUT,
    SINGLE_GROUP,
)
from analysis.recognition.evidence import DISGUISED, RECORDED
from analysis.recognition.own import FOLDER, OWN
from oscine.console import with_flags
from oscine.results import Finding, Plot
from oscine.results.report import Section, write_page

if TYPE_CHECKING:
    from analysis.identity.paper.comparison import Comparison

FEW_CALLS = 4  # Three neighbours need three other calls.


class Study(Measured):
    """How well callers can be told apart, and where in the call that is written.

    Its tables are "predictions", with a row for each input, and "controls", and its plots
    "confusion" and "controls". The paper's study adds the table "comparison", and the plots
    "residual", "adaptive_dft", "tsne", "accuracies", "importance" and "variance".

    Attributes
    ----------
    calls : CallSet
        The distinct calls, as they were cut.
    validations : list of Validation
        The ways in which calls were held out. The first is the chosen one.
    predictions : dict of str to array of shape (calls,)
        The names given, by validation: "other groups" or "leave one out".
    finding : Finding
        Whether the calls tell the birds apart: its `answer` and its `text`.
    scores : dict of str to Score
        By validation, as shares from 0 to 1 with 95% intervals. It also has the individuals with
        a "single group".
    evidence : Evidence
        The balanced `accuracies` of the calls and of each control for recording conditions.
    shuffled : list of Score
        With the names dealt at random.
    own : OwnResult or None
        For features of your own: their `finding`, `evidence` and `predicted` names.
    identifier : Identifier
        Names the callers of new calls.
    comparison : Comparison or None
        The paper's scores, mixed models and maps.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> study = analyse_calls(synthetic_corpus(), StudySettings(paper=False))
    >>> study.table()[["individual", "predicted"]].shape
    (12, 2)
    >>> study.plot("confusion").savefig("confusion.png")
    """

    TITLE = "Individual identity in calls"
    TERMS = report.TERMS
    FILES = (
        *("predictions.csv", "controls.csv", FILE_NAME, "comparison.csv", "maps.npz"),
        *(FOLDER, "cuts.html", "report.html", "summary.json"),
    )

    def __post_init__(self) -> None:
        origin = self.calls.origin
        self.inputs, self.failed = origin.inputs, origin.failed.copy()
        found = [*self._about_validation(), *self._about_individuals(), *self._about_paper()]
        self.notes = [*origin.notes, *found]

    @property
    def finding(self) -> Finding:
        return self.evidence.finding("calls")

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made the result: Oscine's version, the settings, the seed and the inputs."""
        return self.calls.provenance(self.settings.seed)

    def summary(self) -> dict[str, Any]:
        """The results as plain data. The top level is the default method, as validated."""
        individuals = self.calls.individuals
        own_shuffled = [asdict(result) for result in self.own_shuffled]
        return {
            "validation": self.label,
            "grouped_by": None if self.calls.groups is None else self.calls.origin.grouping,
            **asdict(self.scores[self.chosen.name]),
            "scores": {name: asdict(result) for name, result in self.scores.items()},
            "single_group_individuals": np.unique(individuals[self.single_group]),
            "confusion": {"individuals": np.unique(individuals), "counts": self.confusion},
            "shuffled_labels": [asdict(result) for result in self.shuffled],
            "controls": self.evidence.rows(),
            "band_hz": self.calls.settings.band_hz(self.calls.rate),
            "time_scale": self.calls.settings.scale,
            "own_features": self.own and self.own.summary() | {"shuffled_labels": own_shuffled},
            "identifier": asdict(self.identifier.calibration),
            "paper": self.comparison and _plain_comparison(self.comparison),
            **super().summary(),
            "provenance": self.provenance,
        }

    def _record(self) -> dict[str, Any]:
        return {"format": self.VERSION, **self.summary()}

    def _text(self) -> str:
        scores = dict(self.scores)
        if self.comparison is not None:
            scores |= {f"paper's method, {n}": s for n, s in self.comparison.baselines().items()}
        grouping = "" if self.calls.groups is None else f", by {self.calls.origin.grouping}"
        rows = [("", "calls", "accuracy", "balanced")]
        rows += [(n, str(s.calls), str(s.plain), str(s.balanced)) for n, s in scores.items()]
        controls = self.evidence.accuracies.items()
        rows += [(f"control: {n}", "", "", str(each)) for n, each in controls if n != RECORDED]
        for test, accuracy in self.own.evidence.accuracies.items() if self.own else ():
            rows += [(f"{OWN} {test}", "", "", str(accuracy))] * (test in (RECORDED, DISGUISED))
        lines = ["{:30}{:>6}{:>21}{:>21}".format(*row) for row in rows]
        lines += [f"{OWN.capitalize()}: {with_flags(str(self.own.finding))}"] if self.own else []
        band = Band(*self.calls.settings.band_hz(self.calls.rate))
        return "\n".join([f"Band: {band}", f"Validation: {self.label}{grouping}", *lines])

    def _tables(self) -> dict[str, Callable[[], Any]]:
        tables: dict[str, Callable[[], Any]] = {"predictions": self._prediction_columns}
        own = self.own.control_rows() if self.own else []
        tables["controls"] = lambda: self.evidence.rows() + own
        if self.comparison is not None:
            tables["comparison"] = partial(_comparison_rows, self.comparison)
        return tables

    def _plots(self) -> dict[str, Plot]:
        return figures.plots_of(self)

    def _sections(self) -> list[Section]:
        return report.sections(self, self._plots())

    def _write_files(self, folder: Path) -> None:
        self.identifier.save(folder / FILE_NAME)
        if self.own:
            self.own.write_disguised(folder)
        cuts = cuts_sections(self.calls)
        write_page(folder / "cuts.html", "Where each call was cut", cuts, self.provenance, LEGEND)
        if self.comparison is not None:
            arrays: dict[str, Any] = {"format": self.VERSION, "paths": self.calls.call_names}
            for source, maps in self.comparison.maps.items():
                arrays |= {f"{kind}_{source.split()[-1]}": v for kind, v in vars(maps).items()}
            np.savez(folder / "maps.npz", **arrays)

    def _prediction_columns(self) -> dict[str, list[Any]]:
        calls = self.calls
        scored_as = np.where(self.single_group, SINGLE_GROUP, "not scored")
        by_call = {
            "individual": calls.individuals,
            "predicted": self.predicted,
            "group": np.full(len(calls.calls), "") if calls.groups is None else calls.groups,
            "validation": np.where(self.chosen.scored, self.label, scored_as),
            "predicted_leave_one_out": self.predictions[LEAVE_ONE_OUT],
            "onset_s": np.round(calls.calls.spans[:, 0] / calls.rate, 5),
            "offset_s": np.round(calls.calls.spans[:, 1] / calls.rate, 5),
            "copy_of": calls.call_names,
        }
        if self.own:
            by_call["predicted_from_your_features"] = self.own.predicted
        columns = {"path": calls.names.tolist()}
        columns |= {name: values[calls.call_of_input].tolist() for name, values in by_call.items()}
        is_first = np.diff(np.maximum.accumulate(calls.call_of_input), prepend=-1) > 0
        for row, first in enumerate(is_first):
            for name in ["copy_of"] if first else ["group", "validation", "onset_s", "offset_s"]:
                columns[name][row] = None
        for row, (path, individual) in sorted(calls.origin.left_out.items()):
            known = {"path": path, "individual": individual, "validation": "left out"}
            for name, cells in columns.items():
                cells.insert(row, known.get(name))
        return columns

    def _about_validation(self) -> list[str]:
        calls, notes = self.calls, []
        group, folds = calls.origin.grouping, self.chosen.folds
        if self.label == WITHIN_RECORDING:
            cause = (
                "No day or recording was given"
                if calls.groups is None
                else f"No individual has more than one {group}"
            )
            notes.append(
                f"{cause}, so the result is {WITHIN_RECORDING}. It may reflect the recording and "
                "not the bird, and is likely to overstate accuracy on other days."
            )
        elif np.median(np.bincount(folds)[folds][self.chosen.scored]) == 1:
            notes.append(
                f"Most calls are alone in their {group}, so this is close to leave-one-out. "
                "Unless each is from a recording of its own, choose coarser groups."
            )
        most = held_out.most_fits(len(calls.calls))
        if len(np.unique(folds[self.chosen.scored])) > most:
            notes.append(f"The default method is fitted {most} times, each without several folds.")
        return notes

    def _about_individuals(self) -> list[str]:
        calls, group = self.calls, self.calls.origin.grouping
        names, counts = np.unique(calls.individuals, return_counts=True)
        listed = {
            f"With a single {group}, scored apart and within-recording only": np.unique(
                calls.individuals[self.single_group]
            ),
            "With one call, never scored": names[counts == 1],
            f"With under {FEW_CALLS} calls, so scored unreliably": names[
                (counts > 1) & (counts < FEW_CALLS)
            ],
        }
        notes = [f"{title}: {', '.join(some)}." for title, some in listed.items() if len(some)]
        if copies := len(calls.names) - len(calls.calls):
            notes.append(
                f"Inputs that are duplicates of others count once ({copies} found). "
                "See copy_of in predictions.csv."
            )
        return notes

    def _about_paper(self) -> list[str]:
        unsuited = [
            "The paper's frames, shifts and range of pitch were made for birds like jackdaws. Set "
            "`frame`, `shift_s`, `pitch_low_hz` and `pitch_high_hz` to suit these calls."
        ] * bool(self.comparison and self.calls.settings.scale != 1)
        return unsuited + [
            f"Figure 5 ({source}) does not locate identity: {maps.top_kept_by_shuffling:.0%} of "
            f"its top {TOP_SHARE:.0%} of pixels stay on top with shuffled names. "
            "See the map of variance between individuals instead."
            for source, maps in (self.comparison.maps if self.comparison else {}).items()
            if maps.top_kept_by_shuffling > 0.5
        ]


def _plain_comparison(comparison: "Comparison") -> dict[str, Any]:
    return {
        "scores": _comparison_rows(comparison),
        "mixed_models": {
            validation: {"problem": model} if isinstance(model, str) else asdict(model)
            for validation, model in comparison.models.items()
        },
        "top_pixels_kept_by_shuffling": {
            source: maps.top_kept_by_shuffling for source, maps in comparison.maps.items()
        },
    }


def _comparison_rows(comparison: "Comparison") -> list[dict[str, Any]]:
    return [
        {"validation": validation, **condition._asdict(), **asdict(result)}
        for validation, by_condition in comparison.scores.items()
        for condition, result in by_condition.items()
    ]
