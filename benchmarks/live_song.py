"""Held-out song, decoded live over ZMQ and played through PortAudio, against the bird's own.

The song is real and the spikes are simulated. Needs jackd2, and a model of the same bird:

    python -m benchmarks.live_song MODEL SESSION_FOLDER
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.live_loopback import (
    CARD_RATE,
    add_options,
    jack_server,
    listen,
    margin_option,
    print_report,
)
from oscine.audio import read_sound, resample
from oscine.tables import read_table
from stream.live.replay import blocks_of
from stream.model import Model
from stream.stages.mel import MelSettings


def rmse(first: np.ndarray, second: np.ndarray) -> float:
    length = min(len(first), len(second))
    return float(np.sqrt(np.mean((first[:length] - second[:length]) ** 2)))


def motifs_in(path: Path, spans_s: np.ndarray, mel: MelSettings) -> list[np.ndarray]:
    sound = read_sound(path)
    samples = resample(sound.samples, sound.rate, mel.rate)
    return [mel.analyse(samples[start:stop]) for start, stop in (spans_s * mel.rate).astype(int)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("session", type=Path, help="with spikes/, song.flac and motifs.csv")
    add_options(parser)
    options = parser.parse_args()
    mel = Model.load(options.model).settings.mel
    table = read_table(options.session / "motifs.csv", required=["onset_s", "offset_s"])
    spans_s = np.column_stack([table.numbers("onset_s"), table.numbers("offset_s")])
    with jack_server(options.period), tempfile.TemporaryDirectory() as folder:
        wav = Path(folder) / "live.wav"
        live_options = ["--record", str(wav), *margin_option(options.margin_ms)]
        heard = listen(options.model, blocks_of(options.session / "spikes"), live_options)
        recorded = motifs_in(wav, spans_s, mel)
    print_report(heard.report)
    delay_s = heard.report["delay_ms"]["total"] / 1e3
    pieces = [heard.piece(start_s + delay_s, stop_s - start_s) for start_s, stop_s in spans_s]
    played = [mel.analyse(resample(piece, CARD_RATE, mel.rate)) for piece in pieces]
    sung = motifs_in(options.session / "song.flac", spans_s, mel)
    print(f"Mel RMSE over {len(sung)} motifs, with no alignment but the printed delay:")
    for name, pairs in {
        "the node's recording": zip(recorded, sung, strict=True),
        "captured from the sound card": zip(played, sung, strict=True),
        "between the bird's own motifs": itertools.combinations(sung, 2),
    }.items():
        print(f"  {name}: {np.mean([rmse(*pair) for pair in pairs]):.3f}")


if __name__ == "__main__":
    main()
