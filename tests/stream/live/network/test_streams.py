"""Senders with several streams on one socket, and senders that give no channel names."""

import numpy as np
import pytest

from oscine.errors import OscineError
from stream.live.faults import Faults
from stream.live.network.streams import read_channel_names
from stream.live.network.to_bins import OpenEphysSource
from stream.model import ModelSettings
from stream.settings import DetectorSettings
from stream.stages.detector import calibrate
from tests.stream.live.helpers import counted_by_hand, random_spikes
from tests.stream.live.network.test_to_bins import counts_of, run
from tests.stream.live.plugin import BLOCK, RATE, Plugin

VOLTAGE = np.random.default_rng(0).normal(0, 10, (25 * BLOCK, 4)).astype("f")
IN_ORDER, MAPPED = ["CH1", "CH2", "CH3", "CH4"], ["CH3", "CH1", "CH4", "CH2"]


def trained_on(names):
    detector = calibrate(VOLTAGE, names, RATE, DetectorSettings(threshold_sd=3))
    return ModelSettings(units=detector.channels, detector=detector.model_dump(mode="json"))


def two_streams(spikes, share_counter=False, n_blocks=20):
    plugins = Plugin(stream="ProbeB"), Plugin(stream="ProbeA")
    others = plugins[0].spike_blocks(random_spikes(n_blocks, 10**6), n_blocks, 10**6)
    ours = plugins[1].spike_blocks(spikes, n_blocks)
    for _ in range(n_blocks):
        for plugin, blocks in zip(plugins, (others, ours), strict=True):
            if share_counter:
                plugin.message_num = max(each.message_num for each in plugins)
            yield next(blocks)


def test_two_streams_on_one_socket_are_named():
    with pytest.raises(OscineError, match=r"more than one stream: 'ProbeB', 'ProbeA'.*`stream`"):
        run(two_streams(random_spikes(20)))


@pytest.mark.parametrize("share_counter", [False, True])
def test_the_stream_that_is_asked_for_is_decoded_alone(share_counter):
    spikes = random_spikes(20)
    bins, faults = run(two_streams(spikes, share_counter), stream="ProbeA")
    assert faults.keys() - {"late_starts"} == {"other_streams"} and len(bins) == 20
    assert np.array_equal(counts_of(bins), counted_by_hand(spikes, 0, len(counts_of(bins))))


def test_a_stream_that_is_not_there_is_refused_with_those_that_are():
    with pytest.raises(OscineError, match="no stream 'ProbeC', but 'ProbeB', 'ProbeA'"):
        run(two_streams([], n_blocks=60), stream="ProbeC")


def test_another_probe_in_the_place_of_the_first_is_never_decoded():
    source, plugin = OpenEphysSource(trained_on(IN_ORDER), Faults()), Plugin(stream="ProbeA")
    closed = []
    with pytest.raises(OscineError, match="'ProbeA', 'ProbeB'"):
        for number, block in enumerate(plugin.voltage_blocks(VOLTAGE, IN_ORDER)):
            closed += filter(None, map(source.process, block))
            plugin.stream = "ProbeA" if number < 9 else "ProbeB"
    assert len(closed) == 10 and source.report()["stream"] == "ProbeA"


@pytest.mark.parametrize("names", [MAPPED, ["A-000", "A-001", "A-002", "A-003"]])
def test_unnamed_channels_are_refused_unless_their_names_follow_their_places(names, tmp_path):
    blocks = list(Plugin(names=False).voltage_blocks(VOLTAGE, names))
    with pytest.raises(OscineError, match=r"no channel names.*`channel_names`"):
        run(blocks, trained_on(names))
    (tmp_path / "names.csv").write_text("\n".join(["channel", *names]))
    listed = read_channel_names(tmp_path / "names.csv")
    bins, faults = run(blocks, trained_on(names), channel_names=listed)
    named = run(Plugin().voltage_blocks(VOLTAGE, names), trained_on(names))[0]
    assert faults == {} and counts_of(named).any()
    assert np.array_equal(counts_of(bins), counts_of(named))


@pytest.mark.parametrize(
    ("names", "times", "note"),
    [(True, 1, None), (False, 1, "named by position"), (True, 2, "times the training's")],
)
def test_the_status_tells_of_names_by_position_and_of_noise(names, times, note):
    source = OpenEphysSource(trained_on(IN_ORDER), Faults())
    for block in Plugin(names=names).voltage_blocks(times * VOLTAGE, IN_ORDER):
        for message in block:
            source.process(message)
    assert [note in said for said in source.report()["notes"]] == [True] * bool(note)


def test_a_name_that_is_listed_twice_is_refused(tmp_path):
    (tmp_path / "names.csv").write_text("channel\nCH1\nCH2\nCH1\n")
    with pytest.raises(OscineError, match="'CH1' twice"):
        read_channel_names(tmp_path / "names.csv")
