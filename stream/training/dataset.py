"""What a decoder is trained on.

Training takes every bout with 1.5 s on each side. It adds pieces of other sounds and of silence
from all over the recording, each up to a quarter as much. The thesis trains on motifs alone, but a
live decoder must also learn to stay quiet between songs. Where the bird is quiet, the target is
silence and not the room's noise. Playback and gaps are left out, with 0.25 s on each side.

Only these stretches are ever binned or analysed, so a day of near silence costs little more than
its song. The number of bins times the number of units may be up to 500 million.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.audio import sound_info
from oscine.errors import OscineError
from stream.model import ModelSettings
from stream.settings import DEFAULT_LEAD_BINS, MAX_LEAD_BINS
from stream.sources import Spikes
from stream.sources.acquisition import Acquisition, bin_spikes, read_acquisition
from stream.spans import Mask, Seconds, Spans, mask_of, runs_of
from stream.stages.binner import Counts
from stream.stages.mel import Frames, MelSettings
from stream.training.alignment import (
    ECHO_S,
    aligned_song,
    is_recording_of_song,
    playback_and_gaps_s,
)
from stream.training.annotations import Motifs, read_motifs
from stream.training.inputs import Inputs
from stream.training.session import Session
from stream.training.song import Song, Sounds, find_sounds

AROUND_SONG_S = 1.5
OTHER_PIECE_S = 2.0
OTHER_SHARE = 0.25  # Of the time kept around song: once for other sounds, and once for silence.
MAX_COUNTS = 500_000_000  # Bins times units: 2 GB.
MAX_DURATION_RATIO = 500  # Of spikes to song. Milliseconds taken for seconds make it 1000.

_FRAMES_AT_ONCE = 2**14


def load_session(
    inputs: Inputs,
    mel: MelSettings | None = None,
    lead_bins: int = DEFAULT_LEAD_BINS,
    detector: dict[str, Any] | None = None,
) -> Session:
    """Read, align and check everything. `detector` holds the settings for raw voltage."""
    acquisition = read_acquisition(inputs.spikes, detector, inputs.stream, inputs.microphone)
    song = aligned_song(inputs, acquisition)  # First, since finding the spikes may take long.
    settings = ModelSettings(units=acquisition.spikes.names).changed(
        mel=mel or MelSettings(), lead_bins=lead_bins, detector=acquisition.detector
    )
    motifs = None if acquisition.motifs_s is None else Motifs.of_trials(acquisition.motifs_s)
    if inputs.motifs:
        motifs = read_motifs(inputs.motifs, song.length / song.rate, inputs.motif_label)
        motifs = motifs._replace(spans_s=song.clock.to_neural(motifs.spans_s))
    unusable_s = playback_and_gaps_s(inputs, acquisition)
    sounds = find_sounds(song, unusable_s)
    _check_overlap(sounds, song, acquisition, len(unusable_s) > 0)
    keep = _frames_to_keep(sounds, motifs, unusable_s, song, acquisition, settings)
    session = _assemble(keep, sounds, song, acquisition.spikes, settings)
    session.summary.update(
        recording_s=acquisition.covered_s[1],
        playback_and_gap_s=float(np.diff(unusable_s - [-ECHO_S, ECHO_S]).sum()),
        sync_by=song.clock.source,
        sync_offset_s=song.clock.offset_s,
        sync_drift_ppm=song.clock.drift_ppm,
    )
    return _mark_motifs(session, motifs) if motifs else session


def at_lead(session: Session, lead_bins: int) -> Session:
    """The same frames, each beside the bin that predicts it at another lead."""
    if lead_bins == session.settings.lead_bins:
        return session
    settings = session.settings.changed(lead_bins=lead_bins)
    counts = _counts_for(session.frame_numbers, session.spikes, settings)
    return replace(session, settings=settings, counts=counts)


def channel_notes(inputs: Inputs) -> list[str]:
    song = inputs.song
    if song is None or is_recording_of_song(song) or sound_info(song).channels == 1:
        return []
    return [f"Used channel {inputs.channel} (counted from 0) of the song. `channel` picks another."]


def _check_overlap(sounds: Sounds, song: Song, acquisition: Acquisition, played: bool) -> None:
    if len(sounds.bouts_s) == 0:
        raise OscineError(
            f"There is no song in {song.name}{' outside playback and gaps' * played}: it is "
            "silent, or nothing stands out of its noise. Check the microphone and the channel."
        )
    first_s, last_s = acquisition.covered_s
    if last_s > MAX_DURATION_RATIO * song.covered_s[1]:
        raise OscineError(
            f"The spikes last {last_s:.0f} s and the song {song.covered_s[1]:.1f} s. Their times "
            "look like milliseconds: give them in seconds, with the song of the same session."
        )
    if np.diff(sounds.bouts_s.clip(first_s, last_s)).sum() < np.diff(sounds.bouts_s).sum() / 2:
        raise OscineError(
            f"The spikes ({first_s:.1f} to {last_s:.1f} s) and the song "
            f"({sounds.bouts_s[0, 0]:.1f} to {sounds.bouts_s[-1, 1]:.1f} s) do not overlap, or "
            "for under half of the song. Check that they are of one session, and the spikes' "
            "sample rate; align a separate recorder with `sync_channel`."
        )


def _frames_to_keep(
    sounds: Sounds,
    motifs: Motifs | None,
    unusable_s: Seconds,
    song: Song,
    acquisition: Acquisition,
    settings: ModelSettings,
) -> Mask:
    first_s = max(acquisition.covered_s[0], song.covered_s[0])
    length = int(min(acquisition.covered_s[1], song.covered_s[1]) / settings.bin_s)

    def frames(spans_s: Seconds) -> Mask:
        return mask_of(np.rint(spans_s / settings.bin_s).astype(np.int64), length)

    usable = ~frames(np.vstack([unusable_s, [0, first_s]]))
    usable[: DEFAULT_LEAD_BINS + 1] = False  # At the usual lead, no bin predicts these frames.
    song_s = np.vstack([sounds.bouts_s, motifs.spans_s]) if motifs else sounds.bouts_s
    keep = usable & frames(song_s + np.array([-AROUND_SONG_S, AROUND_SONG_S]))
    # Calls, cage noise and silence from all over the recording teach the decoder to stay quiet.
    pieces = int(OTHER_SHARE * keep.sum() * settings.bin_s / OTHER_PIECE_S)
    for candidates in (usable & ~keep & frames(sounds.all_s), usable & ~keep):
        if len(places := np.flatnonzero(candidates)):
            chosen = places[((np.arange(pieces) + 0.5) / max(pieces, 1) * len(places)).astype(int)]
            reach_s = np.array([-OTHER_PIECE_S, OTHER_PIECE_S]) / 2
            keep |= usable & frames(chosen[:, None] * settings.bin_s + reach_s)
    if keep.sum() * max(len(settings.units), settings.mel.bands) > MAX_COUNTS:
        raise OscineError(
            f"{keep.sum() * settings.bin_s / 60:.0f} minutes of song with {len(settings.units)} "
            f"units is over the limit of {MAX_COUNTS:.0e} bins times units. Use less of the song."
        )
    return keep


def _assemble(
    keep: Mask, sounds: Sounds, song: Song, spikes: Spikes, settings: ModelSettings
) -> Session:
    frame_numbers, bin_s = np.flatnonzero(keep), settings.bin_s
    counts = _counts_for(frame_numbers, spikes, settings)
    power = _power_of(frame_numbers, song, settings.mel)
    at_any_lead_s = (runs_of(keep) + (MAX_LEAD_BINS + 2) * np.array([-1.0, 1.0])) * bin_s

    def rows(spans_s: Seconds) -> Spans:
        return np.searchsorted(frame_numbers, np.rint(spans_s / bin_s)).astype(np.int64)

    bouts = rows(sounds.bouts_s)
    bouts = bouts[bouts[:, 1] > bouts[:, 0]]
    if len(bouts) == 0 or not counts[mask_of(bouts, len(counts))].any():
        raise OscineError("No unit fires during song. Check that both are of one session.")
    # A syllable's faint start and end lie below the threshold that found it.
    sounding = mask_of(rows(sounds.all_s + np.array([-0.03, 0.03])), len(counts))
    summary = {
        "units": len(settings.units),
        "bouts": len(bouts),
        "song_s": float(np.diff(bouts).sum() * bin_s),
        "used_s": len(counts) * bin_s,
    }
    no_motifs = np.empty((0, 2), np.int64)
    return Session(
        settings, counts, power, frame_numbers, sounding, bouts, no_motifs, no_motifs[:, 0],
        song, spikes.within(at_any_lead_s), summary,
    )  # fmt: skip


def _counts_for(
    frame_numbers: NDArray[np.int64], spikes: Spikes, settings: ModelSettings
) -> Counts:
    """For each frame, the counts of the bin that should predict it."""
    counts = np.empty((len(frame_numbers), len(settings.units)), np.float32)
    for row, first, size in _pieces(frame_numbers):
        counts[row : row + size] = bin_spikes(
            spikes, settings, first - 1 - settings.lead_bins, size
        )
    return counts


def _power_of(frame_numbers: NDArray[np.int64], song: Song, mel: MelSettings) -> Frames:
    power, margin = np.empty((len(frame_numbers), mel.bands), np.float32), mel.window // mel.hop
    for row, first, size in _pieces(frame_numbers):
        sound = song.piece((first - margin) * mel.bin_s, (size + 2 * margin) * mel.hop, mel.rate)
        power[row : row + size] = mel.power(sound)[margin : margin + size]
    return power


def _pieces(frame_numbers: NDArray[np.int64]) -> Iterator[tuple[int, int, int]]:
    """The first row, first frame and size of each piece of consecutive frames."""
    breaks = np.flatnonzero(np.diff(frame_numbers) > 1) + 1
    for start, stop in pairwise([0, *breaks.tolist(), len(frame_numbers)]):
        for row in range(start, stop, _FRAMES_AT_ONCE):
            yield row, int(frame_numbers[row]), min(_FRAMES_AT_ONCE, stop - row)


def _mark_motifs(session: Session, motifs: Motifs) -> Session:
    """Keep the motifs that are whole: not cut by playback, a gap or an end of the recording."""
    frames = np.rint(motifs.spans_s / session.settings.bin_s).astype(np.int64)
    rows = np.searchsorted(session.frame_numbers, frames).astype(np.int64)
    whole = (np.diff(rows) == np.diff(frames))[:, 0] & (rows[:, 1] > rows[:, 0])
    if not whole.any():
        raise OscineError("No marked motif lies within the spikes' span. Check the motifs' times.")
    session.summary["motifs_left_out"] = int((~whole).sum())
    bouts = np.array(motifs.bouts)[whole].tolist() if motifs.bouts else None
    return session.with_motifs(rows[whole], bouts)
