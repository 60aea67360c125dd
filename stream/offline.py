"""Decoding a recording on disk, with the very stages that the live node runs."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from oscine.audio import sound_writer
from oscine.console import progress, say
from oscine.errors import OscineError
from oscine.files import PathLike, atomic_path, write_json
from oscine.files.outputs import PROVENANCE_MARK, claim_file
from stream.model import Model
from stream.origin import SOUND_MARK, origin, report_path, sound_tag
from stream.sources.acquisition import bin_spikes, read_acquisition
from stream.stages.binner import Counts
from stream.stages.limiter import Floats
from stream.stages.voice import Voice

# The 4 GB of a WAV file, at three bytes a sample.
MAX_SAMPLES = 1_400_000_000

_FRAMES_MARK = rb"\A.NUMPY.{4}\{'descr': '<f4', 'fortran_order': False, 'shape': \(\d+, \d{2,3}\)"
_BINS_AT_ONCE = 4096


class Decoded(NamedTuple):
    """Sample 0 is time 0 of the recording. Row k of `frames` is the decoder's answer to bin k."""

    samples: Floats
    rate: int
    frames: Floats


def decode(
    model: Model | PathLike, spikes: PathLike, stream: str | None = None, check: bool = True
) -> Decoded:
    """Decode any recording that `train` takes.

    Parameters
    ----------
    model
        The model, or its file.
    spikes
        The recording. Its units are matched to the model's by name.
    stream
        Which stream of a raw recording to decode, if it has several.
    check
        Fall silent, as the live node would, where the activity is unlike that of training, and
        say where and why. Turn it off to decode a control, such as shuffled units.

    Returns
    -------
    Decoded
        The `samples` from time 0, their `rate` in Hz, and `frames`, (bins, bands), from 0 to 1.

    Examples
    --------
    >>> recording = simulate_recording("day", bouts=1, units=2)
    >>> samples, rate, frames = decode(Model.untrained(["0", "1"]), recording.spikes)
    >>> rate, frames.shape[1]
    (30000, 64)
    """
    model = model if isinstance(model, Model) else Model.load(model)
    _, counts = _read_counts(model, spikes, stream)
    voice = Voice(model, check=check)
    decoded = _joined(_decode_pieces(voice, counts))
    _say_what_was_found(voice)
    return decoded


def decode_counts(model: Model, counts: Counts) -> Decoded:
    """Decode (bins, units), whose first bin starts at time 0. They are not checked."""
    return _joined(_decode_pieces(Voice(model, check=False), [counts]))


def decode_to_files(
    model: Path,
    spikes: Path,
    out: Path,
    frames: Path | None = None,
    overwrite: bool = False,
    stream: str | None = None,
    check: bool = True,
) -> dict[str, Any]:
    """Write the sound, its report and, if asked, the mel frames, in pieces. Gives the report."""
    if out.suffix.lower() not in (".wav", ".flac"):
        raise OscineError(f"Cannot write {out}: end the name in .wav or .flac.")
    if frames and frames.suffix.lower() != ".npy":
        raise OscineError(f"Cannot write the frames to {frames}: end the name in .npy.")
    marks = {out: SOUND_MARK, report_path(out): PROVENANCE_MARK, frames: _FRAMES_MARK}
    for output in filter(None, marks):
        claim_file(output, overwrite, [model, spikes], marks[output])
    loaded = Model.load(model)
    mel, voice = loaded.settings.mel, Voice(loaded, check=check)
    n_bins, counts = _read_counts(loaded, spikes, stream)
    made_by = origin(model, {"stream": stream, "check": check, "model": loaded.settings}, [spikes])
    with ExitStack() as files:
        advance = files.enter_context(progress("Decoding", -(-n_bins // _BINS_AT_ONCE)))
        sound_path = files.enter_context(atomic_path(out))
        sound = files.enter_context(sound_writer(sound_path, mel.rate, sound_tag(made_by, spikes)))
        if frames:
            rows = files.enter_context(files.enter_context(atomic_path(frames)).open("wb"))
            header = {"descr": "<f4", "fortran_order": False, "shape": (n_bins, mel.bands)}
            np.lib.format.write_array_header_1_0(rows, header)
        for piece in _decode_pieces(voice, counts):
            sound.write(piece.samples)
            if frames:
                rows.write(piece.frames.astype("<f4").tobytes())
            advance()
        report = {"duration_s": sound.frames / mel.rate, "frames": n_bins, **made_by}
    report["input"] = voice.monitor.report() if voice.monitor else None
    write_json(report_path(out), report)
    _say_what_was_found(voice)
    return report


def _read_counts(model: Model, path: PathLike, stream: str | None) -> tuple[int, Iterator[Counts]]:
    """How many bins a recording has from its time 0, and their counts, a piece at a time."""
    settings = model.settings
    acquisition = read_acquisition(path, settings.detector, stream)
    spikes = acquisition.spikes.ordered_as(settings.units)
    start_s, stop_s = acquisition.covered_s
    if stop_s > (longest_s := MAX_SAMPLES / settings.mel.rate):
        raise OscineError(
            f"{path} runs from {start_s / 3600:.1f} to {stop_s / 3600:.1f} hours, and decoding, "
            f"which starts at time 0, is limited to {longest_s / 3600:.1f}. Check the unit of its "
            "times, or decode a part whose times count from its own start."
        )
    n_bins = int(stop_s / settings.bin_s) + 1
    return n_bins, (
        bin_spikes(spikes, settings, first, min(_BINS_AT_ONCE, n_bins - first))
        for first in range(0, n_bins, _BINS_AT_ONCE)
    )


def _say_what_was_found(voice: Voice) -> None:
    if voice.monitor and (found := voice.monitor.in_words()):
        say(found)


def _decode_pieces(voice: Voice, pieces: Iterable[Counts]) -> Iterator[Decoded]:
    # The first bin's sound starts after time 0, or before it if the model's lead is short.
    start = voice.position_of(0)
    for counts in pieces:
        frames, sound = voice.process(counts)
        samples = np.pad(sound, (max(start, 0), 0))[max(-start, 0) :]
        start = min(start + len(sound), 0)
        yield Decoded(samples, voice.vocoder.mel.rate, frames)


def _joined(pieces: Iterable[Decoded]) -> Decoded:
    samples, rates, frames = zip(*pieces, strict=True)
    return Decoded(np.concatenate(samples), rates[0], np.concatenate(frames))
