"""Messages to bins, with every fault that a sender can have. No socket is involved."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oscine.errors import OscineError
from stream.live.faults import Faults
from stream.live.network.open_ephys import Spike
from stream.live.network.to_bins import OpenEphysSource, RatesSource
from stream.live.network.units import UnitMatcher, read_unit_map
from stream.model import ModelSettings
from stream.settings import DetectorSettings
from stream.stages.binner import count_spikes
from stream.stages.detector import detect_in_blocks
from tests.stream.live.helpers import HOP, UNITS, counted_by_hand, random_spikes
from tests.stream.live.plugin import BLOCK, Plugin

SORTED = ModelSettings(units=UNITS)


def run(blocks, settings=SORTED, kind=OpenEphysSource, **options):
    """The bins that the blocks give, and the faults that were counted."""
    faults = Faults()
    source = kind(settings, faults, **options)
    bins = [closed for block in blocks for message in block if (closed := source.process(message))]
    source.finish()
    return bins, {name: count for name, count in faults.counts.items() if count}


def counts_of(bins):
    return np.concatenate([closed.counts for closed in bins])


@pytest.mark.parametrize("first", [0, 12_345_678, 2**32 - 3000, 2**45])
def test_bins_follow_sample_numbers_wherever_they_start(first):
    spikes = random_spikes(20, first)
    bins, faults = run(Plugin().spike_blocks(spikes, 20, first))
    assert faults == {}
    assert bins[0].first_bin == first // HOP
    assert len(counts_of(bins)) >= 20 * BLOCK // HOP - 2
    expected = counted_by_hand(spikes, first // HOP, len(counts_of(bins)))
    assert np.array_equal(counts_of(bins), expected)


@pytest.mark.parametrize(
    ("held_back", "per_block", "wait"),
    [
        (0, 1, 128),
        (100, 40, 128),
        (400, 40, BLOCK + 128),
        (BLOCK, 1, BLOCK + 128),
        (BLOCK + 100, 8, BLOCK + 128),
    ],
)
def test_no_spike_is_lost_and_only_a_slow_sender_is_waited_for(held_back, per_block, wait):
    spikes = random_spikes(20, per_block=per_block)
    bins, faults = run(Plugin().spike_blocks(spikes, 20, held_back=held_back))
    assert faults == {} and bins[-1].wait_s == wait / 30_000
    assert np.array_equal(counts_of(bins), counted_by_hand(spikes, 0, (20 * BLOCK - wait) // HOP))


def test_a_sender_that_turns_slow_is_then_waited_for():
    def blocks():
        plugin = Plugin()
        yield plugin.block(0, spikes=[(500, "E2", 0)])
        for start in range(BLOCK, 6 * BLOCK, BLOCK):
            yield plugin.block(start, spikes=[(start - 600, "E2", 0)] * (start > 2 * BLOCK))

    bins, faults = run(blocks())
    assert faults == {"late_spikes": 1} and counts_of(bins).sum() == 3
    bins, faults = run(blocks(), spike_wait_s=0.024)
    assert faults == {} and counts_of(bins).sum() == 4


@pytest.mark.parametrize(
    ("message_num", "first", "expected"),
    [
        (None, 50 * BLOCK, {"gaps": 1}),
        (None, 0, {"restarts": 1}),
        (0, 0, {"restarts": 1, "counter_resets": 1}),
    ],
)
def test_decoding_goes_on_at_once_after_a_jump(message_num, first, expected):
    plugin, spikes = Plugin(), random_spikes(10, first)
    before = list(plugin.spike_blocks(random_spikes(10), 10))
    plugin.message_num = plugin.message_num if message_num is None else message_num
    bins, faults = run(before + list(plugin.spike_blocks(spikes, 10, first)))
    assert faults == expected
    assert [closed.follows for closed in bins] == 2 * ([False] + 9 * [True])
    after = counts_of(bins[10:])
    assert np.array_equal(after, counted_by_hand(spikes, first // HOP, len(after)))


def test_a_late_start_and_lost_messages_are_counted_but_a_wrapping_counter_is_not():
    blocks = list(Plugin(message_num=2**31 - 20).spike_blocks(random_spikes(10), 10))
    del blocks[7][:2]
    assert run(blocks)[1] == {"late_starts": 1, "lost_messages": 2}


def edited(message, **changes):
    header = json.loads(message[1])
    header["content"] |= changes
    return [message[0], json.dumps(header).encode(), message[2]]


BAD = {
    "one frame": lambda m: m[:1],
    "four frames": lambda m: [*m, b""],
    "changed envelope": lambda m: [b"data", *m[1:]],
    "cut-off header": lambda m: [m[0], m[1][:-5], m[2]],
    "header that is a list": lambda m: [m[0], b"[]", m[2]],
    "deeply nested header": lambda m: [m[0], b"[" * 50_000, m[2]],
    "header that is not text": lambda m: [m[0], b"\xff\xfe", m[2]],
    "old plugin": lambda m: [m[0], m[1].replace(b"message_num", b"message_no"), m[2]],
    "no payload": lambda m: m[:2],
    "short payload": lambda m: [*m[:2], m[2][:-3]],
    "long payload": lambda m: [*m[:2], m[2] * 2],
    "negative sample": lambda m: edited(m, sample_num=-5),
    "huge sample": lambda m: edited(m, sample_num=2**80),
    "sample as text": lambda m: edited(m, sample_num="7"),
    "NaN rate": lambda m: edited(m, sample_rate=float("nan")),
    "huge length": lambda m: edited(m, num_samples=2**40),
    "oversized payload": lambda m: [*m[:2], bytes(2**21)],
    "oversized block": lambda m: [*edited(m, num_samples=10**5)[:2], bytes(400_000)],
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_message_is_counted_and_costs_nothing_else(kind):
    spikes = random_spikes(6)
    blocks = list(Plugin().spike_blocks(spikes, 6))
    blocks[3].insert(-1, BAD[kind](blocks[3][-1]))
    bins, faults = run(blocks)
    assert faults["oversized" if "oversized" in kind else "malformed"] == 1
    assert np.array_equal(counts_of(bins), counted_by_hand(spikes, 0, 31))


@given(st.data())
def test_no_value_in_any_field_breaks_the_source(data):
    plugin = Plugin()
    messages = [
        m for n in range(3) for m in plugin.block(n * BLOCK, None, [(9, "E2", 0)], [(3, 0, 1)])
    ]
    victim = data.draw(st.sampled_from(messages))
    header = json.loads(victim[1])
    inner = data.draw(st.sampled_from([header, header.get("spike") or header["content"]]))
    values = st.none() | st.integers() | st.floats() | st.text("a1 /") | st.lists(st.integers())
    inner[data.draw(st.sampled_from(sorted(inner)))] = data.draw(values)
    victim[1] = json.dumps(header).encode()
    bins, _ = run([messages, *plugin.spike_blocks([], 2, 3 * BLOCK)])
    assert bins[-1].follows and len(bins[-1].counts) >= 4


def test_spikes_without_a_clock_get_a_hint():
    source = OpenEphysSource(SORTED, Faults())
    source.process(Plugin().spike(5, "E2", 0))
    assert "select one in the ZMQ Interface" in source.hint()


@pytest.mark.parametrize("n_blocks", [2, 40])
def test_a_stream_of_other_units_is_refused(n_blocks):
    spikes = [(sample, "Other", 1) for sample, *_ in random_spikes(n_blocks)]
    with pytest.raises(OscineError, match="does not know: 'Other/1'"):
        run(Plugin().spike_blocks(spikes, n_blocks))


def test_a_unit_map_renames_units_and_leaves_out_the_rest(tmp_path):
    path = tmp_path / "map.csv"
    path.write_text("Unit;Electrode;Sorted_ID\n007;e1;2\n\n12; E2 ;0\n12.0;E3;1\n")
    spikes, settings = random_spikes(40), ModelSettings(units=("12", "007"))
    blocks = Plugin().spike_blocks(spikes, 40)
    bins, faults = run(blocks, settings, unit_map=read_unit_map(path, settings.units))
    expected = counted_by_hand(spikes, 0, len(counts_of(bins))) @ [[0, 0], [0, 1], [1, 0], [1, 0]]
    assert np.array_equal(counts_of(bins), expected)
    assert set(faults) == {"unknown_spikes"}


def test_a_mapped_unit_need_not_fire_until_the_bird_sings():
    faults = Faults()
    faults.add("gaps", "a gap")
    matcher = UnitMatcher(("7",), {"e1/2": "7"}, faults)
    assert len(matcher.match(300 * [Spike(5, "E1"), Spike(5, "E9/1")])) == 0
    assert faults.counts["unknown_spikes"] == 600 and faults.latest == "a gap"
    with pytest.raises(OscineError, match="the sorter is on"):
        matcher.finish()
    assert matcher.match([Spike(9, "E1/2")]).tolist() == [[9, 0]]
    matcher.finish()


def test_a_map_of_other_electrodes_is_refused_at_once():
    with pytest.raises(OscineError, match=r"'e9/2'\. Expected 'e1/2'"):
        UnitMatcher(("7",), {"e1/2": "7"}, Faults()).match(200 * [Spike(5, "E9/2")])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1,E,1", "no row for"), ("1,E,1\n2,E,2\n3,E,3", "does not know"), ("1,E,1\n2,E,1", "both")],
)
def test_a_unit_map_that_does_not_fit_the_model_is_refused(tmp_path, rows, message):
    (tmp_path / "map.csv").write_text("unit,electrode,sorted_id\n" + rows)
    with pytest.raises(OscineError, match=message):
        read_unit_map(tmp_path / "map.csv", ("1", "2"))


@pytest.fixture(scope="module")
def raw():
    voltage = np.random.default_rng(0).normal(0, 10, (30 * BLOCK, 8)).astype("f")
    names = [f"CH{n + 1}" for n in range(8)]
    detector = DetectorSettings(calibration_s=0.5, threshold_sd=3)
    samples, units, detector = detect_in_blocks([voltage], names, 30_000, detector)
    counts = count_spikes(samples, units, n_units=8, samples_per_bin=HOP, n_bins=163)
    settings = ModelSettings(units=detector.channels, detector=detector.model_dump(mode="json"))
    return voltage, names, settings, counts


def test_live_crossings_equal_those_of_the_file_in_any_channel_order(raw):
    voltage, names, settings, counts = raw
    assert counts.sum() > 50
    for blocks in (
        Plugin().voltage_blocks(voltage[:, ::-1], names[::-1]),
        Plugin(names=False).voltage_blocks(voltage, names),
    ):
        bins, faults = run(blocks, settings)
        assert faults == {} and np.array_equal(counts_of(bins), counts)


def test_a_block_cut_short_is_a_gap_and_nan_is_survived(raw):
    voltage, names, settings, _ = raw
    # Thresholds that follow the noise would remember what was lost, if only slightly.
    settings = settings.changed(detector=settings.detector | {"follow_s": 0})
    counts = counts_of(run(Plugin().voltage_blocks(voltage, names), settings)[0])
    voltage = voltage.copy()
    voltage[10 * BLOCK : 11 * BLOCK, 2] = np.nan
    blocks = list(Plugin().voltage_blocks(voltage, names))
    del blocks[5][3:]
    bins, faults = run(blocks, settings)
    assert faults == {"gaps": 1, "lost_messages": 5, "not_finite": 1}
    assert np.array_equal(counts_of(bins)[-90:], counts[-90:])


def test_other_channels_or_another_rate_are_refused(raw):
    voltage, names, settings, _ = raw
    with pytest.raises(OscineError, match=r"missing \('CH8'\)"):
        run(Plugin().voltage_blocks(voltage[:, :7], names[:7]), settings)
    with pytest.raises(OscineError, match="20000 Hz"):
        run(Plugin(rate=20_000).voltage_blocks(voltage, names), settings)


def rates(first_bin, rows, units=UNITS, **changes):
    header = {"version": 1, "bin": first_bin, "bin_s": HOP / 30_000, "units": units} | changes
    return [b"rates", json.dumps(header).encode(), np.array(rows, "<f4").tobytes()]


def test_rates_become_counts_in_the_models_order():
    row = np.arange(4) * 30_000 / HOP
    messages = [rates(0, [row, row]), rates(2, [row], UNITS[::-1])]
    bins, faults = run([messages], kind=RatesSource)
    assert faults == {}
    assert np.allclose(counts_of(bins), [[0, 1, 2, 3], [0, 1, 2, 3], [3, 2, 1, 0]])


def test_faults_of_a_rates_sender_are_counted():
    row = [[1, 2, 3, 4]]
    messages = [rates(5, row), rates(6, [[np.nan] * 4]), rates(6, row, version=2)]
    messages += [rates(6, row, units=list("abcd")), rates(9, row), rates(0, row), rates(1, row)]
    bins, faults = run([messages], kind=RatesSource)
    assert faults == {"late_starts": 1, "not_finite": 1, "malformed": 2, "gaps": 1, "restarts": 1}
    assert [closed.first_bin for closed in bins] == [5, 9, 0, 1]


@pytest.mark.parametrize("change", [{"units": list("abcd")}, {"bin_s": 0.01}])
def test_rates_of_other_units_or_bins_are_refused(change):
    with pytest.raises(OscineError, match="The sender has"):
        run([[rates(0, [[1, 2, 3, 4]], **change)]], kind=RatesSource)
