"""Sound that is not a finch's. The species are simulated, but for those of the last tests."""

import numpy as np
import pytest

from analysis import Corpus, read_corpus
from analysis.segment import find_segments, onset_f1, segment, segment_file
from analysis.segment.pieces import spans_s
from analysis.segment.scale import FINCH
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer
from tests.analysis.segment.species import (
    SPECIES,
    Species,
    background,
    band_noise,
    broad_wind,
    record,
)


@pytest.mark.parametrize("name", SPECIES)
def test_each_species_is_cut_at_its_own_scale(name):
    species = SPECIES[name]
    sound, notes_s = record(species, seed=2)
    found_s = segment(sound, species.rate).syllables_s
    tolerance_s = max(0.0015, 0.15 * np.mean(species.length_s))
    assert onset_f1([found_s], [notes_s], tolerance_s) >= 0.9
    assert onset_f1([found_s[:, ::-1]], [notes_s[:, ::-1]], tolerance_s) >= 0.9


@pytest.mark.parametrize("noise", ["hiss", "cicadas", "traffic"])
@pytest.mark.parametrize("rate", [22_050, 192_000])
def test_steady_noise_has_no_syllables_in_any_band(noise, rate):
    quiet = Species(rate, (0, 0), (0, 0), (0, 0), noise=noise)
    found = segment(background(quiet, 400_000, np.random.default_rng(0)), rate)
    assert not len(found.syllables_s) and found.scale == FINCH


@pytest.mark.parametrize("breath_s", [0.03, 0.4])
def test_pulses_are_kept_beside_longer_and_louder_notes(breath_s):
    purr = SPECIES["purring petrel"]._replace(notes=17)
    breath = purr._replace(length_s=(breath_s, breath_s), notes=4)
    sound = np.concatenate([record(purr)[0], record(breath)[0]] * 3)
    assert len(segment(sound, purr.rate).syllables_s) == 63


def test_the_pulses_of_a_rasping_call_are_one_syllable():
    rasp = SPECIES["reeling warbler"]._replace(notes=30)
    assert len(segment(np.tile(record(rasp)[0], 5), rasp.rate).syllables_s) == 5


def test_calls_that_are_lost_in_wind_are_refused_until_a_band_is_given():
    boomer = Species(8000, (186, 220), (0.4, 0.8), (1, 1.8), 5, "wind", 8e-3)
    sound, _ = record(boomer, seed=2)
    with pytest.raises(OscineError, match=r"gusts or rumble.*`low_hz` and `high_hz`"):
        segment(sound, 8000)
    assert segment(sound, 8000, {"low_hz": 170, "high_hz": 240}).scale.low_hz == 170


@pytest.mark.parametrize("name", ["purring petrel", "tit in wind", "owl in wind"])
def test_gusts_that_reach_the_band_are_no_syllables(name):
    species = SPECIES[name]._replace(noise="hiss", notes=200 if "petrel" in name else 24)
    species = species._replace(pitch_hz=(700, 650)) if "owl" in name else species
    sound, notes_s = record(species)
    sound += 0.1 * broad_wind(sound.size, species.rate)
    found_s = segment(sound, species.rate).syllables_s
    assert onset_f1([found_s], [notes_s], 0.2 * np.mean(species.length_s)) >= 0.95


def test_gusts_alone_are_refused():
    with pytest.raises(OscineError, match="gusts or rumble"):
        segment(0.1 * broad_wind(300_000, 22_050), 22_050)


def test_cuts_that_depend_on_the_threshold_are_named():
    purr = SPECIES["purring petrel"]
    dry, rng = record(purr)[0], np.random.default_rng(0)
    burrow = 0.02 * rng.standard_normal(2000) * np.exp(-np.arange(2000) / 400)
    for sound, is_named in ((dry, False), (dry + np.convolve(dry, burrow)[: dry.size], True)):
        notes = find_segments(Corpus.from_arrays([sound], purr.rate)).notes
        assert any("depend on the threshold" in note for note in notes) == is_named


def test_a_train_is_whole_though_only_some_of_its_gaps_are_under_5_ms():
    sound, notes_s = record(Species(22_050, (1500, 1500), (0.006, 0.006), (0.006, 0.008), 60))
    found_s = segment(np.tile(sound, 3), 22_050).syllables_s
    assert len(found_s) == 3 * len(notes_s)


def test_quick_song_that_reaches_into_ultrasound_keeps_its_short_notes():
    quick = Species(128_000, (3e3, 35e3), (0.008, 0.018), (0.003, 0.004), 40)
    assert len(segment(record(quick)[0], quick.rate).syllables_s) == 40


def test_a_whistle_of_most_of_a_minute_is_no_change_of_background():
    sound, notes_s = record(Species(8000, (2000, 2100), (45, 45), (30, 30), 1))
    np.testing.assert_allclose(segment(sound, 8000).syllables_s, notes_s, atol=1.5)


