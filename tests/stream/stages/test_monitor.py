"""The check on a decoder's input, with faults planted in simulated spikes and in real ones."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.live_checks import BIN_S, FAULTS, HEALTHY, Recording, simulated
from stream.stages.monitor import Monitor, learn_activity

UNITS = [f"u{number}" for number in range(64)]
SECOND = round(1 / BIN_S)


@pytest.fixture(scope="module")
def activity():
    return learn_activity(*simulated(64, bouts=12, noise_seed=0), BIN_S)


@pytest.fixture(scope="module")
def heard():
    return simulated(64, bouts=8, noise_seed=1)


@pytest.fixture
def monitor(activity, monkeypatch):
    monkeypatch.setattr("benchmarks.live_checks.RANDOM", np.random.default_rng(0))
    return Monitor(activity, UNITS, BIN_S)


def swapped(counts, first, second):
    changed = counts.copy()
    changed[:, [first, second]] = counts[:, [second, first]]
    return changed


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_bird_is_never_silenced(monitor, heard, kind):
    assert monitor.process(np.tile(HEALTHY[kind](heard), (4, 1))).all()
    assert monitor.report()["silences"] == []


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_brings_a_lasting_silence_within_two_seconds_which_ends_with_it(
    monitor, heard, kind
):
    start = np.flatnonzero(heard.singing)[0]
    monitor.process(heard.counts[:start])
    assert not monitor.process(FAULTS[kind](heard.counts[start:]))[2 * SECOND :].any()
    assert monitor.verdict().reason and monitor.n_silences == 1
    assert monitor.process(heard.counts)[6 * SECOND :].all()
    (silence,) = monitor.report()["silences"]
    assert silence["stop_s"] - silence["start_s"] == pytest.approx(monitor.report()["silenced_s"])


def test_the_units_at_fault_are_named_with_what_is_wrong(monitor, heard):
    def verdict_on(counts):
        monitor.reset()
        monitor.process(counts)
        return monitor.silences[0].verdict, monitor.verdict()

    for verdict in verdict_on(swapped(heard.counts, 4, 50)):
        assert verdict.reason == "'u4', 'u50' look swapped"
    dead = verdict_on(heard.counts * (np.arange(64) < 56))[1]
    assert sorted(dead.dead) == UNITS[56:] and not dead.too_fast
    wild = heard.counts + 3 * (np.arange(64) == 7)
    assert [verdict.reason for verdict in verdict_on(wild)] == 2 * [
        "firing far more than in training: 'u7'"
    ]
    assert verdict_on(0 * heard.counts)[1].reason == "no unit is firing"


def test_one_dead_unit_of_many_is_named_and_the_sound_goes_on(monitor, heard):
    assert monitor.process(heard.counts * (np.arange(64) != 10)).all()
    assert monitor.verdict().dead == ["u10"] and "'u10'" in monitor.in_words()


def test_units_that_are_known_to_be_lost_are_not_missed(activity, heard):
    monitor = Monitor(activity, UNITS, BIN_S, lost=UNITS[:16])
    assert monitor.process(heard.counts * (np.arange(64) >= 16)).all()
    assert monitor.verdict().units == []


def test_a_brief_artefact_on_every_unit_is_no_fault(monitor, heard):
    counts = heard.counts.copy()
    counts[np.arange(len(counts)) % (3 * SECOND) < 8] += 2
    assert monitor.process(counts).all()


@given(st.lists(st.integers(0, 3000), max_size=20))
def test_any_chunking_gives_the_same_silences(activity, heard, cuts):
    counts = heard.counts[:3000].copy()
    counts[300:900] = counts[300:900, ::-1]
    whole, cut = (Monitor(activity, UNITS, BIN_S) for _ in range(2))
    pieces = [cut.process(piece) for piece in np.split(counts, np.sort(cuts).astype(int))]
    assert np.array_equal(np.concatenate(pieces), whole.process(counts))
    assert cut.report() == whole.report() and whole.n_silences == 1


@pytest.mark.parametrize(("bins", "units"), [(20, 1), (400, 2), (3000, 3)])
def test_a_tiny_recording_is_familiar_to_itself(bins, units):
    counts = np.random.default_rng(0).poisson(0.05, (bins, units)).astype("f") * (units > 1)
    activity = learn_activity(counts, np.ones(bins, bool), BIN_S)
    assert activity.fits(units) and Monitor(activity, UNITS[:units], BIN_S).process(counts).all()


def test_seven_real_units_stay_familiar_on_new_songs_and_their_faults_are_caught(data_dir):
    with (data_dir / "auditory_spikes" / "spikes.csv").open() as file:
        rows = [(r["song"], r["trial"], r["time_s"], r["unit"]) for r in csv.DictReader(file)]
    song, trial, time_s = np.array(rows)[:, :3].astype(float).T
    units = np.unique(np.array(rows)[:, 3], return_inverse=True)[1]
    bins = np.rint(time_s / BIN_S) + 60
    counts, inside = np.zeros((10, 14, 560, 7), "f"), (bins >= 0) & (bins < 560)
    np.add.at(counts, tuple(np.array([trial - 1, song - 1, bins, units], int)[:, inside]), 1)
    training, test = (part.reshape(-1, 7) for part in (counts[:, :7], counts[:, 7:10]))
    known = Recording(training, abs(np.arange(len(training)) % 560 - 280) < 220)
    monitor = Monitor(learn_activity(*known, BIN_S), UNITS[:7], BIN_S)
    assert monitor.process(test).all()
    assert not monitor.process(test[:, ::-1])[2 * SECOND :].any()
    # Each window of this could be the start of a loud syllable, but not all of them.
    monitor.reset()
    runaway = test + np.random.default_rng(0).poisson(3 * test.mean(axis=0), test.shape)
    assert not monitor.process(runaway)[2 * SECOND :].any() and monitor.verdict().too_fast


def test_a_few_seconds_of_training_raise_no_false_alarm_and_still_catch_a_scramble(heard):
    brief = (part[: 5 * SECOND] for part in simulated(64, bouts=2, noise_seed=2))
    monitor = Monitor(learn_activity(*brief, BIN_S), UNITS, BIN_S)
    assert monitor.process(heard.counts).all()
    assert not monitor.process(np.roll(heard.counts, 1, axis=1))[2 * SECOND :].any()
