"""Trials are put on an acquisition system's clock by the TTL pulses that it recorded.

Pulses are paired with trials by the numbers that they spell. That needs `time_s` and `fall_s` for
each pulse, or `time_s` and `state` for each edge, with 1 for a rise and 0 or -1 for a fall. With
rises alone, they are paired by their intervals. That takes about ten sounds, and cannot work if
they are evenly spaced.

A line is then fitted to each stretch in which neither clock jumped, which allows for a drift of up
to 300 parts in a million. A restart of the box, or a change in the drift, begins a new stretch. A
new table, or times that go back, begin a new recording.

| New column | Meaning |
|---|---|
| `acquisition_start_s` | The trial's start, by the fit |
| `acquisition_onset_s`, `acquisition_offset_s` | Its sound's onset and end, by the fit |
| `acquisition_recording` | Which recording those times belong to, from 1 |
| `acquisition_pulse_s` | The trial's own pulse as recorded, or NaN if it was missed |
| `acquisition_error_s` | The standard deviation of the stretch's pulses about the fit |
| `acquisition_rate` | Seconds of the acquisition system in one second of the box |

Pecks gain `acquisition_s`. A trial outside every stretch has NaN and recording 0, because nothing
shows on which side of a jump it lies. The error says how well the two clocks agree. It leaves out
any delay between the pulse and the sound, which only a recording of the sound can show.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.files import PathLike
from rig.deposit.pulses import Recording, read_recordings
from rig.records.reading import Columns

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

# Two intervals are the same if they differ by no more than jitter and drift can explain.
JITTER_S, MAX_DRIFT = 0.01, 3e-4
FEWEST_PULSES = 3
# A rhythm is so many intervals. It counts if the pulses around it fall on sounds too, by so much
# more than chance (a natural logarithm of odds), where a share of true pulses is expected to.
_INTERVALS, _AROUND, _BEYOND_CHANCE, _HIT_SHARE = 3, 20, 12, 0.6
_MOST_RHYTHMS = 300
# A stretch is halved if that removes so many times the remaining variance, and is worth having.
_WORTH_A_SPLIT, _NEGLIGIBLE_S = 40, 5e-5
_TRIALS_BEYOND = 10

DESCRIPTIONS = {
    "acquisition_recording": "Which run of the acquisition system's clock, from 1. 0 is none.",
    "acquisition_start_s": "The trial's start on the acquisition system's clock, by the fit.",
    "acquisition_onset_s": "The sound's onset on the acquisition system's clock, by the fit.",
    "acquisition_offset_s": "The sound's end on the acquisition system's clock, by the fit.",
    "acquisition_pulse_s": "The trial's own TTL pulse as recorded. NaN if it was missed.",
    "acquisition_error_s": "The standard deviation of the recorded pulses about the fit.",
    "acquisition_rate": "Seconds of the acquisition system in one second of the box.",
}


@dataclass(frozen=True)
class Alignment:
    """Trials on an acquisition system's clock.

    Attributes
    ----------
    columns : dict of ndarray, each of shape (trials,)
        Such as `acquisition_onset_s` and `acquisition_error_s`. NaN outside every stretch.
    fits : list of dict
        For each stretch in which neither clock jumped: its trials, drift and error.
    unmatched_pulses : int
        Pulses that belong to no trial.

    Examples
    --------
    >>> Alignment({}, [], 0).fits
    []
    """

    columns: Columns
    fits: list[dict[str, Any]]
    unmatched_pulses: int

    def added_to(self, trials: Columns) -> Columns:
        """The trials with these columns too. One of theirs whose name is taken is renamed."""
        own = {f"stimulus_{n}" if n in self.columns else n: each for n, each in trials.items()}
        return own | self.columns

    def summary(self) -> dict[str, Any]:
        """The fits, and how many trials they place."""
        placed = int(np.count_nonzero(self.columns["acquisition_recording"]))
        return {
            "fits": self.fits,
            "placed_trials": placed,
            "unmatched_pulses": self.unmatched_pulses,
        }


@dataclass(frozen=True)
class _Stretch:
    """Pairs of a trial's row and its pulse, in order."""

    rows: Rows
    box_s: Floats
    pulses_s: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: slice | Rows) -> "_Stretch":
        return _Stretch(self.rows[chosen], self.box_s[chosen], self.pulses_s[chosen])

    @property
    def rate(self) -> float:
        return float(np.polyfit(self.box_s - self.box_s.mean(), self.pulses_s, 1)[0])

    def at(self, box_s: Floats) -> Floats:
        return np.asarray(self.pulses_s.mean() + self.rate * (box_s - self.box_s.mean()))

    @property
    def residuals_s(self) -> Floats:
        return self.pulses_s - self.at(self.box_s)

    @property
    def error_s(self) -> float:
        return float(np.sqrt(np.sum(self.residuals_s**2) / (len(self) - 2)))


