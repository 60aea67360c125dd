"""The messages of the Open Ephys ZMQ Interface plugin (0.3 to 1.0), gathered into blocks.

The plugin sends an envelope, a JSON header and a payload, and `replay` sends the same. An envelope
is `DATA` or `EVENT`, followed by one zero byte. The format of GUI 0.5 and the Event Broadcaster are
not read. The header's `type` tells three kinds of message apart.

- `data` comes in `DATA`. Of its `content`, Oscine uses `channel_name` (or else the name for
  `channel_num`), `sample_num`, `num_samples` and `sample_rate`. The payload is one channel of one
  block, as float32.
- `spike` comes in `EVENT`. Of its `spike`, Oscine uses `electrode`, `sorted_id` and `sample_num`.
  The payload is the waveform, which is not used.
- `event` comes in `EVENT`. Of its `content`, Oscine uses `type` (3 is TTL) and `sample_num`. The
  payload has the line and the state, a byte each, and then the word.

Each also has `stream`, and only one stream is read. `message_num` is shared by all three, and shows
losses. A block's events come before its channels. Nothing marks its end, so it is complete when the
channels that the model needs are in. Every 2 s a heartbeat goes to the next port up, so that the
plugin lists Oscine. Nothing waits for the reply.

Versions 0.3.0 to 0.3.2 of the plugin send no channel names. Unless `--channel-names` lists them,
they are called `CH1`, `CH2` and so on by position, and a model whose channels were recorded in
another order is refused.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.live.faults import BadMessage, Faults
from stream.live.network import wire
from stream.live.network.forecast import Forecast
from stream.live.network.streams import ChannelNames, StreamChoice
from stream.live.network.wire import DATA, EVENT
from stream.names import name_list
from stream.stages.detector import check_channels

TTL_TYPE = 3
# The name under which `replay` sends the threshold crossings of a `record` folder, as spikes.
CROSSINGS_STREAM = "oscine-crossings"

MAX_CHANNELS = 4096
MAX_WAITING_EVENTS = 50_000
# So many blocks in a row without a needed channel are a wrong set-up, not lost messages.
MAX_INCOMPLETE_BLOCKS = 20
# An event further than this from the block that it came with is from another time.
EVENT_REACH_S = 1.0


class Spike(NamedTuple):
    sample: int
    unit: str


class Ttl(NamedTuple):
    sample: int
    line: int
    state: int


@dataclass
class Block:
    """One acquisition block, with the events that were sent since the last one."""

    first_sample: int
    rate_hz: float
    voltage: NDArray[np.float32]  # (samples, wanted channels), or the first channel if none is.
    spikes: Sequence[Spike] = ()
    ttl: Sequence[Ttl] = ()
    follows: bool = False  # Whether it starts where the last block ended.

    @property
    def end_sample(self) -> int:
        return self.first_sample + len(self.voltage)


def unit_name(electrode: str, sorted_id: int) -> str:
    return f"{electrode.strip()}/{sorted_id}" if sorted_id else electrode.strip()


class BlockAssembler:
    """Gathers messages into blocks, and counts all that is wrong with them.

    No message marks the end of a block. The plugin sends a block's events first, so a block is
    given out as soon as the `wanted` channels are in, or at its first channel if none is wanted.
    """

    def __init__(
        self,
        faults: Faults,
        wanted: Sequence[str] = (),
        stream: str | None = None,
        names: Sequence[str] = (),
    ) -> None:
        self.stream, self.names = StreamChoice(stream), ChannelNames(names, wanted)
        self.channels: tuple[str, ...] = ()  # All those of the block before the newest.
        self._faults = faults
        self._spikes: list[Spike] = []
        self._ttl: list[Ttl] = []
        self._block: Block | None = None
        self._last: Block | None = None
        self._seen: dict[str, None] = {}
        self._message_number: int | None = None
        self._passed_number = self._next_number = 0
        self._forecast = Forecast()
        self._channel_bytes = -1  # The size of this block's payloads.
        self._rows = memoryview(b"")  # Its voltage, channel after channel.
        self._incomplete = 0
        self.want(wanted)

    def want(self, channels: Sequence[str]) -> None:
        """Gather these channels from the next block on."""
        self._columns = {name: column for column, name in enumerate(channels)}
        self._missing = 0

    def hint(self) -> str:
        """Why messages may be giving no blocks, if that is known."""
        if self._block is None and self._spikes:
            return "spikes come, but no channel: select one in the ZMQ Interface, as a clock"
        return "needed channels are missing" if self._incomplete else ""

    def process(self, message: wire.Message) -> Block | None:
        """Take one message, and give the block that it completes, if any."""
        try:
            if (
                len(message) == 3
                and len(message[2]) == self._channel_bytes
                and message[0] == DATA
                and (name := self._forecast.name_in(message[1], self._next_number))
            ):
                self._message_number = self._next_number
                self._next_number += 1
                return self._take_channel(name, message[2])
            return self._read(message)
        except BadMessage as problem:
            self._faults.add(problem.fault, str(problem))
            return None

    def _read(self, message: wire.Message) -> Block | None:
        header = wire.read_header(message)
        if message[0] not in (DATA, EVENT):
            raise BadMessage(f"unknown envelope {message[0][:20]!r}: is this the ZMQ Interface?")
        if "message_no" in header:
            raise BadMessage("this is the plugin of Open Ephys 0.5: use 0.6 or newer")
        number, kind = wire.field(header, "message_num", int), header.get("type")
        content = header.get("spike" if kind == "spike" else "content")
        if isinstance(content, dict) and not self._is_of_stream(content, kind == "data"):
            self._passed_number = number
            return None
        self._count(number)
        if kind == "data":
            return self._read_channel(wire.field(header, "content", dict), message)
        if len(self._spikes) + len(self._ttl) >= MAX_WAITING_EVENTS:
            raise BadMessage("events pile up without continuous data", "lost_messages")
        if kind == "spike":
            spike = wire.field(header, "spike", dict)
            unit = unit_name(wire.field(spike, "electrode", str), wire.index(spike, "sorted_id"))
            self._spikes.append(Spike(wire.index(spike, "sample_num"), unit))
        elif kind != "event":
            raise BadMessage("a message's type is not data, spike or event")
        elif (event := wire.field(header, "content", dict)).get("type") == TTL_TYPE:
            if len(message) < 3 or len(message[2]) < 2:
                raise BadMessage("a TTL event has no line and state")
            self._ttl.append(Ttl(wire.index(event, "sample_num"), *message[2][:2]))
        return None

    def _is_of_stream(self, content: dict[str, Any], is_channel: bool) -> bool:
        stream = content.get("stream")
        if type(stream) is not str:
            return True
        taken = self.stream.takes(stream, content.get("sample_num") if is_channel else None)
        if not taken:
            self._faults.add("other_streams", f"passed over the stream {name_list([stream])}")
        return taken

    def _count(self, number: int) -> None:
        last, self._message_number, self._next_number = self._message_number, number, number + 1
        if last is None:
            self._faults.add("late_starts", "joined a running acquisition", number != 1)
        elif number == self._passed_number + 1 > 1:
            pass  # Streams may share the counter.
        # The counter is a signed 32-bit one, which wraps within two days at 384 channels.
        elif (skipped := (number - last - 1) % 2**32) >= 2**31:
            self._faults.add("counter_resets", "the message counter went back")
        elif skipped:
            self._faults.add("lost_messages", f"{skipped} messages were lost", skipped)

    def _read_channel(self, content: dict[str, Any], message: wire.Message) -> Block | None:
        first_sample, length = wire.index(content, "sample_num"), wire.index(content, "num_samples")
        if len(wire.floats(message, length)) != length:
            raise BadMessage("a payload is longer than its header says")
        name = content.get("channel_name")
        name = (
            name.strip() if type(name) is str else self.names.at(wire.index(content, "channel_num"))
        )
        block = self._block
        if block is None or first_sample != block.first_sample:
            block = self._begin(first_sample, length, wire.number(content, "sample_rate", 1e3, 1e6))
        if length != len(block.voltage):
            raise BadMessage(f"channel {name[:40]!r} does not fit its block")
        finished = self._take_channel(name, message[2])
        if len(self._columns) > 1:
            self._forecast.learn(message[1], name)
        return finished

    def _take_channel(self, name: str, payload: bytes) -> Block | None:
        if name in self._seen or len(self._seen) >= MAX_CHANNELS:
            raise BadMessage(f"channel {name[:40]!r} came twice, or is one too many")
        self._seen[name] = None
        column = self._columns.get(name) if self._columns else 0
        if column is None or not self._missing:
            return None
        start = column * self._channel_bytes
        self._rows[start : start + self._channel_bytes] = payload
        self._missing -= 1
        return self._finish(self._block) if self._block and not self._missing else None

    def _begin(self, first_sample: int, length: int, rate_hz: float) -> Block:
        if length > wire.MAX_BLOCK_S * rate_hz:
            raise BadMessage(f"a block is longer than {wire.MAX_BLOCK_S} s", "oversized")
        self.channels, self._seen = tuple(self._seen), {}
        self._incomplete = self._incomplete + 1 if self._missing else 0
        if self._incomplete >= MAX_INCOMPLETE_BLOCKS:
            check_channels(self._columns, self.channels, *self.names.notes())
        self._missing = max(len(self._columns), 1)
        rows = np.empty((self._missing, length), "<f4")
        self._rows, self._channel_bytes = rows.data.cast("B"), 4 * length
        self._block = Block(first_sample, rate_hz, rows.T)
        self._forecast.forget_block()
        return self._block

    def _finish(self, block: Block) -> Block:
        last, self._last = self._last, block
        if last is not None:
            skipped = block.first_sample - last.end_sample
            if skipped < 0 or block.rate_hz != last.rate_hz:
                self._faults.add("restarts", f"sample numbers restarted at {block.first_sample}")
            elif skipped > 0:
                self._faults.add("gaps", f"{skipped} samples are missing at {last.end_sample}")
            else:
                block.follows = True
        reach = EVENT_REACH_S * block.rate_hz
        start, stop = block.first_sample - reach, block.first_sample + reach
        block.spikes = [spike for spike in self._spikes if start < spike[0] < stop]
        block.ttl = [edge for edge in self._ttl if start < edge.sample < stop]
        strays = len(self._spikes) - len(block.spikes)
        self._faults.add("late_spikes", "spikes came over a second from their time", strays)
        self._spikes, self._ttl = [], []
        # A channel that is only the clock may hold anything.
        if self._columns and not -np.inf < block.voltage.min() <= block.voltage.max() < np.inf:
            self._faults.add("not_finite", f"NaN or infinity in the block at {block.first_sample}")
        return block
