"""The demo's section: a decoder trained on simulated HVC, then run live between two processes."""

import statistics
import subprocess
import sys
import threading
from pathlib import Path

from oscine.audio import Sound, read_sound, resample, write_sound
from oscine.errors import OscineError
from oscine.results import report
from oscine.synthetic import Singer, Song
from stream.live.network import link
from stream.live.network.listener import Status
from stream.live.node import Node
from stream.live.settings import LiveSettings
from stream.model import Model
from stream.simulated import simulate_hvc, write_phy
from stream.training.inputs import Inputs
from stream.training.job import train
from stream.training.settings import TrainSettings

TRAINING_BOUTS = 10
SETTINGS = TrainSettings(epochs=12, layers=(64, 48))


def section(out: Path) -> report.Section:
    bird = Singer(seed=1)
    lesson, song = bird.sing(TRAINING_BOUTS), bird.sing(bouts=2, motifs_per_bout=2, pause_s=0.6)
    write_sound(out / "training.wav", lesson.samples, lesson.rate)
    write_sound(out / "true.wav", song.samples, song.rate)
    spikes = _spikes_of(lesson, out / "training_spikes", 0)
    trained = train(Inputs(spikes=spikes, song=out / "training.wav"), SETTINGS)
    trained.model.save(out / "bird.model")
    status = _decode_live(out / "bird.model", _spikes_of(song, out / "spikes", 1), out / "live.wav")
    return _page(trained.model, song, read_sound(out / "live.wav"), status)


def _spikes_of(song: Song, folder: Path, noise_seed: int) -> Path:
    return write_phy(folder, simulate_hvc(song.samples, song.rate, noise_seed=noise_seed))


def _decode_live(model: Path, spikes: Path, wav: Path) -> Status:
    """This process is the node; `oscine stream replay` stands in for Open Ephys."""
    address, stop = link.free_address(), threading.Event()
    # Nobody is listening in real time, so a busy machine need not skip ahead.
    node = Node(model, LiveSettings(connect=address, speaker=False, record=wav, stall_s=60))
    command = [sys.executable, "-m", "oscine", "stream", "replay", "--bind", address]
    with subprocess.Popen(
        [*command, "--spikes", spikes], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as sender:

        def stop_after_sender(status: Status) -> None:
            if sender.poll():
                raise OscineError(f"The demo's sender failed. {sender.communicate()[1]}")
            if sender.poll() == 0:
                stop.set()

        try:
            return node.run(stop, stop_after_sender)
        finally:
            sender.kill()


def _page(model: Model, song: Song, decoded: Sound, status: Status) -> report.Section:
    mel = model.settings.mel
    true = resample(song.samples, song.rate, mel.rate)[: len(decoded.samples)]
    sounds = {"True song": true, "Decoded live": decoded.samples[: len(true)]}
    drawing = report.new_figure(height_in=5)
    for axes, (title, samples) in zip(
        drawing.subplots(2, sharex=True), sounds.items(), strict=True
    ):
        report.draw_spectrogram(axes, samples, mel.rate, title)
    frames = [mel.analyse(samples).ravel().tolist() for samples in sounds.values()]
    figures = {
        "Frames decoded": [status["frames"]],
        "Messages lost": [status["faults"]["lost_messages"]],
        "Message to sound, median (ms)": [status["compute_ms"]["median"]],
        "Correlation of the spectrograms": [statistics.correlation(*frames)],
    }
    story = (
        f"A decoder learnt from {TRAINING_BOUTS} bouts of synthetic song and "
        f"{len(model.settings.units)} simulated HVC units. A second process then sent the spikes "
        "of two new bouts as Open Ephys would, in real time, and the node turned them into sound."
    )
    return report.Section(
        "Decoding song live",
        [
            report.paragraph(story),
            report.figure(
                drawing, "Song that the decoder had not heard, and what it made of the spikes."
            ),
            *(report.audio(samples, mel.rate, title) for title, samples in sounds.items()),
            report.table(figures),
        ],
    )
