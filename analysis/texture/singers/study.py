"""The whole study of singers, from a folder of segments to a report."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analysis.corpus import Corpus, read_corpus
from analysis.segment.folder import SegmentFolder, is_segment_folder
from analysis.texture.convergence import Convergence
from analysis.texture.envelopes import SHORTEST_S
from analysis.texture.singers import clustering, report
from analysis.texture.singers.compare import Comparison, compare_features
from analysis.texture.singers.folds import assign_folds, choose_groups
from analysis.texture.singers.loading import draw, measure_rows, study_convergence
from analysis.texture.singers.settings import SingerSettings
from oscine.batch import Summary, channel_notes
from oscine.errors import OscineError
from oscine.files import PathLike, provenance, write_json
from oscine.report import Section, write_page
from oscine.results import result_folder
from oscine.tables import write_rows, write_table

VERSION = 1
_ENTRIES = ("report.html", "predictions.csv", "scores.csv", "convergence.csv", "singers.json")


@dataclass(eq=False)
class SingerStudy:
    """Results by the kind of sound: "syllables" and "bouts", or just "sounds" from a table."""

    settings: SingerSettings
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    paths: dict[str, list[Path]] = field(default_factory=dict)
    grouped_by: dict[str, dict[str, str]] = field(default_factory=dict)
    convergence: Convergence | None = None
    notes: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def summary(self) -> Summary:
        curves = self.convergence
        return {
            "sounds": {kind: len(paths) for kind, paths in self.paths.items()},
            "grouped_by": self.grouped_by,
            "chance": {kind: each.chance for kind, each in self.comparisons.items()},
            "scores": {kind: each.scores() for kind, each in self.comparisons.items()},
            "stable_length_s": curves and curves.stable_length_s,
            "stable_lengths_s": curves and curves.stable_lengths_s,
            "notes": self.notes,
            "failed": self.failed,
        }

    def sections(self) -> list[Section]:
        return report.sections(self.comparisons, self.convergence, self.summary())


def study_singers(
    source: PathLike,
    out: PathLike,
    settings: SingerSettings | None = None,
    *,
    overwrite: bool = False,
) -> SingerStudy:
    """Cluster and classify singers by texture, and write the report and its tables to `out`."""
    study = SingerStudy(settings or SingerSettings())
    if study.settings.vgg_weights is not None and not study.settings.vgg_weights.is_file():
        raise OscineError(f"There is no file of VGG19 weights {study.settings.vgg_weights}.")
    with result_folder(out, _ENTRIES, [Path(source)], overwrite) as folder:
        for kind, corpus, candidates in _kinds_of_sound(source, study.notes):
            _compare(study, kind, corpus, candidates)
        if is_segment_folder(source) and study.settings.convergence_bouts:
            study.convergence, failed = study_convergence(SegmentFolder(source), study.settings)
            study.failed += failed
        if study.settings.vgg_weights is None:
            study.notes.append(
                "The VGG19 baseline is left out: name its weights with --vgg-weights."
            )
        _write(study, folder, Path(source))
    return study


def _kinds_of_sound(source: PathLike, notes: list[str]) -> list[tuple[str, Corpus, list[int]]]:
    if not is_segment_folder(source):
        notes.append(
            "Each file is taken as one sound. For syllables, bouts and convergence, give the "
            "folder that `oscine analysis segment` writes."
        )
        corpus = read_corpus(source)
        return [("sounds", corpus, list(range(len(corpus))))]
    folder = SegmentFolder(source)
    syllables, clips = folder.corpus("syllables"), folder.corpus("clips")
    # The shortest syllable decides which modulation filters are defined for all.
    shortest_s = max(folder.median_syllable_s() / 2, SHORTEST_S + 0.001)
    long_enough = np.diff(folder.intervals_s("syllables")[1])[:, 0] >= shortest_s
    if not long_enough.all():
        notes.append(f"{np.sum(~long_enough)} syllables under {shortest_s:.3f} s are not used.")
    if missing := sorted(set(syllables.individuals) - set(clips.individuals)):
        notes.append(f"No bout of {', '.join(missing)} is long enough for a clip.")
    return [
        ("bouts", clips, list(range(len(clips)))),
        ("syllables", syllables, np.flatnonzero(long_enough).tolist()),
    ]


def _compare(study: SingerStudy, kind: str, corpus: Corpus, candidates: list[int]) -> None:
    settings, everyone = study.settings, corpus.individuals
    groups, study.grouped_by[kind] = choose_groups(corpus, settings.group_by)
    rows = draw(everyone, candidates, settings.per_singer, settings.seed)
    if len(rows) > clustering.MOST_SOUNDS:
        raise OscineError(
            f"{len(rows)} {kind} pass the limit of {clustering.MOST_SOUNDS}. Lower --per-singer."
        )
    measured = measure_rows(corpus, rows, settings)
    singers = [everyone[row] for row in measured.rows]
    if len(set(singers)) < 2:
        raise OscineError(f"{corpus.source} holds usable sounds of one singer, and two are needed.")
    own_groups = [groups[row] for row in measured.rows]
    folds = assign_folds(singers, own_groups, settings.folds, settings.seed)
    study.comparisons[kind] = compare_features(
        measured.entries, measured.baselines, np.array(singers), folds, settings
    )
    study.paths[kind] = [corpus.paths[row] for row in measured.rows]
    study.failed += measured.failed
    study.notes += channel_notes(study.paths[kind], settings.channel)
    if settings.clustering and len(singers) < clustering.FEWEST_SOUNDS:
        study.notes.append(f"{len(singers)} {kind} are too few for UMAP, and are not clustered.")


def _write(study: SingerStudy, folder: Path, source: Path) -> None:
    summary = study.summary()
    made_by = provenance(study.settings, [source], study.settings.seed)
    write_page(folder / "report.html", "Singer identity in texture", study.sections(), made_by)
    write_json(folder / "singers.json", {"version": VERSION, **summary, "provenance": made_by})
    measures = ["accuracy", "balanced_accuracy", "clusters", "ami"]
    scores = (
        [kind, feature, *(found[name] for name in measures)]
        for kind, by_feature in summary["scores"].items()
        for feature, found in by_feature.items()
    )
    write_rows(folder / "scores.csv", ["kind", "feature", *measures], scores)
    names = ["path", "kind", "individual", "fold", "feature", "predicted", "cluster", "x", "y"]
    write_rows(folder / "predictions.csv", names, _prediction_rows(study))
    if curves := study.convergence:
        means = dict(zip(curves.statistics, curves.mean.T.round(5), strict=True))
        write_table(folder / "convergence.csv", {"length_s": curves.lengths_s.round(3), **means})


def _prediction_rows(study: SingerStudy) -> Iterator[list[Any]]:
    for kind, found in study.comparisons.items():
        for row, path in enumerate(study.paths[kind]):
            sound = [path.absolute(), kind, found.singers[row], found.folds[row] + 1]
            for feature, predicted in found.predicted.items():
                mapped: list[Any] = [None] * 3
                if feature in found.layouts:
                    mapped = [found.clusters[feature][row], *found.layouts[feature][row]]
                yield [*sound, feature, predicted[row], *mapped]
