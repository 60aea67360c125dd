import numpy as np
import pytest
import soundfile

from analysis.band import Band, find_band, refuse_outside
from analysis.texture import measure, synthesize
from oscine.errors import OscineError

BIRDS = Band(850, 10_000)


def sweeps(low_hz, high_hz, rate, length_s=0.05):
    sweep = np.sin(2 * np.pi * np.cumsum(np.linspace(low_hz, high_hz, int(length_s * rate))) / rate)
    return np.tile(np.pad(sweep * np.hanning(len(sweep)) ** 0.2, len(sweep)), 6)


def disturbed(sound, rate, kind):
    """With noise whose level is given against the sound's."""
    noise = np.random.default_rng(0).normal(size=len(sound))
    if kind != "hiss":
        hz = np.fft.rfftfreq(len(sound), 1 / rate)
        noise = np.fft.irfft(np.fft.rfft(noise) / (1 + (hz / 80) ** 2), len(sound))
    if kind == "gusts":
        noise *= np.exp(1.5 * np.sin(12 * np.arange(len(sound)) / rate))
    level_db = {"none": -200, "hiss": 0, "rumble": 35, "gusts": 25}[kind]
    return sound + noise * sound.std() / noise.std() * 10 ** (level_db / 20)


@pytest.mark.parametrize("kind", ["none", "hiss", "rumble", "gusts"])
@pytest.mark.parametrize(("low_hz", "high_hz", "rate"), [(3e3, 7e3, 48_000), (3e4, 6e4, 250_000)])
def test_noise_does_not_decide_the_band(low_hz, high_hz, rate, kind):
    found = find_band([(disturbed(sweeps(low_hz, high_hz, rate), rate, kind), rate)])
    assert found == pytest.approx((low_hz, high_hz), rel=0.15)


def test_a_low_voice_is_not_taken_for_rumble():
    coo = disturbed(sweeps(250, 450, 48_000, 0.3), 48_000, "hiss")
    assert find_band([(coo, 48_000)]) == pytest.approx((250, 450), abs=120)


def test_silence_has_no_band_and_is_passed_over():
    assert find_band([(np.zeros(999), 8000), (np.ones(3), 8000)]) is None
    song = (sweeps(3e3, 7e3, 48_000), 48_000)
    assert find_band([song, (np.zeros(999), 8000)]) == find_band([song])


@pytest.mark.parametrize("kind", ["none", "hiss", "rumble", "gusts"])
def test_only_sounds_outside_the_band_are_refused(kind):
    bird, mouse = (disturbed(sweeps(hz, 2 * hz, 250_000), 250_000, kind) for hz in (3e3, 3e4))
    refuse_outside(bird, 250_000, BIRDS, what="it", remedy="")
    with pytest.raises(OscineError, match=r"from 3\d kHz to 5\d kHz, but it covers .* Slow it"):
        refuse_outside(mouse, 250_000, BIRDS, what="it", remedy="Slow it.")


def test_steady_sounds():
    noise = np.random.default_rng(0).normal(size=96_000)
    refuse_outside(noise, 192_000, BIRDS, what="it", remedy="")
    with pytest.raises(OscineError, match="40 kHz"):
        whine = np.sin(2 * np.pi * 40e3 * np.arange(96_000) / 192_000) + 1e-4 * noise
        refuse_outside(whine, 192_000, BIRDS, what="it", remedy="")


@pytest.mark.parametrize("analysis", [measure, synthesize])
def test_textures_refuse_ultrasound_and_the_remedy_works(analysis):
    mouse = disturbed(sweeps(3e4, 6e4, 250_000, 0.01), 250_000, "rumble")
    with pytest.raises(OscineError, match="lower rate"):
        analysis(mouse, 250_000)
    assert np.isfinite(measure(mouse, 25_000).env_mean).all()


def test_real_mammals_are_refused_and_real_birds_pass(data_dir):
    for pattern in ("bats/*.wav", "deer_mouse/*.wav"):
        for path in (data_dir / "field_sounds").glob(pattern):
            with pytest.raises(OscineError, match="lies mostly"):
                measure(*soundfile.read(path))
    birds = [
        *data_dir.glob("field_sounds/[hg]*/**/*.wav"),
        *data_dir.glob("zebra_finch_calls/*/*.flac"),
    ]
    assert len(birds) > 400
    for path in birds:
        samples, rate = soundfile.read(path, always_2d=True)
        refuse_outside(samples[:, 0], rate, BIRDS, what=path.name, remedy="")
