"""Whether a distance finds syllable types: is the nearest syllable of the same type?

Neighbours are sought among the bird's other recordings. Pixel error aligns syllables at their
onsets. The untrained network is the model's own, or the compact one beside the model of hearing.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Corpus, Sounds
from analysis.groups import recordings_of
from analysis.perceptual.apd.controls import (
    MODEL,
    PIXEL_MSE,
    UNTRAINED,
    contenders,
    describe,
    design_of,
    labels_of,
    origin,
)
from analysis.perceptual.apd.distance import Model, Vectors
from analysis.perceptual.clips import individuals_of, read_clips
from analysis.perceptual.evidence import Contest, Estimate
from analysis.perceptual.result import RECORD, PerceptualResult, Records, table_text
from analysis.perceptual.settings import MAX_SYLLABLES
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.results import Finding


class Neighbours(PerceptualResult):
    """How well each method finds syllable types, from `study_neighbours`.

    The `finding` says whether the model beats both pixel error and an untrained network.

    Attributes
    ----------
    syllables : Corpus
        Those that could be read.
    hits : dict of str to array, shape (syllables,)
        For each method, whether a syllable's nearest neighbour has its label.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> study_neighbours(songs.with_columns(label="a"), APD.untrained()).table().shape
    (3, 6)
    """

    FILES = ("scores.csv", RECORD)

    syllables: Corpus
    hits: dict[str, NDArray[np.bool_]]

    @cached_property
    def rows(self) -> Records:
        """The table "scores": each bird's `accuracy` by each method, with its 95% interval."""
        birds, scores = np.array(individuals_of(self.syllables)), []
        for bird in dict.fromkeys(birds.tolist()):
            design = design_of(self.syllables[own := np.flatnonzero(birds == bird)])
            scores += [
                {"individual": bird, "method": name, "syllables": len(own)}
                | design.share(hits[own]).cells("accuracy")
                for name, hits in self.hits.items()
            ]
        return scores

    @cached_property
    def finding(self) -> Finding:
        """Whether the model finds syllable types better than its controls."""
        design = design_of(self.syllables)
        misses = {name: (~hits).astype(np.float64) for name, hits in self.hits.items()}
        controls = {"an untrained network": misses[UNTRAINED], "pixel error": misses[PIXEL_MSE]}
        contest = Contest.of(design, misses[MODEL], controls)
        how = {"yes": "better", "no": "no better", "undecided": "not clearly better"}[
            contest.answer
        ]
        text = (
            f"The distance is {how} than {contest.control} at finding syllable types: the nearest "
            f"syllable has the same label in {design.share(self.hits[MODEL]).text('.1%')}, against "
            f"{1 - controls[contest.control].mean():.1%}."
        )
        if controls[contest.control].any():
            text += f" It errs {contest.ratio.text('.2f', ' times as often')}."
        if contest.answer == "undecided":
            text += " More recordings, of more birds, would settle it."
        return Finding(contest.answer, text)

    def summary(self) -> dict[str, Any]:
        return {"scores": self.rows, **self._record()}

    def _text(self) -> str:
        def shown(row: dict[str, Any]) -> dict[str, Any]:
            accuracy = Estimate(row["accuracy"], row["accuracy_low"], row["accuracy_high"])
            return row | {"accuracy": accuracy.brief(".1%")}

        return table_text(
            [*map(shown, self.rows)], ["individual", "method", "syllables", "accuracy"]
        )

    def _tables(self) -> dict[str, Any]:
        return {"scores": lambda: self.rows}


def nearest_hits(distances: Vectors, labels: NDArray[Any], recordings: NDArray[Any]) -> Any:
    """Whether each one's nearest in another recording has its label. It spoils `distances`."""
    distances[recordings[:, None] == recordings] = np.inf
    return labels[distances.argmin(axis=1)] == labels


def study_neighbours(
    syllables: Sounds,
    model: Model = None,
    *,
    compare: Sequence[PathLike] = (),
    imagenet: PathLike | None = None,
    channel: int = 0,
) -> Neighbours:
    """For each bird, find how often a syllable's nearest in another recording is of its type.

    Parameters
    ----------
    syllables
        Anything that `read_corpus` takes, with a `label` for each. Up to 5,000 of one bird.
    model, compare, imagenet, channel
        As for `study_shifts`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> study_neighbours(songs.with_columns(label=list("abc")), APD.untrained()).hits["APD"]
    array([False, False, False])
    """
    panel, corpus = contenders(model, compare, imagenet), read_clips(syllables, channel)
    labels, birds = np.array(labels_of(corpus)), np.array(individuals_of(corpus))
    for row in np.flatnonzero(labels == "")[:1]:
        raise OscineError(f"{corpus[row].name} has no label. Give a table with a `label` for each.")
    recordings = np.unique(recordings_of(corpus), return_inverse=True)[1]
    rows_of = {bird: np.flatnonzero(birds == bird) for bird in dict.fromkeys(birds.tolist())}
    for bird, rows in rows_of.items():
        if len(rows) > MAX_SYLLABLES:
            raise OscineError(
                f"{bird} has {len(rows)} syllables, over the limit of {MAX_SYLLABLES}. Give fewer."
            )
        _refuse_one_recording(bird, recordings[rows])
    kept, hits, failed = [], defaultdict(list), []
    for bird, listed in rows_of.items():
        described = describe(panel, corpus[listed])
        rows = listed[described.rows]
        failed += described.failed
        _refuse_one_recording(bird, recordings[rows], *described.failed)
        kept += rows.tolist()
        for name in (*panel, PIXEL_MSE):
            hits[name].append(
                nearest_hits(described.distances(name), labels[rows], recordings[rows])
            )
    return Neighbours(
        syllables=corpus[kept],
        hits={name: np.concatenate(parts) for name, parts in hits.items()},
        failed=failed,
        **origin(corpus, [model, *compare, imagenet], channel),
    )


def score_neighbours(syllables: Sounds, model: Model = None, **options: Any) -> dict[str, Any]:
    """The summary of `study_neighbours`.

    Parameters
    ----------
    syllables, model, **options
        As for `study_neighbours`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = Corpus.from_arrays([Singer(seed).motif() for seed in range(3)], 32_000)
    >>> score_neighbours(songs.with_columns(label="a"), APD.untrained())["scores"][0]["accuracy"]
    1.0
    """
    return study_neighbours(syllables, model, **options)._saved_summary(None, False)


def _refuse_one_recording(bird: str, recordings: Any, *failed: str) -> None:
    if not np.ptp(recordings):
        problem = f"Neighbours are sought in other recordings, and {bird or 'the bird'} has one."
        raise OscineError("\n".join([problem, *failed]))
