"""Publishes a recording as the Open Ephys ZMQ Interface would, at its true pace."""

import json
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.files import PathLike
from stream.live import DEFAULT_ADDRESS
from stream.live.network import link
from stream.live.network.open_ephys import CROSSINGS_STREAM, TTL_TYPE, Spike, Ttl
from stream.live.network.wire import DATA, EVENT, Message
from stream.live.settings import full_address
from stream.simulated_voltage import SimulatedArray
from stream.sources import Spikes
from stream.sources.acquisition import Acquisition, read_acquisition
from stream.sources.signals import Edges, Stream
from stream.stages.detector import is_neural
from stream.training.alignment import aligned_song
from stream.training.inputs import Inputs, as_inputs
from stream.training.song import Song

BLOCK_S = 1024 / 44100  # The GUI's default.
HELD_BACK_SAMPLES = 100  # The Spike Detector reports the end of each block with the next one.
TAIL_S = 0.1  # After the last spike, so that its bin closes.
STREAM, MICROPHONE = "oscine-replay", "ADC1"

_BLOCKS_OF_SONG = 64  # Resampled at once.


class Outgoing(NamedTuple):
    first_sample: int
    rate_hz: float
    channels: Sequence[str]
    voltage: NDArray[np.float32]  # (samples, channels)
    spikes: Sequence[Spike] = ()
    ttl: Sequence[Ttl] = ()
    stream: str = STREAM

    @property
    def end_s(self) -> float:
        return (self.first_sample + len(self.voltage)) / self.rate_hz


def blocks_of(
    recording: Inputs | PathLike, song: PathLike | None = None, raw: bool = False
) -> Iterator[Outgoing]:
    """The blocks of any recording, with its TTL events and gaps, and its song on ADC1.

    Raw voltage goes out as voltage, and all else as spikes unless `raw` simulates voltage for
    them. A `record` folder keeps no voltage, so its crossings go out as spikes too, under a
    stream name that tells the node to take them in place of its own detector's.
    """
    inputs = as_inputs(recording, song)
    acquisition = read_acquisition(inputs.spikes, None, inputs.stream, inputs.microphone)
    has_song = inputs.song or inputs.microphone or acquisition.microphone
    heard = aligned_song(inputs, acquisition) if has_song else None
    if acquisition.raw and raw:
        raise OscineError(f"{inputs.spikes} is sent with its own voltage. Drop `raw`.")
    if acquisition.raw:
        neural = acquisition.raw.voltage_channels(inputs.microphone)
        blocks = _voltage_blocks(acquisition.raw.electrodes, neural, heard)
    else:
        blocks = _outside_gaps(
            spike_blocks(acquisition.spikes, heard, raw, acquisition.covered_s[1]), acquisition
        )
        if acquisition.detector and not raw:
            blocks = (block._replace(stream=CROSSINGS_STREAM) for block in blocks)
    return _with_ttl(blocks, acquisition.ttl) if acquisition.ttl else blocks


def spike_blocks(
    spikes: Spikes, song: Song | None = None, raw: bool = False, duration_s: float = 0
) -> Iterator[Outgoing]:
    """Spikes, or voltage simulated from them, with the song or silence on ADC1."""
    array = SimulatedArray(spikes) if raw else None
    size = round(BLOCK_S * spikes.rate)
    stop_s = max(duration_s, spikes.duration_s + TAIL_S, song.covered_s[1] if song else 0)
    starts = range(0, round(stop_s * spikes.rate), size)
    for start, sound in zip(starts, _song_blocks(song, size, spikes.rate), strict=False):
        if array:
            voltage = np.hstack([array.voltage(start, start + size), sound])
            yield Outgoing(start, spikes.rate, (*array.channels, MICROPHONE), voltage)
            continue
        edges = np.array([start, start + size]) - HELD_BACK_SAMPLES
        due = slice(*np.searchsorted(spikes.samples, edges))
        names = (spikes.names[unit] for unit in spikes.units[due])
        events = list(map(Spike, spikes.samples[due].tolist(), names))
        yield Outgoing(start, spikes.rate, (MICROPHONE,), sound, events)


def _voltage_blocks(stream: Stream, neural: Sequence[str], song: Song | None) -> Iterator[Outgoing]:
    """With a song, the electrodes and that. Without, every channel."""
    size = round(BLOCK_S * stream.rate)
    channels, numbers = neural if song else stream.channels, count(1)
    # A listener tells analogue inputs by their names, so they get those that Open Ephys would give.
    names = [f"ADC{next(numbers)}" if is_neural(c) and c not in neural else c for c in channels]
    sounds = _song_blocks(song, size, stream.rate)
    for start, voltage, sound in zip(count(0, size), stream.blocks(channels, size), sounds):
        if song:
            both = np.hstack([voltage, sound[: len(voltage)]])
            yield Outgoing(start, stream.rate, (*names, MICROPHONE), both)
        else:
            yield Outgoing(start, stream.rate, names, voltage)


