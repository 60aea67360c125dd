"""From planted sounds and answers to the findings of `tune` and `fit`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from analysis.perceptual import APD, bird_curves, read_continua, study_curves, tune_distance
from oscine.audio import write_sound
from oscine.errors import OscineError
from tests.analysis.perceptual.sounds import RATE, VIEW, tone

STEPS = np.arange(1, 17)
LOW_HZ = dict(zip("ABCD", (1500, 2100, 2700, 3200), strict=True))
HIGH_HZ = dict(zip("EFGH", (4000, 4700, 6000, 8000), strict=True))
PITCHES_HZ = {a + b: np.geomspace(LOW_HZ[a], HIGH_HZ[b], 16) for a in LOW_HZ for b in HIGH_HZ}


@pytest.fixture(scope="module")
def morphs(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("tones"), []
    for name, pitches_hz in PITCHES_HZ.items():
        for step, hz in zip(STEPS, pitches_hz, strict=True):
            write_sound(folder / f"{name}{step}.wav", tone(hz)[2000:5000] / 2, RATE)
            rows.append([f"{name}{step}.wav", name, step, *name])
    table = pd.DataFrame(rows, columns=["path", "continuum", "position", "from", "to"])
    table.to_csv(folder / "morphs.csv", index=False)
    return folder


def answers(midpoint, continuum="AE", **columns):
    shares = expit(STEPS - midpoint)
    curve = {"continuum": continuum, "position": STEPS, "p_right": shares, "trials": 100}
    return pd.DataFrame(curve | columns)


@pytest.fixture
def table(tmp_path):
    def write(parts):
        pd.concat(parts).to_csv(tmp_path / "bird.csv", index=False)
        return tmp_path / "bird.csv"

    return write


def test_tuning_helps_a_bird_that_listens_for_one_pitch(morphs, table):
    bird = table(answers(np.interp(3600, hz, STEPS), name) for name, hz in PITCHES_HZ.items())
    finding = tune_distance(bird, morphs, APD.default(VIEW)).finding
    assert finding.answer == "yes" and "between these motifs" in finding.text


def test_to_learn_only_the_mean_boundary_is_no_help(morphs, table):
    midpoints = np.random.default_rng(0).normal(5, 0.7, 16)
    study = tune_distance(table(map(answers, midpoints, PITCHES_HZ)), morphs, APD.untrained(VIEW))
    controls = study.table("controls").set_index("control")
    assert controls.ratio["naive APD"] < 0.7 and controls.ratio_low["mean boundary"] > 1
    assert study.finding.answer == "no" and "guessing the mean boundary" in study.finding.text
    guessed = study.table("predictions").query("method == 'mean boundary'").midpoint
    assert guessed.tolist() == pytest.approx((midpoints.sum() - midpoints) / 15, abs=0.01)


@pytest.mark.parametrize(
    ("stages", "names"),
    [
        ([("then", 1), ("now", 2)], ["then", "now"]),
        ([("test", 1), ("test", 3)], ["test", "test, visit 2"]),
    ],
)
def test_stages_are_pooled_only_when_asked(stages, names, table, morphs):
    bird = table(
        answers(midpoint, stage=stage, visit=visit)
        for midpoint, (stage, visit) in zip((10, 6), stages, strict=True)
    )
    apart, pooled = study_curves(bird), study_curves(bird, pool_stages=True)
    assert apart.table().stage.tolist() == names and f"bird ({names[1]})" in str(apart)
    assert apart.table().midpoint.tolist() == pytest.approx([10, 6], abs=0.01)
    assert pooled.table().midpoint.tolist() == pytest.approx([8], abs=0.1)
    (last,) = bird_curves(apart.judgments, read_continua(morphs))
    assert last.fit.midpoint == pytest.approx(6, abs=0.01)


def test_a_midpoints_interval_allows_for_the_days(table):
    days = [answers(midpoint, day=day) for day, midpoint in enumerate((7, 8, 9, 7, 8, 9))]
    known, unknown = (
        np.ptp(study_curves(table(parts)).judgments[0].fit.intervals["midpoint"])
        for parts in (days, [each.drop(columns="day") for each in days])
    )
    assert known == pytest.approx(1.88, rel=0.25)  # Student's interval on the six midpoints.
    assert unknown < 0.4
    with pytest.raises(OscineError, match="must be above 0"):
        study_curves(table([answers(8, day=1, trials=-1)]))


@pytest.mark.parametrize(
    ("columns", "answer"),
    [({}, "yes"), ({"p_right": 0.5}, "no"), ({"p_right": 0.5, "trials": 2}, "undecided")],
)
def test_a_flat_curve_is_told_from_too_few_trials(columns, answer, table):
    assert study_curves(table([answers(8, **columns)])).finding.answer == answer
