"""The whole decoding study: every model under every scheme, scored motif by motif.

- The default LSTM is the `default` preset.
- The thesis LSTM is the `thesis` preset's network. It is trained both song-wise and part-wise.
- The feed-forward network (the thesis's Figure 1.1B) has one ReLU layer that is half as wide as 10
  bins of input, with a dropout of 0.2 and an L2 penalty of 0.001.
- Ridge regression sees 10 standardised bins. Its penalty is chosen by five contiguous folds of its
  own training rows.
- The mean motif and the mean spectrum use no spikes, and are made from the other folds' motifs. The
  mean motif is placed at the true onset.
- Shuffled bands is the thesis LSTM, trained on warped and shuffled motifs. Unshuffled bands is the
  thesis LSTM's own output under the same warping.
- Shifted spikes is the thesis LSTM, with the spikes rotated by a quarter to three quarters of the
  session.

The default LSTM learns from all the time in its training folds. The others learn from motifs alone,
as in the thesis, and the networks among them keep a tenth of those to decide when to stop. To save
time, the thesis LSTM trains for at most 6 epochs, in batches of 128, at a rate that falls from
0.03. The feed-forward network trains for at most 4, in batches of 256, from 0.002.

The lead is found once for the default LSTM, and once for the models that see ten bins.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oscine.audio import find_sounds, read_sound, resample, sound_info
from oscine.errors import OscineError
from oscine.files import visible_entries
from oscine.parallel import parallel_map
from stream.evaluation import scores
from stream.evaluation.motifs import mark_motifs_like
from stream.evaluation.settings import StudySettings
from stream.evaluation.study.leakage import Leakage, check_leakage
from stream.evaluation.study.schemes import Design, Fold, Scheme, decode_fold, make_design
from stream.evaluation.warping import warp_all
from stream.settings import DEFAULT_LEAD_BINS
from stream.stages.mel import Frames, MelSettings
from stream.training import recipe
from stream.training.dataset import at_lead, load_session
from stream.training.inputs import Inputs
from stream.training.lead import LeadCurve, error_against_lead
from stream.training.session import Session

DEFAULT, THESIS, PART_WISE = "default LSTM", "thesis LSTM", "thesis LSTM, part-wise"
FEEDFORWARD, RIDGE, SHIFTED, SHUFFLED = "feed-forward", "ridge", "shifted spikes", "shuffled bands"
MEAN_MOTIF, MEAN_SPECTRUM = "mean motif", "mean spectrum"
WITH_MEMORY, WITH_WINDOW = "for the default LSTM", "for the other models"

_CONDITIONS: dict[str, tuple[Scheme, recipe.Recipe]] = {
    DEFAULT: ("song-wise", recipe.DEFAULT),
    THESIS: ("song-wise", recipe.QUICK_THESIS),
    PART_WISE: ("part-wise", recipe.QUICK_THESIS),
    FEEDFORWARD: ("song-wise", recipe.QUICK_FEEDFORWARD),
    RIDGE: ("song-wise", recipe.RIDGE),
    SHIFTED: ("shifted", recipe.QUICK_THESIS),
    SHUFFLED: ("shuffled", recipe.QUICK_THESIS),
}


class OtherBirds(NamedTuple):
    motifs: list[Frames]
    paths: list[Path]  # The files that could be read.
    notes: list[str]
    failed: list[str]


@dataclass(frozen=True)
class Study:
    """`decoded` has held-out frames for the session's rows, and `shuffled` for warped motifs."""

    design: Design
    true: Frames
    decoded: dict[str, Frames]
    shuffled: Frames
    others: OtherBirds
    leakage: Leakage
    lead_curves: dict[str, LeadCurve]
    leads_bins: dict[str, int]  # The lead that was used, under the name of each curve.


def run_study(inputs: Inputs, settings: StudySettings) -> Study:
    session = _session_with_motifs(inputs, settings)
    every_row = np.ones(len(session.power), bool)
    curves = {
        name: error_against_lead(session, every_row, model.window_bins)
        for name, model in {WITH_MEMORY: recipe.DEFAULT, WITH_WINDOW: recipe.THESIS}.items()
    }
    given = settings.lead_bins
    leads = {name: curve.lead_bins if given is None else given for name, curve in curves.items()}
    session, mel = at_lead(session, leads[WITH_MEMORY]), session.mel_from(every_row)
    true = mel.from_power(session.power)
    others = read_other_birds(settings.others, mel, inputs.channel)
    warped_rows = warp_all(true, session.motifs)
    design = make_design(session, mel, warped_rows, settings.folds, settings.parts, settings.seed)
    design = replace(design, window_lead_bins=leads[WITH_WINDOW])
    decoded, shuffled = _cross_validate(design, settings, curves[WITH_MEMORY].explained.max())
    decoded |= _without_spikes(design, true)
    leakage = check_leakage(session, warped_rows)
    return Study(design, true, decoded, shuffled, others, leakage, curves, leads)


