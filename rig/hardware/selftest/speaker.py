"""The speaker's part of the self-test: its level by a meter, and its latency by a loopback."""

from datetime import UTC, datetime

import numpy as np

from oscine.errors import OscineError
from rig.hardware.clock import Clock
from rig.hardware.panel.wiring import SpeakerWiring
from rig.hardware.selftest.block import player_for
from rig.hardware.selftest.loopback import Recorder, measure_delays, play_through, sweep
from rig.hardware.selftest.panel import Person
from rig.hardware.sound.base import Clip, Samples
from rig.hardware.sound.binding import Output
from rig.hardware.sound.calibration import Calibration
from rig.hardware.sound.levels import level_db
from rig.hardware.sound.portaudio import PortAudioPlayer, tuned_for_latency

NOISE_DB = -30.0
NOISE_S = 5.0
# The band of most song, where a meter's A, C and Z weightings agree to about 2 dB.
NOISE_BAND_HZ = (1000, 6000)
SWEEP_PEAK = 0.1
SYNC_S = 2


def calibration_noise(rate: int, seconds: float) -> Samples:
    spectrum = np.fft.rfft(np.random.default_rng(0).standard_normal(round(seconds * rate)))
    frequencies_hz = np.linspace(0, rate / 2, len(spectrum))
    spectrum[(frequencies_hz < NOISE_BAND_HZ[0]) | (frequencies_hz > NOISE_BAND_HZ[1])] = 0
    noise = np.fft.irfft(spectrum)
    return np.asarray(noise * 10 ** ((NOISE_DB - level_db(noise)) / 20))


def measure_level(
    player: PortAudioPlayer, clock: Clock, person: Person, speaker: SpeakerWiring
) -> tuple[Calibration, Output] | None:
    """Measure with a player that is itself uncalibrated. None if nothing can be heard."""
    noise = calibration_noise(player.rate, NOISE_S)
    noises = {"": noise}
    if speaker.stereo:
        noises[" from the left loudspeaker alone"] = np.column_stack([noise, 0 * noise])
        noises[" from the right loudspeaker alone"] = np.column_stack([0 * noise, noise])
    person.ready("Hold a sound level meter where the bird's head will be.")
    full_scales, outputs = [], []
    for whence, samples in noises.items():
        if not (read := _read(player, clock, person, player.prepare(samples, player.rate), whence)):
            return None
        full_scales.append(read[0] - NOISE_DB)
        outputs.append(read[1])
    if any(output != player.output() for output in outputs):
        raise OscineError("The mixer was changed after the noise was last played. Test it again.")
    calibration = Calibration(
        measured=datetime.fromtimestamp(round(clock.wall()), UTC),
        full_scale_db_spl=full_scales[0],
        stereo_db_spl=(full_scales[1], full_scales[2]) if speaker.stereo else None,
        speaker=speaker,
    )
    return calibration, outputs[0]


def _read(
    player: PortAudioPlayer, clock: Clock, person: Person, noise: Clip, whence: str
) -> tuple[float, Output] | None:
    """The meter's reading in dB SPL, and the output as it was while the noise played."""
    play_through(player, clock, noise)
    output = player.output()
    if not person.agrees(f"Did you hear a steady hiss{whence}?"):
        return None
    while person.agrees("Play it again?"):
        play_through(player, clock, noise)
        output = player.output()
    return person.number("What did the meter read, in dB?", 30, 130), output


def check_sync(player: PortAudioPlayer, clock: Clock, person: Person) -> None:
    """Raise unless the sync channel reaches the recorder, and the recorder alone."""
    person.ready("Watch the sync channel on the recording system, and listen in the box.")
    silence = player.prepare(np.zeros(round(SYNC_S * player.rate)), player.rate)
    player.sends_sync = True
    try:
        play_through(player, clock, silence)
    finally:
        player.sends_sync = False
    if not person.agrees("Did the box stay wholly silent?"):
        raise OscineError(
            "The bird would hear the sync channel, so no calibration is stored. Take that channel "
            "off the amplifier, and name the card itself under [speaker] device: a shared output "
            "may mix its channels."
        )
    if not person.agrees(f"Did the recording system show a square wave for {SYNC_S} s?"):
        raise OscineError("The sync channel does not arrive. Check sync_channel and its cable.")


def measure_latency_s(
    calibration: Calibration, clock: Clock, person: Person, loopback: str
) -> float:
    """With the calibration's own block, on which it may depend."""
    person.ready(f"Let '{loopback}' hear the speaker, through a cable or a microphone.")
    with (
        tuned_for_latency(),
        player_for(calibration) as player,
        Recorder(loopback, player.rate, calibration.speaker.block_frames) as recorder,
    ):
        clip = player.prepare(SWEEP_PEAK * sweep(player.rate), player.rate)
        delays_s = measure_delays(player, clock, recorder, clip)
    person.tell(
        f"Sounds came out {1000 * min(delays_s):+.1f} to {1000 * max(delays_s):+.1f} ms "
        "from the time that the sound card gave."
    )
    return round(float(np.median(delays_s)), 5)
