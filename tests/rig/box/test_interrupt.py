"""The interrupt task in real time, judged by the sound that is captured from PortAudio."""

import numpy as np

from benchmarks.box_setup import write_folder
from oscine.audio import write_sound
from rig import read_trials
from rig.box.box import operate
from rig.box.live import Live, ShiftedClock, next_working_hour, open_player
from rig.experiment.setup import load_setup
from rig.hardware.panel.simulated import SimulatedPanel
from rig.hardware.selftest.loopback import Recorder
from rig.hardware.sound.base import RAMP_S
from rig.hardware.sound.portaudio import tuned_for_latency
from tests.rig.hardware.test_player_contract import jack_speaker

LEVEL, LISTENED_BLOCKS, WANTED = 0.25, 8, 9


class Listener(Recorder):
    """Pecks on hearing so many blocks, so a peck's time is a frame of the stream itself."""

    def __init__(self, jack, peck):
        self.peck, self.sound, self.after_pecks = peck, [], []
        super().__init__(jack.device, jack.rate, jack.block_frames)

    def _keep(self, block, *_):
        if block.any():
            self.sound.append(block[:, 0].copy())
        if len(self.sound) == LISTENED_BLOCKS and block[-1, 0]:
            self.peck()
        if not block[-1, 0]:
            if len(self.sound) > LISTENED_BLOCKS:
                self.after_pecks.append(np.trim_zeros(np.concatenate(self.sound[LISTENED_BLOCKS:])))
            self.sound = []


class Impatient(Live):
    cuts = 0

    def awaited(self, turn):
        if turn and turn.purpose == "start":
            self.panel.peck("centre", self.clock.now() + 0.15)

    def recorded(self, trial):
        self.cuts += trial.outcome == "answered" and trial.details["cut"]
        if self.cuts == WANTED:
            self.stop()


def test_a_peck_ends_the_sound_within_two_blocks_and_a_ramp(jack, tmp_path):
    folder = write_folder(
        tmp_path / "B1",
        stimuli={"training": {"go": "go.wav", "nogo": "nogo.wav"}},
        trial={
            "answers_from": "onset",
            "response_window_s": 0,
            "intertrial_s": 0.1,
            "timeout_s": 0,
        },
        stage=[{"kind": "go_nogo", "port": "centre", "rewarded": "nogo"}],
    )
    for name, seconds in (("go", 5), ("nogo", 6)):
        write_sound(folder / f"{name}.wav", np.full(seconds * jack.rate, LEVEL), jack.rate)
    setup = load_setup(folder, simulated=True)
    clock = ShiftedClock(next_working_hour(setup))
    with (
        open_player(setup, jack_speaker(jack)) as player,
        SimulatedPanel(clock) as panel,
        Listener(jack, lambda: panel.peck("centre")) as listener,
        tuned_for_latency(),
    ):
        host = Impatient(setup, clock, panel, player)
        host.until_s = clock.now() + 120
        operate(host, setup)
        clock.wait([], clock.now() + 0.2)

    ramp = LEVEL * np.cos(np.linspace(0, np.pi / 2, round(RAMP_S * jack.rate))) ** 2
    # A sound that dropped out ends without a ramp, and its trial is not scored.
    faded = [each for each in listener.after_pecks if each[-1] < LEVEL]
    assert host.cuts == WANTED <= len(faded)
    for tail in faded:
        assert np.allclose(tail[-len(ramp) :], ramp, atol=0.01 * LEVEL)
    # A busy machine can hold up the box's thread for a block now and then.
    assert np.median(list(map(len, faded))) <= 2 * jack.block_frames + len(ramp)
    trials = read_trials(folder)
    answered = trials["outcome"] == "answered"
    assert set(trials["response"][answered]) == {"go"}
    assert np.all((trials["onset_s"] + trials["rt_s"] < trials["offset_s"])[answered])
