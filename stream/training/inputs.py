"""The files of a recording of spikes and song."""

from pathlib import Path

from pydantic import Field

from oscine.files import PathLike
from oscine.settings import JobSettings, parse_settings


class Inputs(JobSettings):
    """Where the neurons and the song are.

    Examples
    --------
    >>> Inputs(spikes="phy", song="song.wav").song.name
    'song.wav'
    """

    spikes: Path
    """A folder from `record`, an Open Ephys, SpikeGLX or Intan recording, a phy folder, an NWB
    file or a table."""
    song: Path | None = None
    """The sound file or, for sorted spikes, the raw recording. Not needed if the recording has a
    microphone channel."""
    motifs: Path | None = None
    """A table with onset_s and offset_s for each motif, in seconds of the song. It may also have
    the columns bout and label."""
    motif_label: str | None = None
    """Use only the rows of that table with this label."""
    channel: int = Field(default=0, ge=0)
    """Which channel to use if a sound file has several, counted from 0."""
    microphone: str | None = None
    """The raw recording's channel with the microphone, in any stream, such as ADC1 or XA0. For an
    NWB file, the name of the series."""
    stream: str | None = None
    """The stream with the electrodes, if a raw recording has several, such as imec1.ap."""
    sync_channel: int | None = Field(default=None, ge=0)
    """The channel with sync pulses, counted from 0, of the song file or the microphone's stream."""
    sync_line: int = Field(default=1, ge=1)
    """The recording's TTL line with the same pulses; the first is 1."""
    sync_stream: str | None = None
    """The stream with that line, if it is not the one with the electrodes, such as nidq."""
    sync_times: Path | None = None
    """A table with the time_s of the same pulses, for sorted spikes without their raw recording."""
    playback_log: Path | None = None
    """The log of a `live` run during an Open Ephys recording. Its playback is left out."""

    def paths(self) -> list[Path]:
        """The files and folders that are named."""
        return [value for value in dict(self).values() if isinstance(value, Path)]


def as_inputs(
    spikes: PathLike | Inputs, song: PathLike | None = None, motifs: PathLike | None = None
) -> Inputs:
    if isinstance(spikes, Inputs):
        return spikes
    return parse_settings({"spikes": Path(spikes), "song": song, "motifs": motifs}, Inputs)
