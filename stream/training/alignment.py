"""A recording's song and playback, put on the clock of its spikes.

A separate recorder is aligned by sync pulses, which correct an offset and a drift of up to 1000
ppm. If the pulses come at random intervals, either recording may start late or miss some. Evenly
spaced pulses must start after both recordings, and stop before either ends.

For sorted spikes, the raw recording is sought at `dat_path` in `params.py`, and then in the folders
around the phy folder.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from oscine.errors import OscineError
from stream.live.playback_log import read_played
from stream.settings import RATE_TOLERANCE
from stream.sources import is_nwb
from stream.sources.acquisition import Acquisition
from stream.sources.open_ephys import OpenEphysStream
from stream.sources.phy import phy_folder, sorted_file
from stream.sources.raw import RawRecording, is_part_of_raw, is_raw
from stream.sources.signals import Stream, rises_by_line
from stream.spans import Seconds
from stream.training.annotations import read_pulse_times
from stream.training.inputs import Inputs
from stream.training.song import Song
from stream.training.stream_clocks import clock_between, pulses_s
from stream.training.sync import Clock, find_pulses, fit_clock, runs_throughout

ECHO_S = 0.25  # Kept clear on both sides of playback and gaps.
SAME_LENGTH_S = 0.1
_FOLDERS_ABOVE = 4  # How deep inside a recording a sorter's folder may lie.


def aligned_song(inputs: Inputs, acquisition: Acquisition) -> Song:
    """The song, from wherever it is, with its clock against that of the spikes."""
    if inputs.song and not is_recording_of_song(inputs.song):
        return _from_sound_file(inputs.song, inputs, acquisition)
    if inputs.song or (inputs.microphone and not acquisition.microphone):
        return _from_channel(inputs, acquisition)
    if inputs.sync_channel is not None or inputs.sync_times:
        raise _no_sync_channel()
    if isinstance(acquisition.microphone, Stream):
        return Song.from_stream(acquisition.microphone, acquisition.microphone.channels[0])
    if acquisition.microphone:
        return Song.from_file(acquisition.microphone, rate=acquisition.rate)
    choices = f" {acquisition.raw.microphone_choices()}" if acquisition.raw else ""
    raise OscineError(
        f"{inputs.spikes} comes with no song. Give a sound file as `song`, or name the raw "
        f"recording's microphone channel with `microphone`.{choices}"
    )


def is_recording_of_song(song: Path) -> bool:
    """Whether `song` is a raw recording, rather than a sound file."""
    return song.is_dir() or is_raw(song)


def _from_sound_file(path: Path, inputs: Inputs, acquisition: Acquisition) -> Song:
    song = Song.from_file(path, inputs.channel)
    length_s = song.length / song.rate
    lengths_differ = abs(length_s - acquisition.covered_s[1]) > SAME_LENGTH_S
    if inputs.sync_channel is None and inputs.sync_times is None:
        if acquisition.ttl and lengths_differ:
            raise OscineError(
                f"{song.name} lasts {length_s:.2f} s and the recording "
                f"{acquisition.covered_s[1]:.2f} s, so they are not on one clock. Name the song "
                "file's channel of sync pulses with `sync_channel`."
            )
        return song
    if inputs.sync_channel is None or inputs.sync_channel == inputs.channel:
        raise _no_sync_channel()
    neural_s = _neural_pulses_s(inputs, acquisition)
    pulses = Song.from_file(path, inputs.sync_channel)
    song_s = find_pulses(pulses.blocks, pulses.rate)
    clock = fit_clock(neural_s, song_s)
    if (
        lengths_differ
        and runs_throughout(neural_s, acquisition.covered_s[1])
        and runs_throughout(song_s, length_s)
    ):
        raise OscineError(
            f"The sync pulses are evenly spaced and run right through both {path} and the "
            "recording, so it is unknown which is which. Send pulses at random intervals, or "
            "start them after both recordings and stop them before either ends."
        )
    return replace(song, clock=clock)


def _no_sync_channel() -> OscineError:
    return OscineError(
        "To align a separate recorder, give its file as `song`, with the microphone in "
        "`channel` and the pulses in another, `sync_channel`."
    )


def _neural_pulses_s(inputs: Inputs, acquisition: Acquisition) -> Seconds:
    """When the pulses that a separate recorder also got came, on the clock of the spikes."""
    if inputs.sync_times:
        return read_pulse_times(inputs.sync_times)
    if acquisition.ttl and not acquisition.raw:
        edges = acquisition.ttl(0, round(acquisition.covered_s[1] * acquisition.rate))
        return rises_by_line(edges, acquisition.rate).get(inputs.sync_line, np.empty(0))
    if not (raw := acquisition.raw or _raw_of_sorting(inputs, acquisition)):
        raise OscineError(
            f"{inputs.spikes} holds no TTL pulses. Give their times as a table, with `sync_times`."
        )
    stream = raw.stream(inputs.sync_stream, "sync_stream") if inputs.sync_stream else raw.electrodes
    clock = clock_between(raw.electrodes, stream).after(_to_raw(raw, inputs, acquisition))
    return clock.to_neural(pulses_s(stream).get(inputs.sync_line, np.empty(0)))


def _from_channel(inputs: Inputs, acquisition: Acquisition) -> Song:
    """The song in a channel of the recording that the spikes came from."""
    if inputs.song and acquisition.ttl:
        raise OscineError(
            f"{inputs.song} is not a sound file. Drop `song`, and name the channel of "
            f"{inputs.spikes} that has the song with `microphone`."
        )
    if inputs.microphone and not inputs.song and is_nwb(inputs.spikes):
        return _from_nwb(inputs.spikes, inputs.microphone, inputs.channel)
    raw = RawRecording(inputs.song, inputs.stream) if inputs.song else acquisition.raw
    if not (raw := raw or _raw_of_sorting(inputs, acquisition)):
        raise OscineError(
            f"The raw recording that {inputs.spikes} came from was not found. Give it as `song`."
        )
    if not inputs.microphone:
        raise OscineError(
            f"{raw.path} is a raw recording. Name the channel that has the song with "
            f"`microphone`. {raw.microphone_choices()}"
        )
    stream, channel = raw.channel(inputs.microphone)
    if (inputs.sync_channel or 0) >= len(stream.channels) or inputs.sync_times:
        raise OscineError(
            f"The stream '{stream.name}' has {len(stream.channels)} channels, from which "
            "`sync_channel` picks, counting from 0. `sync_times` is only for a sound file."
        )
    pulses = None if inputs.sync_channel is None else stream.channels[inputs.sync_channel]
    to_raw = _to_raw(raw, inputs, acquisition)
    clock = clock_between(raw.electrodes, stream, inputs.sync_line, pulses).after(to_raw)
    return replace(Song.from_stream(stream, channel), clock=clock)


def _from_nwb(path: Path, name: str, channel: int) -> Song:
    from stream.sources.nwb_series import Series  # It loads h5py.

    series = Series(path, name)
    if not series.is_unbroken:
        raise OscineError(f"{path}: '{name}' has gaps or an uneven rate. Give an unbroken `song`.")
    return replace(Song.from_stream(series, str(channel)), clock=Clock(-series.start_s))


def _raw_of_sorting(inputs: Inputs, acquisition: Acquisition) -> RawRecording | None:
    """The recording that `params.py` names, or else the one that the phy folder lies in."""
    if not (folder := phy_folder(inputs.spikes)):
        return None
    places = [sorted_file(folder), folder, *folder.resolve().parents[:_FOLDERS_ABOVE]]
    if not (place := next((place for place in places if place and is_part_of_raw(place)), None)):
        return None
    raw = RawRecording(place, inputs.stream)
    if acquisition.covered_s[1] < 0.9 * raw.electrodes.duration_s - 5:
        raise OscineError(
            f"The spikes end at {acquisition.covered_s[1]:.0f} s, and {raw.electrodes.path} lasts "
            f"{raw.electrodes.duration_s:.0f} s. Give the recording that was sorted as `song`."
        )
    return raw


def _to_raw(raw: RawRecording, inputs: Inputs, acquisition: Acquisition) -> Clock:
    """A sorter counts the file's samples, but is often told a rounded rate."""
    voltage = raw.electrodes
    ratio = acquisition.rate / voltage.rate if phy_folder(inputs.spikes) else 1.0
    last_s = acquisition.covered_s[1] * ratio
    if abs(ratio - 1) > RATE_TOLERANCE or last_s > voltage.duration_s + SAME_LENGTH_S:
        raise OscineError(
            f"{inputs.spikes} has {acquisition.covered_s[1]:.1f} s of spikes at "
            f"{acquisition.rate:g} Hz, and {voltage.path} {voltage.duration_s:.1f} s at "
            f"{voltage.rate:g} Hz. Give the one recording that was sorted as `song`, and "
            "its `stream`."
        )
    return Clock(0, ratio)


def playback_and_gaps_s(inputs: Inputs, acquisition: Acquisition) -> Seconds:
    """Rows of (start, stop) that must not be trained on, each with room for its echo."""
    spans_s = acquisition.unusable_s
    if inputs.playback_log:
        voltage = acquisition.raw.electrodes if acquisition.raw else None
        if not isinstance(voltage, OpenEphysStream):
            raise OscineError(
                "`playback_log` needs an Open Ephys recording, whose sample numbers it shares. "
                "A folder from `oscine stream record` already holds its own log."
            )
        spans_s = voltage.positions(read_played(inputs.playback_log)) / voltage.rate
    return np.asarray(spans_s + np.array([-ECHO_S, ECHO_S]))
