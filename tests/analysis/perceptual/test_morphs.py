import numpy as np
import pytest
import torch

from analysis.perceptual import (
    APD,
    MorphSettings,
    SpectrogramSettings,
    TuningSettings,
    spectrogram,
    train_morpher,
)
from analysis.perceptual.adapter import Lesson, adapter_inputs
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
    inputs = np.array([each.values for each in sounds])
    if settings.layers == "adapter":
        inputs = adapter_inputs(torch.tensor(before), torch.tensor(inputs), VIEW.range_db).numpy()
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


def mixtures(apd, first_hz, last_hz):
    """Spectrograms of one tone giving way to another, with their ratio in even steps of dB."""
    ratios = 10 ** (np.linspace(-40, 40, 33) / 20)
    return [apd.spectrogram(tone(first_hz) + ratio * tone(last_hz), RATE) for ratio in ratios]


@pytest.fixture(scope="module")
def tuned_on_balance():
    """Tuned on a listener who answers right once the higher of two tones is 10 dB the louder."""
    apd, lessons = APD.untrained(VIEW), []
    for pair in ((2000, 5000), (2400, 6000), (2000, 6000)):
        sounds = mixtures(apd, *pair)
        images = torch.tensor(np.array([each.values for each in sounds]))
        inputs = adapter_inputs(torch.tensor(apd.embed(sounds)), images, VIEW.range_db)
        lessons.append(Lesson(inputs.numpy(), (np.arange(33) - 20) / 32, steepness=32))
    return APD.of(tune(apd, lessons).embedder, {})


def test_tuning_carries_over_to_a_continuum_that_it_never_met(tuned_on_balance):
    distances = tuned_on_balance.distances(mixtures(tuned_on_balance, 2400, 5000))
    assert (distance_curve(*distances[[0, -1]]) < 0.5).sum() == pytest.approx(20.5, abs=1.5)


def test_a_tuned_model_still_ignores_batches_and_takes_silence(tuned_on_balance):
    sounds = [tone(2000) + 3 * tone(5000), np.tile(tone(3000), 3), np.zeros(500), np.ones(1)]
    alone = np.concatenate([tuned_on_balance.embed([sound], RATE) for sound in sounds])
    assert tuned_on_balance.embed(sounds, RATE) == pytest.approx(alone, abs=1e-4)
    assert np.linalg.norm(alone, axis=1) == pytest.approx(1, abs=1e-4)
    for made in (torch.tensor(sounds[0]), torch.zeros(7200)):
        made.requires_grad_()
        tuned_on_balance.loss()(made, torch.tensor(tone(3000)), VIEW.rate).backward()
        assert made.grad.isfinite().all() and bool(made.grad.any()) == bool(made.any())
