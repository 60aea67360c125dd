import numpy as np
import pytest

from analysis.perceptual import (
    APD,
    MorphSettings,
    SpectrogramSettings,
    TuningSettings,
    spectrogram,
    train_morpher,
)
from analysis.perceptual.adapter import Lesson
from analysis.perceptual.comparison import distance_curve
from analysis.perceptual.inversion import to_sound
from analysis.perceptual.tuning import tune
from oscine.audio import Sound
from oscine.errors import OscineError

RATE = 48_000
VIEW = SpectrogramSettings(rate=24_000, fft_size=512, bands=32)


def tone(hz):
    return np.sin(2 * np.pi * hz * np.arange(7200) / RATE) * np.hanning(7200)


def pitch_hz(sound, rate):
    return np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound)


def test_inversion_gives_back_the_spectrogram(motifs):
    image = spectrogram(motifs[0], RATE)
    (sound,) = to_sound(image.values[None], image.settings, len(motifs[0]))
    loud = image.values > 0.6
    errors_db = 60 * np.abs(spectrogram(sound, RATE).values - image.values)[loud]
    assert len(sound) == len(motifs[0]) and errors_db.mean() < 2


def test_a_continuum_runs_from_one_motif_to_the_other_at_one_level():
    settings = MorphSettings(steps=9, epochs=4, griffin_lim_iterations=8, spectrogram=VIEW)
    morpher = train_morpher([Sound(tone(hz), RATE) for hz in (2000, 6000)], settings)
    sounds = morpher.sounds("A", "B")
    assert morpher.network.encode(morpher.motifs).shape == (2, 64)
    assert sounds.shape == (9, 3600)
    assert [pitch_hz(sounds[end], 24_000) for end in (0, -1)] == pytest.approx([2000, 6000], 0.06)
    assert sounds.std(axis=1) == pytest.approx(0.03, rel=1e-3) and not sounds[:, 0].any()
    images = morpher.images("A", "B")
    assert (np.diff(np.square(images - images[0]).sum(axis=(1, 2))) > 0).all()


@pytest.mark.parametrize(
    ("sounds", "cause"),
    [([tone(900)], "2 to 16"), ([tone(900), 0 * tone(900)], "Motif B is silent")],
)
def test_unusable_motifs_are_refused(sounds, cause):
    with pytest.raises(OscineError, match=cause):
        train_morpher([Sound(sound, RATE) for sound in sounds], MorphSettings())


@pytest.mark.parametrize(
    "settings",
    [
        TuningSettings(),
        TuningSettings(layers="all", head_widths=(16,), epochs=20, learning_rate=3e-3),
    ],
)
def test_tuning_moves_the_boundary_to_where_it_was_planted(settings, tmp_path):
    apd = APD.untrained(VIEW)
    sounds = [apd.spectrogram(tone(hz)[2000:5000], RATE) for hz in np.geomspace(2000, 5000, 32)]
    before = apd.embed(sounds)
    inputs = np.array([each.values for each in sounds]) if settings.layers == "all" else before
    for planted, sign in ((9, 1), (22, -1)):
        steps = sign * (np.arange(32) - planted)
        tuned = tune(apd, [Lesson(inputs, steps / 31, steepness=31)], settings)
        vectors, p_right = tuned.judge(inputs)
        assert np.abs(p_right - 1 / (1 + np.exp(-steps))).mean() < 0.1
        APD.of(tuned.embedder, {}).save(tmp_path / "tuned")
        assert APD(tmp_path / "tuned").embed(sounds) == pytest.approx(vectors, abs=1e-3)
        if settings.layers == "adapter":  # tuning all layers trains the head, and not the distance
            curve = distance_curve(*(1 - vectors[[0, -1]] @ vectors.T))
            assert (curve < 0.5).sum() == pytest.approx(planted, abs=2)
    assert np.array_equal(apd.embed(sounds), before)
