"""From files to a session: binned spikes, each bin beside the mel frame that it should predict.

Only the stretches around song, and a sample of the rest, are ever binned or analysed, so that a
day of near silence costs little more than its song.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from oscine.errors import OscineError
from oscine.settings import Settings
from stream.live.playback_log import read_played
from stream.mel import Frames, MelSettings
from stream.model import DEFAULT_LEAD_BINS, ModelSettings
from stream.sources import Spikes
from stream.sources.acquisition import Acquisition, bin_spikes, read_acquisition
from stream.training.annotations import Motifs, read_motifs, read_pulse_times
from stream.training.song import Song, Sounds, find_sounds, mask_of, runs_of
from stream.training.sync import Seconds, find_pulses, fit_clock

Spans = NDArray[np.int64]
Mask = NDArray[np.bool_]

AROUND_SONG_S = 1.5
OTHER_PIECE_S = 2.0
OTHER_SHARE = 0.25  # Of the time kept around song: once for other sounds, and once for silence.
ECHO_S = 0.25  # Kept clear on both sides of playback and gaps.
MAX_COUNTS = 500_000_000  # Bins times units: 2 GB.
OUTLIER_DB = 10
MAX_DURATION_RATIO = 500  # Of spikes to song. Milliseconds taken for seconds make it 1000.


class Inputs(Settings):
    """Where a session is. Channels of a sound file count from 0, and TTL lines from 1."""

    spikes: Path
    song: Path | None = None
    motifs: Path | None = None
    motif_label: str | None = None
    channel: int = Field(default=0, ge=0)
    microphone: str | None = None
    stream: str | None = None
    sync_channel: int | None = Field(default=None, ge=0)
    sync_line: int = Field(default=1, ge=1)
    sync_times: Path | None = None
    playback_log: Path | None = None

    def paths(self) -> list[Path]:
        return [value for value in dict(self).values() if isinstance(value, Path)]


@dataclass(frozen=True)
class Session:
    """The kept stretches, end to end. Row k of `power` is the frame that bin k should predict."""

    settings: ModelSettings
    counts: NDArray[np.float32]
    power: Frames
    frame_numbers: NDArray[np.int64]  # Each row's frame, counted from the acquisition's time 0.
    sounding: Mask
    bouts: Spans
    motifs: Spans  # Empty if none are marked.
    motif_bouts: NDArray[np.int64]
    song: Song
    spikes: Spikes
    summary: dict[str, Any]

    @property
    def song_spans(self) -> Spans:
        return self.motifs if len(self.motifs) else self.bouts

    @property
    def guard_rows(self) -> int:
        """Frames further apart than this share no samples."""
        return self.settings.mel.window // self.settings.mel.hop

    def mel_from(self, rows: Mask) -> MelSettings:
        """Mel settings whose level comes from the loudest song in `rows`, knocks aside."""
        peak = self.power.max(axis=1) * rows
        peaks = np.array([peak[start:stop].max() for start, stop in self.song_spans])
        peaks = peaks[peaks > 0] if peaks.any() else np.array([peak.max()])
        usual = peaks <= np.median(peaks) * 10 ** (OUTLIER_DB / 10)
        return self.settings.mel.referenced_to(peaks[usual])

    def targets(self, mel: MelSettings) -> Frames:
        """What to learn: the frames, less the room's noise wherever the bird is quiet."""
        return mel.from_power(self.power) * self.sounding[:, None]

    def frame_spans(self, rows: Spans) -> Spans:
        """Spans of rows as spans of frame numbers."""
        return np.column_stack(
            [self.frame_numbers[rows[:, 0]], self.frame_numbers[rows[:, 1] - 1] + 1]
        )

    def sound(self, start: int, stop: int) -> NDArray[np.float32]:
        """The microphone from the centre of row `start` to that of row `stop`."""
        mel = self.settings.mel
        start_s = float(self.frame_numbers[start]) * mel.bin_s
        return self.song.piece(start_s, (stop - start) * mel.hop, mel.rate)

    def with_motifs(self, motifs: Spans, bouts: list[str] | None = None) -> Self:
        """Without the names of their `bouts`, motifs are grouped by the pauses between them."""
        if bouts is None:
            groups = np.searchsorted(self.bouts[:, 0], motifs.mean(axis=1))
        else:
            groups = np.cumsum([row and bouts[row] != bouts[row - 1] for row in range(len(bouts))])
        sounding = self.sounding | mask_of(motifs, len(self.counts))
        summary = self.summary | {"motifs": len(motifs)}
        return replace(self, motifs=motifs, motif_bouts=groups, sounding=sounding, summary=summary)


def load_session(
    inputs: Inputs,
    mel: MelSettings | None = None,
    lead_bins: int = DEFAULT_LEAD_BINS,
    detector: dict[str, Any] | None = None,
) -> Session:
    """Read, align and check everything. `detector` holds the settings for raw voltage."""
    acquisition = read_acquisition(inputs.spikes, detector, inputs.stream)
    settings = ModelSettings(units=acquisition.spikes.names).changed(
        mel=mel or MelSettings(), lead_bins=lead_bins, detector=acquisition.detector
    )
    song = _aligned(_open_song(inputs, acquisition), inputs, acquisition)
    motifs = None
    if inputs.motifs:
        motifs = read_motifs(inputs.motifs, song.length / song.rate, inputs.motif_label)
        motifs = motifs._replace(spans_s=song.clock.to_neural(motifs.spans_s))
    unusable_s = _unusable_s(inputs, acquisition)
    sounds = find_sounds(song, unusable_s)
    _check_overlap(sounds, song, acquisition, len(unusable_s) > 0)
    keep = _frames_to_keep(sounds, motifs, unusable_s, song, acquisition, settings)
    session = _assemble(keep, sounds, song, acquisition, settings)
    session.summary.update(
        recording_s=acquisition.covered_s[1],
        playback_and_gap_s=float(np.diff(unusable_s - [-ECHO_S, ECHO_S]).sum()),
        sync_offset_s=song.clock.offset_s,
        sync_drift_ppm=song.clock.drift_ppm,
    )
    return _mark_motifs(session, motifs) if motifs else session


