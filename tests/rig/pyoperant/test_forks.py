"""Trial files of pyoperant's variants and forks, in the layouts that their code writes."""

import json

import numpy as np
import pytest
import soundfile

from analysis.behavior.birds import find_folders, read_bird
from rig import read_trials
from rig.pyoperant import export_pyoperant, import_pyoperant, read_pyoperant
from tests.rig.pyoperant.old_lab import trial, write_config, write_trials

INTERRUPT = """session,index,time,stimulus_name,condition_name,response,correct,rt,reward,max_wait
1,1,2021-01-05 09:00:00.100000,/s/a.wav,Rewarded,False,True,nan,True,6.0
1,2,2021-01-05 09:00:20.100000,/s/b.wav,Unrewarded,True,True,0:00:01.250000,False,6.0
1,3,2021-01-05 09:00:22.100000,/s/a.wav,Rewarded,True,False,0:00:02,False,6.0
1,4,2021-01-05 09:00:25.100000,/s/b.wav,Unrewarded,False,False,nan,False,6.0
1,5,2021-01-05 09:00:45.100000,/s/c.wav,Probe,False,True,nan,False,6.0
1,6,2021-01-05 09:30:45.100000,/s/d.wav,Playback,,False,,False,6.0
"""


def fork_trial(label, response, correct, **changes):
    cells = {"correct": correct, "reward": False, "subject": "B7", "block": "one"}
    return trial(label, response) | cells | changes


def test_sub_folders_are_read_and_named(old, new, tmp_path):
    write_trials(old, [trial()])
    write_trials(old / "trialdata", [trial()] * 2, "2020-03-03 09:00")
    write_trials(old / "2020" / "040320", [trial()] * 4, "2020-03-04 09:00")
    write_trials(old / "misplaced", [trial()] * 8, bird="B8")
    done = import_pyoperant(old, new)
    assert done["trials_added"] == 7
    for name in ("2020/040320, trialdata", "misplaced/B8_trialdata"):
        assert name in " ".join(done["notes"])
    write_trials(tmp_path / "other", [trial()], "2021-01-01 09:00")
    import_pyoperant(tmp_path / "other", new)
    export_pyoperant(new, old / "exported")
    assert len(read_bird(old)) == 7


def test_a_room_is_not_taken_for_a_bird(tmp_path):
    write_trials(tmp_path / "first" / "trialdata", [trial()])
    write_trials(tmp_path / "B8" / "040320", [trial()], bird="B8")
    assert [each.name for each in find_folders([tmp_path])] == ["B8", "first"]


def test_the_go_nogo_fork(old, new, tmp_path):
    written = write_trials(
        old / "trialdata",
        [
            fork_trial("sPlus", "sPlus", True, reward=True),
            fork_trial("sPlus", "none", ""),
            fork_trial("sPlus", "sMinus", False),
            fork_trial("sMinus", "none", True),
            fork_trial("sMinus", "sMinus", True),
            fork_trial("sMinus", "sPlus", False, punish=True),
            fork_trial("sMinus", "sPlus", False, punish=True, block="gentle"),
            fork_trial("probeMinus", "sPlus", ""),
            fork_trial("sPlus", "ERR", False),
        ],
    )
    assert "no rt_s" in " ".join(read_pyoperant(old).notes)
    blocks = {"gentle": {"reinforcement": {"punish": False}}}
    settings = {"response_delay": 0.25, "block_design": {"blocks": blocks}}
    write_config(old / "settings_files", "B7_settings_20200302090000.json", **settings)
    write_config(old, response_delay=9)
    import_pyoperant(old, new)
    trials = read_trials(new)
    assert " ".join(trials["response"]) == "go nogo nogo nogo nogo go go go none"
    np.testing.assert_equal(trials["correct"], [1, 0, 0, 1, 1, 0, 0, 0, np.nan])
    assert list(trials["outcome"]) == ["answered"] * 8 + ["interrupted"]
    assert (trials["kind"][7], trials["punish"][5], trials["punish"][6]) == ("probe", True, False)
    assert (trials["rt_s"][0], trials["answers_from"][0]) == (0.75, "onset")
    export_pyoperant(new, tmp_path / "back")
    assert (tmp_path / "back" / written.name).read_bytes() == written.read_bytes()