def align_trials(trials: Columns, ttl: PathLike | Iterable[PathLike]) -> Alignment:
    """Put trials on the clock of a system that recorded the box's TTL line.

    Parameters
    ----------
    trials : dict of ndarray
        As `read_trials` gives them.
    ttl : path or list of paths
        Tables with the rising edges in `time_s`, and at best the falling ones in `fall_s`.

    Returns
    -------
    Alignment
        A table whose pulses fit no trials is refused.

    Examples
    --------
    >>> import numpy as np
    >>> from rig import init_bird, read_trials, simulate
    >>> _ = simulate(init_bird("B1").parent, days=1, seed=1)
    >>> trials = read_trials("B1")
    >>> starts_s = (trials["time"] - trials["time"][0]) / np.timedelta64(1, "s")
    >>> np.savetxt("ttl.csv", (100 + starts_s + trials["onset_s"])[:50])
    >>> float(align_trials(trials, "ttl.csv").columns["acquisition_start_s"][0].round(3))
    100.0
    """
    paths = [Path(each) for each in ([ttl] if isinstance(ttl, str | os.PathLike) else ttl)]
    starts_s = (trials["time"] - trials["time"][:1]) / np.timedelta64(1, "s")
    onsets_s = starts_s + trials["onset_s"]
    columns: Columns = {name: np.full(len(starts_s), np.nan) for name in DESCRIPTIONS}
    columns["acquisition_recording"] = np.zeros(len(starts_s), np.int64)
    fits, unmatched = [], 0
    for number, recording in enumerate((r for path in paths for r in read_recordings(path)), 1):
        stretches = _fitted(recording, trials["trial"], onsets_s)
        unmatched += len(recording.onsets_s) - sum(map(len, stretches))
        for stretch in stretches:
            rows = np.arange(stretch.rows[0], stretch.rows[-1] + 1)
            if columns["acquisition_recording"][rows].any():
                raise OscineError(
                    f"{recording.path} has pulses for trials that other pulses have placed "
                    "already. Give each recording once."
                )
            columns["acquisition_recording"][rows] = number
            columns["acquisition_start_s"][rows] = stretch.at(starts_s[rows])
            for name in ("onset_s", "offset_s"):
                columns[f"acquisition_{name}"][rows] = stretch.at((starts_s + trials[name])[rows])
            columns["acquisition_pulse_s"][stretch.rows] = stretch.pulses_s
            columns["acquisition_error_s"][rows] = stretch.error_s
            columns["acquisition_rate"][rows] = stretch.rate
            fits.append({
                "recording": number,
                "file": str(recording.path),
                "first_trial": int(trials["trial"][rows[0]]),
                "last_trial": int(trials["trial"][rows[-1]]),
                "pulses": len(stretch),
                "drift_ppm": 1e6 * (stretch.rate - 1),
                "error_s": stretch.error_s,
                "largest_error_s": float(np.abs(stretch.residuals_s).max()),
            })  # fmt: skip
    for path in (path for path in paths if all(fit["file"] != str(path) for fit in fits)):
        raise OscineError(
            f"The pulses in {path} fit no run of this bird's trials, or fit several equally well. "
            "Check that they are this bird's, and in seconds. If they are few or evenly spaced, "
            "give the falling edges too, in a column fall_s: they spell each trial's number."
        )
    return Alignment(columns, fits, unmatched)


