"""Training and decoding, on synthetic song and simulated spikes. The live commands run in real
time, so docs/figures.md has their latency instead."""

from importlib import import_module
from pathlib import Path

from benchmarks.features.feature import Feature

UNITS, CHANNELS, RATE = 64, 64, 30_000
STUDY_EPOCHS = 2
SESSION = "--spikes phy --song song.wav --motifs motifs.csv"


def peers():
    return import_module("benchmarks.decoder_peers")


def session(bouts):
    from oscine.audio import write_sound
    from oscine.synthetic import Singer
    from oscine.tables import write_table
    from stream.simulated import simulate_hvc, write_phy

    song = Singer(seed=21).sing(bouts, motifs_per_bout=2)
    write_sound("song.wav", song.samples, song.rate)
    write_phy("phy", simulate_hvc(song.samples, song.rate, UNITS))
    write_table("motifs.csv", {"onset_s": song.motifs_s[:, 0], "offset_s": song.motifs_s[:, 1]})
    return f"{len(song.motifs_s)} motifs in {len(song.samples) / song.rate:.0f} s, {UNITS} units"


def untrained_model(units, **settings):
    """It is never silent, which is the vocoder's worst case."""
    from stream.model import ModelSettings, random_model

    random_model(ModelSettings(units=units, layers=(96, 96), **settings)).save("bird.model")


def session_and_model(bouts):
    untrained_model(tuple(map(str, range(UNITS))))
    return session(bouts)


def random_spikes(seconds, units):
    import numpy as np

    from stream.sources import Spikes

    random, count = np.random.default_rng(0), 20 * seconds * units
    samples, owners = (
        random.integers(seconds * RATE, size=count),
        random.integers(units, size=count),
    )
    return Spikes.build(samples, owners, list(map(str, range(units))), RATE, "")


def sorted_spikes(scale):
    from stream.simulated import write_phy

    spikes = random_spikes(30 * scale, UNITS)
    write_phy("phy", spikes)
    untrained_model(spikes.names)
    return f"{30 * scale} s of {UNITS} units, never silent"


def write_open_ephys(voltage, names):
    from tests.stream.sources.open_ephys_files import write_recording

    write_recording(Path("raw"), voltage, names)
    return names


def write_spikeglx(voltage, _):
    from tests.stream.sources.spikeglx_files import write_probe

    write_probe(Path("raw", "run_g0"), voltage)
    return [f"AP{channel}" for channel in range(CHANNELS)]


def falcon_files(scale):
    from tests.stream.sources.falcon_files import write_falcon

    write_falcon(Path("b1/held-in-calib_ses-20210626.nwb"), 8 * scale, UNITS)
    write_falcon(Path("b1/held-out-calib_ses-20210630.nwb"), 3 * scale, UNITS, seed=1)
    return f"{11 * scale} simulated trials in FALCON's layout"


def falcon():
    from stream import score_falcon

    score_falcon("b1").save("out")


def raw_voltage(scale, write=write_open_ephys):
    import numpy as np

    from stream.settings import DetectorSettings
    from stream.simulated_voltage import SimulatedArray
    from stream.stages.detector import calibrate

    array = SimulatedArray(random_spikes(3, CHANNELS))
    voltage, names = array.voltage(0, 3 * RATE)[:, :CHANNELS], array.channels[:CHANNELS]
    names = write(np.tile(voltage, (3 * scale, 1)), names)
    detector = calibrate(voltage, names, RATE, DetectorSettings())
    untrained_model(detector.channels, detector=detector.model_dump(mode="json"))
    return f"{9 * scale} s of {CHANNELS} channels, never silent"


def train():
    from stream.training.settings import TrainSettings
    from stream.training.train import train

    options = TrainSettings(keep_poor=True)
    train("phy", "song.wav", "motifs.csv", options).model.save("out.model")


def adapt():
    from stream.training.adapt import adapt

    adapt("bird.model", "phy", "song.wav", "motifs.csv", keep_poor=True).model.save("out.model")


def decode(spikes):
    from stream.offline import decode_to_files

    decode_to_files(Path("bird.model"), Path(spikes), Path("out.wav"))


def evaluate():
    from stream.evaluation.output import evaluate
    from stream.evaluation.settings import StudySettings
    from stream.training.inputs import as_inputs

    options = StudySettings(folds=3, parts=3, epochs=STUDY_EPOCHS)
    evaluate(as_inputs("phy", "song.wav", "motifs.csv"), "out", options)


FEATURES = [
    Feature(
        "decoder-train",
        lambda scale: session(3 * scale),
        f"stream train {SESSION} --keep-poor --out out.model",
        train,
    ),
    Feature(
        "decoder-adapt",
        lambda scale: f"{session_and_model(2 * scale)}, from random weights",
        f"stream adapt bird.model {SESSION} --keep-poor --out out.model",
        adapt,
    ),
    Feature(
        "decode",
        sorted_spikes,
        "stream decode bird.model --spikes phy --out out.wav",
        lambda: decode("phy"),
        "torch, and five passes of librosa's Griffin-Lim",
        lambda: peers().decode(peers().phy_counts()),
    ),
    Feature(
        "decode-raw",
        raw_voltage,
        "stream decode bird.model --spikes raw --out out.wav",
        lambda: decode("raw"),
        "the same after SciPy's filter and NumPy's median",
        lambda: peers().decode(peers().crossing_counts()),
    ),
    Feature(
        "decode-spikeglx",
        lambda scale: raw_voltage(scale, write_spikeglx),
        "stream decode bird.model --spikes raw --out out.wav",
        lambda: decode("raw"),
    ),
    Feature("falcon", falcon_files, "stream falcon b1 --out out", falcon, scales=(1,)),
    Feature(
        "decoder-evaluate",
        lambda scale: f"{session(2 * scale)}, 3 folds of {STUDY_EPOCHS} epochs",
        f"stream evaluate {SESSION} --folds 3 --parts 3 --epochs {STUDY_EPOCHS} --out out",
        evaluate,
    ),
]
