import numpy as np
import pytest
import soundfile
from scipy.signal import chirp

from analysis.texture import convergence_curves, feature_matrix, measure
from analysis.texture.components import STATISTICS
from analysis.texture.convergence import Convergence
from analysis.texture.rough import rough_texture
from oscine.errors import OscineError
from oscine.synthetic import Singer
from tests.analysis.texture import oracle

CLIPS = ("bengalese_a", "bengalese_b", "canary", "noise_seed0", "segment_660ms")


def assert_same(texture, expected, tolerance=1e-4):
    for name in (
        "env_mean",
        "env_var",
        "env_skew",
        "env_kurt",
        "env_C",
        "mod_power",
        "mod_C1",
        "mod_C2",
    ):
        np.testing.assert_allclose(
            texture[name], expected[name], rtol=0, atol=tolerance, err_msg=name
        )
    np.testing.assert_allclose(texture["subband_var"], expected["subband_var"], rtol=1e-6)


@pytest.mark.parametrize(
    ("clip", "window"),
    [
        *((clip, window) for clip in CLIPS for window in ("tapered", "flat")),
        ("syllable_110ms", "flat"),
    ],
)
def test_the_toolbox_values(data_dir, clip, window):
    folder = data_dir / "texture_reference"
    samples, rate = soundfile.read(folder / f"{clip}.wav")
    expected = np.load(folder / f"{clip}{'_flat' if window == 'flat' else ''}.npz")
    assert_same(measure(samples, rate, window), expected)
    if clip in ("segment_660ms", "syllable_110ms", "canary"):
        assert_same(oracle.measure(samples, rate, window), expected, 1e-10)


@pytest.mark.parametrize(
    ("length", "rate", "window"),
    [
        (25_799, 20_000, "tapered"),  # odd, and 100 times a prime once it is padded
        (30_000, 20_000, "tapered"),  # 1.5 s, where the window's seconds round upwards
        (40_000, 44_100, "tapered"),
        (9_001, 16_000, "flat"),
        (1_500, 48_000, "flat"),
        (400, 20_000, "flat"),
    ],
)
def test_awkward_lengths_and_rates(song, length, rate, window):
    clip = song[-length:] + 0.01
    assert_same(measure(clip, rate, window), oracle.measure(clip, rate, window))


def test_a_long_bout_with_digital_silence_is_measured_whole(song):
    bout = np.concatenate([song, song[::-1], np.zeros(20_000), song, 3 * song[:16_000]])
    texture = measure(bout, 20_000)
    assert texture.duration_s == 7.8
    assert_same(texture, oracle.measure(bout, 20_000))


def test_what_a_syllable_lacks_is_marked_and_left_out(song):
    syllable, bout = measure(song[:2200], 20_000), measure(song, 20_000, "flat")
    assert syllable.window == "flat"
    assert syllable.defined("mod_power").all(axis=0).tolist() == [False] * 8 + [True] * 12
    size = 128 + 496 + 32 * 12 + 496 * 5 + 32 * 4 * 2
    assert syllable.vector().shape == (size,)
    matrix = feature_matrix([bout, syllable])
    assert matrix.shape == (2, size) and np.isfinite(matrix).all()
    with pytest.raises(OscineError, match="one window"):
        feature_matrix([syllable, measure(song, 20_000)])


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros(5000), 20_000, "silent"),
        (np.full(5000, 0.1), 32_000, "silent"),
        ([], 20_000, "lasts 0.000 s"),
        (np.append(np.ones(5000), np.nan), 20_000, "NaN"),
        (np.eye(5000, 2), 20_000, "one channel"),
        (np.arange(5000), 0, "sample rate"),
        (np.arange(5000), 1, "lasts 5000"),
    ],
)
def test_bad_sounds_are_refused(samples, rate, cause):
    with pytest.raises(OscineError, match=cause):
        measure(samples, rate)


def test_shared_convergence_curves_match_clips_measured_one_by_one(song):
    curves = convergence_curves(song, 20_000, 0.25, definition="thesis")
    np.testing.assert_allclose(curves.lengths_s, np.arange(1, 9) / 4)
    whole = oracle.measure(song, 20_000, "flat")
    for step in (0, 5, 6):
        clip = oracle.measure(song[: 5000 * (step + 1)], 20_000, "flat")
        np.testing.assert_allclose(curves.similarity[0, step], cosines(clip, whole), atol=0.01)


def test_separate_excerpts_come_from_the_two_ends():
    song = Singer(1, rate=20_000).sing(1, 7, 0.02, 3e-3).samples[:60_000].astype(float)
    curves = convergence_curves(song, 20_000, 0.5)
    np.testing.assert_allclose(curves.lengths_s, [0.5, 1, 1.5])
    for length, found in zip((10_000, 20_000, 30_000), curves.similarity[0], strict=True):
        ends = (oracle.measure(each, 20_000, "flat") for each in (song[:length], song[-length:]))
        np.testing.assert_allclose(found, cosines(*ends), atol=0.01)


def test_shared_curves_of_real_song_match_the_exact_ones(data_dir):
    song, rate = soundfile.read(data_dir / "hvc_session/train/song.flac", frames=132_300)
    shared, exact = (convergence_curves(song, rate, 0.23, exact=how) for how in (False, True))
    np.testing.assert_allclose(shared.similarity, exact.similarity, atol=0.01)


@pytest.mark.parametrize("length", [2200, 40_000])
def test_a_rough_texture_is_within_a_few_per_cent(song, length):
    clip = song[5000:][:length]
    rough, expected = vars(rough_texture(clip)), oracle.measure(clip, 20_000, "flat")
    scores = oracle.snr_db(expected, rough | {"subband_var": 0 * expected["subband_var"]})
    assert min(scores[name] for name in STATISTICS) > 25


def cosines(first, second):
    found = []
    for name in STATISTICS:
        a, b = first[name], second[name]
        if name in ("env_C", "mod_C1"):
            a, b = a[np.triu_indices(32, 1)], b[np.triu_indices(32, 1)]
        kept = np.isfinite(a) & (a != 0)
        found.append(a[kept] @ b[kept] / np.linalg.norm(a[kept]) / np.linalg.norm(b[kept]))
    return found


def test_noise_and_song_settle_and_a_sweep_never_does():
    noise = np.random.default_rng(0).standard_normal(200_000)
    sweep = chirp(np.arange(200_000) / 20_000, 500, 10, 8000, "log") + 0.01 * noise
    song = Singer(0, rate=20_000).sing(1, 18, 0.02, 2e-3).samples
    noise_s, song_s, sweep_s = (
        convergence_curves(each, 20_000, 1).stable_length_s for each in (noise, song, sweep)
    )
    assert noise_s <= 3 and 1 < song_s <= 5 and sweep_s is None
    assert convergence_curves(sweep, 20_000, 2, definition="thesis").stable_length_s <= 10


def test_the_stable_length_is_where_every_curve_stays_up():
    similarity = np.array([[[0.95, 0.5], [0.8, 0.91], [0.92, 0.95], [1, 1]]])
    curves = Convergence(np.array([1.0, 2, 3, 4]), similarity, ("a", "b"))
    assert curves.stable_lengths_s == {"a": 3, "b": 2} and curves.stable_length_s == 3