def test_an_echo_does_not_break_a_note_into_pieces():
    tit, rng = (
        Species(22_050, (4000, 4100), (0.08, 0.08), (0.4, 0.4), noise_rms=0),
        np.random.default_rng(0),
    )
    dry, notes_s = record(tit)
    forest = 0.02 * rng.standard_normal(8000) * np.exp(-np.arange(8000) / 2000)
    sound = dry + np.convolve(dry, forest)[: dry.size] + rng.normal(0, 2e-3, dry.size)
    assert len(segment(sound, tit.rate, {"min_gap_s": 0.005}).syllables_s) > len(notes_s)
    assert onset_f1([segment(sound, tit.rate).syllables_s], [notes_s]) >= 0.95


def test_what_a_given_setting_leaves_out_is_counted_listed_and_named(tmp_path, run_oscine):
    sound, notes_s = record(SPECIES["purring petrel"])
    write_sound(tmp_path / "a.wav", sound, 22_050)
    words = ("--out", tmp_path / "out", "--min-syllable-s", 0.02, "--no-report")
    done = run_oscine("analysis", "segment", tmp_path / "a.wav", *words)
    assert "80 too short" in done.out and "set --min-syllable-s" in done.err
    listed_s = np.loadtxt(tmp_path / "out/left_out.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    np.testing.assert_allclose(listed_s, notes_s, atol=0.003)


def test_faint_sounds_and_those_of_a_second_band_are_accounted_for():
    bird = Species(96_000, (3000, 4000), (0.2, 0.2), (0.1, 0.1), 10, noise_rms=1e-4)
    mouse = bird._replace(pitch_hz=(30e3, 40e3), length_s=(0.05, 0.05), notes=6)
    soft = record(bird._replace(notes=2, noise_rms=0))[0] / 100
    soft += np.random.default_rng(1).normal(0, 1e-4, soft.size)
    found = segment(np.concatenate([record(bird)[0], record(mouse)[0], soft]), 96_000)
    counts = {why: len(spans_s) for why, spans_s in found.left_out_s.items()}
    assert len(found.syllables_s) == 10
    assert counts == {"short": 0, "stray": 0, "faint": 2, "other_band": 6}


def test_a_corpus_keeps_knocks_from_passing_for_a_species_but_not_another_animal():
    rate, rng = 48_000, np.random.default_rng(0)
    clicks, thumps = rng.normal(0, 2e-3, (2, 3 * rate))
    for start in (10_000, 31_000, 90_000):
        clicks[start : start + 150] += 0.1 * rng.standard_normal(150)
        thumps[start : start + 2000] += 0.05 * band_noise(2000, rate, (100, 250), rng)
    assert all(len(segment(each, rate).syllables_s) == 3 for each in (clicks, thumps))
    song = Singer(0, rate=rate).sing(bouts=2).samples
    shrew = record(SPECIES["shrew"]._replace(notes=3))[0]
    corpus = Corpus.from_arrays([song, clicks, thumps, shrew], rate, individual=list("aaab"))
    table = find_segments(corpus).table("recordings")
    assert table["low_hz"].tolist()[:3] == [500] * 3
    assert table["syllables"].tolist()[:2] == [24, 0] and table["left_out"][1] == 3
    assert table["syllables"][3] == 3


def test_settings_may_be_a_dict_and_one_end_of_a_band_is_enough():
    sound, notes_s = record(SPECIES["rat"])
    corpus = Corpus.from_arrays([sound], 96_000)
    assert len(find_segments(corpus, {"low_hz": 15_000}).syllables) == len(notes_s)
    with pytest.raises(OscineError, match="Did you mean 'low_hz'"):
        find_segments(corpus, {"lowhz": 1})
    with pytest.raises(OscineError, match="SegmentSettings or a dict"):
        segment(sound, 96_000, "rat.toml")


@pytest.mark.parametrize(
    ("name", "onset_s", "offset_s"), [("bats", 0.015, 0.015), ("hermits", 0.01, 0.05)]
)
def test_real_calls_are_found_where_their_authors_cut_them(data_dir, name, onset_s, offset_s):
    calls = read_corpus(data_dir / "field_sounds" / name / "calls.csv")
    found = find_segments(calls).found
    longest_s = [max(each.intervals_s["syllables"].tolist(), key=np.ptp) for each in found]
    errors_s = np.abs(longest_s - spans_s(calls))
    assert ((errors_s <= [onset_s, offset_s]).mean(axis=0) >= 0.9).all()


def test_a_real_mouse_is_cut_in_ultrasound(data_dir):
    found = segment_file(data_dir / "field_sounds/deer_mouse/deermouse-go.wav")
    # Read off its spectrogram, by a model.
    np.testing.assert_allclose(found.syllables_s[:4, 0], [0.025, 0.29, 0.505, 0.72], atol=0.01)
    assert found.scale.low_hz > 10_000 and 6 <= len(found.syllables_s) <= 8


@pytest.mark.parametrize("absurd", [{"low_hz": 1e-300}, {"high_hz": 1e-9}, {"threshold_db": 1e300}])
def test_absurd_settings_are_refused_by_name(absurd):
    with pytest.raises(OscineError, match=next(iter(absurd))):
        segment(np.ones(8000), 8000, absurd)
