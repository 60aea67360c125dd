"""The default distance, on sounds whose likeness is plain to any listener."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.signal import chirp

from analysis.perceptual import APD, SpectrogramSettings, spectrogram
from analysis.perceptual.apd.hearing import HearingTrunk
from oscine.audio import resample, write_sound
from oscine.errors import OscineError
from tests.analysis.perceptual.sounds import RATE, VIEW, tone

TIME_S = np.arange(RATE // 2) / RATE
BUZZ = sum(np.sin(2 * np.pi * 700 * number * TIME_S) / number for number in range(2, 12))


@pytest.fixture(scope="module")
def apd():
    return APD()


def struck(attack_s):
    return BUZZ * np.minimum(TIME_S / attack_s, 1) * np.minimum((0.5 - TIME_S) / 0.1, 1)


def trill(hz):
    return BUZZ * np.sin(np.pi * hz * TIME_S) ** 4


SERIES = {
    "attack": [struck(each) for each in (0.01, 0.03, 0.1, 0.3)],
    "rhythm": [trill(hz) for hz in (4, 6, 10, 20)],
    "pitch": [tone(3000 * ratio) for ratio in (1, 1.03, 1.1, 1.5, 2.5)],
    "noisiness": [
        BUZZ + np.random.default_rng(0).normal(0, each, len(BUZZ)) for each in (0, 0.03, 0.1, 0.5)
    ],
}


@pytest.mark.parametrize("quality", SERIES)
def test_the_distance_grows_along_a_series(apd, quality):
    distances = apd.distances(SERIES[quality], RATE)
    assert (np.diff(distances[0]) > 0).all() and distances.max() <= 1
    assert distances[-1, :-1].argmin() == len(distances) - 2


@pytest.mark.parametrize(
    "sound",
    [
        np.concatenate([tone(2000), tone(5000)]),
        chirp(TIME_S, 2000, 0.5, 6000) * np.hanning(len(TIME_S)),
        BUZZ * np.exp(-TIME_S / 0.1),
    ],
    ids=["two notes", "sweep", "struck"],
)
def test_a_sound_played_backwards_is_further_off_than_one_played_higher(apd, sound):
    higher = resample(sound.astype("f4"), round(1.02 * RATE), RATE)
    assert apd.distance(sound, sound[::-1], RATE) > 2 * apd.distance(sound, higher, RATE)


def test_a_tight_cut_sounds_as_it_does_amid_silence_or_faint_noise(apd):
    cut, other = BUZZ[:4000], tone(3000)
    padded = np.pad(cut, (30_001, 9000))
    hiss = np.random.default_rng(0).normal(0, 3e-4, len(padded))
    distances = apd.distances([cut, padded, padded + hiss, other], RATE)[0]
    assert max(distances[1:3]) < 0.01 * distances[3]


def test_modulation_is_found_at_its_rate_as_a_long_transform_finds_it():
    trunk, frame_s = HearingTrunk(VIEW), VIEW.hop / VIEW.rate
    time_s = np.arange(200) * frame_s
    level = np.hanning(200) * (1 + 0.8 * np.sin(2 * np.pi * 16 * time_s))
    image = torch.zeros(1, VIEW.bands, 200)
    image[0, 0] = torch.tensor(np.log10(1 + 1e6 * ((1 + 15 * level / 2) ** 5 - 1) / 16**5) / 6)
    power = 10 ** (6 * image[0, 0].double().numpy()) - 1
    loudness = (power / power.max() + 1e-6) ** 0.2 - 1e-6**0.2
    energy = np.abs(np.fft.fft(loudness, 2**15)) ** 2
    octaves = np.log2(np.abs(np.fft.fftfreq(2**15, frame_s)).clip(1))
    bands = [energy @ np.cos(np.pi / 2 * (octaves - at).clip(-1, 1)) ** 2 for at in range(7)]
    expected = (bands / np.sum(bands) + 1e-6) ** 0.25 - 1e-6**0.25
    found = trunk.tables(image).rhythm[0, 0].numpy()
    assert found == pytest.approx(expected / np.linalg.norm(expected), abs=2e-3)
    assert found[2:].argmax() + 2 == 4  # 16 Hz


def test_the_frame_rate_and_the_number_of_bands_hardly_matter(apd):
    sounds = [*SERIES["attack"], *SERIES["rhythm"], *SERIES["pitch"]]
    other = APD.default(SpectrogramSettings(rate=32_000, fft_size=1024, hop=320, bands=96))
    pairs = np.triu_indices(len(sounds), 1)
    assert np.corrcoef([each.distances(sounds, RATE)[pairs] for each in (apd, other)])[0, 1] > 0.95


@pytest.mark.parametrize(
    "settings",
    [
        SpectrogramSettings(bands=16, fft_size=256, hop=256),
        SpectrogramSettings(hop=2048, range_db=120),
        SpectrogramSettings(bands=1024, fft_size=16_384, hop=16_384, range_db=5, scale="hz"),
    ],
)
def test_unusual_settings_still_order_tones(settings):
    distances = APD.default(settings).distances([tone(hz) for hz in (3000, 3010, 6000)], RATE)
    assert 0 < distances[0, 1] < distances[0, 2]


def test_a_plain_spectrogram_is_taken(apd):
    sound = np.pad(tone(3000), 2048)
    assert apd.distance(spectrogram(sound, RATE), sound, RATE) < 1e-6


def test_two_files_of_unequal_length_and_rate_need_no_model(apd, run_oscine, tmp_path):
    first, second = (each.astype("f4") / 4 for each in (struck(0.02), tone(3000)))
    write_sound(tmp_path / "a.wav", resample(first, RATE, 22_050), 22_050)
    write_sound(tmp_path / "b.wav", resample(second, RATE, 96_000), 96_000)
    done = run_oscine("analysis", "apd", "distance", tmp_path / "a.wav", tmp_path / "b.wav")
    assert float(done.out) == pytest.approx(apd.distance(first, second, RATE), rel=0.02)


@pytest.fixture
def squeaks(tmp_path, monkeypatch):
    """Three short calls like a mouse's, over faint noise in a bird's band."""
    monkeypatch.chdir(tmp_path)
    time_s = np.arange(5000) / 250_000
    for number, hz in enumerate((60e3, 61e3, 80e3)):
        call = 0.3 * chirp(time_s, hz, 0.02, hz + 5e3) * np.hanning(5000)
        hiss = np.random.default_rng(number).normal(0, 1e-3, 5000)
        write_sound(f"mice/{number}.wav", call + hiss, 250_000)
    Path("mouse.toml").write_text(
        '[spectrogram]\nrate = 250000\nlow_hz = 30000\nhigh_hz = 110000\nscale = "hz"\nbands = 64\n'
        "fft_size = 512\nhop = 128\n"
    )


@pytest.mark.parametrize(
    "command",
    ["distance mice", "train mice --out m", "train mice --network compact --out m"],
)
def test_sound_outside_the_band_is_refused(squeaks, run_oscine, command):
    done = run_oscine("analysis", "apd", *command.split())
    assert done.status == 1 and not done.out and not Path("m").exists()
    assert "covers only 850 Hz to 10 kHz" in done.err and "[spectrogram]" in done.err


def test_no_number_is_printed_if_one_of_two_sounds_is_refused(squeaks, run_oscine):
    write_sound("bird.wav", tone(3000) / 2, RATE)
    done = run_oscine("analysis", "apd", "distance", "bird.wav", "mice/0.wav")
    assert done.status == 1 and not done.out and "covers only" in done.err


def test_samples_outside_the_band_are_refused(apd):
    for hz in (400, 16_000):
        with pytest.raises(OscineError, match="covers only"):
            apd.distance(tone(hz), tone(3000), RATE)


def test_a_steady_syllable_is_not_refused_for_a_click_above_the_band(apd):
    syllable = BUZZ[:4000] + np.pad(0.3 * tone(14_000)[3500:3700] * np.hanning(200), 1900)
    assert apd.distance(syllable, BUZZ[:4000], RATE) < 0.01


def test_train_writes_the_default_for_another_band(squeaks, run_oscine):
    command = "analysis apd train mice --settings mouse.toml --out m --epochs 3"
    done = run_oscine(*command.split())
    assert "30000 to 110000 Hz on the hz scale" in done.out and "Not used: epochs" in done.err
    assert APD("m").embedder.network == "hearing" and APD("m").settings.bands == 64
    done = run_oscine("analysis", "apd", "distance", "mice", "--model", "m", "--json")
    _, near, far = json.loads(done.out)["distances"][0]
    assert 0 < 3 * near < far
