import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from analysis.corpus import Corpus, read_corpus
from analysis.identity import (
    CallSettings,
    Identifier,
    StudySettings,
    analyse_calls,
    collect_calls,
    identify_calls,
    load_calls,
    study_calls,
)
from analysis.identity.synthetic import RATE, synthetic_calls, synthetic_corpus, write_calls
from oscine.audio import write_sound
from oscine.errors import OscineError

QUICK = StudySettings(paper=False)


@pytest.fixture(scope="module")
def study():
    return analyse_calls(synthetic_corpus(), QUICK)


def test_every_kind_of_corpus_gives_the_same_study(tmp_path):
    write_calls(tmp_path / "calls", synthetic_calls(3, 2, 2))
    files = read_corpus(tmp_path / "calls")
    clips = [clip.read().samples for clip in files]
    who = {"individual": files.individuals, "day": files.column("subfolder")}
    ends_s = np.cumsum([0, *map(len, clips)]) / RATE
    write_sound(tmp_path / "all.wav", np.concatenate(clips), RATE)
    stretches = {"path": "all.wav", "onset_s": ends_s[:-1], "offset_s": ends_s[1:], **who}
    pd.DataFrame(stretches).to_csv(tmp_path / "all.csv", index=False)
    expected = study_calls(collect_calls(clips, RATE, *who.values()), paper=False)
    for corpus in (
        tmp_path / "calls",
        files.to_dataframe(),
        tmp_path / "all.csv",
        Corpus.from_arrays(clips, RATE, **who),
    ):
        found = analyse_calls(corpus, QUICK.changed(recut=True))  # The stretches hold margins.
        np.testing.assert_allclose(found.calls.features, expected.calls.features, atol=1e-2)
        assert found.table().drop(columns="path").equals(expected.table().drop(columns="path"))
        labels = identify_calls(corpus, found.identifier).table()
        assert labels["predicted"].tolist() == files.individuals


def test_a_silent_array_is_left_out_and_the_groups_stay_with_their_calls(study):
    clips, names, days = zip(*synthetic_calls(3, 2, 2), strict=True)
    clips, names, days = [np.zeros(4000), *clips], ["bird02", *names], ["day9", *days]
    found = analyse_calls(Corpus.from_arrays(clips, RATE, individual=names, day=days), QUICK)
    assert found.scores == study.scores and found.failed[0].startswith("clip 0: The clip is silent")
    assert found.table()["group"].tolist()[1:] == days[1:]
    with pytest.raises(OscineError, match="clip 0: The clip is silent"):
        collect_calls(clips, RATE, names, days)


def test_bad_clips_are_named_when_too_few_calls_remain():
    clips, names, _ = zip(*synthetic_calls(2, 1, 2), strict=True)
    with pytest.raises(OscineError, match=r"(?s)two individuals or more.*clip 3: .* silent"):
        analyse_calls(Corpus.from_arrays([*clips[:3], np.zeros(4000)], RATE, individual=names))


def test_days_that_divide_no_one_are_still_named():
    found = analyse_calls(synthetic_corpus(days=1, calls=3), QUICK)
    assert found.summary()["grouped_by"] == "day"
    assert found.notes[0].startswith("No individual has more than one day")


def test_an_identifier_stores_only_the_settings_of_calls(tmp_path):
    settings = StudySettings(paper=False, group_by="none", low_hz=400)
    calls = load_calls(synthetic_corpus(), settings=settings)
    assert calls.groups is None
    Identifier.train(calls).save(tmp_path / "birds")
    found = CallSettings(low_hz=400, high_hz=calls.settings.high_hz, time_scale=1)
    assert Identifier.load(tmp_path / "birds").settings == found


def test_plots_go_on_the_callers_axes(study):
    left, right = Figure().subplots(1, 2)
    study.plot(axes=left)
    assert [int(text.get_text()) for text in left.texts] == [n for n in study.confusion.flat if n]
    identify_calls(synthetic_corpus(), study.identifier).plot(axes=right)
    assert [bar.get_height() for bar in right.patches] == [4, 4, 4]
