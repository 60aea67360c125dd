import numpy as np
import pytest

from analysis.perceptual import (
    MorphSettings,
    spectrogram,
    train_morpher,
)
from analysis.perceptual.morphs.inversion import to_sound
from oscine.audio import Sound
from oscine.errors import OscineError
from tests.analysis.perceptual.sounds import RATE, VIEW, tone


def pitch_hz(sound, rate):
    return np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound)


def test_inversion_gives_back_the_spectrogram(motifs):
    image = spectrogram(motifs[0], RATE)
    (sound,) = to_sound(image.values[None], image.settings, len(motifs[0]))
    loud = image.values > 0.6
    errors_db = 60 * np.abs(spectrogram(sound, RATE).values - image.values)[loud]
    assert len(sound) == len(motifs[0]) and errors_db.mean() < 2


def test_the_autoencoders_continuum_runs_from_one_motif_to_the_other_at_one_level():
    settings = MorphSettings(
        method="autoencoder", steps=9, epochs=4, griffin_lim_iterations=8, spectrogram=VIEW
    )
    morpher = train_morpher([Sound(tone(hz), RATE) for hz in (2000, 6000)], settings)
    sounds = morpher.sounds("A", "B")
    assert morpher.method.network.encode(morpher.method.motifs).shape == (2, 64)
    assert sounds.shape == (9, 3600)
    assert [pitch_hz(sounds[end], 24_000) for end in (0, -1)] == pytest.approx([2000, 6000], 0.06)
    assert sounds.std(axis=1) == pytest.approx(0.03, rel=1e-3) and not sounds[:, 0].any()
    images = np.array([spectrogram(sound, 24_000, VIEW).values for sound in sounds])
    assert (np.diff(np.square(images - images[0]).sum(axis=(1, 2))[::2]) > 0).all()


@pytest.mark.parametrize(
    ("sounds", "cause"),
    [
        ([tone(900)], "2 to 16"),
        ([tone(900), 0 * tone(900)], "Motif B is silent"),
        ([tone(900), 0 * tone(900) + 0.1], "Motif B is silent"),
        ([tone(900), np.nan * tone(900)], "Motif B must be one channel of finite"),
        ([tone(900), np.eye(1, 999)[0]], "motif B lies at its very edge"),
        ([tone(900)[3000:3100], tone(900)], "Motif A lasts 0.00208 s"),
        ([np.tile(tone(900), 21), tone(900)], "Motif A lasts 3.15 s"),
    ],
)
def test_unusable_motifs_are_refused(sounds, cause):
    with pytest.raises(OscineError, match=cause):
        train_morpher([Sound(sound, RATE) for sound in sounds], MorphSettings())


def test_sound_above_half_the_rate_is_refused_until_the_rate_is_raised():
    squeaks = [Sound(tone(hz), 5 * RATE) for hz in (7000, 11_000)]  # 35 and 55 kHz
    with pytest.raises(OscineError, match=r"Raise `rate` under \[spectrogram\] to morph motif A"):
        train_morpher(squeaks, MorphSettings())
    settings = MorphSettings(steps=9, window_ms=2.6, spectrogram=VIEW.changed(rate=5 * RATE))
    middle = train_morpher(squeaks, settings).sounds("A", "B")[4]
    assert pitch_hz(middle, 5 * RATE) == pytest.approx(45_000, rel=0.01)


def test_settings_that_cannot_serve_are_refused(apd):
    motifs = [Sound(np.tile(tone(hz), 20), RATE) for hz in (2000, 6000)]
    with pytest.raises(OscineError, match="Raise `window_ms`"):
        train_morpher(motifs, MorphSettings(window_ms=1))
    with pytest.raises(OscineError, match="serves only to space"):
        train_morpher(motifs, MorphSettings(), model=apd)
