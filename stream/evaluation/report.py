"""The study's plots, and its page to read, see and hear."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from oscine.audio import Samples
from oscine.results.report import Html, Section, audio, paragraph, table
from oscine.results.result import Plot
from stream.evaluation import figures, scores
from stream.evaluation.inversion import invert
from stream.evaluation.study.results import BETWEEN, OWN, UNSHUFFLED, Results
from stream.evaluation.study.run import (
    DEFAULT,
    FEEDFORWARD,
    MEAN_MOTIF,
    MEAN_SPECTRUM,
    PART_WISE,
    RIDGE,
    SHIFTED,
    SHUFFLED,
    THESIS,
    WITH_WINDOW,
    Study,
)
from stream.names import counted
from stream.stages.mel import Frames
from stream.training.lead import lead_in_words

SONG = "the song"
_SHOWN = (DEFAULT, PART_WISE, THESIS, FEEDFORWARD)
HEADLINE = (DEFAULT, THESIS, RIDGE, SHIFTED, MEAN_SPECTRUM, MEAN_MOTIF, OWN)

TERMS = {
    "Motif and bout": "A motif is the run of syllables that the bird repeats. A bout is the motifs "
    "that it sings without a pause.",
    "Held out, and fold": "The bouts are dealt into groups called folds. Each fold is decoded by a "
    "model that learnt from the others, so its song was held out from that model.",
    "RMSE": "The root mean squared error between two spectrograms. Lower is better. Levels run "
    "from 0 for silence to 1 for the loudest song, so 0.1 is 5 dB.",
    "As heard": "Measured after the live vocoder has turned the spectrogram into sound.",
    "95% interval": "The range of means that these bouts leave plausible. It allows for motifs "
    "of one bout being alike, and for bouts that share a model. SD is the spread of the motifs.",
    "LSTM": "A long short-term memory network, which remembers earlier spikes. The default LSTM is "
    "the one that Oscine trains for live use. The thesis LSTM is the smaller one of Chen (2022).",
    "Lead": "How far the decoded moment lies after the newest spike. It is negative if the decoder "
    "must wait for spikes that follow the sound.",
    "Part-wise": "Trained with one part of every motif left out, and scored on that part.",
    "Feed-forward and ridge": "A network with no memory, and a linear regression. Both see the "
    "last ten bins of spikes. Ridge is solved exactly, so it cannot be undertrained.",
    "Shifted spikes": "A control: the thesis LSTM, trained on spikes from the wrong time.",
    "Mean spectrum": "A control: the same average sound at every moment. It uses no spikes.",
    "Mean motif": "The average motif, started at each true onset. It uses no spikes but is told "
    "when the bird sings, so it is hard to beat.",
    "Shuffled bands": "The thesis's control: motifs are stretched to one length (warped) and each "
    "moment's frequency bands are put in a random order, which is undone before scoring. "
    "Unshuffled bands are warped too, but keep their order.",
    "Own variability, and between birds": "The RMSE between two real motifs of this bird, and "
    "between one of this bird's and one of another's.",
    "Spectral correlation": "How alike the decoded and true spectra are at one moment, up to 1.",
    "False sound": "The share of the bird's silence in which a decoder sounds within "
    f"{-scores.FALSE_SOUND_DB} dB of the loudest song.",
    "Leak": "Sound that reaches the neural channels, and would make a decoder a mere microphone.",
}


def remarks(study: Study, results: Results) -> list[str]:
    """How the default LSTM compares with the real song, its lead, and which units leak."""

    def against(name: str) -> str:
        test = next(test for test in results.tests if test[:2] == (DEFAULT, name))
        return "below" if test.high < 0 else "above" if test.low > 0 else "not clearly apart from"

    return [
        f"The default LSTM's error is {against(OWN)} the bird's own variability, and "
        f"{against(MEAN_MOTIF)} that of the mean motif, which is told the true onsets.",
        lead_in_words(study.design.session.settings),
        f"Units that follow the sound itself: {', '.join(study.leakage.suspects) or 'none'}.",
    ]


def plots(study: Study, results: Results) -> dict[str, Plot]:
    design, motif = study.design, _typical_motif(results)
    warped = study.true[design.warped_rows[motif]]
    masked = design.mask.apply(warped)
    steps = {"warped": warped, "shuffled": masked, "reverted": design.mask.revert(masked)}
    curves = {
        name: results.correlation_over_time[name]
        for name in (DEFAULT, THESIS, FEEDFORWARD, MEAN_MOTIF, SHIFTED)
    }
    return {
        "scores": _dots(
            results,
            [*_SHOWN, RIDGE, SHIFTED, MEAN_SPECTRUM, MEAN_MOTIF, OWN, BETWEEN],
            "The decoders beside their controls, as in the thesis's Figure 1.2B.",
        ),
        "motif": _spectrograms(
            study,
            _motif_frames(study, motif),
            "The motif of median error, as in the thesis's Figure 1.2A.",
        ),
        "correlation": Plot(
            partial(figures.correlation_curves, curves, warped, design.mel),
            "Correlation of decoded with true spectra through the motif, averaged over renditions.",
            (9, 4.2),
            "a;b;b",
        ),
        "leads": Plot(
            partial(figures.lead_curves, study.lead_curves, study.leads_bins, design.mel),
            "Error against lead, for a quick linear decoder on held-out song. It sees a longer "
            "window of spikes when it stands in for the default LSTM. Dots mark the leads used.",
            (9, 3),
        ),
        "controls": _spectrograms(
            study, _control_frames(study, motif), "The controls, as in the thesis's Figure 1.3A."
        ),
        "mask": _spectrograms(
            study, steps, "How the bands are shuffled, as in the thesis's Figure 1.3B."
        ),
        "control_scores": _dots(
            results,
            [UNSHUFFLED, SHUFFLED, SHIFTED, OWN],
            "The controls, as in the thesis's Figure 1.3C.",
        ),
        "leakage": Plot(
            partial(figures.leakage_dots, study.leakage),
            "Sound in the neural channels. A unit above a dashed line follows the sound itself.",
            (9, 2.8),
            (1, 2),
        ),
    }


def sections(study: Study, results: Results) -> list[Section]:
    design, drawn, motif = study.design, plots(study, results), _typical_motif(results)
    microphone = design.session.sound(*design.session.motifs[motif])
    models = [
        *_seen_and_heard(study, _motif_frames(study, motif), drawn["motif"].caption),
        audio(microphone, design.mel.rate, "the microphone"),
        drawn["correlation"].html(),
        drawn["leads"].html(),
    ]
    controls = [
        paragraph(
            "The controls use the thesis's LSTM. The shuffle gives each frame of the time-warped "
            "motif its own order of bands, the same in every rendition. The shift moves all spikes "
            "against the song, which leaves them nothing to tell."
        ),
        *_seen_and_heard(study, _control_frames(study, motif), drawn["controls"].caption),
        *(drawn[name].html() for name in ("mask", "control_scores", "leakage")),
    ]
    return [
        _overview(study, results, drawn["scores"]),
        Section("The decoded song", models),
        Section("Controls", controls),
        _numbers(results),
    ]


def _overview(study: Study, results: Results, errors: Plot) -> Section:
    design, session = study.design, study.design.session
    data = (
        f"The recording has {len(session.settings.units)} units, and {len(session.motifs)} motifs "
        f"in {counted(design.groups.bout_count, 'bouts')}, divided into {design.fold_count} folds. "
        "Every score "
        "is of song that the model had not seen. The default LSTM has a lead of "
        f"{session.settings.lead_bins} bins, and the other models one of "
        f"{study.leads_bins[WITH_WINDOW]}. The terms are explained at the end."
    )
    parts = [paragraph(data), errors.html(), *map(paragraph, remarks(study, results))]
    if not study.others.motifs:
        parts.append(paragraph("For variability between birds, give their motifs with --others."))
    return Section("How close each decoder comes", parts)


def _typical_motif(results: Results) -> int:
    """The motif of median error is shown, never the best."""
    errors = results.scores["rmse"][DEFAULT]
    return int(np.argsort(errors)[len(errors) // 2])


def _motif_frames(study: Study, motif: int) -> dict[str, Frames]:
    span = slice(*study.design.session.motifs[motif])
    decoded = {name: study.decoded[name][span] for name in _SHOWN if name in study.decoded}
    return {SONG: study.true[span], **decoded}


def _control_frames(study: Study, motif: int) -> dict[str, Frames]:
    rows = study.design.warped_rows[motif]
    return {
        SONG: study.true[rows],
        "decoded, trained on unshuffled bands": study.decoded[THESIS][rows],
        "decoded, trained on shuffled bands, and reverted": study.shuffled[motif],
        "decoded from shifted spikes": study.decoded[SHIFTED][rows],
    }


def _spectrograms(
    study: Study, frames: dict[str, Frames], caption: str, sounds: Mapping[str, Samples] = {}
) -> Plot:
    draw = partial(figures.spectrogram_rows, frames, study.design.mel, sounds)
    return Plot(draw, caption, (9, 0.4 + 1.45 * len(frames)), (len(frames), 2 if sounds else 1))


def _seen_and_heard(study: Study, frames: dict[str, Frames], caption: str) -> list[Html]:
    mel = study.design.mel
    sounds = {name: invert(rows, mel, study.design.seed) for name, rows in frames.items()}
    plot = _spectrograms(
        study, frames, f"{caption} Each sound is rebuilt from its spectrogram.", sounds
    )
    return [plot.html(), *(audio(sound, mel.rate, name) for name, sound in sounds.items())]


def _dots(results: Results, names: Sequence[str], caption: str) -> Plot:
    rmse = results.scores["rmse"]
    shown = {name: rmse[name] for name in names if name in rmse}
    return Plot(
        partial(figures.score_dots, shown, results.estimates["rmse"]),
        f"{caption} A dot is a motif or, for variability, a pair of motifs. Black marks "
        "the mean and its 95% interval.",
        (6, 0.9 + 0.38 * len(shown)),
    )


def _numbers(results: Results) -> Section:
    def shown(mean: float, low: float, high: float) -> str:
        """The spaces do not break, so that a narrow screen scrolls the table."""
        text = f"{mean:z.4f}" + ("" if np.isnan(low) else f" ({low:z.4f} to {high:z.4f})")
        return text.replace(" ", "\N{NO-BREAK SPACE}")

    def column(measure: str) -> list[str | None]:
        found = map(results.estimates[measure].get, names)
        return [each and shown(each.mean, each.low, each.high) for each in found]

    names, tests = list(results.estimates["rmse"]), results.tests
    false_sound = {
        name: f"{share:.1%}" for name, share in results.false_sound.items() if share >= 0
    }
    means: dict[str, Sequence[object]] = {
        "": names,
        "RMSE": column("rmse"),
        "SD": [f"{results.estimates['rmse'][name].sd:.4f}" for name in names],
        "RMSE as heard": column("rmse_heard"),
        "Spectral correlation": column("spectral_correlation"),
        "False sound": [false_sound.get(name) for name in names],
    }
    differences: dict[str, Sequence[object]] = {
        "First": [test.first for test in tests],
        "Second": [test.second for test in tests],
        "First less second": [shown(test.difference, test.low, test.high) for test in tests],
        "p, by bout": [test.p_paired_by_bout for test in tests],
        "p, thesis's t-test": [test.p_t_test for test in tests],
    }
    return Section(
        "Numbers",
        [
            paragraph(
                "These are means over motifs, with 95% intervals. Only the default LSTM learns "
                "from silence, so the others may make false sound."
            ),
            table(means),
            paragraph(
                "A difference in RMSE below 0 favours the first of the pair. Quote the p by bout: "
                "the thesis's test takes every motif as independent, so it can mislead. Neither "
                "is corrected for the number of comparisons."
            ),
            table(differences),
        ],
    )
