import numpy as np

from analysis.perceptual import SpectrogramSettings

RATE = 48_000
VIEW = SpectrogramSettings(rate=24_000, fft_size=512, bands=32)


def tone(hz):
    return np.sin(2 * np.pi * hz * np.arange(7200) / RATE) * np.hanning(7200)
