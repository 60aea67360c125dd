"""FALCON's files by day, and the trials in them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.errors import MissingFile, OscineError
from stream.falcon.metric import Power, falcon_spectrogram
from stream.sources import Spikes
from stream.sources.nwb_series import is_falcon, opened, read_falcon

EVALUATION_SHARE = 0.4  # FALCON keeps back the last 40% of each day's trials.

# DANDI writes held-in-calib_ses-20210626, and FALCON's own code 2021.06.26_held_in_calib.
_SPLIT = re.compile(r"held[-_](in|out)[-_](calib|eval|minival|oracle)")
_DATE = re.compile(r"(20\d\d)\.?(\d\d)\.?(\d\d)")


class Day(NamedTuple):
    name: str
    held_out: bool
    calibration: Path
    evaluation: Path | None = None


class Trial(NamedTuple):
    """The spikes count from the trial's start. `target` is (frequencies, times)."""

    spikes: Spikes
    sound: NDArray[np.float32]
    rate: float
    target: Power
    mask: NDArray[np.bool_]


def find_days(path: Path) -> list[Day]:
    """In order of date. The minival files are passed over: they repeat calibration trials."""
    if path.is_file():
        return [Day(path.stem, False, path)]
    if not path.is_dir():
        raise MissingFile(f"There is no file or folder {path}.")
    files: dict[tuple[str, bool, str], Path] = {}
    for file in sorted(path.rglob("[!.]*.nwb")):
        if (split := _SPLIT.search(file.name)) and (date := _DATE.search(file.name)):
            key = "-".join(date.groups()), split[1] == "out", split[2]
            if (other := files.setdefault(key, file)) != file:
                raise OscineError(f"{other} and {file} are of one day and split. Keep one.")
    days = [
        Day(name, held_out, file, files.get((name, held_out, "eval")))
        for (name, held_out, use), file in sorted(files.items())
        if use == "calib"
    ]
    if all(day.held_out for day in days):
        raise OscineError(
            f"{path} has no file named as FALCON's are, with held-in-calib and a date. Give the "
            "folder of DANDI dataset 001046, or one NWB file."
        )
    return days


def split_trials(day: Day) -> tuple[list[Trial], list[Trial]]:
    """Trials to learn from and to score. Without an evaluation file, the last 40% are scored."""
    trials = read_trials(day.calibration)
    if day.evaluation:
        return trials, read_trials(day.evaluation)
    if not (scored := int(EVALUATION_SHARE * len(trials))):
        raise OscineError(
            f"{day.calibration} has {len(trials)} trials, and it takes 3 to learn from some and "
            "score another. Give a calibration file."
        )
    return trials[:-scored], trials[-scored:]


def read_trials(path: Path) -> list[Trial]:
    """Each with the file's own spectrogram and mask, where it stores them."""
    falcon = read_falcon(path) if is_falcon(path) else None
    if falcon is None or falcon.motifs_s is None:
        raise OscineError(
            f"{path} is not a whole FALCON B1 file, which has 'tx', 'vocalizations' and a table "
            "of trials, each with a motif."
        )
    spikes, sound, trials = falcon.spikes, falcon.sound, []
    length = round(falcon.trial_s * spikes.rate)
    pieces = list(sound.blocks(sound.channels[:1], sound.samples // falcon.trials))
    with opened(path) as file:
        table = file["intervals/trials"]
        for row, piece in enumerate(pieces):
            target, mask = falcon_spectrogram(piece[:, 0], sound.rate)
            stored: list[NDArray[Any]] = [
                table[name][row] if name in table else made
                for name, made in (("spectrogram_values", target), ("spectrogram_eval_mask", mask))
            ]
            if {array.shape for array in stored} != {target.shape} or not stored[1].any():
                raise OscineError(f"The spectrograms in {path} are not of FALCON's shape.")
            own = slice(*np.searchsorted(spikes.samples, [row * length, (row + 1) * length]))
            fired = Spikes(
                spikes.samples[own] - row * length, spikes.units[own], spikes.names, spikes.rate
            )
            trials.append(Trial(fired, piece[:, 0], sound.rate, stored[0], stored[1].astype(bool)))
    return trials
