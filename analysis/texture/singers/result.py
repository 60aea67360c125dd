"""What the study of singers found, and the files that it is saved as.

| File | Contents |
|---|---|
| `report.html` | The finding, the controls, and plots like the thesis's Figures 3.2 to 3.4 |
| `scores.csv` | Each feature's accuracies and intervals, and the agreement of its clusters |
| `controls.csv` | The accuracy of all components, beside each control |
| `confusions.csv` | How often each singer is named as each other one |
| `predictions.csv` | Each sound's fold, prediction and place on the map |
| `convergence.csv` | The mean curves behind the stable length |
| `singers.json` | The summary that `--json` prints |
"""

from collections.abc import Iterator
from dataclasses import field
from pathlib import Path
from typing import Any

import numpy as np

from analysis.corpus import Corpus
from analysis.recognition.evidence import RECORDED
from analysis.recognition.own import FOLDER, OWN, OwnResult
from analysis.texture.components import LABELS
from analysis.texture.convergence import Convergence
from analysis.texture.printing import line_of
from analysis.texture.singers import figures, report
from analysis.texture.singers.compare import MEASURES, Comparison
from analysis.texture.singers.settings import SingerSettings
from oscine.console import with_flags
from oscine.results import Finding, Plot, Result, Rows
from oscine.results.report import Section

_CONFUSED = ("kind", "individual", "predicted", "sounds", "share")
_PREDICTED = ("path", "kind", "individual", "fold", "feature", "predicted", "cluster", "x", "y")


class SingerStudy(Result):
    """How well texture tells singers apart, as `compare_singers` gives it.

    The tables are `scores`, `controls`, `confusions`, `predictions` and `convergence`. The plots
    are `accuracy`, `convergence`, such as `controls_clips` and `confusion_clips` for each kind of
    sound, and with clustering `clusters`, `map_all` and `map_env_mean`.

    Attributes
    ----------
    sounds : dict of str to Corpus
        The sounds that were used, by kind: "clips" and "syllables", or just "sounds".
    comparisons : dict
        By kind, each sound's fold, and for each feature its prediction, map position and cluster.
    grouped_by : dict
        By kind, what each singer's folds keep together.
    convergence : Convergence or None
    stable_length_by_singer_s : dict of str to float or None
        None means that it was not reached.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> singers = [Singer(seed) for seed in (0, 1)]
    >>> songs = [each.sing(bouts=1, pause_s=0.05).samples for each in singers for _ in range(2)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=list("aabb"))
    >>> quick = SingerSettings(folds=2, max_epochs=1, clustering=False)
    >>> study = compare_singers(corpus, quick)
    >>> study.table("scores").shape
    (11, 12)
    >>> study.plot("accuracy").savefig("accuracy.png")
    """

    TITLE = "Singer identity in texture"
    FILES = (
        *("report.html", "scores.csv", "controls.csv", "confusions.csv", "predictions.csv"),
        *(FOLDER, "convergence.csv", "singers.json"),
    )
    TERMS = report.TERMS

    settings: SingerSettings
    sounds: dict[str, Corpus] = field(default_factory=dict)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    grouped_by: dict[str, dict[str, str]] = field(default_factory=dict)
    convergence: Convergence | None = None
    stable_length_by_singer_s: dict[str, float | None] = field(default_factory=dict)

    @property
    def finding(self) -> Finding:
        """Whether the texture of the clips, with all its components, tells the singers apart."""
        kind, found = next(iter(self.comparisons.items()))
        finding = found.evidence.finding(kind)
        if finding.answer == "no" and found.is_undertrained:
            return Finding(
                "undecided",
                f"{found.evidence.accuracies[RECORDED]} of the {kind} were named rightly (chance "
                f"is {found.chance:.0%}), but training was cut short. Raise `max_epochs`.",
            )
        return finding

    @property
    def own(self) -> dict[str, OwnResult]:
        """By kind, the `finding`, `evidence` and `predicted` names of features of your own."""
        return {kind: each.own for kind, each in self.comparisons.items() if each.own}

    def summary(self) -> dict[str, Any]:
        curves = self.convergence
        return {
            "sounds": {kind: len(corpus) for kind, corpus in self.sounds.items()},
            "grouped_by": self.grouped_by,
            "chance": {kind: each.chance for kind, each in self.comparisons.items()},
            "scores": {kind: each.scores for kind, each in self.comparisons.items()},
            "controls": {kind: each.evidence.rows() for kind, each in self.comparisons.items()},
            "own_features": {kind: each.summary() for kind, each in self.own.items()},
            "stable_length_s": curves and curves.stable_length_s,
            "stable_lengths_s": curves and curves.stable_lengths_s,
            "stable_length_by_singer_s": self.stable_length_by_singer_s,
            "longest_excerpt_s": curves and float(curves.lengths_s[-1]),
            **super().summary(),
        }

    def _text(self) -> str:
        lines = []
        for kind, each in self.comparisons.items():
            heading = f"{len(each.singers)} {kind}, chance {each.chance:.3f}"
            lines.append(line_of(["balanced", "95% from", "to", "AMI"], heading))
            for feature, found in each.scores.items():
                cells = [*each.accuracy(feature), found["ami"]]
                lines.append(line_of(cells, LABELS.get(feature, feature), ".3f"))
            if each.own:
                lines.append(f"{OWN.capitalize()}: {with_flags(str(each.own.finding))}")
        if self.convergence:
            lines.append(report.stable_length_text(self.convergence))
        return "\n".join(lines)

    def _tables(self) -> dict[str, Any]:
        tables: dict[str, Any] = {
            "scores": lambda: Rows(["kind", "feature", *MEASURES], self._scores()),
            "controls": lambda: [
                {"kind": kind, **row}
                for kind, each in self.comparisons.items()
                for row in each.evidence.rows() + (each.own.control_rows() if each.own else [])
            ],
            "confusions": lambda: Rows(_CONFUSED, self._confusions()),
            "predictions": lambda: Rows(_PREDICTED, self._predictions()),
        }
        if curves := self.convergence:
            means = dict(zip(curves.statistics, curves.mean.T.round(5), strict=True))
            tables["convergence"] = lambda: {"length_s": curves.lengths_s.round(3), **means}
        return tables

    def _write_files(self, folder: Path) -> None:
        for each in self.own.values():
            each.write_disguised(folder)

    def _scores(self) -> Iterator[list[Any]]:
        for kind, each in self.comparisons.items():
            for feature, found in each.scores.items():
                yield [kind, feature, *(found[name] for name in MEASURES)]

    def _confusions(self) -> Iterator[list[Any]]:
        for kind, each in self.comparisons.items():
            names, totals = each.names, each.confusion.sum(axis=1)
            for (row, column), count in np.ndenumerate(each.confusion):
                yield [kind, names[row], names[column], count, count / totals[row]]

    def _predictions(self) -> Iterator[list[Any]]:
        for kind, found in self.comparisons.items():
            for row, clip in enumerate(self.sounds[kind]):
                sound = [clip.full_name, kind, found.singers[row], found.folds[row] + 1]
                for feature, predicted in found.predicted.items():
                    mapped: list[Any] = [None] * 3
                    if feature in found.layouts:
                        mapped = [found.clusters[feature][row], *found.layouts[feature][row]]
                    yield [*sound, feature, predicted[row], *mapped]

    def _plots(self) -> dict[str, Plot]:
        return figures.plots(self.comparisons, self.convergence)

    def _sections(self) -> list[Section]:
        return report.sections(
            self.comparisons, self.grouped_by, self.convergence, self.stable_length_by_singer_s
        )