def _session_with_motifs(inputs: Inputs, settings: StudySettings) -> Session:
    if settings.parts == 1:
        raise OscineError("One part leaves nothing to train on. Give `parts=0`, or 2 or more.")
    if (inputs.motifs is None) == (settings.example_s is None):
        raise OscineError(
            "The study needs motifs. Give either a table of them with `motifs`, or the start and "
            "end of one with `example_s`."
        )
    given = settings.lead_bins
    session = load_session(inputs, lead_bins=DEFAULT_LEAD_BINS if given is None else given)
    if settings.example_s:
        return mark_motifs_like(session, settings.example_s, settings.match)
    return session


def _cross_validate(
    design: Design, settings: StudySettings, explained: float
) -> tuple[dict[str, Frames], Frames]:
    jobs, power = _jobs(settings, design.fold_count, explained), design.session.power
    results = parallel_map(
        partial(decode_fold, design),
        [fold for _, fold in jobs],
        description="Cross-validating",
    )
    decoded = {name: np.zeros_like(power) for name, _ in jobs if name != SHUFFLED}
    shuffled = np.zeros_like(power[design.warped_rows])
    for (name, fold), result in zip(jobs, results, strict=True):
        rows = design.test_rows(fold)
        if name == SHUFFLED:
            shuffled[rows[design.warped_rows[:, 0]]] = result["frames"]
        else:
            decoded[name][rows] = result["frames"]
    return decoded, shuffled


def read_other_birds(folder: Path | None, mel: MelSettings, channel: int = 0) -> OtherBirds:
    """One motif a file. Each bird is scaled to its own loudest band, as in the thesis."""
    others = OtherBirds([], [], [], [])
    if folder is None:
        return others
    birds = [[path] for path in find_sounds(folder) if path.parent == folder]
    birds[:0] = [find_sounds(entry) for entry in visible_entries(folder) if entry.is_dir()]
    for paths in birds:
        powers = []
        for path in paths:
            try:
                has_several = sound_info(path).channels > 1
                sound = read_sound(path, channel * has_several)
            except OscineError as error:
                others.failed.append(str(error))
                continue
            powers.append(mel.power(resample(sound.samples, sound.rate, mel.rate)))
            others.paths.append(path)
            if has_several and not others.notes:
                others.notes.append(
                    f"Used channel {channel} (counted from 0) of those `others` with several."
                )
        if powers:
            others.motifs.extend(map(mel.referenced_to(np.vstack(powers)).from_power, powers))
    if not others.motifs:
        advice = f"There are no usable sound files in {folder}. Give it a folder for each bird."
        raise OscineError("\n".join([advice, *others.failed]))
    return others


def _jobs(settings: StudySettings, folds: int, explained: float) -> list[tuple[str, Fold]]:
    jobs = []
    for name, (scheme, model) in _CONDITIONS.items():
        capped = model.changed(epochs=min(settings.epochs or model.epochs, model.epochs))
        count = settings.parts if scheme == "part-wise" else folds
        jobs += [
            (name, Fold(scheme, capped.suited_to(explained), number)) for number in range(count)
        ]
    return jobs


def _without_spikes(design: Design, true: Frames) -> dict[str, Frames]:
    """From the other folds' motifs: their mean, put at each true onset, and their mean frame."""
    motifs, placed, steady = design.session.motifs, np.zeros_like(true), np.zeros_like(true)
    folds = design.fold_of_row[motifs[:, 0]]
    for fold in np.unique(folds):
        known = scores.cut(true, motifs[folds != fold])
        mean = scores.mean_motif(known, np.diff(motifs).max())
        for start, stop in motifs[folds == fold]:
            placed[start:stop] = mean[: stop - start]
        steady[design.fold_of_row == fold] = np.vstack(known).mean(axis=0)
    return {MEAN_MOTIF: placed, MEAN_SPECTRUM: steady}
