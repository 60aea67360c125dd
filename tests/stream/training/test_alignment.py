"""A microphone on another clock, with a planted offset and drift. Clicks mark known times."""

from datetime import UTC, datetime

import numpy as np
import pynwb
import pytest

from oscine.audio import write_sound
from oscine.errors import OscineError
from stream.simulated import write_phy
from stream.sources import Spikes
from stream.sources.acquisition import read_acquisition
from stream.training.alignment import aligned_song
from stream.training.inputs import Inputs
from tests.stream.sources.intan_files import write_intan
from tests.stream.sources.open_ephys_files import add_card, write_recording
from tests.stream.sources.spikeglx_files import write_card, write_probe

RATE, CARD_RATE, DRIFT = 30_000, 25_000, 400e-6
PROBE_S = np.arange(12 * RATE) / RATE
VOLTAGE = np.zeros((len(PROBE_S), 2))
CLICKS_S = np.array([3.0, 9.5])
PULSES_S = np.cumsum(np.random.default_rng(0).uniform(0.3, 0.9, 18))


def card_times_s(late_s, drift=DRIFT, length_s=11):
    """When, by the probe's clock, the card takes each sample."""
    return late_s + np.arange(round(length_s * CARD_RATE)) / CARD_RATE / (1 + drift)


def clicks(times_s):
    return np.exp(-(((times_s[:, None] - CLICKS_S) / 1e-3) ** 2)).sum(axis=1, keepdims=True)


def wave(times_s):
    return (times_s - 0.3) % 1 < 0.5


def pulses(times_s):
    return np.searchsorted(PULSES_S, times_s) > np.searchsorted(PULSES_S + 0.02, times_s)


def rises(high):
    return np.flatnonzero(high[1:] & ~high[:-1]) + 1


def heard(spikes, **options):
    """Check that the clicks come at their times on the spikes' clock, and say how it was found."""
    inputs = Inputs(spikes=spikes, **options)
    song = aligned_song(inputs, read_acquisition(spikes, None, inputs.stream, inputs.microphone))
    for click_s in CLICKS_S:
        piece = song.piece(click_s - 0.05, 3000, RATE)
        assert piece.max() > 0.5 and abs(np.argmax(piece) - 1500) <= 3  # A tenth of a millisecond.
    return song.clock.source


def phy(folder, last_s=11.9):
    return write_phy(folder, Spikes.from_seconds([0.1, last_s], [0, 0], ["0"], "test"))


@pytest.mark.parametrize("analogue", [False, True])
@pytest.mark.parametrize(
    ("late_s", "counted_s"), [(0.004, 0.004), (0.004, 0.7), (-0.2, 0), (0.75, 0.75), (1, 1)]
)
def test_spikeglx_is_aligned_by_its_square_wave(tmp_path, late_s, counted_s, analogue):
    """`counted_s` is the offset by the streams' counts, which part during a long run."""
    times_s, run = card_times_s(late_s), tmp_path / "bird_g0"
    write_probe(run, VOLTAGE, wave(PROBE_S), first_sample=100 * RATE)
    noisy = 3 * wave(times_s) + np.random.default_rng(0).normal(0, 0.1, len(times_s))
    write_card(
        run, np.column_stack([clicks(times_s), noisy]), 0 if analogue else 2 * wave(times_s),
        first_sample=round((100 + counted_s) * CARD_RATE), analogue_sync=1 if analogue else None,
    )  # fmt: skip
    assert heard(run, microphone="XA0") == "sync pulses"


@pytest.mark.parametrize(
    ("times_s", "has_wave", "message"),
    [
        (card_times_s(0.5), True, "unknown which is which"),
        (
            np.delete(card_times_s(0, length_s=12), np.s_[170_000:170_500]),
            True,
            "cannot be aligned",
        ),
        (card_times_s(0), False, "share neither sync pulses nor"),
    ],
)
def test_streams_that_cannot_be_aligned_are_refused(tmp_path, times_s, has_wave, message):
    write_probe(tmp_path, VOLTAGE, wave(PROBE_S))
    write_card(tmp_path, clicks(times_s), has_wave & wave(times_s))
    with pytest.raises(OscineError, match=message):
        heard(tmp_path, microphone="XA0")


def test_open_ephys_is_aligned_by_timestamps_or_pulses_or_a_sync_channel(tmp_path):
    times_s = card_times_s(0.62)
    stamps_s = np.where(times_s > 3, 5000 / RATE + times_s, -1)  # It takes a while to synchronise.
    for name, options, source in [
        ("a", {"timestamps": stamps_s}, "synchronised timestamps"),
        ("b", {"rises": 777 + rises(pulses(times_s))}, "sync pulses"),
        ("c", {}, None),
    ]:
        root = write_recording(tmp_path / name, VOLTAGE, "AB", rises=5000 + rises(pulses(PROBE_S)))
        volts = np.column_stack([clicks(times_s), pulses(times_s)])
        add_card(root, volts, CARD_RATE, first_sample=777, **options)
        if source:
            assert heard(root, microphone="AI0") == source
    with pytest.raises(OscineError, match="`sync_channel`"):
        heard(root, microphone="AI0")
    assert heard(root, microphone="PXIe-6341/AI0", sync_channel=1, sync_line=2) == "sync pulses"
    with pytest.raises(OscineError, match=r"no channel 'AI7'\. Its analogue inputs are 'AI0'"):
        heard(root, microphone="AI7")


