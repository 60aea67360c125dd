"""How the live node and the recorder run."""

import re
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, field_validator

from oscine.errors import OscineError
from oscine.settings import JobSettings
from stream.live import DEFAULT_ADDRESS
from stream.settings import DetectorSettings

_TCP = re.compile(r"(?:tcp://)?(?:([^/\s]+):)?(\d{1,5})", re.IGNORECASE)


def full_address(typed: str) -> str:
    """`tcp://HOST:PORT` from that, from `HOST:PORT` or from `PORT`; `ipc://PATH` as it is."""
    if typed.startswith("ipc://"):
        return typed
    parts = _TCP.fullmatch(typed.strip())
    if not parts or not 0 < int(parts[2]) < 2**16:
        raise OscineError(f"'{typed}' is not an address. Write one like {DEFAULT_ADDRESS}.")
    host = "127.0.0.1" if parts[1] in (None, "localhost") else parts[1]
    return f"tcp://{host}:{parts[2]}"


class LiveSettings(JobSettings):
    """How the live node runs. The options of `oscine stream live` have the same names.

    Examples
    --------
    >>> LiveSettings(connect="5560", speaker=False).connect
    'tcp://127.0.0.1:5560'
    """

    source: Literal["open-ephys", "rates"] = "open-ephys"
    """Read the Open Ephys ZMQ Interface, or binned rates in Oscine's own protocol."""
    connect: str = DEFAULT_ADDRESS
    """The sender's address. For Open Ephys, use the ZMQ Interface's data port."""
    stream: str | None = None
    """The stream to decode, if the sender has several."""
    channel_names: Path | None = None
    """A table whose column `channel` names the stream's channels in their order. It is needed
    only if the ZMQ Interface sends no names."""
    check: bool = True
    """Fall silent while the activity is unlike that of training."""
    unit_map: Path | None = None
    """A table with the columns unit, electrode and sorted_id, for a model trained on a sorting."""
    spike_wait_ms: float = Field(0, ge=0, le=500)
    """Keep bins open at least this long for sorted spikes that come late."""
    seconds: PositiveFloat | None = None
    """Stop after this many seconds."""
    stall_s: PositiveFloat = 0.5
    """Skip to the present after falling this many seconds behind."""

    record: Path | None = None
    """Save the decoded sound in this WAV file, including what the speaker did not play."""
    publish: str | None = None
    """Publish mel frames and status on this address. With a speaker, they are also published
    100 ports above the sender's."""
    overwrite: bool = False
    """Replace an earlier run's sound and log."""

    speaker: bool = True
    """Play the sound."""
    device: str | None = None
    """The sound device, by part of its name. List them with `python -m sounddevice`."""
    gain_db: float = Field(0, ge=-80, le=40)
    """The loudness in dB. At 0, the samples are as large as in the training recording."""
    margin_ms: float | None = Field(None, ge=0, le=500)
    """Delay set aside for computing and jitter. By default the node measures what it needs, and
    changes it between songs. Give a number to keep the delay fixed."""
    play_minutes: PositiveFloat | None = None
    """Fall silent after this many minutes of data. Decoding goes on."""
    catch_fraction: float = Field(0, ge=0, le=1)
    """The share of bouts, drawn at random, that are muted."""
    seed: int | None = Field(None, ge=0)
    """Fixes which bouts are muted."""
    log: Path | None = None
    """Where to log what was played. By default a dated file beside the recording or the model."""

    @field_validator("connect", "publish")
    @classmethod
    def _complete_address(cls, typed: str | None) -> str | None:
        return None if typed is None else full_address(typed)


class CaptureSettings(JobSettings):
    stream: str | None = None
    """The stream to record, if the sender has several."""
    channel_names: Path | None = None
    """A table whose column `channel` names the stream's channels in their order. It is needed
    only if the ZMQ Interface sends no names."""
    microphone: str | None = None
    """The name of the microphone's channel, or "none" if the song is recorded elsewhere. By
    default it is the only ADC channel."""
    features: Literal["auto", "crossings", "spikes"] = "auto"
    """Save the threshold crossings that Oscine finds, or the spikes that Open Ephys sends.
    `auto` saves crossings, unless spikes come with fewer than 8 neural channels."""
    detector: DetectorSettings = DetectorSettings()