def _open_song(inputs: Inputs, acquisition: Acquisition) -> Song:
    if inputs.song:
        return Song.from_file(inputs.song, inputs.channel)
    if acquisition.microphone:
        return Song.from_file(acquisition.microphone, rate=acquisition.spikes.rate)
    if acquisition.raw and inputs.microphone:
        return Song.from_raw(acquisition.raw, inputs.microphone)
    channel = ", or name its microphone channel with --microphone" if acquisition.raw else ""
    raise OscineError(f"{inputs.spikes} comes with no song. Give a sound file as --song{channel}.")


def _aligned(song: Song, inputs: Inputs, acquisition: Acquisition) -> Song:
    if inputs.sync_channel is None and inputs.sync_times is None:
        if inputs.song and acquisition.ttl_s and _is_longer_or_shorter(song, acquisition):
            raise OscineError(
                f"{song.name} lasts {song.length / song.rate:.2f} s and the recording "
                f"{acquisition.covered_s[1]:.2f} s, so they are not on one clock. Name the song "
                "file's channel of sync pulses with --sync-channel."
            )
        return song
    if inputs.song is None or inputs.sync_channel in (None, inputs.channel):
        raise OscineError(
            "To align a separate recorder, give its file as --song, with the microphone in "
            "--channel and the pulses in another, --sync-channel."
        )
    if inputs.sync_times:
        neural_s = read_pulse_times(inputs.sync_times)
    elif acquisition.ttl_s:
        neural_s = acquisition.ttl_s(inputs.sync_line)
    else:
        raise OscineError(
            f"{inputs.spikes} holds no TTL pulses. Give their times as a table, with --sync-times."
        )
    pulses = Song.from_file(inputs.song, inputs.sync_channel or 0)
    return replace(song, clock=fit_clock(neural_s, find_pulses(pulses.blocks, pulses.rate)))


def _is_longer_or_shorter(song: Song, acquisition: Acquisition) -> bool:
    return abs(song.length / song.rate - acquisition.covered_s[1]) > 0.1


def _unusable_s(inputs: Inputs, acquisition: Acquisition) -> Seconds:
    spans_s = acquisition.unusable_s
    if inputs.playback_log:
        if acquisition.raw is None:
            raise OscineError(
                "--playback-log needs an Open Ephys recording, whose sample numbers it shares. "
                "A folder from `oscine stream record` already holds its own log."
            )
        spans_s = acquisition.raw.positions(read_played(inputs.playback_log)) / acquisition.raw.rate
    return np.asarray(spans_s + np.array([-ECHO_S, ECHO_S]))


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
            "sample rate; align a separate recorder with --sync-channel."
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
    usable[: max(settings.lead_bins + 1, 0)] = False  # No bin predicts the first few frames.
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
    keep: Mask, sounds: Sounds, song: Song, acquisition: Acquisition, settings: ModelSettings
) -> Session:
    mel, frame_numbers = settings.mel, np.flatnonzero(keep)
    counts = np.empty((len(frame_numbers), len(settings.units)), np.float32)
    power = np.empty((len(frame_numbers), mel.bands), np.float32)
    row, margin, most = 0, mel.window // mel.hop, 2**14
    for start, stop in runs_of(keep):
        for first in range(start, stop, most):
            size = min(most, stop - first)
            first_bin = first - 1 - settings.lead_bins
            counts[row : row + size] = bin_spikes(acquisition.spikes, settings, first_bin, size)
            sound = song.piece(
                (first - margin) * mel.bin_s, (size + 2 * margin) * mel.hop, mel.rate
            )
            power[row : row + size] = mel.power(sound)[margin : margin + size]
            row += size

    def rows(spans_s: Seconds) -> Spans:
        return np.searchsorted(frame_numbers, np.rint(spans_s / mel.bin_s)).astype(np.int64)

    bouts = rows(sounds.bouts_s)
    bouts = bouts[bouts[:, 1] > bouts[:, 0]]
    if len(bouts) == 0 or not counts[mask_of(bouts, row)].any():
        raise OscineError("No unit fires during song. Check that both are of one session.")
    # A syllable's faint start and end lie below the threshold that found it.
    sounding = mask_of(rows(sounds.all_s + np.array([-0.03, 0.03])), row)
    summary = {
        "units": len(settings.units),
        "bouts": len(bouts),
        "song_s": float(np.diff(bouts).sum() * mel.bin_s),
        "used_s": row * mel.bin_s,
    }
    no_motifs, spikes = np.empty((0, 2), np.int64), acquisition.spikes
    return Session(
        settings, counts, power, frame_numbers, sounding, bouts, no_motifs, no_motifs[:, 0],
        song, spikes, summary,
    )  # fmt: skip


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
