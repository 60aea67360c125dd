import librosa
import numpy as np
import pytest

from oscine.errors import OscineError
from oscine.spectrogram import griffin_lim, istft, mel_filters, stft
from oscine.synthetic import Singer


@pytest.mark.filterwarnings("ignore:n_fft=.*too large")
@pytest.mark.parametrize(("length", "hop"), [(5000, 128), (4096, 200), (100, 128)])
def test_stft_matches_librosa_and_inverts(length, hop):
    samples = np.random.default_rng(0).normal(size=(2, length))
    spectrum = stft(samples, fft_size=512, hop=hop)
    np.testing.assert_allclose(
        spectrum, librosa.stft(samples, n_fft=512, hop_length=hop), atol=1e-9
    )
    np.testing.assert_allclose(istft(spectrum, hop=hop, length=length), samples, atol=1e-9)


def test_mel_filters_match_librosa():
    ours = mel_filters(rate=30_000, fft_size=512, bands=64, low_hz=300, high_hz=12_000)
    theirs = librosa.filters.mel(sr=30_000, n_fft=512, n_mels=64, fmin=300, fmax=12_000)
    np.testing.assert_allclose(ours, theirs, atol=1e-8)


def test_filters_that_hold_no_bin_are_refused():
    with pytest.raises(OscineError, match="hold no bin"):
        mel_filters(rate=48_000, fft_size=128, bands=64, low_hz=300, high_hz=8000)


def test_griffin_lim_recovers_the_magnitudes():
    song = Singer(0).motif()
    magnitude = np.abs(stft(song, fft_size=512, hop=128))
    rebuilt = griffin_lim(magnitude, hop=128, length=len(song))
    error = np.abs(stft(rebuilt, fft_size=512, hop=128)) - magnitude
    assert rebuilt.dtype == np.float32
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(magnitude)
