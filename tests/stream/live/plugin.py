"""A stand-in for the Open Ephys ZMQ Interface that shares no code with Oscine's `replay`.

Headers are spread over lines and in the plugin's order of keys, as JUCE writes them.
"""

import json
import struct
import time

import numpy as np
import zmq

RATE = 30_000
BLOCK = 697


class Plugin:
    """Makes the plugin's messages, and numbers them."""

    def __init__(self, message_num=0, rate=RATE, names=True, stream="Rhythm Data"):
        self.message_num, self.rate, self.names, self.stream = message_num, rate, names, stream

    def _header(self, **fields):
        self.message_num = (self.message_num + 1 + 2**31) % 2**32 - 2**31
        header = {"message_num": self.message_num, **fields, "timestamp": 1_700_000_000_000}
        return json.dumps(header, indent=2).replace("\n", "\r\n").encode()

    def channel(self, first, number, name, samples):
        content = {"stream": self.stream, "channel_num": number, "channel_name": name}
        content |= {
            "num_samples": len(samples),
            "sample_num": first,
            "sample_rate": self.rate * 1.0,
        }
        if not self.names:
            del content["channel_name"]
        payload = struct.pack(f"<{len(samples)}f", *np.asarray(samples).tolist())
        header = self._header(type="data", content=content, data_size=len(payload))
        return [b"DATA\x00", header, payload]

    def spike(self, sample, electrode, sorted_id):
        spike = {"stream": self.stream, "source_node": 103, "electrode": electrode}
        spike |= {"sample_num": int(sample), "num_channels": 1, "num_samples": 40}
        spike |= {"sorted_id": sorted_id, "threshold": [-50.0]}
        return [b"EVENT\x00", self._header(type="spike", spike=spike), bytes(160)]

    def ttl(self, sample, line, state):
        content = {"stream": self.stream, "source_node": 100, "type": 3, "sample_num": sample}
        header = self._header(type="event", content=content, data_size=10)
        return [b"EVENT\x00", header, struct.pack("<BBQ", line, state, state << line)]

    def block(self, first, channels=None, spikes=(), ttl=(), length=BLOCK):
        """Events, electrode by electrode, and then the channels: {name: samples}."""
        channels = {"CH1": np.zeros(length)} if channels is None else channels
        messages = [self.ttl(*edge) for edge in ttl]
        messages += [self.spike(*spike) for spike in sorted(spikes, key=lambda spike: spike[1:])]
        for number, (name, samples) in enumerate(channels.items()):
            messages.append(self.channel(first, number, name, samples))
        return messages

    def spike_blocks(self, spikes, n_blocks, first=0, held_back=100):
        """Blocks of (sample, electrode, sorted id), the last `held_back` samples a block late."""
        for start in range(first, first + n_blocks * BLOCK, BLOCK):
            due = [s for s in spikes if start - held_back <= s[0] < start + BLOCK - held_back]
            yield self.block(start, spikes=due)

    def voltage_blocks(self, voltage, names, first=0):
        for start in range(0, len(voltage) - BLOCK + 1, BLOCK):
            channels = dict(zip(names, voltage[start : start + BLOCK].T, strict=True))
            yield self.block(first + start, channels)


class Sender:
    """The plugin's two sockets. XPUB is PUB on the wire, and tells when a listener is in."""

    def __init__(self, address):
        self._context = zmq.Context()
        self.data, self.heartbeat = self._context.socket(zmq.XPUB), self._context.socket(zmq.REP)
        self.data.setsockopt(zmq.XPUB_VERBOSE, 1)
        self.data.setsockopt(zmq.SNDHWM, 0)
        self.data.bind(address)
        host, port = address.rsplit(":", 1)
        self.heartbeat.bind(f"{host}:{int(port) + 1}")

    def await_listener(self):
        while True:
            assert self.data.poll(60_000), "nobody subscribed"
            if self.data.recv()[0] == 1:
                return

    def send(self, blocks, period_s=0.0):
        start_s = time.perf_counter()
        for number, block in enumerate(blocks):
            time.sleep(max(0, start_s + number * period_s - time.perf_counter()))
            for message in block:
                self.data.send_multipart(message)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.destroy(linger=2000)
