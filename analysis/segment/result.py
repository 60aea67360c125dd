"""What segmenting found: three corpora, their tables, and the folder that they are saved as.

| Entry | Contents |
|---|---|
| `report.html` | The page on which you check the cuts |
| `syllables.csv`, `syllables/` | Each syllable, from onset to offset |
| `bouts.csv`, `bouts/` | Each bout, from its first onset to its last offset |
| `clips.csv`, `clips/` | Stretches of exactly `clip_s` seconds, each within one bout |
| `left_out.csv` | Each sound that is no syllable, and why |
| `recordings.csv` | Each recording's counts, certainty, band and threshold |
| `annotations/` | The cuts as files for Raven, Audacity and Praat |
| `segments.json` | The totals, failed files, settings and inputs |

A sound is left out as `short` if it is shorter than a syllable, as a click is. It is `stray` if it
stands alone or in a pair beside song, and `faint` if it is far softer than the song. It is
`other_band` if it lies above or below the band that was cut. A file of steady noise has no
syllables, which is no error.

Chen (2022) cut song at the valleys of its envelope. Oscine finds syllables by a threshold and cuts
clips between them, so that one step gives syllables, bouts and clips.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.corpus import Corpus
from analysis.per_clip import channel_notes
from analysis.segment.annotations.writing import corrected_files
from analysis.segment.detect import REASONS
from analysis.segment.editing import total_s
from analysis.segment.figures import draw_lengths, excerpt_of
from analysis.segment.recording import Recording, own_columns
from analysis.segment.report import TERMS, cuts_plot, least_certain_first, sections
from analysis.segment.scale import Scale, first_scale
from analysis.segment.settings import SegmentSettings
from analysis.segment.writing import (
    annotation_stems_of,
    write_all_annotations,
    write_sounds,
    write_tables,
)
from analysis.segmented import ANNOTATIONS, KINDS, RECORD, VERSION, VERSION_WITH_MARGINS, Segmented
from oscine.errors import OscineError, did_you_mean, refuse_if_all_failed
from oscine.files import PathLike, provenance
from oscine.files.outputs import refuse_output_inside
from oscine.parallel import parallel_outcomes
from oscine.parallel.cache import fingerprint
from oscine.results import Plot, Result, Rows, report
from oscine.results.result import PAGE

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEAST_FIRM_SHARE, _FEWEST_DOUBTED = 2 / 3, 3
_NOTED_SHARE_OF_TIME, _NOTED_SHARE_OF_SOUNDS = 0.15, 1 / 3


class Segments(Result, Segmented):
    """The syllables, bouts and clips of some recordings, as `find_segments` gives them.

    Every analysis takes it as it takes the saved folder. The sounds stay in their recordings
    until `save` cuts them out, so in `table()` each `path` is that of the recording.

    Attributes
    ----------
    syllables, bouts, clips : Corpus
        Each has the recordings' columns, `recording`, `bout`, and `onset_s` and `offset_s` in the
        recording. Syllables also have a `label`, and the other columns of their annotations.
    recordings : Corpus
        The recordings that could be segmented.

    Examples
    --------
    >>> from analysis import Clip
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=2)
    >>> segments = find_segments(Clip.from_samples(song.samples, song.rate))
    >>> segments.table("bouts")["bout"].tolist()
    ['1', '2']
    >>> segments.syllables[0].read().rate
    32000
    """

    TITLE = "Segments"
    FILES = (
        *KINDS,
        *(f"{kind}.csv" for kind in KINDS),
        "recordings.csv",
        "left_out.csv",
        ANNOTATIONS,
        PAGE,
        RECORD,
    )
    TERMS = TERMS
    VERSION = VERSION

    settings: SegmentSettings
    recordings: Corpus
    found: list[Recording]
    annotations: PathLike | None = None
    tier: str | None = None

    def __post_init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}
        self.notes, counts = [*channel_notes(self.recordings), *self._scale_notes()], self._counts()
        if points := sum({each.marks.file: each.marks.points for each in self.found}.values()):
            self.notes.append(
                f"{points} mark(s) of a single moment are no syllables, and were passed over."
            )
        if songless := [each.clip.name for each in self.found if not each.marks.labels]:
            self.notes.append(
                f"Found no syllable in {len(songless)} recording(s), such as {songless[0]}."
                + " If they hold faint sounds, set `threshold_db`, or give `annotations`."
                * (not self.annotations)
            )
        if any(counts["bouts"]) and not any(counts["clips"]):
            self.notes.append(
                f"No bout holds a clip of {self.settings.clip_s:g} s. Try a shorter `clip_s`."
            )

    @property
    def syllables(self) -> Corpus:
        return self.corpus("syllables")

    @property
    def bouts(self) -> Corpus:
        return self.corpus("bouts")

    @property
    def clips(self) -> Corpus:
        return self.corpus("clips")

    def corpus(self, kind: str) -> Corpus:
        """The "syllables", the "bouts" or the "clips"."""
        if kind not in self._corpora:
            own = own_columns(self.recordings, self.found, kind)
            intervals_s = [each.intervals_s[kind] for each in self.found]
            self._corpora[kind] = pieces = self.recordings.stretches(intervals_s, **own)
            if kind == "syllables" and self.settings.margin_s:
                pieces.clips = [clip for each in self.found for clip in each.syllables_in_margins()]
        return self._corpora[kind]

    def plot_recording(self, name: str, start_s: float | None = None, axes: Any = None) -> "Figure":
        """Draw a few seconds of one recording's spectrogram, with its cuts.

        Parameters
        ----------
        name
            One of `recordings.names`.
        start_s
            Where to start. By default, where most cuts are in doubt.
        axes
            A matplotlib `Axes` to draw on. By default a new figure is made.
        """
        if name not in (names := self.recordings.names):
            raise OscineError(f"There is no recording '{name}'.{did_you_mean(name, names)}")
        recording = self.found[names.index(name)]
        return cuts_plot(recording, name, excerpt_of(recording, start_s)).figure(axes)

    def summary(self) -> dict[str, Any]:
        lengths_s = np.concatenate([np.diff(each.intervals_s["syllables"]) for each in self.found])
        return {
            "recordings": len(self.found),
            **{name: sum(counts) for name, counts in self._counts().items()},
            "left_out": self._left_out_counts(),
            "scales": [
                {**scale._asdict(), "recordings": n} for scale, n in self._scales().most_common()
            ],
            "median_syllable_s": float(np.median(lengths_s)) if lengths_s.size else None,
            **super().summary(),
        }

    @cached_property
    def provenance(self) -> dict[str, Any]:
        chosen = {**dict(self.settings), "annotations": self.annotations, "tier": self.tier}
        return provenance(chosen, filter(None, [*self.recordings.inputs, self.annotations]))

    def _counts(self) -> dict[str, list[int]]:
        counts = {kind: [len(each.intervals_s[kind]) for each in self.found] for kind in KINDS}
        return counts | {"strays": [len(each.left_out_s["stray"]) for each in self.found]}

    def _left_out_counts(self) -> dict[str, int]:
        return {why: sum(len(each.left_out_s[why]) for each in self.found) for why in REASONS}

    def _scales(self) -> Counter[Scale]:
        return Counter(each.detection.scale for each in self.found if each.detection)

    def _scale_notes(self) -> Iterator[str]:
        first = first_scale(self.settings, rate=48_000)
        if own := Counter({scale: n for scale, n in self._scales().items() if scale != first}):
            ((scale, count),) = own.most_common(1)
            others = " recordings.csv gives the others." if len(own) > 1 else ""
            yield (
                f"{own.total()} recording(s) needed a band or times of their own, and {count} were "
                f"cut from {scale}.{others} To choose, give `low_hz`, `high_hz`, `min_gap_s` or "
                "`min_syllable_s`."
            )
        if doubted := [each.clip.name for each in self.found if _is_in_doubt(each)]:
            yield (
                f"In {len(doubted)} recording(s), such as {doubted[0]}, over a third of the cuts "
                "depend on the threshold, as they do in wind, echo or noise, and many may be "
                "wrong. Check them in the report. Give the calls' band as `low_hz` and `high_hz`, "
                "or correct the cuts and give them as `annotations`."
            )
        kept_s = np.concatenate([each.intervals_s["syllables"] for each in self.found])
        for why, remedy in REASONS.items():
            lost_s = np.concatenate([each.left_out_s[why] for each in self.found])
            is_long = total_s(lost_s) > _NOTED_SHARE_OF_TIME * total_s(kept_s)
            if is_long or len(lost_s) > _NOTED_SHARE_OF_SOUNDS * len(kept_s):
                yield (
                    f"Beside {len(kept_s)} syllables, {len(lost_s)} sounds were left out as "
                    f"'{why}'. If the report shows that you want them, set {remedy}."
                )

    def _text(self) -> str:
        counts, lost = (
            {name: sum(each) for name, each in self._counts().items()},
            self._left_out_counts(),
        )
        text = "{} recordings gave {syllables} syllables, {bouts} bouts and {clips} clips."
        left_out = (
            "\n{} other sounds were left out: {short} too short, {stray} stray outside bouts, "
            "{faint} too faint and {other_band} in another band."
        ).format(sum(lost.values()), **lost)
        return text.format(len(self.found), **counts) + ("" if self.annotations else left_out)

    def _tables(self) -> dict[str, Any]:
        pieces = {kind: lambda kind=kind: self.corpus(kind).to_dataframe() for kind in KINDS}
        return {**pieces, "recordings": self._recordings_table, "left_out": self._left_out_table}

    def _recordings_table(self) -> dict[str, list[Any]]:
        found = [each.detection for each in self.found]
        return {
            "recording": self.recordings.names,
            **self._counts(),
            "threshold_db": [round(each.threshold_db, 1) if each else np.nan for each in found],
            "left_out": [sum(map(len, each.left_out_s.values())) for each in self.found],
            "certainty": [round(each.certainty, 3) if each else np.nan for each in found],
            **{
                n: [getattr(each.scale, n) if each else np.nan for each in found]
                for n in Scale._fields
            },
            "channel": [clip.channel for clip in self.recordings],
        }

    def _left_out_table(self) -> Rows:
        rows = (
            [name, each.clip.channel, *span_s, why]
            for name, each in zip(self.recordings.file_names, self.found, strict=True)
            for why, spans_s in each.left_out_s.items()
            for span_s in (spans_s + each.clip.onset_s).round(6).tolist()
        )
        return Rows(["recording", "channel", "onset_s", "offset_s", "reason"], rows)

    def _plots(self) -> dict[str, Plot]:
        rows = least_certain_first(self.found)
        first = self.found[max(rows, key=lambda row: bool(self.found[row].marks.labels))]
        caption = "The lengths of the syllables and of the gaps between them."
        return {
            "syllables": cuts_plot(first, "The least certain recording, with its cuts."),
            "lengths": Plot(
                partial(draw_lengths, recordings=self.found), caption, (9.0, 2.6), (1, 2)
            ),
        }

    def _sections(self) -> Iterable[report.Section]:
        table, stems = self._recordings_table(), annotation_stems_of(self.found)
        return sections(self._text(), self._plots()["lengths"], self.found, table, stems)

    def _write_files(self, folder: Path) -> None:
        work = partial(write_sounds, folder=folder)
        cut = list(
            parallel_outcomes(work, self.found, description="Cutting", cached=False, local=True)
        )
        # An annotated recording is first decoded here, so it may still prove to be damaged.
        if failed := [str(each) for each in cut if isinstance(each, OscineError)]:
            refuse_if_all_failed([*self.failed, *failed], len(self.failed) + len(cut))
            rows = [row for row, each in enumerate(cut) if not isinstance(each, OscineError)]
            self.recordings, self.found = self.recordings[rows], [self.found[row] for row in rows]
            self.failed += failed
            self.__post_init__()
        write_tables(folder, self.recordings, self.found)
        write_all_annotations(folder, self.found)

    def _write_page(self, folder: Path, entries: Sequence[str]) -> None:
        if self.settings.report:
            super()._write_page(folder, entries)

    def _record(self) -> dict[str, Any]:
        version = VERSION_WITH_MARGINS if self.settings.margin_s else VERSION
        return {"version": version, **super()._record()}

    def _closing_line(self, saved: Path | None) -> str:
        return (
            super()._closing_line(saved) if self.settings.report or not saved else f"Wrote {saved}"
        )

    def _job(self) -> str:
        return fingerprint(write_sounds, self.found)

    @classmethod
    def _refuse_place(cls, out: Path, inputs: Sequence[PathLike]) -> None:
        for source in inputs:
            refuse_output_inside(Path(source), out)
        if corrected := corrected_files(out):
            raise OscineError(
                f"{out} holds {len(corrected)} corrected annotation(s), such as {min(corrected)}, "
                "which even `overwrite` does not replace. Choose another `out`, and give this "
                "folder as `annotations` to use them."
            )


def _is_in_doubt(recording: Recording) -> bool:
    is_firm = recording.detection.is_firm if recording.detection else np.empty(0, bool)
    return bool((~is_firm).sum() >= _FEWEST_DOUBTED and is_firm.mean() < _LEAST_FIRM_SHARE)
