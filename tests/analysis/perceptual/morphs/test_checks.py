"""What the result says about its continua must be true of the files."""

import numpy as np
import pytest
import soundfile
import soxr

from analysis import Corpus
from analysis.perceptual import MorphSettings, morph_motifs
from analysis.perceptual.morphs.checks import Check, finding_of
from analysis.perceptual.morphs.measures import aperiodicity_db, step_ratios, step_sizes
from analysis.perceptual.morphs.spacing import Steps, linear_steps
from oscine.tables import read_table
from tests.analysis.perceptual.morphs.planted import RATE, clicks, decibels, hiss, note

SHARES = np.linspace(0, 1, 21)


def glide(shares):
    return np.array([note(2500 + 400 * share) for share in shares], np.float32)


def problems_of(sounds, error_db=0.1):
    sounds = np.asarray(sounds, np.float32)
    return Check.of(Steps(SHARES, sounds, step_sizes(sounds, RATE)), [0, error_db], RATE).problems


def error_of(file, motif):
    levels = [decibels(sound[: len(motif)], 240) for sound in (soundfile.read(file)[0], motif)]
    heard = (levels[0] > levels[0].min()) | (levels[1] > levels[1].min())
    return np.sqrt(np.square(levels[0] - levels[1])[heard].mean())


def test_each_planted_fault_is_named_and_a_clean_glide_passes():
    assert problems_of(glide(SHARES)) == []
    assert problems_of(glide(SHARES), 4) == ["an end differs from its motif by 4.0 dB"]
    assert "times the median" in problems_of(glide([-0.5, *SHARES[1:]]))[0]
    assert "times the median" in problems_of(glide([*SHARES[:-1], 1.5]))[0]
    bump = np.sin(np.pi * SHARES)[:, None]
    assert "noisiness" in problems_of(glide(SHARES) + 0.05 * bump * hiss(1000, 9000))[-1]
    assert problems_of(glide(SHARES) * (1 - bump / 2)) == ["the level varies by 6.0 dB"]
    assert problems_of(glide(0 * SHARES)) == ["its two motifs are the same sound"]
    crossfade = [np.sqrt(1 - share) * note(2500) + np.sqrt(share) * note(5500) for share in SHARES]
    assert any("noisiness" in problem for problem in problems_of(crossfade))


@pytest.mark.parametrize("hz", [310, 777, 4321])
@pytest.mark.parametrize("noise_share", [0, 0.1, 0.4])
def test_aperiodicity_is_the_share_of_planted_noise(hz, noise_share):
    stack, noise = note(hz, harmonics=(0, 1, 0.7, 0.5)), hiss(600, 20_000)
    sound = np.sqrt([1 - noise_share, noise_share]) @ [stack / stack.std(), noise / noise.std()]
    expected_db = 10 * np.log10(max(noise_share, 0.03))
    assert aperiodicity_db(sound, RATE) == pytest.approx(expected_db, abs=1)


def test_a_middle_whose_partials_are_out_of_tune_is_named():
    def stack(share):
        away_hz = np.sin(np.pi * share) * np.array([0, 130, -170, 90, -60, 210, -140])
        return sum(map(note, (700 + 50 * share) * np.arange(2, 9) + away_hz))

    (problem,) = problems_of([stack(share) for share in SHARES])
    assert "aperiodicity" in problem


def test_the_finding_names_the_continua_that_fail():
    good, bad = Check(0.1, 1.2, 0.1, 0, 0, 9), Check(0.1, float("nan"), 0.1, 0, 0, 9)
    assert finding_of({"AC": good}).answer == "yes"
    finding = finding_of({"AC": good, "AD": bad})
    assert finding.answer == "no" and "In AD, a step" in finding.text and "AC" not in finding.text


def test_steps_close_up_where_the_sound_would_jump():
    def uneven(shares):
        return glide(np.interp(shares, [0, 0.1, 1], [0, 0.5, 1]))

    assert step_ratios(step_sizes(uneven(SHARES), RATE)).max() > 5
    assert step_ratios(linear_steps(uneven, 21, RATE).sizes).max() < 3
    assert linear_steps(glide, 21, RATE).shares == pytest.approx(SHARES)


def test_motifs_of_any_rate_level_and_length_are_written_as_they_are(tmp_path):
    motifs = [note(3000, harmonics=(1, 0.3)), clicks(0.05, 0.056)[:5000], hiss(2000, 6000)]
    forms = [(32_000, 0.5, 0), (RATE, 1e-3, 0), (96_000, 0.05, 0.2)]
    for name, motif, (rate, gain, offset) in zip("abc", motifs, forms, strict=True):
        sound = gain * soxr.resample(motif, RATE, rate) + offset
        soundfile.write(tmp_path / f"{name}.wav", sound, rate, "FLOAT")
    result = morph_motifs(sorted(tmp_path.iterdir()), MorphSettings(steps=16))
    out = result.save(tmp_path / "out")

    for name, motif in zip("ABC", motifs, strict=True):
        assert error_of(out / "motifs" / f"{name}.wav", motif) < 0.5
    assert read_table(out / "sources.csv").numbers("error_db").max() < 0.5
    written = np.array([soundfile.read(file)[0] for file in sorted((out / "AB").iterdir())])
    assert (written == result.morpher.sounds("A", "B")).all()
    assert (written[-1] == soundfile.read(out / "motifs" / "B.wav")[0]).all()
    assert written.std(axis=1) == pytest.approx(result.morpher.rms, rel=1e-3)
    assert np.abs(written).max() < 0.9 and not written[:, [0, -1]].any()
    assert result.morpher.rms < 0.03 and "high peaks" in result.notes[0]


def test_the_autoencoders_error_is_that_of_its_files_and_fails_the_check(tmp_path):
    motifs = [hiss(2000, 6000), clicks(0.05, 0.056) + 0.01 * hiss(1000, 9000)]
    settings = MorphSettings(method="autoencoder", steps=8, epochs=1, griffin_lim_iterations=2)
    result = morph_motifs(Corpus.from_arrays(motifs, RATE), settings)
    out = result.save(tmp_path / "out")
    errors = [error_of(out / "motifs" / f"{n}.wav", m) for n, m in zip("AB", motifs, strict=True)]
    assert read_table(out / "sources.csv").numbers("error_db") == pytest.approx(errors, rel=0.1)
    assert result.finding.answer == "no" and "an end differs" in (out / "report.html").read_text()


def test_what_only_the_autoencoder_uses_is_not_dropped_in_silence():
    motifs = Corpus.from_arrays([note(2000), note(3000)], RATE)
    notes = morph_motifs(motifs, MorphSettings(epochs=5), songs=motifs).notes
    assert notes == ['Only the `method` "autoencoder" uses `songs` and `epochs`.']


def test_one_continuum_is_not_called_continua(run_oscine, tmp_path):
    files = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for file, hz in zip(files, (2000, 3000), strict=True):
        soundfile.write(file, note(hz) / 2, RATE)
    done = run_oscine("analysis", "morph", *files, "--steps", "8", "--out", tmp_path / "out")
    assert "1 continuum." in done.out
