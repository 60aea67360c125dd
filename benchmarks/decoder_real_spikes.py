"""Real spikes with no tuning: `train` and `decode` on `auditory_spikes`, beside ridge regression.

Seven auditory cells heard each of 14 songs ten times. The decoder learns from the first 11 with
its default settings, and its *sound* is scored on the others, which it has never met. Ridge
regression is scikit-learn's, is given 85 ms of spikes on both sides of each frame, and is scored on
its frames. It gets the penalty that is best in hindsight, and the better of learning from all of
the recording or from the songs alone. With --live, the songs also go through `replay` and `live`.
With --folds, every song is held out in turn, and the errors are pooled.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from sklearn.linear_model import Ridge

import stream
from benchmarks.recordings import DATA
from oscine.audio import read_sound
from stream.live.network.link import free_address
from stream.spans import mask_of
from stream.training.dataset import load_session

SONGS, RIDGE_REACH_BINS = range(1, 15), 20
FOLDS = [range(1, 4), range(4, 7), range(7, 9), range(9, 12), range(12, 15)]
PENALTIES = np.logspace(1, 4, 7)
REPLAY_SPEED = 4


def lay_out(folder, songs):
    """The data's own script lays out each run of neighbouring songs, and the runs are joined."""
    script, parts = DATA / "auditory_spikes" / "lay_out.py", []
    for run in np.split(songs, np.flatnonzero(np.diff(songs) > 1) + 1):
        subprocess.run([sys.executable, script, folder, str(run[0]), str(run[-1])], check=True)
        sound, start_s = read_sound(folder / "song.flac"), sum(part[0].duration_s for part in parts)
        spikes, motifs = pd.read_csv(folder / "spikes.csv"), pd.read_csv(folder / "motifs.csv")
        spikes["time_s"] += start_s
        motifs[["onset_s", "offset_s"]] += start_s
        parts.append((sound, spikes, motifs))
    sounds, spikes, motifs = zip(*parts, strict=True)
    soundfile.write(folder / "song.flac", np.hstack([s.samples for s in sounds]), sounds[0].rate)
    pd.concat(spikes).to_csv(folder / "spikes.csv", index=False)
    pd.concat(motifs).to_csv(folder / "motifs.csv", index=False)
    names = {"spikes": "spikes.csv", "song": "song.flac", "motifs": "motifs.csv"}
    return stream.Inputs(**{part: folder / name for part, name in names.items()})


def squared_error(frames, true):
    return np.sum((frames - true) ** 2, dtype=float)


def songs_of(session):
    return mask_of(session.motifs, len(session.counts))


def ridge_error(training, test, mel):
    def windows(session):
        lags = range(-RIDGE_REACH_BINS, RIDGE_REACH_BINS + 1)
        return np.hstack([np.roll(session.counts, lag, axis=0) for lag in lags])

    known, wanted = windows(training), mel.from_power(training.power)
    new, true = windows(test)[songs_of(test)], mel.from_power(test.power)[songs_of(test)]
    return min(
        squared_error(Ridge(penalty).fit(known[rows], wanted[rows]).predict(new).clip(0, 1), true)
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


def errors_on(test_songs, folder, seed, live):
    """Each method's squared error on these songs, and their variance, both summed over frames."""
    training = lay_out(folder / "training", [song for song in SONGS if song not in test_songs])
    test = lay_out(folder / "test", test_songs)
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    trained = stream.train(training, stream.TrainSettings(seed=seed))
    took_s, cpu_s = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    lead_bins = trained.model.settings.lead_bins
    print(f"Training took {took_s:.1f} s ({cpu_s:.1f} s of CPU), and found a lead of {lead_bins}.")
    sounds = {"decode": stream.decode(trained.model, test.spikes).samples}
    if live:
        sounds["live"] = heard_live(trained.save(folder / "bird.model"), test.spikes)
    mel = trained.model.settings.mel
    training, test = (load_session(each, mel, lead_bins=0) for each in (training, test))
    songs = songs_of(test)
    true = mel.from_power(test.power[songs])
    errors = Counter(variance=squared_error(true.mean(axis=0), true))
    errors["ridge"] = ridge_error(training, test, mel)
    for command, samples in sounds.items():
        heard = mel.analyse(np.pad(samples, (0, mel.rate)))[test.frame_numbers[songs]]
        errors[command] = squared_error(heard, true)
    return errors


def show(title, errors):
    shares = {name: 1 - error / errors["variance"] for name, error in errors.items()}
    print(f"{title}: ridge regression's frames explain {shares['ridge']:.1%} of the variance.")
    for command in sorted(shares.keys() & {"decode", "live"}):
        share, ratio = shares[command], shares[command] / shares["ridge"]
        print(f"  The sound of `{command}` explains {share:.1%}: {ratio:.2f} times as much.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", action="store_true", help="hold out every song in turn")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--live", action="store_true")
    options = parser.parse_args()
    pooled = Counter()
    for songs in FOLDS if options.folds else FOLDS[-1:]:
        with tempfile.TemporaryDirectory() as name:
            errors = errors_on(songs, Path(name), options.seed, options.live)
        show(f"Songs {songs[0]} to {songs[-1]}", errors)
        pooled.update(errors)
    if options.folds:
        show("All songs, pooled", pooled)


if __name__ == "__main__":
    main()
