"""Real spikes with no tuning: `train` and `decode` on `auditory_spikes`, beside ridge regression.

Seven auditory cells heard each of 14 songs ten times. The decoder learns from the first songs with
its default settings, and its *sound* is scored on the others, which it has never met. Ridge
regression is scikit-learn's, is given 85 ms of spikes on both sides of each frame, and is scored on
its frames. It gets the penalty that is best in hindsight, and the better of learning from all of
the recording or from the songs alone. With --live, the songs also go through `replay` and `live`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

import stream
from benchmarks.recordings import DATA
from oscine.audio import read_sound
from stream.live.network.link import free_address
from stream.spans import mask_of
from stream.training.dataset import load_session

SONGS, RIDGE_REACH_BINS = 14, 20
PENALTIES = np.logspace(1, 4, 7)
REPLAY_SPEED = 4


def lay_out(folder, first_song, last_song):
    script = DATA / "auditory_spikes" / "lay_out.py"
    subprocess.run([sys.executable, script, folder, str(first_song), str(last_song)], check=True)
    names = {"spikes": "spikes.csv", "song": "song.flac", "motifs": "motifs.csv"}
    return stream.Inputs(**{part: folder / name for part, name in names.items()})


def explained(frames, true):
    return 1 - np.mean((frames - true) ** 2) / true.var(axis=0).mean()


def songs_of(session):
    return mask_of(session.motifs, len(session.counts))


def ridge_explains(training, test, mel):
    def windows(session):
        lags = range(-RIDGE_REACH_BINS, RIDGE_REACH_BINS + 1)
        return np.hstack([np.roll(session.counts, lag, axis=0) for lag in lags])

    known, wanted = windows(training), mel.from_power(training.power)
    new, true = windows(test)[songs_of(test)], mel.from_power(test.power)[songs_of(test)]
    return max(
        explained(Ridge(penalty).fit(known[rows], wanted[rows]).predict(new).clip(0, 1), true)
        for rows in (slice(None), songs_of(training))
        for penalty in PENALTIES
    )


def heard_live(model, spikes):
    """The node's sound, with sample 0 at time 0."""
    address, tape = free_address(), model.with_suffix(".wav")
    oscine = [sys.executable, "-m", "oscine", "stream"]
    seconds = read_sound(spikes.with_name("song.flac")).duration_s / REPLAY_SPEED + 8
    replay = [*oscine, "replay", "--spikes", spikes, "--bind", address, f"--speed={REPLAY_SPEED}"]
    settings = stream.LiveSettings(connect=address, speaker=False, record=tape, seconds=seconds)
    node = stream.Node(model, settings)
    with subprocess.Popen(replay, stdout=subprocess.DEVNULL):
        first_run = node.run()["recorded_runs"][0]
    sound = read_sound(tape)
    late_s = first_run["acquisition_s"] - first_run["file_s"]
    return np.pad(sound.samples, (round(late_s * sound.rate), 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training-songs", type=int, default=11)
    parser.add_argument("--last-song", type=int, default=SONGS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--live", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        training = lay_out(folder / "training", 1, options.training_songs)
        test = lay_out(folder / "test", options.training_songs + 1, options.last_song)
        start_s, start_cpu_s = time.perf_counter(), time.process_time()
        trained = stream.train(training, stream.TrainSettings(seed=options.seed))
        took_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
        print(f"{trained}\nTraining took {took_s:.1f} s, and {cpu_s:.1f} s of CPU.")
        sounds = {"decode": stream.decode(trained.model, test.spikes).samples}
        if options.live:
            sounds["live"] = heard_live(trained.save(folder / "bird.model"), test.spikes)
        mel = trained.model.settings.mel
        training, test = (load_session(each, mel, lead_bins=0) for each in (training, test))
    ridge, songs = ridge_explains(training, test, mel), songs_of(test)
    print(f"On new songs, ridge regression's frames explain {ridge:.1%} of the variance.")
    for command, samples in sounds.items():
        heard = mel.analyse(np.pad(samples, (0, mel.rate)))[test.frame_numbers[songs]]
        share = explained(heard, mel.from_power(test.power[songs]))
        print(f"The sound of `{command}` explains {share:.1%}: {share / ridge:.2f} times as much.")


if __name__ == "__main__":
    main()
