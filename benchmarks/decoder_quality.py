"""The default model against the thesis's, trained on `hvc_session/train` and scored on `test`.

The song is real and the spikes are simulated. With --race, the default model's training time is set
against the authors' recipe, which takes a few minutes more.
"""

import argparse
import time
from dataclasses import replace

import numpy as np

from benchmarks.recordings import DATA
from benchmarks.timing import print_ratio
from stream.evaluation import scores
from stream.evaluation.summary import score_model
from stream.model import Model
from stream.spans import mask_of
from stream.training.dataset import load_session
from stream.training.fitting.examples import Data
from stream.training.fitting.learner import fit_network
from stream.training.inputs import Inputs
from stream.training.recipe import AUTHORS, DEFAULT, THESIS
from stream.training.splits import away_from, held_out_tenth
from stream.training.train import train_on

RACE_EPOCHS = (3, 6)


def session_of(part):
    folder = DATA / "hvc_session" / part
    return load_session(
        Inputs(spikes=folder / "spikes", song=folder / "song.flac", motifs=folder / "motifs.csv")
    )


def timed(name, recipe, train, test):
    start_s = time.process_time()
    model = train_on(train, recipe).model if recipe else motifs_alone(train)
    took_s = time.process_time() - start_s
    found = score_model(model, test)
    print(
        f"{name}: RMSE {found['rmse']:.4f}, as heard {found['rmse_heard']:.4f}, false sound "
        f"{found['false_sound']:.2%}; {took_s:.1f} s of CPU",
        flush=True,
    )
    return model, found, took_s


def motifs_alone(session):
    """The thesis learnt from motifs and nothing else. Such a model need not be quiet."""
    rows = mask_of(session.motifs, len(session.counts))
    held_out = held_out_tenth(session, seed=0)
    training = away_from(held_out, session.guard_rows)
    mel = session.mel_from(training)
    data = Data(session.counts, session.targets(mel), training & rows, held_out & rows)
    settings = session.settings.changed(
        mel=mel, layers=THESIS.layers, window_bins=THESIS.window_bins
    )
    return Model(settings, fit_network(data, THESIS).network.export())


def print_baselines(model, train, test):
    mel = model.settings.mel
    seen, sung = (scores.cut(mel.from_power(s.power), s.motifs) for s in (train, test))
    mean = scores.mean_motif(seen, max(map(len, sung)))
    print(f"mean motif, true onsets: RMSE {np.mean([scores.rmse(mean, m) for m in sung]):.4f}")
    print(f"between the bird's own motifs: RMSE {scores.variability(sung).mean():.4f}")


def print_robustness(model, rmse, test):
    random, units = np.random.default_rng(0), test.counts.shape[1]
    changes = {
        "a tenth of the units silenced": lambda: random.permutation(units) >= np.ceil(units / 10),
        "each unit's rate changed by up to 30%": lambda: random.uniform(0.7, 1.3, units),
    }
    for title, gains in changes.items():
        sessions = (replace(test, counts=test.counts * gains()) for _ in range(10))
        rises = [score_model(model, session)["rmse"] / rmse - 1 for session in sessions]
        print(f"{title}: RMSE {np.mean(rises):+.1%}, at worst {max(rises):+.1%} in 10 draws")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--race", action="store_true")
    race = parser.parse_args().race
    train, test = session_of("train"), session_of("test")
    _, thesis, _ = timed("thesis preset", THESIS, train, test)
    _, alone, _ = timed("thesis, on motifs alone", None, train, test)
    model, default, default_s = timed("default preset", DEFAULT, train, test)
    for score in ("rmse", "rmse_heard"):
        for name, other in {"the thesis preset": thesis, "it on motifs alone": alone}.items():
            print(f"{score}, default against {name}: {default[score] / other[score] - 1:+.1%}")
    print_baselines(model, train, test)
    print_robustness(model, default["rmse"], test)
    if race:
        _, _, authors_s = timed("authors' recipe", AUTHORS, train, test)
        for epochs in RACE_EPOCHS:
            name = f"default, {epochs} epochs"
            _, _, quick_s = timed(name, DEFAULT.changed(epochs=epochs), train, test)
            print_ratio(name, quick_s, "authors' recipe", authors_s)
        print_ratio("default, whole", default_s, "authors' recipe", authors_s)


if __name__ == "__main__":
    main()
