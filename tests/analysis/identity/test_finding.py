import json
import re
from functools import partial

import numpy as np
import pytest
from scipy.signal.windows import tukey

from analysis import Corpus
from analysis.identity import StudySettings, analyse_calls, collect_calls
from analysis.identity.synthetic import RATE, synthetic_calls
from benchmarks.identity_controls import dealt, echo, evidence_of, hall, hiss, hum, microphone

QUICK = StudySettings(paper=False)
AUDIBLE = {"below_db": (10, 15)}


@pytest.fixture(scope="module")
def birds():
    clips, names, days = zip(*synthetic_calls(4, 4, 3), strict=True)
    return Corpus.from_arrays(clips, RATE, individual=names, day=days)


def test_zebra_finches_are_told_apart_by_voice(zebra_finches):
    assert evidence_of(zebra_finches).finding("calls").answer == "yes"


@pytest.mark.parametrize(
    "kind", [partial(hiss, **AUDIBLE), partial(hum, **AUDIBLE), microphone, echo]
)
def test_one_bird_under_four_names_is_no_finding_though_it_beats_chance(kind):
    voice = [call.samples for call in synthetic_calls(1, 1, 60)]
    clips, names, days = dealt(voice, RATE, kind, np.random.default_rng(2))
    study = analyse_calls(Corpus.from_arrays(clips, RATE, individual=names, day=days), QUICK)
    assert study.scores["other groups"].balanced_accuracy_low > 0.25
    assert study.finding.answer == "undecided"
    if kind is not echo:  # The disguise only blurs an echo.
        assert study.evidence.accuracies["in disguise"].low < 0.25


@pytest.mark.parametrize("seed", range(3))
def test_one_voice_in_four_reverberant_rooms_is_named_by_its_echo(seed):
    voice = [call.samples for call in synthetic_calls(1, 1, 48)]
    clips, names, days = dealt(voice, RATE, hall, np.random.default_rng(seed), days=4)
    evidence = evidence_of(collect_calls(clips, RATE, names, days))
    assert evidence.accuracies["echo alone"].value > 0.9
    assert evidence.finding("calls").answer == "undecided"


def test_steady_calls_that_are_cut_tightly_are_not_taken_for_their_noise_floor():
    rng, times_s = np.random.default_rng(0), np.arange(RATE // 5) / RATE
    bird, day, _ = np.indices((4, 3, 6)).reshape(3, -1)
    pitches_hz = rng.normal(500 + 70 * bird, 5)
    stacks = np.sin(2 * np.pi * np.multiply.outer(np.outer(pitches_hz, range(1, 12)), times_s))
    clips = stacks.mean(axis=1) * tukey(len(times_s), 0.2)
    clips += rng.normal(0, 1e-3, clips.shape)
    study = analyse_calls(Corpus.from_arrays(clips, RATE, individual=bird, day=day), QUICK)
    assert study.evidence.accuracies["noise floor alone"].value > 0.9
    assert study.finding.answer == "yes" and "no quiet moments" in study.finding.text


def test_birds_need_days_and_no_cage_of_their_own(birds):
    assert analyse_calls(birds, QUICK).finding.answer == "yes"
    ungrouped = analyse_calls(birds, StudySettings(paper=False, group_by="none")).finding
    caged = analyse_calls(birds.with_columns(cage=birds.individuals), QUICK).finding
    assert ungrouped.answer == caged.answer == "undecided"
    assert "several days" in ungrouped.text and "cannot exclude the cage" in caged.text


def test_the_report_opens_with_the_finding_and_the_cuts_name_each_bird(birds, tmp_path):
    study = analyse_calls(birds, QUICK)
    out = study.save(tmp_path / "out")
    page = (out / "report.html").read_text()
    assert page.index('class="finding yes"') < page.index("<h2") < page.index("<dt>Noise floor")
    cuts = (out / "cuts.html").read_text()
    assert re.findall(r"<h2[^>]*>(.*?)</h2>", cuts) == sorted(set(birds.individuals))
    summary = json.loads((out / "summary.json").read_text())
    ends = [summary[f"balanced_accuracy{end}"] for end in ("", "_low", "_high")]
    assert ends == pytest.approx(study.evidence.accuracies["as recorded"])
