"""The checks that every incoming message gets, whatever its format."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from stream.live.faults import BadMessage

Message = list[bytes]

DATA, EVENT = b"DATA\0", b"EVENT\0"  # The envelopes of Open Ephys.

MAX_HEADER_BYTES = 2**16
MAX_PAYLOAD_BYTES = 2**20
MAX_BLOCK_S = 0.5
# Beyond this, float64 no longer holds every sample number. It is 9,000 years at 30 kHz.
MAX_SAMPLE = 2**53

Value = TypeVar("Value")


def read_header(message: Message) -> dict[str, Any]:
    """The JSON object in the second of a message's two or three frames."""
    if not 2 <= len(message) <= 3:
        raise BadMessage(f"a message has {len(message)} frames, not 2 or 3")
    if len(message[1]) > MAX_HEADER_BYTES or len(message[-1]) > MAX_PAYLOAD_BYTES:
        raise BadMessage("a message is larger than the limit", "oversized")
    try:
        header = from_json(message[1])
    except ValueError as error:
        raise BadMessage(f"a header is not JSON: {error}") from error
    if not isinstance(header, dict):
        raise BadMessage("a header is not a JSON object")
    return header


def field(header: dict[str, Any], key: str, kind: type[Value]) -> Value:
    value = header.get(key)
    if not isinstance(value, kind):
        raise BadMessage(f"a header has no {kind.__name__} '{key}'")
    return value


def index(header: dict[str, Any], key: str) -> int:
    value = header.get(key)
    if type(value) is not int or not 0 <= value < MAX_SAMPLE:
        raise BadMessage(f"a header's '{key}' is not a whole number from 0 to 2^53")
    return value


def number(header: dict[str, Any], key: str, lowest: float, highest: float) -> float:
    value = header.get(key)
    if not isinstance(value, int | float) or not lowest <= value <= highest:
        raise BadMessage(f"a header's '{key}' is not a number from {lowest:g} to {highest:g}")
    return float(value)


def floats(message: Message, per_row: int) -> NDArray[np.float32]:
    """The third frame, flat. It must be one or more whole rows of little-endian float32."""
    if len(message) < 3 or not message[2] or not per_row or len(message[2]) % (4 * per_row):
        raise BadMessage(f"a payload does not hold rows of {per_row} float32 values")
    return np.frombuffer(message[2], "<f4")