def test_streams_that_end_together_are_aligned_by_their_counts_unless_one_has_a_gap(tmp_path):
    root = write_recording(tmp_path, VOLTAGE, "AB", first_sample=RATE)
    add_card(root, clicks(PROBE_S[RATE // 2 :]), RATE, first_sample=3 * RATE // 2)
    assert heard(root, microphone="AI0") == "nominal rates"
    (numbers,) = root.glob("continuous/NI*/sample_numbers.npy")
    np.save(numbers, np.load(numbers) + 900 * (np.arange(len(PROBE_S) - RATE // 2) >= 4 * RATE))
    with pytest.raises(OscineError, match=r"lost samples at 4\.0 s"):
        heard(root, microphone="AI0")


def test_sorted_spikes_take_their_song_from_the_raw_recording(tmp_path):
    times_s, run = card_times_s(0.01), tmp_path / "bird_g0"
    # The sorter was told 30,000 Hz, so its seconds are 300 ppm short of the file's.
    sorted_file = write_probe(run, VOLTAGE, wave(PROBE_S), rate=30_009.0)
    write_probe(run, VOLTAGE, wave(PROBE_S + 0.1), probe=1)
    write_card(run, clicks(times_s), wave(times_s))
    heard(phy(sorted_file.parent / "kilosort4"), microphone="XA0")
    elsewhere = phy(tmp_path / "sorted")
    with pytest.raises(OscineError, match="was not found"):
        heard(elsewhere, microphone="XA0")
    with pytest.raises(OscineError, match=r"`microphone`.*'XA0'"):
        heard(elsewhere, song=sorted_file)
    heard(elsewhere, song=run, stream="imec0.ap", microphone="XA0")
    with (elsewhere / "params.py").open("a") as params:
        params.write(f"dat_path = [r'{sorted_file}']\n")
    heard(elsewhere, microphone="XA0")
    heard(phy(sorted_file.parent), microphone="XA0")
    for last_s, message in (2, "The spikes end at 2 s"), (20, "the one recording that was sorted"):
        with pytest.raises(OscineError, match=message):
            heard(phy(sorted_file.parent, last_s), microphone="XA0")


def test_a_table_takes_its_song_from_intan_and_nwb_units_from_their_own_file(tmp_path):
    write_intan(tmp_path / "raw", "rhd", "per signal", VOLTAGE, clicks(PROBE_S)[:, 0], PROBE_S > 99)
    (tmp_path / "spikes.csv").write_text("time_s,unit\n0.5,a\n11.5,a\n")
    heard(tmp_path / "spikes.csv", song=tmp_path / "raw", microphone="ANALOG-IN-1")
    file = pynwb.NWBFile("simulated", "1", datetime(2024, 1, 1, tzinfo=UTC))
    file.add_unit(spike_times=[0.5, 11.5])
    sound, timing = clicks(card_times_s(2, 0))[:, 0], {"starting_time": 2.0, "rate": 25e3}
    file.add_acquisition(pynwb.TimeSeries(name="audio", data=sound, unit="V", **timing))
    with pynwb.NWBHDF5IO(tmp_path / "a.nwb", "w") as output:
        output.write(file)
    heard(tmp_path / "a.nwb", microphone="audio")
    with pytest.raises(OscineError, match=r"no series 'mic'\. It has: 'audio'"):
        heard(tmp_path / "a.nwb", microphone="mic")


def test_a_separate_recorder_whose_pulses_went_to_the_card_beside_a_probe(tmp_path):
    times_s, run = card_times_s(0.01), tmp_path / "bird_g0"
    probe = write_probe(run, VOLTAGE, wave(PROBE_S))
    write_card(run, np.zeros((len(times_s), 1)), wave(times_s) + 4 * pulses(times_s))
    recorder_s = card_times_s(1.7, -DRIFT)
    sound = 0.9 * np.column_stack([clicks(recorder_s), pulses(recorder_s)])
    write_sound(tmp_path / "recorder.wav", sound, CARD_RATE)
    for spikes in (run, phy(probe.parent / "sorted")):
        heard(
            spikes, song=tmp_path / "recorder.wav", sync_channel=1, sync_stream="nidq", sync_line=3
        )


def test_a_wave_that_runs_through_a_separate_recorder_is_refused_though_the_counts_agree(tmp_path):
    write_probe(tmp_path / "bird_g0", VOLTAGE, wave(PROBE_S))
    recorder_s = card_times_s(2.1, length_s=11.5)
    sound = 0.9 * np.column_stack([clicks(recorder_s), wave(recorder_s) & wave(recorder_s + 0.4)])
    write_sound(tmp_path / "recorder.wav", sound, CARD_RATE)
    with pytest.raises(OscineError, match="run right through both"):
        heard(tmp_path / "bird_g0", song=tmp_path / "recorder.wav", sync_channel=1)
