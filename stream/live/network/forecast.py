"""Knowing the next channel's header beforehand, so that it need not be parsed.

Within a block, one channel's header differs from the last only in its counter and its channel, and
channels come in the same order in every block. A header that is byte for byte the expected one
means what the earlier ones meant. Any other is parsed and checked in full, so nothing here relies
on how a sender writes its JSON; an unusual one is only slower.
"""

import re

_MOST_CHANNELS = 4096
_PARTS = re.compile(
    rb'(.{0,200}?"message_num"\s*:\s*)\d+(,.{0,400}?)'
    rb'("channel_num"\s*:\s*\d+(?:,\s*"channel_name"\s*:\s*"[^"\\]*")?)(,.*)',
    re.DOTALL,
)


class Forecast:
    def __init__(self) -> None:
        self._template = self._channel = b""
        # For each channel's part of a header: that of the channel after it, and its name.
        self._next: dict[bytes, tuple[bytes, str]] = {}

    def forget_block(self) -> None:
        """A new block has begun, so the last header is no guide."""
        self._template = b""

    def learn(self, header: bytes, name: str) -> None:
        """Take a channel's header that has passed every check."""
        parts = _PARTS.match(header.replace(b"%", b"%%"))
        if parts is None or b"%" in parts[3] or b"channel_name" in parts[1] + parts[2] + parts[4]:
            self._template = self._channel = b""
            return
        if len(self._next) > _MOST_CHANNELS:
            self._next.clear()
        self._next[self._channel] = parts[3], name
        self._template, self._channel = parts[1] + b"%d" + parts[2] + b"%b" + parts[4], parts[3]

    def name_in(self, header: bytes, message_number: int) -> str | None:
        """The channel's name, if this is the header that was expected next."""
        expected = self._next.get(self._channel)
        if expected and self._template and header == self._template % (message_number, expected[0]):
            self._channel = expected[0]
            return expected[1]
        return None
