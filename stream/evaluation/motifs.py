"""Finding every rendition of a motif from one marked example.

Renditions are found by time warping against the example, and then again against the mean of its ten
best matches. Each quarter of a rendition must correlate with that template by `--match`, which
rejects motifs that were broken off early.
"""

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from stream.evaluation.scores import correlations
from stream.evaluation.settings import DEFAULT_MATCH
from stream.evaluation.warping import Indices, Paths, squared_distances
from stream.stages.mel import Frames
from stream.training.session import Session

MIN_EXAMPLE_S, MAX_EXAMPLE_S = 0.1, 5.0
_PARTS = 4
_BEND_COST = 0.25  # As a share of the mean frame's energy.
_BEST_FOR_TEMPLATE = 10


def find_motifs(
    frames: Frames, example: tuple[int, int], match: float = DEFAULT_MATCH
) -> NDArray[np.int64]:
    """Rows of (start, stop) where `frames` repeats the frames of `example`, at any close tempo.

    Every quarter of a rendition must correlate with the template's by `match`, so that a motif
    broken off early is not one. The template is the mean of the example's best matches.
    """
    paths, scores = _candidates(frames, frames[slice(*example)])
    best = np.argsort(-scores)[: min(_BEST_FOR_TEMPLATE, max(int((scores >= match).sum()), 1))]
    paths, scores = _candidates(frames, frames[paths[best]].mean(axis=0))
    found = paths[scores >= match]
    spans = np.column_stack([found[:, 0], found[:, -1] + 1]).astype(np.int64)
    return spans[np.argsort(spans[:, 0])]


def mark_motifs_like(
    session: Session, example_s: tuple[float, float], match: float = DEFAULT_MATCH
) -> Session:
    """The session with the motifs that resemble the stretch `example_s` of its song file."""
    numbers = np.rint(session.song.clock.to_neural(np.array(example_s)) / session.settings.bin_s)
    start, stop = np.searchsorted(session.frame_numbers, numbers).tolist()
    if not MIN_EXAMPLE_S <= example_s[1] - example_s[0] <= MAX_EXAMPLE_S:
        raise OscineError(
            f"The example must be the start and the end of one motif, in seconds, "
            f"{MIN_EXAMPLE_S} to {MAX_EXAMPLE_S} s apart."
        )
    if stop - start != numbers[1] - numbers[0] or not session.sounding[start:stop].any():
        raise OscineError(
            f"There is no usable song from {example_s[0]:g} to {example_s[1]:g} s. "
            "Mark a motif that lies outside playback, in seconds of the song file."
        )
    frames = session.mel_from(np.ones(len(session.power), bool)).from_power(session.power)
    spans = find_motifs(frames, (start, stop), match)
    whole = np.diff(session.frame_spans(spans)) == np.diff(spans)
    if not whole.any():
        raise OscineError("Nothing matches the example. Mark a whole motif, or lower `match`.")
    return session.with_motifs(spans[whole[:, 0]])


def _candidates(frames: Frames, template: Frames) -> tuple[Indices, NDArray[np.float64]]:
    """Warped matches that do not overlap, the closest first, and the worst part's score of each."""
    # Without a cost for bending, a path hurries through any syllable that is sung a little off.
    bend_cost = _BEND_COST * float(np.sum(template**2)) / len(template)
    paths = Paths.through(squared_distances(template, frames), True, bend_cost)
    totals = paths.totals
    dips = np.flatnonzero(
        (totals <= np.append(np.inf, totals[:-1])) & (totals < np.append(totals[1:], np.inf))
    )
    # Silence is this far from the template. What is not much closer is not worth a look.
    dips = dips[totals[dips] < 0.7 * np.sum(template**2)]
    taken, found = np.zeros(len(frames), bool), []
    slack = len(template) // 20  # Renditions back to back may share a frame or two.
    for end in dips[np.argsort(totals[dips])]:
        if not taken[end - slack - len(template) // 3 : end - slack].any():
            path = paths.ending_at(int(end))
            if not taken[path[0] + slack : end - slack].any():
                taken[path[0] : end + 1] = True
                found.append(path)
    matches = np.array(found, np.intp).reshape(-1, len(template))
    # Parts hold equal amounts of sound, so that none is a silent gap.
    sound = np.cumsum(template.sum(axis=1))
    cuts = np.searchsorted(sound, sound[-1] * np.arange(1, _PARTS) / _PARTS)
    scores = [
        correlations(
            frames[matches[:, part]].reshape(len(matches), template[part].size),
            template[part].reshape(1, -1),
        )
        for part in np.split(np.arange(len(template)), cuts)
    ]
    return matches, np.nan_to_num(np.min(scores, axis=0))
