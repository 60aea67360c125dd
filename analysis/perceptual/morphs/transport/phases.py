"""From a morph's magnitudes, and the turns of phase between its cells, to its sound."""

import numba
import numpy as np

from analysis.perceptual.morphs.transport.frames import Floats, Framing, Spectra

# Without these rounds clicks blur. More of them only make tones rougher.
_ROUNDS, _MOMENTUM = 2, 0.9
_REACH = 0.9  # How much of its pull on the phase a bin passes on to the next.


def sound_of(magnitude: Floats, in_time: Floats, in_frequency: Floats, framing: Framing) -> Floats:
    """A motif's own cells give back the motif. Blended ones disagree a little, and are settled."""
    spectra, before = np.zeros((2, *magnitude.shape), np.complex64)
    _sum_turns(magnitude, np.square(magnitude), _unit(in_time), _unit(in_frequency), spectra)
    for _ in range(_ROUNDS):
        rebuilt = framing.spectra(framing.padded_sound(spectra))
        _impose(magnitude, rebuilt, before, spectra)
        before = rebuilt
    return framing.padded_sound(spectra)[framing.lead :]


def _unit(angles: Floats) -> Spectra:
    units = np.empty(angles.shape, np.complex64)
    units.real, units.imag = np.cos(angles), np.sin(angles)
    return units


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _sum_turns(
    magnitude: Floats, powers: Floats, in_time: Spectra, in_frequency: Spectra, spectra: Spectra
) -> None:
    """Fill in `spectra`, by summing the turns into phases, frame by frame.

    Each bin goes on from its own last phase, and is pulled into line by its neighbours as far as
    the next valley. So a partial keeps its pitch, and a click stays sharp. The pulls are averaged,
    since following only the strongest would make neighbouring morphs differ by jumps.
    """
    frames, bins = magnitude.shape
    phase = np.ones(bins, np.complex64)
    own, pull = np.ones(bins, np.complex64), np.ones(bins, np.complex64)
    reach = np.float32(_REACH)
    for frame in range(1, frames):
        now, power, turn = magnitude[frame], powers[frame], in_frequency[frame]
        for at in range(bins):
            own[at] = phase[at] * in_time[frame, at] * (now[at] * magnitude[frame - 1, at])
        pull[0] = own[0]
        for at in range(1, bins):
            passed = reach * min(np.float32(1), power[at] / power[at - 1])
            pull[at] = own[at] + pull[at - 1] * (turn[at] * passed)
        from_above = np.complex64(0)
        for at in range(bins - 2, -1, -1):
            passed = reach * min(np.float32(1), power[at] / power[at + 1])
            from_above = (from_above + own[at + 1]) * (turn[at + 1].conjugate() * passed)
            pull[at] += from_above
        for at in range(bins):
            real, imaginary = pull[at].real / power[at], pull[at].imag / power[at]
            scale = np.float32(1) / np.sqrt(real * real + imaginary * imaginary + np.float32(1e-30))
            phase[at] = complex(real * scale, imaginary * scale)
            # The signs move time 0 from the frame's centre to its start.
            spectra[frame, at] = phase[at] * (-now[at] if at % 2 else now[at])


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _impose(magnitude: Floats, rebuilt: Spectra, before: Spectra, spectra: Spectra) -> None:
    """A round of fast Griffin-Lim: the wanted magnitudes, with the phases that the sound has."""
    wanted, lag = magnitude.ravel(), np.float32(_MOMENTUM / (1 + _MOMENTUM))
    new, old = rebuilt.ravel().view(np.float32), before.ravel().view(np.float32)
    out = spectra.ravel().view(np.float32)
    for at in range(len(wanted)):
        real = new[2 * at] - lag * old[2 * at]
        imaginary = new[2 * at + 1] - lag * old[2 * at + 1]
        scale = wanted[at] / np.sqrt(real * real + imaginary * imaginary + np.float32(1e-30))
        out[2 * at], out[2 * at + 1] = real * scale, imaginary * scale
