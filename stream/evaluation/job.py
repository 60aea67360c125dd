"""`evaluate`: the whole decoding study, and its result. Its folder holds these files.

- `report.html` has the finding, the equivalents of the thesis's Figures 1.2 and 1.3, and the
  tables. Its sounds are made offline by Griffin-Lim.
- `results.json` has the finding, every mean, interval and test, and what made them.
- `motifs.csv` has each motif's times, bout, fold and scores. It can be passed as `--motifs`.
- `summary.csv` has the means with their intervals, and `tests.csv` has the comparisons.
- `correlation.csv` has the spectral correlation through the motif.
- `leakage.csv` has each unit's scores in the tests for leaks.
- `leads.csv` has a quick linear decoder's error at each lead.
- `figures/` has each figure as an SVG, with its numbers.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oscine.files import PathLike, provenance
from oscine.results import Finding
from oscine.results.report import Section
from oscine.results.result import PAGE, Plot, Result, TableData
from stream.evaluation import report
from stream.evaluation.finding import study_finding
from stream.evaluation.settings import StudySettings
from stream.evaluation.study.results import Results, per_motif, score_study
from stream.evaluation.study.run import Study, run_study
from stream.evaluation.study.statistics import in_words
from stream.training.dataset import channel_notes
from stream.training.inputs import Inputs, as_inputs
from stream.training.lead import LEADS_BINS

_TABLES = ("summary", "motifs", "tests", "correlation", "leakage", "leads")


class Evaluation(Result):
    """Whether a bird's song can be decoded, and whether the result is real, from `evaluate`.

    Attributes
    ----------
    recording
        The files that were studied.
    study
        Its `true` frames, and `decoded[name]` for each model, are (bins, bands), from 0 to 1.
    results
        Each motif's `scores[measure][name]`, their `estimates` and the `tests`.

    Examples
    --------
    >>> brief = StudySettings(folds=2, parts=0, epochs=1)
    >>> result = evaluate(simulate_recording("day", units=2), brief)
    >>> result.table_names
    ['summary', 'motifs', 'tests', 'correlation', 'leakage', 'leads']
    >>> result.plot("scores").savefig("scores.png")
    """

    TITLE = "Decoding song from neural activity"
    FILES = (*(f"{name}.csv" for name in _TABLES), PAGE, "results.json")
    TERMS = report.TERMS

    settings: StudySettings
    recording: Inputs
    study: Study
    results: Results

    @cached_property
    def provenance(self) -> dict[str, Any]:
        paths = self.recording.paths() + sorted(self.study.others.paths)
        return provenance([self.settings, self.recording], paths, self.settings.seed)

    @property
    def finding(self) -> Finding:
        """Whether the song can be decoded from the spikes, judged against the controls."""
        rmse, leaking = self.results.scores["rmse"], self.study.leakage.suspects
        return study_finding(rmse, self.study.design.groups, leaking, self.settings.cuts_short)

    def summary(self) -> dict[str, Any]:
        return {
            "version": self.VERSION,
            "verdict": str(self).splitlines(),
            "session": self.study.design.session.summary,
            **{
                measure: {name: value._asdict() for name, value in by_name.items()}
                for measure, by_name in self.results.estimates.items()
            },
            "false_sound": self.results.false_sound,
            "tests": [test._asdict() for test in self.results.tests],
            "lead_bins": self.study.leads_bins,
            "leaking_units": self.study.leakage.suspects,
            **self.provenance,
            **super().summary(),
        }

    def _record(self) -> dict[str, Any]:
        return self.summary()

    def _text(self) -> str:
        lines = [f"RMSE of held-out motifs in {self.study.design.fold_count} folds, from 0 to 1:"]
        for name in report.HEADLINE:
            mean, _, low, high = self.results.estimates["rmse"][name]
            lines.append(f"  {name}: {in_words(mean, low, high, '.4f')}")
        return "\n".join([*lines, *report.remarks(self.study, self.results)])

    def _closing_line(self, saved: Path | None) -> str:
        return f"The report is {saved / PAGE}." if saved else ""

    def _plots(self) -> Mapping[str, Plot]:
        return report.plots(self.study, self.results)

    def _sections(self) -> list[Section]:
        return report.sections(self.study, self.results)

    def _tables(self) -> Mapping[str, Callable[[], TableData]]:
        design, leakage = self.study.design, self.study.leakage
        times = {"time_s": np.arange(design.warped_rows.shape[1]) * design.mel.bin_s}
        return {
            "summary": self.results.summary_table,
            "motifs": self._motifs,
            "tests": self.results.tests_table,
            "correlation": lambda: {**times, **self.results.correlation_over_time},
            "leakage": lambda: {
                "unit": leakage.units,
                "waveform_z": leakage.waveform_z,
                "loudness_z": leakage.loudness_z,
                "suspect": np.isin(leakage.units, leakage.suspects),
            },
            "leads": lambda: {
                "lead_bins": LEADS_BINS,
                "lead_s": LEADS_BINS * design.mel.bin_s,
                **{f"rmse: {name}": each.rmse for name, each in self.study.lead_curves.items()},
            },
        }

    def _motifs(self) -> TableData:
        design, session = self.study.design, self.study.design.session
        frames = session.frame_spans(session.motifs).astype(np.float64)
        onsets_s, offsets_s = session.song.clock.to_song(frames * design.mel.bin_s).round(5).T
        motifs = {"onset_s": onsets_s, "offset_s": offsets_s, "bout": session.motif_bouts}
        motifs["fold"] = design.fold_of_row[session.motifs[:, 0]]
        for measure, by_name in self.results.scores.items():
            motifs |= {f"{measure}: {name}": per_motif(values) for name, values in by_name.items()}
        return motifs


def evaluate(recording: Inputs | PathLike, settings: StudySettings | None = None) -> Evaluation:
    """Cross-validate every model and control on a recording, motif by motif.

    Folds run on all cores and are cached, so a stopped study carries on where it was.

    Parameters
    ----------
    recording
        `Inputs`, or the path of a folder from `oscine stream record`.
    settings
        The folds and so on. Without a table of motifs, they need `example_s`.

    Examples
    --------
    >>> brief = StudySettings(folds=2, parts=0, epochs=1)
    >>> evaluate(simulate_recording("day", units=2), brief).table("motifs").shape[0]
    4
    """
    inputs, settings = as_inputs(recording), StudySettings.model_validate(settings or {})
    study = run_study(inputs, settings)
    brief = ["Training was cut short by `epochs`, so the networks' errors may be too high."]
    return Evaluation(
        recording=inputs,
        study=study,
        results=score_study(study),
        settings=settings,
        inputs=[*inputs.paths(), *filter(None, [settings.others])],
        notes=channel_notes(inputs) + study.others.notes + brief * settings.cuts_short,
        failed=study.others.failed,
    )
