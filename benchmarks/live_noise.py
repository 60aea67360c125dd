"""What a change of noise costs a model of threshold crossings, with following and fixed thresholds.

    python -m benchmarks.live_noise TRAIN_FOLDER TEST_FOLDER

A folder holds song.flac, motifs.csv and spikes/. Voltage is simulated from the spikes.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from oscine.audio import read_sound, resample
from oscine.tables import read_table
from stream import Inputs, train
from stream.settings import DetectorSettings
from stream.simulated import write_phy
from stream.simulated_voltage import SimulatedArray
from stream.sources import Spikes, read_spikes
from stream.sources.acquisition import bin_spikes
from stream.spans import mask_of
from stream.stages.detector import detect_in_blocks
from stream.stages.voice import Voice

BLOCK = 3000
NOISES: dict[str, Callable[[float], float]] = {
    "as in training": lambda time_s: 1,
    "doubled throughout": lambda time_s: 2,
    "doubling over 20 s": lambda time_s: float(np.interp(time_s, [5, 25], [1, 2])),
    "doubling at once": lambda time_s: 1 + (time_s > 20),
    "halved throughout": lambda time_s: 0.5,
}


def crossings(
    spikes: Spikes, settings: DetectorSettings, noise_at: Callable[[float], float]
) -> tuple[Spikes, DetectorSettings]:
    array = SimulatedArray(spikes, noise_at=noise_at)
    blocks = (array.voltage(start, start + BLOCK) for start in range(0, spikes.samples[-1], BLOCK))
    samples, units, used = detect_in_blocks(blocks, array.channels, spikes.rate, settings)
    numbers = [str(number) for number in range(len(used.channels))]
    return Spikes.build(samples, units, numbers, spikes.rate, "The simulation"), used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    options = parser.parse_args()
    usual = NOISES["as in training"]
    found, detector = crossings(read_spikes(options.train / "spikes"), DetectorSettings(), usual)
    with tempfile.TemporaryDirectory() as folder:
        song, motifs = options.train / "song.flac", options.train / "motifs.csv"
        model = train(
            Inputs(spikes=write_phy(folder, found), song=song, motifs=motifs), {"lead_bins": 5}
        ).model
    settings, sound = model.settings, read_sound(options.test / "song.flac")
    sung = settings.mel.analyse(resample(sound.samples, sound.rate, settings.mel.rate))
    sung = sung[1 + settings.lead_bins :]
    table = read_table(options.test / "motifs.csv")
    spans = np.column_stack([table.numbers("onset_s"), table.numbers("offset_s")]) / settings.bin_s
    singing = mask_of(spans.astype(int) - 1 - settings.lead_bins, len(sung))
    spikes = read_spikes(options.test / "spikes")
    print("| Noise | Thresholds | Crossings a second | RMSE | Silenced, s |\n|---|---|---|---|---|")
    cases = [(name, "following") for name in NOISES] + [("doubled throughout", "fixed")]
    for name, thresholds in cases:
        used = detector.changed(follow_s=0) if thresholds == "fixed" else detector
        counts = bin_spikes(crossings(spikes, used, NOISES[name])[0], settings, 0, len(sung))
        voice = Voice(model)
        rmse = np.sqrt(np.mean((voice.process(counts)[0] - sung)[singing] ** 2))
        figures = counts.mean() / settings.bin_s, rmse, voice.monitor.report()["silenced_s"]
        print("| {} | {} | {:.0f} | {:.4f} | {:.1f} |".format(name, thresholds, *figures))
        if voice.monitor.silences:
            print(voice.monitor.in_words())


if __name__ == "__main__":
    main()