def test_any_task_that_scores_holding_back_is_go_nogo(old):
    hit, miss = trial("A", "center", correct=True), trial("A", "none")
    write_trials(old, [hit, miss, trial("B", "none", correct=True), trial("B", "center")])
    write_trials(old, [miss, trial("B", "center")], "2020-03-03 09:00")
    write_trials(old, [trial("L", "none")], "2020-03-04 09:00")
    trials = read_pyoperant(old).trials
    assert " ".join(trials["answer"]) == "go go nogo nogo go nogo left"
    assert " ".join(trials["response"]) == "go nogo nogo go nogo go none"
    np.testing.assert_equal(trials["correct"], [1, 0, 1, 0, 0, 0, np.nan])


def test_holding_back_beside_two_keys_stays_out_of_accuracy(old):
    held = trial("N", "none", correct=True)
    write_trials(old, [trial(), trial("R", "right"), held, trial("N", "left", correct=True)])
    history = read_pyoperant(old)
    assert list(history.trials["answer"]) == ["left", "right", "", ""]
    assert "class N" in history.notes[0]


def test_early_responses_count_from_a_second_after_the_onset(old, new, tmp_path):
    soundfile.write(old / "long.wav", np.zeros(24000), 8000)
    early = {"early_responses": "['left']", "early_correct": "[True]", "early_rt": "[1.5]"}
    written = write_trials(old, [trial(rt=2.4, stimulus=s) | early for s in ("long.wav", "x.wav")])
    import_pyoperant(old, new)
    np.testing.assert_allclose(read_trials(new)["rt_s"], [0.4, np.nan])
    export_pyoperant(new, tmp_path / "back")
    assert (tmp_path / "back" / written.name).read_bytes() == written.read_bytes()


def test_the_interrupt_task(old, new, tmp_path):
    path = old / "B7_trialdata_20210105090000.csv"
    path.write_text(INTERRUPT + "1,7,2021-01-05 09:31:00.100000,/s/a.wav,Rewarded,Fal")
    assert "torn" in " ".join(import_pyoperant(old, new)["notes"])
    trials = read_trials(new)
    assert list(trials["answer"]) == ["nogo", "go", "nogo", "go", "", ""]
    assert " ".join(trials["response"]) == "nogo go go nogo nogo none"
    assert list(trials["kind"][3:]) == ["normal", "probe", "playback"]
    np.testing.assert_equal(trials["correct"], [1, 1, 0, 0, np.nan, np.nan])
    np.testing.assert_equal(trials["rt_s"][:3], [np.nan, 1.25, 2])
    export_pyoperant(new, tmp_path / "back")
    again = read_pyoperant(tmp_path / "back").trials
    for name in ("answers_from", "rt_s", "answer", "response"):
        np.testing.assert_equal(again[name], trials[name])


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("config.json", '{"block_design": {"order": ["a"], "block_path": "b.json"}}', "b.json"),
        ("config.json", '{"stims": ', "not valid JSON"),
        ("config.json", json.dumps({"light_schedule": [["7am", "7pm"]]}), "'7am'"),
        ("config.json", json.dumps({"light_schedule": 7}), "light_schedule"),
        ("config.json", json.dumps({"classes": {"L": 3}}), "'classes.L'"),
        ("config.json", json.dumps({"light_schedule": "sun"}), "`latitude`"),
        ("config.json", '{"name": "\x81"}', "not text"),
        ("20200302090000.json", "{", "20200302090000.json"),
        ("B7_trialdata_1.csv", "perch_strt,perch_end\n1,2\n", "visits to perches"),
        ("B7_trialdata_1.csv", "time,stimulus_name,intertrial_interval\n", "playbacks"),
    ],
)
def test_no_other_file_blocks_good_trials(old, new, name, text, named):
    write_trials(old, [trial()])
    (old / name).write_text(text, "latin-1")
    assert len(read_bird(old)) == 1
    done = import_pyoperant(old, new, timezone="Europe/London")
    assert done["trials_added"] == 1
    assert named in " ".join(done["notes"])