def _song_blocks(song: Song | None, size: int, rate: float) -> Iterator[NDArray[np.float32]]:
    """Columns of `size` samples, without end."""
    if song is None:
        yield from repeat(np.zeros((size, 1), np.float32))
        return
    for start in count(0, size * _BLOCKS_OF_SONG):
        yield from song.piece(start / rate, size * _BLOCKS_OF_SONG, rate).reshape(-1, size, 1)


def _outside_gaps(blocks: Iterable[Outgoing], acquisition: Acquisition) -> Iterator[Outgoing]:
    """Sent as they were stored, the gaps would pass for a silent bird with silent neurons."""
    starts_s, stops_s = acquisition.gaps_s.T
    for block in blocks:
        middle_s = block.end_s - BLOCK_S / 2
        if not ((starts_s <= middle_s) & (middle_s < stops_s)).any():
            yield block


def _with_ttl(blocks: Iterable[Outgoing], ttl: Callable[[int, int], Edges]) -> Iterator[Outgoing]:
    done = 0
    for block in blocks:
        edges = ttl(done, done := block.first_sample + len(block.voltage))
        yield block._replace(ttl=[Ttl(*edge) for edge in edges.tolist()])


class Encoder:
    """Numbers and encodes messages. A unit goes out as an unsorted electrode of its name."""

    def __init__(self) -> None:
        self._sent = self._lines_high = 0

    def messages(self, block: Outgoing) -> Iterator[Message]:
        for sample, unit in block.spikes:
            spike = {
                "stream": block.stream,
                "source_node": 100,
                "electrode": unit,
                "sample_num": sample,
            }
            spike |= {"num_channels": 1, "num_samples": 1, "sorted_id": 0, "threshold": [-50.0]}
            yield [EVENT, self._header("spike", spike=spike), np.float32(-100).tobytes()]
        for sample, line, state in block.ttl:
            self._lines_high = (self._lines_high & ~(1 << line) | bool(state) << line) % 2**64
            word = struct.pack("<BBQ", line, state, self._lines_high)
            event = {"stream": block.stream, "source_node": 100, "type": TTL_TYPE}
            event["sample_num"] = sample
            yield [EVENT, self._header("event", content=event, data_size=len(word)), word]
        for column, name in enumerate(block.channels):
            samples = block.voltage[:, column].astype("<f4").tobytes()
            content = {"stream": block.stream, "channel_num": column, "channel_name": name}
            content |= {"num_samples": len(block.voltage), "sample_num": block.first_sample}
            content["sample_rate"] = block.rate_hz
            yield [DATA, self._header("data", content=content, data_size=len(samples)), samples]

    def _header(self, kind: str, **fields: Any) -> bytes:
        self._sent += 1
        common = {"message_num": self._sent, "type": kind, "timestamp": time.time_ns() // 10**6}
        return json.dumps(common | fields).encode()


def replay(
    blocks: Iterable[Outgoing],
    address: str = DEFAULT_ADDRESS,
    *,
    listeners: int = 1,
    speed: float = 1.0,
    seconds: float | None = None,
    stop: threading.Event | None = None,
) -> float:
    """Send the blocks once `listeners` have subscribed, and give the seconds of data sent."""
    stop, address, sent_s = stop or threading.Event(), full_address(address), 0.0
    options = {"xpub_verbose": 1, "sndhwm": link.MAX_QUEUED_MESSAGES, "linger": 1000}
    with ExitStack() as sockets:
        data = sockets.enter_context(link.open_socket(zmq.XPUB, address, bind=True, **options))
        beats = link.open_socket(
            zmq.REP, link.beside(address, link.HEARTBEAT_PORT_OFFSET), bind=True
        )
        sockets.enter_context(beats)
        # What is published before a subscriber is in never reaches it.
        while listeners > 0 and not stop.is_set():
            if data.poll(link.IDLE_WAIT_MS):
                listeners -= data.recv().startswith(b"\x01")
        encoder, start_s = Encoder(), time.perf_counter()
        for block in blocks:
            messages = list(encoder.messages(block))
            if _stopped_before(start_s + block.end_s / speed, stop):
                break
            for message in messages:
                link.send(data, message)
            sent_s = block.end_s
            if beats.poll(0):
                beats.recv_multipart()
                beats.send(b"heartbeat received")
            if seconds is not None and sent_s >= seconds:
                break
    return sent_s


def _stopped_before(due_s: float, stop: threading.Event) -> bool:
    """On Windows `stop.wait` would wake in steps of 15.6 ms, and `sleep` does not."""
    while not stop.is_set() and (left_s := due_s - time.perf_counter()) > 0:
        time.sleep(min(left_s, link.IDLE_WAIT_MS / 1e3))
    return stop.is_set()
