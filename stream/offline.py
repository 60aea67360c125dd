"""Decoding a recording on disk, with the very stages that the live node runs."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oscine.audio import write_sound
from oscine.files import PathLike, atomic_path, claim_output, provenance, write_json
from stream.binning import Counts
from stream.limiter import Floats
from stream.live.tape import report_path
from stream.model import Model
from stream.sources.acquisition import read_counts
from stream.voice import Voice

_BINS_AT_ONCE = 4096


class Decoded(NamedTuple):
    """Sample 0 is time 0 of the recording. Row k of `frames` is the decoder's answer to bin k."""

    samples: Floats
    rate: int
    frames: Floats


def decode(model: Model | PathLike, spikes: PathLike, stream: str | None = None) -> Decoded:
    """Decode a phy folder, NWB file, spike table, Open Ephys recording or `record` folder."""
    model = model if isinstance(model, Model) else Model.load(model)
    return decode_counts(model, read_counts(spikes, model.settings, stream))


def decode_to_files(
    model: Path,
    spikes: Path,
    out: Path,
    frames: Path | None = None,
    overwrite: bool = False,
    stream: str | None = None,
) -> dict[str, Any]:
    """Write the sound, its report and, if asked, the mel frames. Gives the report."""
    for output in filter(None, (out, report_path(out), frames)):
        claim_output(output, overwrite)
    loaded = Model.load(model)
    decoded = decode(loaded, spikes, stream)
    write_sound(out, decoded.samples, decoded.rate)
    if frames:
        with atomic_path(frames) as temporary, temporary.open("wb") as file:
            np.save(file, decoded.frames)
    report = {"duration_s": len(decoded.samples) / decoded.rate, "frames": len(decoded.frames)}
    report |= provenance(loaded.settings, [model, spikes])
    write_json(report_path(out), report)
    return report


def decode_counts(model: Model, counts: Counts) -> Decoded:
    """Decode (bins, units), whose first bin starts at time 0."""
    voice, mel = Voice(model), model.settings.mel
    before = max(voice.position_of(0), 0)
    samples = np.zeros(before + len(counts) * mel.hop, np.float32)
    frames = np.empty((len(counts), mel.bands), np.float32)
    for first in range(0, len(counts), _BINS_AT_ONCE):
        piece = slice(first, first + _BINS_AT_ONCE)
        frames[piece], sound = voice.process(counts[piece])
        samples[before + first * mel.hop :][: len(sound)] = sound
    return Decoded(samples[before - voice.position_of(0) :], mel.rate, frames)
