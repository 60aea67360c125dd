"""A user's own features, put through a study's folds and controls beside Oscine's.

Oscine cannot run the user's model, so the disguise takes two runs. The first writes the sounds in
disguise, and the second is given their features. Until then their finding cannot be "yes".
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.corpus import Corpus
from analysis.recognition.design import Names
from analysis.recognition.embeddings import Embeddings, Singles, read_embeddings
from analysis.recognition.evidence import DISGUISED, RECORDED, Evidence
from analysis.recognition.matching import features_of, rows_by_file
from analysis.recognition.settings import OwnFeatureSettings
from oscine.audio import Sound, write_sound
from oscine.errors import OscineError
from oscine.results import Finding
from oscine.results.report import Section, paragraph, table

OWN = "your features"
FOLDER = "disguised"


class OwnRows(NamedTuple):
    """As (clip, feature), with the name of each clip's file in disguise."""

    recorded: Singles
    disguised: Singles | None
    files: Names

    def select(self, rows: Any) -> "OwnRows":
        disguised = None if self.disguised is None else self.disguised[rows]
        return OwnRows(self.recorded[rows], disguised, self.files[rows])


class OwnFeatures(NamedTuple):
    """What the user gave, before it is matched to clips."""

    recorded: Embeddings
    disguised: Embeddings | None

    @classmethod
    def read(cls, settings: OwnFeatureSettings, given: Any, corpus: Corpus) -> "OwnFeatures | None":
        """From the settings, or as `given` in memory. None if there are none."""
        source, second = settings.features if given is None else given, settings.disguised_features
        if given is not None and settings.features:
            raise OscineError("Give `features` in the settings or beside them, not both.")
        if source is None:
            if second:
                raise OscineError("`disguised_features` need the `features` as recorded too.")
            return None
        recorded = read_embeddings(source, corpus.columns)
        disguised = read_embeddings(second, corpus.columns) if second else None
        if disguised and not disguised.paths:
            raise OscineError(f"{second} has no paths. Save them too, in a table or a .npz file.")
        if disguised and disguised.values.shape[1] != recorded.values.shape[1]:
            raise OscineError(f"{second} has other features than `features`. Use the same model.")
        return cls(recorded, disguised)

    def describes(self, corpus: Corpus) -> bool:
        """Whether the features are of any of these sounds."""
        return bool(rows_by_file(self.recorded, corpus))

    def of(self, corpus: Corpus, rows: Sequence[int], units: ArrayLike) -> OwnRows:
        """For these `rows` of the corpus. Those with the same unit are held out together."""
        recorded = features_of(self.recorded, corpus, rows, units)
        digests = (hashlib.sha256(corpus.names[row].encode()).hexdigest() for row in rows)
        files = [f"{digest[:16]}.wav" for digest in digests]
        disguised = None
        if self.disguised:
            written = Corpus(Path(FOLDER), [Path(FOLDER, name) for name in files], files, {})
            disguised = features_of(self.disguised, written, range(len(files)), units)
        return OwnRows(recorded, disguised, np.array(files))


@dataclass(frozen=True, eq=False)
class OwnResult:
    """The names `predicted` from the user's features, and their `evidence`."""

    predicted: Names
    evidence: Evidence
    files: Names
    in_disguise: Callable[[], Iterable[Sound]]

    @property
    def finding(self) -> Finding:
        return self.evidence.finding("features")

    def summary(self) -> dict[str, Any]:
        return {"finding": asdict(self.finding), "controls": self.evidence.rows()}

    def control_rows(self) -> list[dict[str, Any]]:
        """Those that differ from Oscine's own."""
        rows = (row for row in self.evidence.rows() if row["test"] in (RECORDED, DISGUISED))
        return [row | {"test": f"{OWN} {row['test']}"} for row in rows]

    def section(self, ours: Evidence, title: str = "Your features") -> Section:
        theirs = self.evidence.accuracies
        columns = {
            "Named": list(ours.accuracies),
            "Oscine's features": [each.cell for each in ours.accuracies.values()],
            "Your features": [
                theirs[n].cell if n in theirs else "not run" for n in ours.accuracies
            ],
        }
        about = "Your features went through the same folds, classifier and controls as Oscine's."
        caption = f"Balanced accuracy, with its 95% interval. Chance is {ours.design.chance:.0%}."
        return Section(title, [paragraph(about), self.finding.html(), table(columns, caption)])

    def write_disguised(self, folder: Path) -> None:
        """Unless their features were given."""
        if DISGUISED not in self.evidence.accuracies:
            for name, (samples, rate, *_) in zip(self.files, self.in_disguise(), strict=True):
                write_sound(folder / FOLDER / name, 0.5 * samples / np.abs(samples).max(), rate)
