"""Finding syllables by their level, with a band, times and thresholds from the recording itself.

`scale` says how the band and the times are chosen, `levels` how the thresholds are, and `gusts` how
they follow the wind. Sounds closer than `min_gap_s` are then joined. Every sound that is found is
either a syllable or is listed as left out, with one of the `REASONS`.

The method goes by level alone. It cannot tell two animals apart, or a syllable from a knock within
a bout, and it needs some background between sounds.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.band import find_spread
from analysis.segment.editing import Floats, apart, bout_of, find_bouts, total_s
from analysis.segment.gusts import ABOVE_WIND_HZ, WIND, find_gusts, without_gusts
from analysis.segment.levels import Levels, Meter, find_levels
from analysis.segment.scale import (
    FINCH,
    Scale,
    choose_band,
    choose_times,
    first_scale,
    fits_rate,
    is_lost_in_rumble,
)
from analysis.segment.settings import SegmentSettings
from oscine.audio import Samples, SoundInfo, read_blocks, sound_info
from oscine.errors import OscineError
from oscine.files import PathLike

# Why a sound is left out, and the settings that would keep it.
REASONS = {
    "short": "`min_syllable_s`",
    "stray": "`min_bout_syllables=1`",
    "faint": "`threshold_db`",
    "other_band": "`low_hz` and `high_hz`",
}

_BLOCK_SAMPLES = 2**18
_MOST_BLOCKS_FOR_BAND = 512
_SURE_FIRM_SHARE, _FIRMER_RATIO = 0.9, 1.05
_SONG_SYLLABLES, _MOST_STRAY_SHARE = 3, 1 / 3


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What `segment` found in one sound.

    Attributes
    ----------
    syllables_s, bouts_s : ndarray of shape (n, 2)
        Onsets and offsets in seconds.
    threshold_db : float
        The level at which a syllable starts, in dB of full scale.
    scale : Scale
        The `low_hz`, `high_hz`, `min_gap_s` and `min_syllable_s` that were used.
    left_out_s : dict of str to ndarray of shape (n, 2)
        The other sounds, by why they are no syllables: "short", "stray", "faint" or
        "other_band".
    is_firm : ndarray of shape (n,)
        Whether each syllable keeps both edges, to a fifth of its length, when the threshold is
        3 dB higher or lower.

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> segment(song.samples, song.rate).bouts_s.shape
    (1, 2)
    """

    syllables_s: Floats
    bouts_s: Floats
    threshold_db: float
    scale: Scale
    left_out_s: dict[str, Floats]
    is_firm: NDArray[np.bool_]

    @property
    def strays(self) -> int:
        """The number of sounds that were left out for lying outside bouts."""
        return len(self.left_out_s["stray"])

    @property
    def certainty(self) -> float:
        """From 0 to 1: the share of syllables that are firm, times the share of sound kept."""
        kept_s, lost_s = total_s(self.syllables_s), sum(map(total_s, self.left_out_s.values()))
        return float(self.is_firm.mean() * kept_s / (kept_s + lost_s)) if kept_s else 0.0


def segment(samples: ArrayLike, rate: int, settings: SegmentSettings | None = None) -> Segmentation:
    """Find the syllables and bouts of one channel of sound.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel, with full scale at 1.
    rate : int
        Samples a second.
    settings : SegmentSettings, optional

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> segment(song.samples, song.rate).syllables_s.shape
    (12, 2)
    """
    sound = np.asarray(samples, dtype=np.float32)
    if sound.ndim != 1 or not sound.size or not np.isfinite(sound).all():
        raise OscineError("Segmenting needs one channel of samples, none of them NaN or infinite.")
    blocks = np.split(sound, range(_BLOCK_SAMPLES, sound.size, _BLOCK_SAMPLES))
    info = SoundInfo(sound.size, rate, 1)
    return _segment(lambda: blocks, info, SegmentSettings.of(settings), "The sound")


