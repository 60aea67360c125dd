"""The segmenter on real recordings, against vocalpy and a plain Otsu threshold.

python -m benchmarks.segment

The recordings are found through OSCINE_TEST_DATA. vocalpy is no dependency of Oscine, so its
figures need `pip install vocalpy`. It gets the same band, smoothing, gap and length as Oscine
chooses for these birds. It cannot find a threshold, so for each bird it gets the one of a wide
range that scores best against the labels. Times are of the CPU, on samples already in memory.
"""

import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import soundfile

from analysis import read_corpus
from analysis.segment import find_bouts, find_segments, onset_f1, read_annotations, segment
from analysis.segment.pieces import spans_s
from analysis.segment.scale import FINCH
from benchmarks.recordings import DATA
from benchmarks.texture_peers import plain_otsu

VOCALPY_THRESHOLDS = np.geomspace(1e2, 1e7, 21)  # of squared 16-bit samples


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


def with_vocalpy(samples, rate, threshold):
    import vocalpy

    found = vocalpy.segment.meansquared(
        vocalpy.Sound(samples[None], rate),
        threshold=float(threshold),
        min_dur=FINCH.min_syllable_s,
        min_silent_dur=FINCH.min_gap_s,
        freq_cutoffs=(int(FINCH.low_hz), int(FINCH.high_hz)),
        smooth_win=2,
    )
    return np.column_stack([found.start_times, found.stop_times]) if found else np.empty((0, 2))


def best_threshold(sounds, truth):
    """vocalpy's own level is thresholded here, since filtering anew for each would take long."""
    import vocalpy

    levels = [
        vocalpy.signal.audio.meansquared(
            vocalpy.Sound((samples[None] * 2**15).astype(np.int16), rate), (500, 10_000), 2
        )[0]
        for samples, rate in sounds
    ]

    def cut(level, rate, threshold):
        edges = np.flatnonzero(np.diff(level > threshold, prepend=False, append=False))
        found_s = find_bouts(edges / rate, FINCH.min_gap_s)
        return found_s[np.diff(found_s)[:, 0] > FINCH.min_syllable_s]

    def f1(threshold):
        pairs = zip(levels, sounds, strict=True)
        return onset_f1([cut(level, rate, threshold) for level, (_, rate) in pairs], truth)

    return max(VOCALPY_THRESHOLDS, key=f1)


def scored(name, cut, sounds, truth):
    cut(sounds[0][0][:50_000], sounds[0][1])  # Imports are not timed.
    started_s = time.process_time()
    found = [cut(*sound) for sound in sounds]
    speed = sum(len(samples) / rate for samples, rate in sounds) / (time.process_time() - started_s)
    return f"{name} {onset_f1(found, truth):.3f} at {speed:,.0f} times real time"


def field_calls(name):
    calls = read_corpus(DATA / "field_sounds" / name / "calls.csv")
    found = [each.intervals_s["syllables"].tolist() for each in find_segments(calls).found]
    longest_s = [max(each, key=np.ptp, default=[np.inf] * 2) for each in found]
    onset_ms, offset_ms = 1000 * np.median(np.abs(longest_s - spans_s(calls)), axis=0)
    return (
        f"{name}: a call in {sum(map(bool, found))} of {len(calls)} clips; median error "
        f"{onset_ms:.0f} ms at the onset and {offset_ms:.0f} ms at the offset"
    )


def main():
    for bird, labelled in labelled_birds().items():
        sounds, truth = list(map(soundfile.read, labelled)), list(labelled.values())
        tools = {"Oscine": lambda *sound: segment(*sound).syllables_s, "plain Otsu": plain_otsu}
        if find_spec("vocalpy"):
            tools["vocalpy"] = partial(with_vocalpy, threshold=best_threshold(sounds, truth))
        print(f"{bird}, onset F1:", "; ".join(scored(*t, sounds, truth) for t in tools.items()))
    print(*map(field_calls, ["bats", "hermits"]), sep="\n")
    if not find_spec("vocalpy"):
        print("vocalpy is not installed, so it has no figures.")


if __name__ == "__main__":
    main()
