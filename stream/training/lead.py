"""Finding the lead: how far ahead of the newest spikes the decoded frame should lie.

Premotor units fire before the sound, so their decoder can predict it. Auditory units fire after it,
so theirs must wait for them, and its lead is negative. Clocks that differ move the lead too.

At every second lead, a quick linear decoder is fitted to a short window of spikes and scored on
stretches of song that it has not seen. The greatest lead that is nearly as good as the best is
taken: that is the least delay live, and a network learns best from spikes that it has only just
seen. But the usual lead is kept if the gain over it is small or could be chance, or if it lies
close by and is about as good, since waiting a little longer always helps a little.

Where the spikes say little, the curve has a broad top with ripples, which would move its edge by
chance, and each further spike is worth waiting for. The middle of that top is then taken.

The lead counts from the end of a bin to the centre of its frame. The thesis predicts the frame
of the newest bin, which is `--lead-bins 0`. Whatever the lead, the sound from `decode` lines up
with the recording.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.model import ModelSettings
from stream.settings import DEFAULT_LEAD_BINS, MAX_LEAD_BINS
from stream.spans import Mask, mask_of, runs_of
from stream.stages.mel import Frames
from stream.stages.vocoder import delay_samples
from stream.training.fitting.least_squares import Sums, held_out_errors
from stream.training.recipe import WEAK_BELOW
from stream.training.session import Session

LEADS_BINS = np.arange(1 - MAX_LEAD_BINS, MAX_LEAD_BINS, 2)
# Shares of the variance that the best lead explains.
NEARLY_BEST, ON_THE_PEAK, ABOUT_AS_GOOD = 0.97, 0.95, 0.85
SPARE_BINS = 2  # A network still gains from a little more than a linear decoder can use.
CLOSE_BY_BINS = 10
LEAST_GAIN = 0.02  # Of the song's variance.
STANDARD_ERRORS = 3  # Over the folds. It is high because the best of many leads is tested.

_USUAL = LEADS_BINS.tolist().index(DEFAULT_LEAD_BINS)
_MEMORY_BINS = 25  # The window that stands in for a network that carries its state on.
_PIECES = 5  # A window's counts are summed in this many pieces.
_UNIT_COMPONENTS, _BAND_COMPONENTS = 24, 12
_FOLDS = 5
_MOST_FRAMES = 6000
_PENALTIES = np.logspace(-3, 2, 8)


class LeadCurve(NamedTuple):
    """The linear decoder's mean squared `errors`, (leads, folds), and the song's `variance`."""

    errors: NDArray[np.float64]
    variance: float

    @property
    def rmse(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(self.errors.mean(axis=1)))

    @property
    def explained(self) -> NDArray[np.float64]:
        return np.asarray(1 - self.errors.mean(axis=1) / max(self.variance, 1e-12))

    @property
    def lead_bins(self) -> int:
        """The lead to use."""
        explained = self.explained
        best = int(np.argmax(explained))
        gains = self.errors[_USUAL] - self.errors[best]
        could_be_chance = gains.mean() <= STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
        if could_be_chance or explained[best] - max(explained[_USUAL], 0) < LEAST_GAIN:
            return DEFAULT_LEAD_BINS
        found = int(max(LEADS_BINS[self._peak(NEARLY_BEST)[-1]] - SPARE_BINS, LEADS_BINS[0]))
        is_close = abs(found - DEFAULT_LEAD_BINS) <= CLOSE_BY_BINS
        is_as_good = explained[_USUAL] >= ABOUT_AS_GOOD * explained[best]
        if is_close and is_as_good:
            return DEFAULT_LEAD_BINS
        middle = int(LEADS_BINS[int(self._peak(ON_THE_PEAK).mean())])
        return min(found, middle) if explained[best] < WEAK_BELOW else found

    def _peak(self, share: float) -> NDArray[np.int64]:
        """Only the highest counts: song repeats itself, so there may be another a syllable away."""
        explained = self.explained
        runs = runs_of(explained >= share * explained.max())
        start, stop = runs[np.searchsorted(runs[:, 1], explained.argmax(), side="right")]
        return np.arange(start, stop)

    def summary(self) -> dict[str, float]:
        """The share of the variance that the linear decoder explains, at two of the leads."""
        found = LEADS_BINS.tolist().index(self.lead_bins)
        at = {"explained_at_lead": found, "explained_at_usual_lead": _USUAL}
        return {name: float(self.explained[place]) for name, place in at.items()}


def error_against_lead(session: Session, rows: Mask, window_bins: int | None) -> LeadCurve:
    """From the song of `rows` alone, for a decoder that sees `window_bins`, or has a memory."""
    song = np.flatnonzero(mask_of(session.song_spans, len(rows)) & rows)
    if len(song) < 2 * _FOLDS:
        return LeadCurve(np.ones((len(LEADS_BINS), _FOLDS)), 1)  # Too little to tell anything.
    song = song[:: -(-len(song) // _MOST_FRAMES)]
    frames = session.mel_from(rows).from_power(session.power[song])
    frames -= frames.mean(axis=0)
    targets = frames @ _principal_axes(frames, _BAND_COMPONENTS)
    sums = _running_sums(session.counts, rows)
    edges = np.linspace(0, window_bins or _MEMORY_BINS, _PIECES + 1).round().astype(int)
    folds = np.array_split(np.arange(len(song)), _FOLDS)
    errors = []
    for lead_bins in LEADS_BINS:
        ends = song + 1 + session.settings.lead_bins - lead_bins
        totals = sums.take(ends[:, None] - edges, axis=0, mode="clip")
        features = np.diff(totals, axis=1).reshape(len(song), -1).astype(np.float32)
        held = [Sums.of(features[fold], targets[fold]) for fold in folds]
        whole = reduce(Sums.plus, held)
        by_fold = np.array([held_out_errors(whole, fold, _PENALTIES) for fold in held])
        errors.append(by_fold[:, by_fold.sum(axis=0).argmin()])
    squares = np.array([np.sum(frames[fold] ** 2, dtype=float) for fold in folds])
    each_fold = np.maximum(squares + errors, 0) / (frames.size / _FOLDS)
    return LeadCurve(each_fold, float(squares.sum()) / frames.size)


def _running_sums(counts: Frames, rows: Mask) -> NDArray[np.float64]:
    """Of the mixtures of units that vary most beyond the chance of their own spikes."""
    known = counts[rows]
    mean, size = known.mean(axis=0), _MEMORY_BINS // _PIECES
    chance = np.sqrt(size * np.maximum(mean, max(mean.mean() / 10, 1e-9)))
    pooled = (np.add.reduceat(known, np.arange(0, len(known), size)) - size * mean) / chance
    axes = _principal_axes(pooled, _UNIT_COMPONENTS) / chance[:, None]
    sums = np.zeros((len(counts) + 1, axes.shape[1]))
    np.cumsum(counts @ axes - mean @ axes, axis=0, dtype=float, out=sums[1:])
    return sums


def _principal_axes(centred: Frames, count: int) -> Frames:
    return np.asarray(np.linalg.eigh(centred.T @ centred).eigenvectors[:, -count:])


def lead_in_words(settings: ModelSettings) -> str:
    """What a model's lead is, and what it means live."""
    lead_ms = 1e3 * settings.lead_s
    delay_ms = 1e3 * delay_samples(settings.mel) / settings.mel.rate - lead_ms
    rig = "the delay of the acquisition and the sound card"
    if lead_ms < 0:
        meaning = f"each moment is decoded from spikes up to {-lead_ms:.1f} ms after it"
    else:
        meaning = f"it predicts {lead_ms:.1f} ms ahead of the newest spike"
    if delay_ms > 0:
        live = f"the sound will lag the song by {delay_ms:.0f} ms, plus {rig}"
    else:
        live = f"that covers the vocoder's delay, and {-delay_ms:z.0f} ms of {rig}"
    return f"The lead is {settings.lead_bins} bins: {meaning}. Live, {live}."