def segment_file(path: PathLike, settings: SegmentSettings | None = None) -> Segmentation:
    """Like `segment`, reading the file in pieces: an hour takes about 80 MB.

    Parameters
    ----------
    path : str or Path
    settings : SegmentSettings, optional

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> from oscine.audio import write_sound
    >>> from oscine.synthetic import Singer
    >>> song = Singer(seed=0).sing(bouts=1, pause_s=0.05, noise_rms=6e-3)
    >>> write_sound("song.wav", song.samples, song.rate)
    >>> len(segment_file("song.wav").syllables_s)
    12
    """
    settings = SegmentSettings.of(settings)
    read = partial(read_blocks, path, settings.channel, _BLOCK_SAMPLES)
    return _segment(read, sound_info(path), settings, str(path))


def onset_f1(found: Iterable[Floats], true: Iterable[Floats], tolerance_s: float = 0.01) -> float:
    """F1 over recordings' intervals, where each true onset can match one found onset.

    Parameters
    ----------
    found, true : sequence of arrays, each of shape (n, 2)
        For each recording, onsets and offsets in seconds.
    tolerance_s : float
        The furthest apart that two onsets match.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> onset_f1([np.array([[0.1, 0.2], [0.5, 0.6]])], [np.array([[0.1, 0.2], [0.7, 0.8]])])
    0.5
    """
    matches = total = 0
    for found_s, true_s in zip(found, true, strict=True):
        total += len(found_s) + len(true_s)
        waiting = sorted(found_s[:, 0], reverse=True)
        for onset_s in np.sort(true_s[:, 0]):
            while waiting and waiting[-1] < onset_s - tolerance_s:
                waiting.pop()
            if waiting and waiting[-1] <= onset_s + tolerance_s:
                waiting.pop()
                matches += 1
    return 2 * matches / total if total else 1.0


def _segment(
    read: Callable[[], Iterable[Samples]], info: SoundInfo, settings: SegmentSettings, name: str
) -> Segmentation:
    """A finch's song is read once. Any other sound is read again for each scale that is tried."""
    rate, measured = info.rate, {}

    def meter_for(scale: Scale) -> Meter:
        return Meter(rate, scale.band, min(scale.frame_rate, rate))

    def levels_at(scale: Scale, meter: Meter | None = None, gusts: Samples | None = None) -> Levels:
        frame_rate = min(scale.frame_rate, rate)
        if (key := (scale.band, frame_rate, gusts is None)) not in measured:
            if meter is None:
                meter = meter_for(scale)
                for block in read():
                    meter.add(block)
            power = meter.power()
            power = power if power.size else np.zeros(1, np.float32)  # Shorter than a frame.
            power = power if gusts is None else without_gusts(power, frame_rate, gusts)
            measured[key] = find_levels(power, frame_rate, settings.threshold_db)
        return measured[key]

    def cut_at(scale: Scale, outside_s: Floats, gusts: Samples | None = None) -> Segmentation:
        scale = choose_times(scale, levels_at(scale, gusts=gusts), settings)
        return _cut(levels_at(scale, gusts=gusts), scale, outside_s, settings)

    scale, outside_s = first_scale(settings, rate), np.empty((0, 2))
    if not fits_rate(scale.low_hz, rate):
        raise OscineError(f"{name} is sampled at {rate} Hz, too slowly for `low_hz`. Lower that.")
    if info.duration_s < 0.001:
        raise OscineError(f"{name} lasts under a millisecond, which is too short to segment.")
    meter, spread = meter_for(scale), None
    if settings.low_hz is None and settings.high_hz is None:
        every = 1 + info.frames // (_MOST_BLOCKS_FOR_BAND * _BLOCK_SAMPLES)
        spread = find_spread((block, rate) for block in _metered(read(), meter, every))
        levels_at(scale, meter)
    if levels_at(scale).db.max() < -200:
        raise OscineError(f"{name} is silent. Check the microphone and the channel.")
    if spread:
        scale, outside_s = choose_band(scale, spread, levels_at)
    found = cut_at(scale, outside_s)
    if settings.threshold_db is not None:
        return found
    is_doubtful, gusts = found.is_firm.sum() < _SURE_FIRM_SHARE * len(found.is_firm), None
    if is_doubtful and scale.low_hz > WIND.high_hz:
        gusts = find_gusts(read(), rate, levels_at(scale))
    if gusts is not None:
        top_hz = min(scale.high_hz, rate / 2) if spread else 0  # A band that was given stays.
        found = _firmest(found, partial(cut_at, gusts=gusts), scale, outside_s, top_hz)
    is_all_wind = gusts is not None and not found.is_firm.any()
    if spread and (is_all_wind or is_lost_in_rumble(found.scale, spread, found.is_firm)):
        raise OscineError(
            f"{name} holds gusts or rumble from which no calls can be told. If it has calls, give "
            "their band as `low_hz` and `high_hz`, and if need be a `threshold_db`."
        )
    return found