def _fitted(recording: Recording, numbers: NDArray[np.int64], onsets_s: Floats) -> list[_Stretch]:
    sounded, pulses_s = np.flatnonzero(~np.isnan(onsets_s)), recording.onsets_s
    row_of = dict(zip(numbers[sounded].tolist(), sounded.tolist(), strict=True))
    spelled = {at: row_of[n] for at, n in enumerate(recording.trials) if n in row_of}
    if any(n is not None for n in recording.trials):
        pairs = spelled
    else:
        pairs = {at: sounded[n] for at, n in _by_rhythm(pulses_s, onsets_s[sounded])}
    places = np.array(sorted(pairs), np.intp)
    rows = np.array([pairs[at] for at in places.tolist()], np.intp)
    paired = _Stretch(rows, onsets_s[rows], pulses_s[places])
    # A stray pair looks like two jumps. Without it, its neighbours join up again.
    kept = paired[np.concatenate([np.empty(0, np.intp), *_between_jumps(paired)])]
    stretches = [
        each for run in _between_jumps(kept) for each in _straight(_without_strays(kept[run]))
    ]
    if 2 * sum(map(len, stretches)) < len(spelled):  # Another bird's trials have these numbers too.
        return []
    for at, stretch in enumerate(stretches):
        others = stretches[:at] + stretches[at + 1 :]
        stretches[at] = _completed(stretch, others, onsets_s, pulses_s)
    return stretches


def _slack_s(interval_s: Floats) -> Floats:
    return JITTER_S + MAX_DRIFT * np.abs(interval_s)


def _nearest(ordered_s: Floats, times_s: Floats) -> Floats:
    return np.asarray(ordered_s[np.searchsorted((ordered_s[1:] + ordered_s[:-1]) / 2, times_s)])


def _by_rhythm(pulses_s: Floats, onsets_s: Floats) -> Iterator[tuple[int, int]]:
    """The places of a pulse and its sound, wherever only one run of sounds has that rhythm."""
    heard_s, played_s, ordered_s = np.diff(pulses_s), np.diff(onsets_s), np.sort(onsets_s)
    by_length = np.argsort(played_s[: max(0, len(onsets_s) - _INTERVALS)])
    lengths_s, slack_s = played_s[by_length], _slack_s(heard_s)
    for at in range(len(pulses_s) - _INTERVALS):
        low, high = np.searchsorted(lengths_s, heard_s[at] + slack_s[at] * np.array([-1, 1]))
        starts = by_length[low:high]
        for step in range(1, _INTERVALS):
            starts = starts[abs(played_s[starts + step] - heard_s[at + step]) <= slack_s[at + step]]
        if not 0 < len(starts) <= _MOST_RHYTHMS:
            continue
        around_s = pulses_s[max(0, at - _AROUND) : at + _AROUND] - pulses_s[at]
        odds = _log_odds(ordered_s, onsets_s[starts], around_s[around_s != 0])
        # Sounds that come evenly fit at many places.
        is_clear = np.sum(odds > odds.max() / 2) == 1
        if is_clear and odds.max() > np.log(len(onsets_s)) + _BEYOND_CHANCE:
            yield from ((at + n, starts[odds.argmax()] + n) for n in range(_INTERVALS + 1))


