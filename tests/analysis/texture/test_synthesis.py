import numpy as np
import pytest
import soundfile
from scipy import fft

from analysis.segment import read_annotations
from analysis.texture import THESIS_SETS, NotConverged, measure, synthesize
from analysis.texture.components import STATISTICS, canonical_name, component_sets
from analysis.texture.envelopes import cochlear_envelopes, model_spectrum, subband_variances
from analysis.texture.synthesis.loss import TextureLoss
from analysis.texture.synthesis.refine import Round
from analysis.texture.synthesis.subbands import Subbands
from oscine.errors import OscineError
from oscine.synthetic import Singer
from tests.analysis.texture import oracle

CLASSES = {
    "M": {"env_mean", "env_var", "env_skew", "env_kurt"},
    "C0": {"env_C"},
    "P": {"mod_power"},
    "C1": {"mod_C1"},
    "C2": {"mod_C2"},
}


def exact_snr_db(original, rate, result):
    target = oracle.measure(original, rate, "flat")
    return oracle.snr_db(target, oracle.measure(result.samples, result.rate, "flat"))


@pytest.mark.parametrize("components", THESIS_SETS)
def test_imposed_classes_match_and_the_others_do_not(song, components):
    clip = song[:30_000]
    result = synthesize(clip, 20_000, components)
    scores = exact_snr_db(clip, 20_000, result)
    imposed = {"subband_var"}.union(*(CLASSES[part] for part in CLASSES if part in components))
    assert set(result.imposed) == imposed
    assert result.snr_db == pytest.approx(scores, abs=0.05)
    assert {name for name, value in scores.items() if value >= 30} == imposed


def test_real_song_at_its_own_rate_keeps_no_structure(data_dir):
    path = data_dir / "bengalese_finch_songs/gy6or6/gy6or6_baseline_230312_0808.138.flac"
    clip, rate = soundfile.read(path, start=96_000, frames=140_807)
    first, second = (synthesize(clip, rate, seed=seed) for seed in (0, 1))
    assert (first.samples.size, first.rate) == (clip.size, rate)
    assert min(exact_snr_db(clip, rate, first).values()) >= 30
    loudness = [
        np.abs(x[:140_800]).reshape(-1, 320).mean(1) for x in (clip, first.samples, second.samples)
    ]
    assert np.abs(np.corrcoef(loudness)[np.triu_indices(3, 1)]).max() < 0.3


def test_a_short_tonal_clip_converges(data_dir):
    clip, rate = soundfile.read(data_dir / "texture_reference/segment_660ms.wav")
    assert min(exact_snr_db(clip, rate, synthesize(clip, rate, seed=1)).values()) >= 30


def test_a_syllable_escapes_the_local_minima_of_its_narrow_bands(data_dir):
    folder = data_dir / "hvc_session/train"
    onset_s = read_annotations(folder / "syllables.csv").intervals_s[7, 0]
    clip, rate = soundfile.read(folder / "song.flac", start=int(onset_s * 44_100), frames=4851)
    scores = exact_snr_db(clip, rate, synthesize(clip, rate, "M"))
    assert min(scores[name] for name in CLASSES["M"]) >= 30
    with pytest.raises(NotConverged, match="Leave C2 out"):
        synthesize(clip, rate, max_evaluations=1)


def test_clean_song_needs_few_evaluations():
    song = Singer(2).sing(bouts=1, motifs_per_bout=7, pause_s=0.05, noise_rms=2e-3)
    clip = song.samples[: 2 * song.rate]
    result = synthesize(clip, song.rate, max_evaluations=250)
    assert min(exact_snr_db(clip, song.rate, result).values()) >= 30


def test_a_seed_fixes_the_sound_and_the_spectrum_can_be_left_free(song):
    first, again = (synthesize(song[:16_001], 16_000, "p", 3, spectrum=False) for _ in range(2))
    np.testing.assert_array_equal(first.samples, again.samples)
    assert (first.rate, first.samples.size) == (20_000, 20_002)
    assert first.imposed == ("mod_power",) and first.snr_db["subband_var"] < 10


def test_a_miss_is_an_error_unless_asked_for(song):
    with pytest.raises(NotConverged, match="dB of 30"):
        synthesize(song[:10_000], 20_000, max_evaluations=1)
    assert not synthesize(
        song[:10_000], 20_000, max_evaluations=1, allow_unconverged=True
    ).converged


def test_names_of_components():
    assert [canonical_name(name) for name in ("p+m", "all", "C2, c0")] == ["MP", "MC0PC1C2", "C0C2"]
    assert component_sets("MP") == ("MP",) and component_sets(["Thesis", "pm"]) == THESIS_SETS
    with pytest.raises(OscineError, match="MC3"):
        canonical_name("MC3")


@pytest.mark.parametrize("name", [*STATISTICS, "subband_var"])
def test_gradients_match_finite_differences(song, name):
    rng = np.random.default_rng(0)
    spectrum = model_spectrum(song[10_000:20_000])
    loss = TextureLoss(measure(song[:10_000], 20_000, "flat"), (name,), 200)
    analytic = (2 * spectrum).astype(np.complex64)
    nearby = Round(
        Subbands(200), loss, analytic, cochlear_envelopes(spectrum), subband_variances(spectrum)
    )
    gradient = nearby.gradient(analytic)
    # Half of the step is random, so that a gradient which lacks a term cannot pass.
    noise = fft.rfft(rng.standard_normal(10_000)).astype(np.complex64)
    step = (gradient + noise * (np.abs(gradient) / 100)) * np.abs(analytic) ** 2
    step *= 1e-3 * loss.value / np.vdot(gradient, step).real
    nearby.gradient(analytic + step)
    above = loss.value
    nearby.gradient(analytic - step)
    assert (above - loss.value) / 2 == pytest.approx(np.vdot(gradient, step).real, rel=0.02)
