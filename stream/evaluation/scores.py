"""How close decoded frames are to the song, and what to compare that with.

All scores are of frames that run from 0 to 1 over the 50 dB below the loudest motif.

- RMSE (`rmse`) is the root mean square error of each motif's decoded frames.
- RMSE as heard is the same after the live vocoder has made sound and it has been analysed again.
- Spectral correlation (`spectral_correlation`) is Pearson's r across the bands of each frame.
  Silent frames of the song are skipped, and silence that is decoded during song scores 0.
- Own variability is the RMSE between two of the bird's motifs. They are aligned at onset and
  compared over the shorter, and each motif has up to 100 partners.
- Variability between birds is the same against the motifs in `--others`, with each bird scaled to
  its own loudest band. This is the error of decoding the wrong bird. The thesis instead compares
  the motifs of several birds among themselves.
- False sound is the share of the bird's silence, at least 0.1 s from any sound, in which a band is
  within 30 dB of the loudest song.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stream.spans import widened
from stream.stages.mel import Frames, MelSettings
from stream.stages.vocoder import vocode

Values = NDArray[np.float64]

FALSE_SOUND_DB = -30  # Against the loudest song.
NEAR_SOUND_S = 0.1
MAX_PARTNERS = 100
# Two playbacks of one file differ by less than this share of its spread. No bird is so exact.
COPY_WITHIN = 0.15


def cut(frames: Frames, spans: NDArray[np.int64]) -> list[Frames]:
    return [frames[start:stop] for start, stop in spans]


def rmse(first: Frames, second: Frames) -> float:
    """Aligned at their starts, over the shorter of the two."""
    length = min(len(first), len(second))
    return float(np.sqrt(np.mean((first[:length] - second[:length]) ** 2)))


def has_copy(song: Frames, others: Sequence[Frames]) -> bool:
    """Whether one of the others is the very same sound. Their ends may differ by a frame or two."""
    alike = (other for other in others if abs(len(other) - len(song)) <= 2 < len(song) - 2)
    return any(
        rmse(song[1:], other[start:]) < COPY_WITHIN * song.std()
        for other in alike
        for start in range(3)
    )


def rmse_of_each(decoded: Sequence[Frames], true: Sequence[Frames]) -> Values:
    return np.array([rmse(*pair) for pair in zip(decoded, true, strict=True)])


def correlations(first: Frames, second: Frames) -> Values:
    """Pearson's r of each pair of rows; NaN where one is flat, as a silent frame is."""
    a, b = (rows - rows.mean(axis=1, keepdims=True, dtype=np.float64) for rows in (first, second))
    spread = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    undefined = np.full(len(spread), np.nan)
    return np.asarray(np.divide((a * b).sum(axis=1), spread, out=undefined, where=spread > 1e-12))


def spectral_correlation(decoded: Frames, true: Frames) -> Values:
    """For each frame. Where the song has a spectrum and the decoder gives none, it scores 0."""
    return np.where(np.ptp(true, axis=1) > 0, np.nan_to_num(correlations(decoded, true)), np.nan)


def variability(motifs: Sequence[Frames], others: Sequence[Frames] | None = None) -> Values:
    """(motifs, partners): RMSE of each motif to the rest, or to `others`, evenly sampled."""
    count = len(motifs) - 1 if others is None else len(others)
    picks = np.linspace(0, count - 1, min(count, MAX_PARTNERS)).astype(int)
    return np.array(
        [
            [rmse(motif, others[k] if others else motifs[(i + 1 + k) % len(motifs)]) for k in picks]
            for i, motif in enumerate(motifs)
        ]
    )


def mean_motif(motifs: Sequence[Frames], length: int) -> Frames:
    """The mean of motifs aligned at their onsets. Each is silent after its end."""
    total = np.zeros((length, motifs[0].shape[1]), np.float32)
    for motif in motifs:
        total[: len(motif)] += motif[:length]
    return total / np.float32(len(motifs))


def as_heard(frames: Frames, mel: MelSettings) -> Frames:
    """The frames that a listener gets: the live vocoder's sound, analysed again."""
    return mel.analyse(vocode(frames, mel))[: len(frames)]


def heard_in(frames: Frames, spans: NDArray[np.int64], mel: MelSettings) -> list[Frames]:
    """`as_heard` for each span, with enough around it that its edges are like the rest."""
    margin = 4 * mel.window // mel.hop
    pieces = []
    for start, stop in spans:
        first = max(start - margin, 0)
        pieces.append(as_heard(frames[first : stop + margin], mel)[start - first : stop - first])
    return pieces


def quiet_rows(sounding: NDArray[np.bool_], mel: MelSettings) -> NDArray[np.bool_]:
    return ~widened(sounding, round(NEAR_SOUND_S / mel.bin_s))


def false_sound(frames: Frames, quiet: NDArray[np.bool_], mel: MelSettings) -> float:
    """The share of the bird's silence in which some band is louder than `FALSE_SOUND_DB`."""
    loud = frames[quiet].max(axis=1) > 1 + FALSE_SOUND_DB / mel.range_db
    return float(loud.mean()) if len(loud) else np.nan


def squared_errors(decoded: Sequence[Frames], true: Sequence[Frames]) -> tuple[Values, Values]:
    """The summed squared error of each stretch, and that of the mean spectrum of them all."""
    mean = np.vstack(true).mean(axis=0)
    pairs = zip(decoded, true, strict=True)
    sums = np.array([[np.sum((a - b) ** 2), np.sum((b - mean) ** 2)] for a, b in pairs], float)
    return sums[:, 0], sums[:, 1]