def _log_odds(ordered_s: Floats, starts_s: Floats, around_s: Floats) -> Floats:
    """For each start, how much better than by chance the pulses around it fall on sounds."""
    due_s, slack_s = starts_s[:, None] + around_s, _slack_s(around_s)
    after = np.searchsorted(ordered_s, due_s).clip(1, len(ordered_s) - 1)
    early_s, late_s = ordered_s[after - 1], ordered_s[after]
    hits = np.minimum(np.abs(due_s - early_s), np.abs(late_s - due_s)) <= slack_s
    gaps_s = np.maximum(late_s - early_s, JITTER_S)
    chance = np.minimum(2 * slack_s / gaps_s, _HIT_SHARE)
    return np.asarray(
        np.log(np.where(hits, _HIT_SHARE / chance, (1 - _HIT_SHARE) / (1 - chance))).sum(1)
    )


def _without_strays(stretch: _Stretch) -> _Stretch:
    """A spurious pulse can stand close to a missed one. A running median keeps true jumps."""
    residuals_s = stretch.residuals_s
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(residuals_s, 2, "reflect"), 5)
    limit_s = max(JITTER_S / 10, 6 * float(np.median(np.abs(np.diff(residuals_s)))))
    kept = np.flatnonzero(np.abs(residuals_s - np.median(windows, axis=1)) <= limit_s)
    return stretch[kept] if len(kept) >= FEWEST_PULSES else stretch


def _between_jumps(pairs: _Stretch) -> list[Rows]:
    played_s, heard_s = np.diff(pairs.box_s), np.diff(pairs.pulses_s)
    jumps = (np.abs(heard_s - played_s) > _slack_s(played_s)) | (np.diff(pairs.rows) <= 0)
    runs = np.split(np.arange(len(pairs)), np.flatnonzero(jumps) + 1)
    return [run for run in runs if len(run) >= FEWEST_PULSES]


def _straight(stretch: _Stretch) -> Iterator[_Stretch]:
    """Divide where one line will not do: drift changes, and a small jump can hide in a pause."""
    count, x, y = len(stretch), stretch.box_s, stretch.residuals_s
    if count >= 2 * FEWEST_PULSES:
        before, after = _misfits(x, y), _misfits(x[::-1], y[::-1])[::-1]
        misfits = before[: count - 2 * FEWEST_PULSES + 1] + after[FEWEST_PULSES:]
        variance = max(misfits.min() / (count - 4), _NEGLIGIBLE_S**2)
        if y @ y - misfits.min() > _WORTH_A_SPLIT * variance:
            at = int(misfits.argmin()) + FEWEST_PULSES
            yield from _straight(stretch[:at])
            yield from _straight(stretch[at:])
            return
    yield stretch


def _misfits(x: Floats, y: Floats) -> Floats:
    """The squared residuals about a line through the first `FEWEST_PULSES` points, one more..."""
    x = x - x[0]
    terms = (np.ones(len(x)), x, y, x * x, x * y, y * y)
    n, sx, sy, xx, xy, yy = (np.cumsum(each)[FEWEST_PULSES - 1 :] for each in terms)
    return np.asarray(yy - sy**2 / n - (xy - sx * sy / n) ** 2 / (xx - sx**2 / n))


def _completed(
    stretch: _Stretch, others: list[_Stretch], onsets_s: Floats, pulses_s: Floats
) -> _Stretch:
    """Add the pulses that lie on the line, though their number or rhythm was damaged."""
    first, last = stretch.rows[0], stretch.rows[-1]
    earlier = [each.rows[-1] + 1 for each in others if each.rows[-1] < first]
    later = [each.rows[0] for each in others if each.rows[0] > last]
    end = min([len(onsets_s), last + 1 + _TRIALS_BEYOND, *later])
    rows = np.arange(max([0, first - _TRIALS_BEYOND, *earlier]), end)
    due_s = stretch.at(onsets_s[rows])
    found_s = _nearest(pulses_s, due_s)
    near = np.abs(found_s - due_s) <= np.clip(5 * stretch.error_s, JITTER_S / 10, JITTER_S)
    near |= np.isin(rows, stretch.rows)
    return _Stretch(rows[near], onsets_s[rows[near]], found_s[near])
