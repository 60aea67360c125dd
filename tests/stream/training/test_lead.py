"""Finding the lead, on simulated spikes that are moved by a known time."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile

import stream
from stream.live.tape import Tape
from stream.training.dataset import at_lead, load_session
from stream.training.lead import LEADS_BINS, LeadCurve, error_against_lead, lead_in_words
from tests.stream.training.birds import QUICK, RATE, Bird

HOP = 128


def delayed(bird, bins):
    samples = bird.spikes.samples + bins * HOP
    return bird.with_spikes(samples[samples >= 0], bird.spikes.units[samples >= 0])


def lead_of(session, window_bins=None):
    return error_against_lead(session, np.ones(len(session.counts), bool), window_bins).lead_bins


@pytest.fixture(scope="module")
def late(bird, tmp_path_factory):
    """A model of spikes that follow the sound by 98 ms."""
    return stream.train(bird.save(tmp_path_factory.mktemp("late"), delayed(bird, 30)), QUICK)


def test_premotor_spikes_keep_the_usual_lead(bird, tmp_path):
    session = load_session(bird.save(tmp_path))
    assert lead_of(session) == lead_of(session, window_bins=10) == 5


@pytest.mark.parametrize("bins", [-60, -30, 20, 60])
def test_the_lead_follows_the_spikes_either_way(bird, tmp_path, bins):
    assert lead_of(load_session(bird.save(tmp_path, delayed(bird, bins)))) == pytest.approx(
        5 - bins, abs=6
    )


@pytest.mark.parametrize(("bouts", "units"), [(1, 3), (2, 60), (6, 1)])
def test_spikes_that_carry_nothing_keep_the_usual_lead(tmp_path, bouts, units):
    session = load_session(Bird.singing(bouts, units).save(tmp_path))
    for seed in range(3):
        noise = np.random.default_rng(seed).poisson(0.2, session.counts.shape).astype(np.float32)
        assert lead_of(replace(session, counts=noise)) == 5


def test_a_few_telling_units_are_found_among_many(bird, tmp_path):
    session = load_session(bird.save(tmp_path, delayed(bird, 30)))
    noise = np.random.default_rng(0).poisson(0.3, (len(session.counts), 200))
    counts = np.hstack([noise, session.counts[:, :8]], dtype=np.float32)
    # They fire 23 bins after the sound, which must fall within the window of 25 bins.
    assert -48 < lead_of(replace(session, counts=counts)) <= -23


@pytest.mark.parametrize("dip_at", [-9, -7, 99])
def test_weak_spikes_get_the_middle_of_a_broad_peak_wherever_its_ripples_lie(dip_at):
    peak = np.interp(LEADS_BINS, [-35, -21, -5, 7], [0, 1, 1, 0]) - 0.04 * (dip_at == LEADS_BINS)
    errors = 1 - np.outer(peak, np.ones(5)) * 0.25
    assert LeadCurve(errors, 1).lead_bins == -13


def test_held_out_song_has_no_say_in_the_lead(bird, tmp_path):
    session = load_session(bird.save(tmp_path))
    rows = np.arange(len(session.counts)) < session.motifs[7, 1]
    spoiled = replace(session, power=np.where(rows[:, None], session.power, np.float32(1e6)))
    curves = [error_against_lead(each, rows, None).errors for each in (session, spoiled)]
    np.testing.assert_array_equal(*curves)


@pytest.mark.parametrize("lead_bins", [-100, -12, 40])
def test_moving_to_another_lead_is_like_loading_at_it(bird, tmp_path, lead_bins):
    inputs = bird.save(tmp_path)
    usual, loaded = load_session(inputs), load_session(inputs, lead_bins=lead_bins)
    np.testing.assert_array_equal(at_lead(usual, lead_bins).counts, loaded.counts)
    np.testing.assert_array_equal(usual.counts[205 - lead_bins :][:500], loaded.counts[200:700])


def test_train_says_what_the_lead_means_and_obeys_one_that_is_given(late, bird, tmp_path):
    settings = late.model.settings
    assert settings.lead_bins == pytest.approx(-25, abs=6)
    assert f"lag the song by {17.07 - 1e3 * settings.lead_s:.0f} ms" in str(late)
    assert "covers the vocoder's delay, and 4 ms" in lead_in_words(settings.changed(lead_bins=5))
    brief = QUICK.changed(lead_bins=0, epochs=1, keep_poor=True)
    given = stream.train(bird.save(tmp_path, delayed(bird, 30)), brief)
    assert given.model.settings.lead_bins == 0 and "was found" not in str(given)


def test_late_spikes_are_decoded_scored_and_adapted_in_time_with_the_song(late, tmp_path):
    today = Bird.singing(bouts=4, noise_seed=1)
    inputs, mel = today.save(tmp_path, delayed(today, 30)), late.model.settings.mel
    sounds = stream.decode(late.model, inputs.spikes).samples, today.song.samples
    heard, sung = (mel.analyse(sound).mean(axis=1)[:1500] for sound in sounds)
    assert abs(np.correlate(heard, sung, "full").argmax() - 1499) <= 1
    assert stream.score(late.model, inputs).scores["explained_variance"] > 0.5
    adapted = stream.adapt(late.model, inputs)
    assert adapted.model.settings.lead_bins == late.model.settings.lead_bins
    assert adapted.scores["explained_variance"] > 0.5


def test_the_tape_starts_at_the_first_bin_however_far_the_sound_lags(tmp_path):
    tape, lag = Tape(tmp_path / "live.wav", RATE, ""), 15 * HOP + 7
    for start in range(0, 40 * HOP, 4 * HOP):
        positions = np.arange(start, start + 4 * HOP) - lag
        tape.write(np.float32(positions / 32767), 9000 + start - lag, 9000 + start)
    tape.close()
    samples, _ = soundfile.read(tmp_path / "live.wav", dtype="int16")
    assert samples.tolist() == list(range(40 * HOP - lag)) and len(tape.runs) == 1
