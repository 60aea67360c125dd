"""Calls that are not a finch's, or not cut as tightly."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from analysis import Corpus
from analysis.identity import (
    CallSettings,
    Identifier,
    StudySettings,
    analyse_calls,
    collect_calls,
    identify_calls,
    load_calls,
    prepare,
)
from analysis.identity.synthetic import RATE, synthetic_calls
from benchmarks.identity_field import accuracy, field_calls, mfcc_accuracy, outdoors
from oscine.audio import write_sound
from oscine.errors import OscineError


def sweep(length_s, hz=(5000, 3000)):
    count = round(length_s * RATE)
    phases = 2 * np.pi * np.cumsum(np.linspace(*hz, count)) / RATE
    return np.sin(phases) * signal.windows.tukey(count, 0.1)


@pytest.mark.parametrize("around", ["echo", "neighbour", "rumble", "blip", "all"])
def test_the_cut_does_not_run_on(around):
    rng, clip = np.random.default_rng(0), np.pad(sweep(0.15), (3200, 4800))
    if around in ("echo", "all"):
        echo = rng.normal(size=RATE // 4) * np.exp(-np.arange(RATE // 4) / (0.07 * RATE))
        clip += signal.fftconvolve(clip, 0.4 * echo / np.linalg.norm(echo))[: len(clip)]
    if around in ("neighbour", "all"):
        clip[-1000:] += 2 * sweep(0.1, (2000, 2500))[:1000]
    if around in ("rumble", "all"):
        clip += signal.lfilter([0.1], [1, -0.995], rng.normal(size=len(clip)))
    if around in ("blip", "all"):
        clip[1000:1160] += 0.3 * sweep(0.005)
    call = prepare(clip + rng.normal(0, 0.02, len(clip)), RATE)
    assert (call.start / RATE, call.stop / RATE) == pytest.approx((0.1, 0.25), abs=0.012)


def test_a_song_of_spaced_notes_is_kept_whole():
    clip = np.pad(np.tile(np.pad(sweep(0.1), (0, 6400)), 4), (6400, 0))
    call = prepare(clip + np.random.default_rng(0).normal(0, 0.02, len(clip)), RATE)
    assert (call.start / RATE, call.stop / RATE) == pytest.approx((0.2, 1.2), abs=0.012)


def test_a_lone_file_is_labelled(tmp_path):
    clips, names, _ = zip(*calls()[:18], strict=True)
    write_sound(tmp_path / "one.wav", clips[0], RATE)
    identifier = Identifier.train(collect_calls(clips, RATE, names))
    assert identify_calls(tmp_path / "one.wav", identifier).calls[0]["predicted"] == names[0]


def test_a_pause_between_notes_is_no_margin():
    clip = np.concatenate([sweep(0.1), np.zeros(1600), sweep(0.12)])
    call = prepare(clip + np.random.default_rng(0).normal(0, 0.01, len(clip)), RATE)
    assert call.start < 100 and call.stop > len(clip) - 100


@pytest.mark.parametrize(("speed", "time_scale"), [(8, 1 / 4), (1 / 8, 4)])
def test_the_band_and_time_scale_follow_the_animal_and_are_stored(speed, time_scale, tmp_path):
    clips, names, days = map(np.array, zip(*((c.samples, *c[1:]) for c in calls()), strict=True))
    rate, known = round(speed * RATE), days != "day3"
    found = collect_calls(clips[known], rate, names[known], days[known])
    low_hz, high_hz = found.settings.band_hz(rate)
    assert low_hz < 1000 * speed and 5000 * speed < high_hz < 16_000 * speed
    assert time_scale / 2 <= found.settings.time_scale <= 2 * time_scale
    Identifier.train(found).save(tmp_path / "animals")
    identifier = Identifier.load(tmp_path / "animals")
    assert identifier.settings == found.settings
    named = [identifier.identify(clip, rate).closest for clip in clips[~known]]
    finch = Identifier.train(collect_calls(clips[known], RATE, names[known], days[known]))
    as_finches = [finch.identify(clip, RATE).closest for clip in clips[~known]]
    assert sum(named == names[~known]) >= max(sum(as_finches == names[~known]) - 1, 9)


def calls():
    """Of equal length, so that they stack."""
    return [
        c._replace(samples=np.pad(c.samples, (0, 9000))[:9000]) for c in synthetic_calls(4, 3, 3)
    ]


def test_a_clip_of_another_kind_of_animal_or_recorder_is_named():
    made = calls()
    clips, rates = [c.samples for c in made], [8 * RATE] * (len(made) - 1) + [RATE // 2]
    corpus = Corpus.from_arrays(clips, rates, individual=[c.individual for c in made])
    study = analyse_calls(corpus, StudySettings(paper=False))
    assert study.calls.rate == 8 * RATE and "16000 Hz, too low" in study.failed[0]
    with pytest.raises(OscineError, match=r"lies mostly from 3\d kHz .* `low_hz` and `high_hz`"):
        prepare(sweep(0.3), 10 * RATE, CallSettings(high_hz=10_000))


@pytest.mark.parametrize("given_as", ["table", "manifest", "long recording"])
def test_given_onsets_and_offsets_are_the_cut(tmp_path, given_as):
    made, folder = calls()[:18], tmp_path / "calls"
    paths, starts_s = [f"{n:02}.wav" for n in range(18)], np.zeros(18)
    if given_as == "long recording":
        paths, starts_s = ["all.wav"] * 18, np.arange(18) * 9000 / RATE
        write_sound(folder / "all.wav", np.concatenate([c.samples for c in made]), RATE)
    else:
        for path, call in zip(paths, made, strict=True):
            write_sound(folder / path, call.samples, RATE)
    rows = {"path": paths, "individual": [c.individual for c in made]}
    rows |= {"onset_s": starts_s + 0.06, "offset_s": starts_s + 0.11}
    pd.DataFrame(rows).to_csv(table := folder / "manifest.csv", index=False)
    source = folder if given_as == "manifest" else table
    found = load_calls(source)
    np.testing.assert_allclose(found.calls.lengths_s, 0.05)
    np.testing.assert_allclose(found.calls[3].samples, unit(made[3].samples[1920:3520]), atol=0.01)
    labels = identify_calls(source, Identifier.train(found)).table()
    assert labels["similarity"].min() > 0.999
    if given_as != "long recording":
        assert load_calls(source, settings=CallSettings(recut=True)).calls.lengths_s.min() > 0.06


def unit(samples):
    return (samples - samples.mean()) / samples.std()


def test_given_times_that_hold_margins_are_pointed_out(tmp_path):
    made = calls()[:18]
    clips = [outdoors(c.samples[1280:4000], RATE, np.random.default_rng(0))[0] for c in made]
    write_sound(tmp_path / "all.wav", 0.1 * np.concatenate(clips), RATE)
    ends_s = np.arange(19) * len(clips[0]) / RATE
    rows = {"onset_s": ends_s[:-1], "offset_s": ends_s[1:], "individual": [c[1] for c in made]}
    found = load_calls(pd.DataFrame({"path": tmp_path / "all.wav", **rows}))
    assert any("`recut=True`" in note for note in found.origin.notes)


@pytest.mark.parametrize("name", ["bats", "hermits"])
def test_real_field_calls_are_named_as_well_as_by_mfccs_however_they_are_cut(data_dir, name):
    marked, cut = (field_calls(data_dir, name, recut) for recut in (False, True))
    one_call = 1 / len(marked.calls) + 1e-9
    assert accuracy(marked) >= mfcc_accuracy(marked) - one_call
    assert accuracy(cut) >= accuracy(marked) - 0.03
    late_s = (cut.calls.spans - marked.calls.spans)[:, 1] / cut.rate
    assert np.quantile(late_s, 0.9) < 0.01
