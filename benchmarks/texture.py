"""Measuring, synthesis and convergence on one thread.

Measuring is set against the plain NumPy model, and synthesis against the sound's own length.

python -m benchmarks.texture [--songs N] [--thesis-sets]

The real songs are found through OSCINE_TEST_DATA.
"""

import argparse
import time
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from analysis.segment import cut_clips, segment
from analysis.texture import THESIS_SETS, convergence_curves, measure, synthesize
from benchmarks.recordings import DATA
from benchmarks.timing import median_seconds, print_ratio
from oscine.audio import Sound, find_sounds, read_sound, resample
from oscine.synthetic import Singer
from tests.analysis.texture import oracle

CLIP_S = 4.4


def varied_songs(count: int) -> dict[str, Sound]:
    """A canary, a zebra finch, a run of starling motifs, and then Bengalese finches in turn."""
    motifs = [read_sound(path) for path in find_sounds(DATA / "starling_motifs")]
    starling = np.concatenate([motif.samples for motif in motifs[::2]])
    finch = read_sound(DATA / "hvc_session/train/song.flac")
    songs = {
        "canary": read_sound(DATA / "texture_reference/canary.wav"),
        "zebra finch": Sound(finch.samples[: round(CLIP_S * finch.rate)], finch.rate),
        "starling": Sound(starling[: round(CLIP_S * motifs[0].rate)], motifs[0].rate),
    }
    birds = sorted(path for path in (DATA / "bengalese_finch_songs").iterdir() if path.is_dir())
    for paths in zip(*map(find_sounds, birds), strict=False):
        for path in paths:
            if len(songs) >= count:
                return songs
            samples, rate, _ = sound = read_sound(path)
            syllables_s = segment(samples, rate).syllables_s
            for start_s, _ in cut_clips(syllables_s, CLIP_S, sound.duration_s)[:1]:
                clip = samples[round(start_s * rate) :][: round(CLIP_S * rate)]
                songs[f"{path.parent.name} {path.stem[-5:]}"] = Sound(clip, rate)
    return songs


def time_measuring(bout: Sound) -> None:
    cases = [
        ("4.4 s", 88_000, 20_000),
        ("4.385 s (100 x a prime)", 87_700, 20_000),
        ("4.4 s at 44.1 kHz", 194_040, 44_100),
        ("8.8 s", 176_000, 20_000),
        ("1.01 s (200 x a prime)", 20_200, 20_000),
        ("110 ms", 2200, 20_000),
    ]
    for name, length, rate in cases:
        samples = resample(bout.samples, bout.rate, rate)[:length].astype(float)
        window = "tapered" if length >= rate / 2 else "flat"
        ours_s = median_seconds(partial(measure, samples, rate, window), 15)
        plain_s = median_seconds(partial(oracle.measure, samples, rate, window), 3)
        print_ratio(f"measure {name}", ours_s, "plain NumPy", plain_s)
    sound = resample(bout.samples, bout.rate, 20_000).astype(float)
    clips = [sound[:length] for length in range(80_100, 81_100, 100)]
    ours_s = median_seconds(lambda: [measure(clip, 20_000) for clip in clips], 1, 0)
    plain_s = median_seconds(lambda: [oracle.measure(clip, 20_000) for clip in clips], 1, 0)
    print_ratio(
        "measure 10 lengths near 4 s, each for the first time", ours_s, "plain NumPy", plain_s
    )


def time_convergence(bout: Sound) -> None:
    samples = bout.samples[: round(8.8 * bout.rate)]
    curves = partial(convergence_curves, samples, bout.rate, 0.11, definition="thesis")
    error = np.abs(curves().similarity - curves(exact=True).similarity).max()
    shared_s, exact_s = (
        median_seconds(curves, 1, 0),
        median_seconds(partial(curves, exact=True), 1, 0),
    )
    print_ratio("convergence, 80 lengths", shared_s, "each length measured alone", exact_s)
    print(f"  largest difference in similarity: {error:.4f}")


def time_synthesis(songs: dict[str, Sound], sets: tuple[str, ...]) -> None:
    first = next(iter(songs.values()))
    synthesize(first.samples[:12_000], first.rate, max_evaluations=1, allow_unconverged=True)
    ratios = []
    for (name, song), length_s, components in product(songs.items(), (1.1, CLIP_S), sets):
        clip = song.samples[song.samples.size // 4 if length_s < CLIP_S else 0 :]
        clip, start_s = clip[: round(length_s * song.rate)], time.process_time()
        result = synthesize(clip, song.rate, components, allow_unconverged=True)
        ratios.append((time.process_time() - start_s) / (clip.size / song.rate))
        print(
            f"  {name}, {clip.size / song.rate:.1f} s, {components}: {ratios[-1]:.2f} of its "
            f"length, {result.worst_snr_db:.1f} dB",
            flush=True,
        )
    print(
        f"synthesis: median {np.median(ratios):.2f} and worst {max(ratios):.2f} of the sound's "
        "length, in processor time"
    )


def clean_songs() -> dict[str, Sound]:
    """Synthetic song, whose silent gaps and pure harmonics are the hardest to match."""
    songs = {}
    for seed, noise_rms in product(range(2), (2e-3, 3e-4)):
        song = Singer(seed).sing(bouts=1, motifs_per_bout=14, pause_s=0.05, noise_rms=noise_rms)
        songs[f"singer {seed} on noise of {noise_rms:g}"] = Sound(song.samples, song.rate)
    return songs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--songs", type=int, default=12)
    parser.add_argument("--thesis-sets", action="store_true", help="all eight, not only the full")
    options = parser.parse_args()
    whole = read_sound(DATA / "bengalese_finch_songs/koumura_Bird0/16.flac")
    bout = Sound(whole.samples[2 * whole.rate :], whole.rate)
    with threadpool_limits(1):
        time_measuring(bout)
        time_convergence(bout)
        for songs in (varied_songs(options.songs), clean_songs()):
            time_synthesis(songs, THESIS_SETS if options.thesis_sets else ("all",))


if __name__ == "__main__":
    main()
