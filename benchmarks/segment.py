"""Onset F1 and speed of the segmenter, against a plain Otsu threshold on the whole file.

python -m benchmarks.segment

The recordings are real, and are found through OSCINE_TEST_DATA.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from analysis.segment import onset_f1, read_annotations, segment_file
from benchmarks.recordings import DATA
from benchmarks.timing import median_seconds, print_ratio


def plain_otsu(path):
    """The usual recipe: band-pass, square, smooth over 2 ms, split the log level in two."""
    samples, rate = soundfile.read(path)
    band = signal.butter(4, [500, 10_000], "band", fs=rate, output="sos")
    width = round(0.002 * rate)
    power = np.convolve(signal.sosfiltfilt(band, samples) ** 2, np.ones(width) / width, "same")
    level = np.log(power + 1e-14)
    counts, edges = np.histogram(level, 256)
    below, moment = counts.cumsum()[:-1], (counts * edges[1:]).cumsum()
    above = level.size - below
    between = below * above * (moment[:-1] / below - (moment[-1] - moment[:-1]) / above) ** 2
    changes = np.diff(level > edges[1 + between.argmax()], prepend=False, append=False)
    onsets, offsets = np.flatnonzero(changes).reshape(-1, 2).T / rate
    apart = onsets[1:] - offsets[:-1] >= 0.005
    found = np.column_stack([onsets[np.append(True, apart)], offsets[np.append(apart, True)]])
    return found[found[:, 1] - found[:, 0] >= 0.02]


def labelled_birds():
    folder = DATA / "bengalese_finch_songs"
    marked, birds = read_annotations(folder / "annotations.csv"), {}
    for name in dict.fromkeys(marked.recordings):
        own = marked.intervals_s[np.array(marked.recordings) == name]
        birds.setdefault(name.partition("/")[0], {})[folder / name] = own
    finch = DATA / "hvc_session/train"
    birds["zebra finch G402"] = {
        finch / "song.flac": read_annotations(finch / "syllables.csv").intervals_s
    }
    return birds


def main():
    birds = labelled_birds()
    for bird, truth in birds.items():
        ours = onset_f1([segment_file(path).syllables_s for path in truth], truth.values())
        plain = onset_f1(map(plain_otsu, truth), truth.values())
        print(f"{bird}: onset F1 {ours:.3f}; plain Otsu {plain:.3f}")
    samples, rate = soundfile.read(next(iter(birds["gy6or6"])), dtype="int16")
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (6, 60):
            path = Path(folder, f"{minutes}.wav")
            soundfile.write(path, np.resize(samples, minutes * 60 * rate), rate)
            ours_s = median_seconds(lambda path=path: segment_file(path), 1, 0)
            if minutes == 6:
                plain_s = median_seconds(lambda path=path: plain_otsu(path), 1, 0)
                print_ratio("6 minutes", ours_s, "plain Otsu", plain_s)
        tracemalloc.start()
        segment_file(path)
        print(f"60 minutes: {ours_s:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
