"""Simulated files in B1's layout. The real ones are not available to the tests."""

import h5py
import numpy as np
import pytest

import stream
from oscine.errors import OscineError
from oscine.tables import read_table
from stream.falcon.days import find_days, read_trials
from stream.falcon.metric import falcon_spectrogram, trial_error
from stream.training.dataset import load_session
from tests.stream.sources.falcon_files import SOUND_RATE, slow_spectrogram, write_falcon
from tests.stream.training.birds import QUICK


def test_the_spectrogram_mask_and_error_are_falcons():
    time_s = np.arange(22_500) / SOUND_RATE
    sound = 3000 * np.sin(2 * np.pi * (900 + 3000 * time_s) * time_s) + 40
    power, mask = falcon_spectrogram(sound, SOUND_RATE)
    assert power.shape == (158, 880) and mask.sum() == 158 * 700  # Its evaluator's constants.
    np.testing.assert_allclose(power, slow_spectrogram(sound)[1], rtol=1e-9)
    true, decoded = np.array([[1.0, 3, 5, 99]]), np.array([[30.0, 10, 20, -7]])
    assert trial_error(true, decoded, true < 99) == pytest.approx((1 + 0.25 + 0.25) / 3)
    assert trial_error(true, 0 * decoded, true < 99) == pytest.approx((0.25 + 1) / 3)


def test_train_takes_crossings_song_and_motifs_from_a_file_of_late_trials(tmp_path):
    crossings, sound = write_falcon(tmp_path / "b1.nwb", 3, first_trial=40)
    session = load_session(stream.Inputs(spikes=tmp_path / "b1.nwb"))
    assert session.settings.units == tuple(map(str, range(12)))
    assert len(set(session.motif_bouts)) == 3
    motifs_s = session.frame_spans(session.motifs) * session.settings.bin_s
    np.testing.assert_allclose(motifs_s, [[0.1, 0.8], [1, 1.7], [1.9, 2.6]], atol=0.003)
    np.testing.assert_allclose(session.song.read(0, sound.size), sound.ravel(), rtol=1e-6)
    last = read_trials(tmp_path / "b1.nwb")[2].spikes
    np.testing.assert_array_equal((last.samples, last.units), np.nonzero(crossings[54_000:]))


def test_files_are_found_under_dandis_names_and_falcons_own(tmp_path):
    names = [
        "sub-Finch-z-r12r13-21-held-in-calib_ses-20210627.nwb",
        "z_r12r13_21_2021.06.27_held_in_eval.nwb",
        "sub-Finch-z-r12r13-21-held-in-minival_ses-20210627.nwb",
        "sub-Finch-z-r12r13-21-held-out-calib_ses-20210705.nwb",
    ]
    with pytest.raises(OscineError, match="held-in-calib"):
        find_days(tmp_path)
    files = [tmp_path / name for name in names]
    for file in files:
        file.touch()
    expected = [("2021-06-27", False, *files[:2]), ("2021-07-05", True, files[3], None)]
    assert find_days(tmp_path) == expected


def test_the_command_scores_trials_that_it_never_learnt_from(run_oscine, tmp_path):
    data, small = tmp_path / "001046", tmp_path / "small.toml"
    small.write_text("layers = [32]\nepochs = 30\n")
    write_falcon(data / "a/held-in-calib_ses-20210626.nwb", 10, 24)
    write_falcon(data / "a/2021.06.26_held_in_eval.nwb", 3, 24, seed=1, first_trial=10)
    write_falcon(data / "b/held-out-calib_ses-20210630.nwb", 3, 24, seed=2)
    out = tmp_path / "scores"
    scores = run_oscine("stream", "falcon", data, "--settings", small, "--out", out, "--json").json
    counts = [(day["learnt_trials"], day["scored_trials"]) for day in scores["days"]]
    assert counts == [(10, 3), (2, 1)] and "last 40%" in scores["notes"][0]
    for split in ("held_in", "held_out"):
        assert scores[split]["mse"] < scores[split]["mse_silence"]
    errors = read_table(out / "trials.csv").numbers("mse")
    assert errors[:3].mean() == pytest.approx(scores["held_in"]["mse"])


def test_the_sound_of_a_scored_trial_has_no_say_in_the_model(tmp_path):
    """The stored spectrograms are the target, so only training could notice the change."""
    write_falcon(tmp_path / "b1.nwb", 5)
    brief = QUICK.changed(layers=(4,), epochs=1, lead_bins=5)
    before = stream.score_falcon(tmp_path / "b1.nwb", brief).days
    with h5py.File(tmp_path / "b1.nwb", "r+") as file:
        file["acquisition/vocalizations/data"][3 * 22_500 :] *= 7
    assert stream.score_falcon(tmp_path / "b1.nwb", brief).days == before


@pytest.mark.parametrize(
    ("options", "message"), [({"trials": 2}, "takes 3"), ({"trials": 3, "table": False}, "table")]
)
def test_a_file_that_cannot_be_scored_is_refused(tmp_path, options, message):
    write_falcon(tmp_path / "b1.nwb", units=2, **options)
    with pytest.raises(OscineError, match=message):
        stream.score_falcon(tmp_path / "b1.nwb")