def _firmest(
    found: Segmentation,
    cut_at: Callable[[Scale, Floats], Segmentation],
    scale: Scale,
    outside_s: Floats,
    top_hz: float,
) -> Segmentation:
    """Cut again in this band and in higher ones, which account for the sounds that they lose."""
    others = [own := cut_at(scale, outside_s)]
    outside_s = find_bouts(np.concatenate([outside_s, own.syllables_s[own.is_firm]]), 0)
    higher_hz = [hz for hz in ABOVE_WIND_HZ if scale.low_hz < hz < top_hz / 2]
    others += [cut_at(scale._replace(low_hz=hz), outside_s) for hz in higher_hz]
    for other in others:
        if other.is_firm.sum() > _FIRMER_RATIO * found.is_firm.sum():
            found = other
    return found


def _metered(blocks: Iterable[Samples], meter: Meter, every: int) -> Iterator[Samples]:
    """Give the meter all the blocks, and pass on one in `every`."""
    for index, block in enumerate(blocks):
        meter.add(block)
        if index % every == 0:
            yield block


def _cut(
    levels: Levels, scale: Scale, outside_s: Floats, settings: SegmentSettings
) -> Segmentation:
    sounds_s = levels.sounds_s(scale.min_gap_s)
    if settings.min_gap_s is None and scale.min_syllable_s >= FINCH.min_syllable_s:
        sounds_s = levels.with_echoes_joined(sounds_s, scale.min_gap_s)
    is_short = np.diff(sounds_s)[:, 0] < scale.min_syllable_s - 1e-9
    long_s = sounds_s[~is_short]
    is_stray = _are_strays(long_s, scale, settings)
    syllables_s = long_s[~is_stray]
    faint_s = levels.clear_sounds_s(scale.min_gap_s, at_any_level=True)
    faint_s = apart(faint_s[np.diff(faint_s)[:, 0] >= scale.min_syllable_s], sounds_s)
    outside_s = apart(outside_s, np.concatenate([sounds_s, faint_s]))
    left_out_s = sounds_s[is_short], long_s[is_stray], faint_s, outside_s
    return Segmentation(
        syllables_s,
        find_bouts(syllables_s, settings.bout_gap_s),
        levels.edge_db,
        scale,
        dict(zip(REASONS, left_out_s, strict=True)),
        levels.are_firm(syllables_s, scale.min_gap_s),
    )


def _are_strays(sounds_s: Floats, scale: Scale, settings: SegmentSettings) -> NDArray[np.bool_]:
    bouts = bout_of(sounds_s, find_bouts(sounds_s, settings.bout_gap_s))
    is_lone = np.bincount(bouts)[bouts] < (settings.min_bout_syllables or _SONG_SYLLABLES)
    # A recording with little or no song is one of calls, and they are what its user wants.
    is_song = not is_lone.all()
    if is_song and settings.min_bout_syllables is None:
        song_s = sounds_s[~is_lone]
        lengths_s = np.diff(sounds_s).clip(max=settings.bout_gap_s)  # or one long noise decides
        is_song = bool(
            scale.is_like(FINCH)
            and scale.min_syllable_s >= FINCH.min_syllable_s
            and np.median(song_s[1:, 0] - song_s[:-1, 1]) < _MOST_STRAY_SHARE * settings.bout_gap_s
            and lengths_s[is_lone].sum() < _MOST_STRAY_SHARE * lengths_s.sum()
        )
    return np.asarray(is_lone & is_song)
