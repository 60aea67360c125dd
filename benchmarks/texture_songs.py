"""Synthetic corpora for the benchmarks of segmenting and textures."""

import csv
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from oscine.audio import write_sound
from oscine.synthetic import Singer

_RENDITIONS = 20
_NOISE_RMS = 2e-3


def write_recordings(folder, singers, recordings, seconds, rate=20_000):
    """Each recording is one bout: a singer's renditions at random, on fresh noise.

    For each path, gives the renditions of which it is made.
    """
    rng, made = np.random.default_rng(0), {}
    for seed in range(singers):
        singer = Singer(100 + seed, rate=rate)
        # With equal pauses, most clips of some singers would end within a syllable.
        pauses = rng.integers(rate // 10, rate // 3, size=_RENDITIONS)
        motifs = [np.pad(singer.motif(), (0, pause)) for pause in pauses]
        for number in range(recordings):
            order = rng.integers(_RENDITIONS, size=3 * int(seconds) + 1)
            song = np.concatenate([motifs[index] for index in order])[: round(seconds * rate)]
            song += _NOISE_RMS * rng.standard_normal(song.size, dtype=np.float32)
            path = Path(folder, f"singer{seed}", f"{number}.wav")
            write_sound(path, song, rate, "PCM_16", durable=False)
            made[path] = [motifs[index] for index in order]
    return made


def write_segments(folder, singers, recordings, seconds, rate=20_000):
    """A segment folder, many times sooner than `segment` writes one.

    Each rendition is segmented once, and the tables name stretches of the recordings.
    """
    from analysis.segment import SegmentSettings, cut_clips, segment
    from analysis.segmented import MARGIN_COLUMNS, RECORD, VERSION_WITH_MARGINS

    rows, known, rng = defaultdict(list), {}, np.random.default_rng(0)
    made = write_recordings(folder / "recordings", singers, recordings, seconds, rate)
    for path, motifs in made.items():
        starts_s = np.cumsum([0, *map(len, motifs)]) / rate
        for motif in motifs:
            if id(motif) not in known:
                heard = motif + _NOISE_RMS * rng.standard_normal(motif.size)
                known[id(motif)] = segment(heard, rate).syllables_s
        pairs = zip(motifs, starts_s, strict=False)
        syllables_s = np.concatenate([known[id(motif)] + start_s for motif, start_s in pairs])
        syllables_s = syllables_s[syllables_s[:, 1] < seconds]
        clips_s = cut_clips(syllables_s, SegmentSettings().clip_s, seconds)
        name = path.relative_to(folder)
        pieces = {"syllables": syllables_s, "clips": clips_s, "bouts": [(0, seconds)]}
        for kind, spans_s in pieces.items():
            rows[kind] += [(name, path.parent.name, name, 1, *span, span[0], 0) for span in spans_s]
    columns = ("path", "individual", "recording", "bout", "onset_s", "offset_s", *MARGIN_COLUMNS)
    for kind, own in rows.items():
        with (folder / f"{kind}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([columns, *own])
    (folder / RECORD).write_text(json.dumps({"version": VERSION_WITH_MARGINS}))
