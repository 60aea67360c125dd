"""`falcon`: train on each day of FALCON's B1, and score the decoded sound by its metric.

The B1 data are threshold crossings from RA of a singing zebra finch, recorded by Pablo
Tostado-Marcos and Ezequiel Arneodo. A model is trained on each held-in day, and the last of them is
adapted to each held-out day. FALCON's error is the mean squared difference between the scaled
spectrograms of the true and the decoded sound, so lower is better. Beside it are the errors of
silence and of the mean spectrogram, which use no spikes.

FALCON scores the last 40% of each day's trials, and keeps those files hidden. If you have them, put
them in the same folder. Otherwise Oscine scores the last 40% of the calibration trials and learns
from the rest, so its figure is not from the same trials as the leaderboard's. The `minival` files
are not used, because they repeat calibration trials.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from oscine.audio import resample
from oscine.errors import naming
from oscine.files import PathLike
from oscine.tables import write_table
from stream.falcon.days import Trial, find_days, split_trials
from stream.falcon.metric import falcon_spectrogram, trial_error
from stream.falcon.result import DayScores, FalconScores
from stream.model import Model
from stream.offline import decode_counts
from stream.sources.acquisition import bin_spikes
from stream.sources.nwb_series import MOTIF_MARGIN_S
from stream.sources.record_folder import RecordingWriter
from stream.training.inputs import Inputs
from stream.training.job import adapt, train
from stream.training.settings import AdaptSettings, TrainSettings

_OWN_SPLIT = (
    "Days without an evaluation file were scored on the last 40% of their calibration trials, and "
    "learnt from the rest. FALCON's leaderboard learns from all of them, and scores hidden ones."
)


def score_falcon(data: PathLike, settings: TrainSettings | None = None) -> FalconScores:
    """Train and score on FALCON's B1: threshold crossings in RA of a singing zebra finch.

    Each held-in day gets a model of its own. For each held-out day, the model of the last
    held-in day is adapted from that day's few calibration trials. Each scored trial is decoded
    from rest, and its sound is compared with the file's spectrogram.

    This has been run only on simulated files in B1's layout, and never on the real ones.

    Parameters
    ----------
    data
        The folder of DANDI dataset 001046, or one of its calibration files.
    settings
        How to train. A model is scored however poor it is.

    Examples
    --------
    >>> score_falcon("001046").summary()["held_in"]["mse"]  # doctest: +SKIP
    >>> score_falcon(".")
    Traceback (most recent call last):
    oscine.errors.OscineError: ... Give the folder of DANDI dataset 001046, or one NWB file.
    """
    settings = TrainSettings.model_validate(settings or {}).changed(keep_poor=True)
    days = sorted(find_days(Path(data)), key=lambda day: day.held_out)
    scores, held_in = [], None
    for day in days:
        learnt, scored = split_trials(day)
        with naming(day.calibration):
            model = _fit(learnt, settings, held_in if day.held_out else None)
            errors = _errors(model, learnt, scored)
        held_in = held_in if day.held_out else model
        split = "held_out" if day.held_out else "held_in"
        scored_on = "evaluation file" if day.evaluation else "last calibration trials"
        scores.append(DayScores(day.name, split, scored_on, len(learnt), errors))
    files = [file for day in days for file in (day.calibration, day.evaluation) if file]
    notes = [] if all(day.evaluation for day in days) else [_OWN_SPLIT]
    return FalconScores(days=scores, settings=settings, inputs=files, notes=notes)


def _fit(trials: list[Trial], settings: TrainSettings, earlier: Model | None) -> Model:
    """Training gets a recording of these trials alone, so it cannot see those that are scored."""
    with TemporaryDirectory() as place:
        folder, rate = Path(place), trials[0].spikes.rate
        writer, edges_s = RecordingWriter(folder, rate, "microphone", None), [0.0]
        for name in trials[0].spikes.names:
            writer.unit_number(name)
        for trial in trials:
            units = trial.spikes.units.astype(np.int64)
            writer.add_spikes(trial.spikes.samples + writer.n_samples, units)
            writer.add_sound(resample(trial.sound, trial.rate, rate))
            edges_s.append(writer.n_samples / rate)
        writer.close()
        motifs = {
            "onset_s": np.add(edges_s[:-1], MOTIF_MARGIN_S),
            "offset_s": np.subtract(edges_s[1:], MOTIF_MARGIN_S),
            "bout": np.arange(len(trials)),
        }
        write_table(folder / "motifs.csv", motifs)
        recording = Inputs(spikes=folder, motifs=folder / "motifs.csv")
        if earlier is None:
            return train(recording, settings).model
        return adapt(earlier, recording, AdaptSettings(seed=settings.seed, keep_poor=True)).model


def _errors(
    model: Model, learnt: list[Trial], scored: list[Trial]
) -> list[tuple[float, float, float]]:
    # Oscine's sound has a full scale and the recording has none, so the level is learnt too.
    decoded_rms = float(np.std([_decoded(model, trial) for trial in learnt]))
    gain = float(np.std([trial.sound for trial in learnt])) / (decoded_rms or 1)
    mean = sum((trial.target for trial in learnt), np.zeros_like(learnt[0].target)) / len(learnt)
    return [
        (
            trial_error(
                trial.target,
                falcon_spectrogram(gain * _decoded(model, trial), trial.rate)[0],
                trial.mask,
            ),
            trial_error(trial.target, mean, trial.mask),
            trial_error(trial.target, np.zeros_like(mean), trial.mask),
        )
        for trial in scored
    ]


def _decoded(model: Model, trial: Trial) -> NDArray[np.float32]:
    """The trial's sound from its spikes alone, at the recording's rate and length."""
    bins = int(len(trial.sound) / trial.rate / model.settings.bin_s)
    spikes = trial.spikes.ordered_as(model.settings.units)
    decoded = decode_counts(model, bin_spikes(spikes, model.settings, 0, bins))
    sound = resample(decoded.samples, decoded.rate, trial.rate)[: len(trial.sound)]
    return np.pad(sound, (0, len(trial.sound) - len(sound)))
