import numpy as np
import pytest
import torch

from analysis import Corpus
from analysis.perceptual import APD, ShiftSettings, TuningSettings, study_shifts
from analysis.perceptual.apd.adapter import adapter_inputs
from analysis.perceptual.tuning import learning
from analysis.perceptual.tuning.adapter_fit import Lesson, _Regression, fit_adapter
from analysis.perceptual.tuning.comparison import distance_curve
from analysis.perceptual.tuning.learning import tune
from tests.analysis.perceptual.sounds import RATE, VIEW, tone


@pytest.mark.parametrize(
    "settings",
    [
        TuningSettings(),
        TuningSettings(layers="all", head_widths=(16,), epochs=20, learning_rate=3e-3),
    ],
)
@pytest.mark.parametrize("make", [APD.default, APD.untrained])
def test_tuning_moves_the_boundary_to_where_it_was_planted(settings, make, tmp_path):
    apd = make(VIEW)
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
    apd, inputs = APD.default(VIEW), []
    for pair in ((2000, 5000), (2400, 6000), (2000, 6000), (2400, 5000)):
        sounds = mixtures(apd, *pair)
        images = torch.tensor(np.array([each.values for each in sounds]))
        inputs.append(
            adapter_inputs(torch.tensor(apd.embed(sounds)), images, VIEW.range_db).numpy()
        )
    lessons = [Lesson(each, (np.arange(33) - 20) / 32, steepness=32) for each in inputs[:3]]
    return APD.of(tune(apd, lessons, unjudged=inputs[3:]).embedder, {})


def test_tuning_carries_over_to_a_continuum_that_was_never_judged(tuned_on_balance):
    distances = tuned_on_balance.distances(mixtures(tuned_on_balance, 2400, 5000))
    assert (distance_curve(*distances[[0, -1]]) < 0.5).sum() == pytest.approx(20.5, abs=1.5)


def test_motifs_that_tuning_never_met_keep_their_untuned_distances(tuned_on_balance):
    new = mixtures(untuned := APD.default(VIEW), 1200, 8500)
    assert tuned_on_balance.distances(new) == pytest.approx(untuned.distances(new), abs=1e-6)


def test_a_tuned_model_can_be_shifted(tuned_on_balance):
    tones = Corpus.from_arrays([tone(hz) for hz in (2000, 3000, 4000)], RATE)
    costs = study_shifts(tones, tuned_on_balance, ShiftSettings(max_shift=3)).costs["APD"]
    assert costs.time.max() < costs.frequency[:, -1].min()


def test_a_tuned_model_still_ignores_batches_and_takes_silence(tuned_on_balance):
    sounds = [tone(2000) + 3 * tone(5000), np.tile(tone(3000), 3), np.zeros(500), np.ones(1)]
    alone = np.concatenate([tuned_on_balance.embed([sound], RATE) for sound in sounds])
    assert tuned_on_balance.embed(sounds, RATE) == pytest.approx(alone, abs=1e-4)
    assert np.linalg.norm(alone, axis=1) == pytest.approx(1, abs=1e-4)
    for made in (torch.tensor(sounds[0]), torch.zeros(7200)):
        made.requires_grad_()
        tuned_on_balance.loss()(made, torch.tensor(tone(3000)), VIEW.rate).backward()
        assert made.grad.isfinite().all() and bool(made.grad.any()) == bool(made.any())


def straight_lessons(boundary_of):
    """Straight continua between the motifs of two sides, which differ most on the first axis."""
    points = np.random.default_rng(0).normal(0, 0.03, (8, 6))
    points[:, 0] = [-0.1] * 4 + [0.1] * 4
    line, lessons = np.linspace(0, 1, 32), []
    for left in range(4):
        for right in range(4, 8):
            inputs = points[left] + line[:, None] * (points[right] - points[left])
            offsets = line - boundary_of(left, right)
            lessons.append(Lesson(inputs.astype("f4"), offsets, 25))
    return lessons


def test_tuning_is_strong_only_where_boundaries_foretell_each_other():
    shared = straight_lessons(lambda left, right: 0.7)
    # On a chessboard, every neighbour's boundary lies on the wrong side of the middle.
    contrary = straight_lessons(lambda left, right: 0.5 + 0.1 * (-1) ** (left + right))
    strong, weak = (fit_adapter(each, bands=2, ridge=0.1) for each in (shared, contrary))
    assert strong.strength > 0.1 and weak.strength == 0
    inputs = torch.tensor(contrary[0].inputs)
    assert torch.equal(weak(inputs), torch.cat([inputs[:, :4], torch.zeros(32, 2)], dim=1))
    assert fit_adapter(contrary, bands=2, ridge=0.1, strength=0.25).strength == 0.25


def test_leaving_lessons_out_equals_fitting_without_them():
    lessons = straight_lessons(lambda left, right: 0.3 + 0.05 * (left + right - 4))[:5]
    adapter = fit_adapter(lessons, bands=2, ridge=0.1)
    kernel = adapter.likeness(adapter.squares(adapter.anchors)).double()
    short_cut = _Regression(kernel, lessons, 0.1).weights_without([0, 1]).numpy()
    afresh = _Regression(kernel[64:, 64:], lessons[2:], 0.1).weights_without([]).numpy()
    assert short_cut == pytest.approx(np.pad(afresh, (64, 0)), abs=1e-6)


def test_tuning_all_layers_resumes_within_a_fold(tmp_path, count_calls):
    images = np.random.default_rng(0).random((10, 32, 8), dtype="f4")
    job = APD.untrained(VIEW), [Lesson(images, np.linspace(-0.5, 0.5, 10), 10)]
    settings = TuningSettings(layers="all", head_widths=(4,), epochs=3)
    whole = tune(*job, settings).judge(images)[1]
    losses = count_calls(learning.nn.functional, "binary_cross_entropy_with_logits", interrupt_at=5)
    with pytest.raises(KeyboardInterrupt):  # an epoch is one batch to train on and one to validate
        tune(*job, settings, tmp_path)
    assert tune(*job, settings, tmp_path).judge(images)[1] == pytest.approx(whole, abs=1e-7)
    assert len(losses) == 5 + 2 and not any(tmp_path.iterdir())
