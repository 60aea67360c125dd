"""The packed copy of long records gives what their rows hold, and never outlasts a change."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from rig import read_pecks, read_trials
from rig.records import store as module
from rig.records.blocks import PECKS_IN_SOUND
from rig.records.reading import trial_columns
from rig.records.store import TRIAL_COLUMNS, Batch, Records, RecordsFault, event_row, store

_BLANK = {name: "" if kind == "text" else 0 for name, kind in TRIAL_COLUMNS.items()}
_EXTRAS = [{"step": 1, "note": "007"}, {"step": 2.5}, {}, {"note": True, "class": "x"}]
TRIALS = [
    _BLANK
    | {"trial": n + 1, "time": 1.7e9 + n / 3, "stimulus": f"é'{n % 7}", "reward": n % 2 == 0}
    | {"correct": [True, 0, None, np.nan, -0.0][n % 5], "rt_s": np.float64(n / 9), "offset_s": 1}
    | {"pecks": json.dumps([[0.5, "left", "playing"]] * (n % 3))}
    | {"extra": json.dumps(_EXTRAS[n // 25 % 4] if n > 60 else {})}
    for n in range(200)
]


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    sizes = {"BLOCK_TRIALS": 32, "PACKED_FROM_TRIALS": 50, "SHORTEST_BLOCK": 10}
    for name, size in (sizes | {"_EARLIER_TRIALS_AT_ONCE": 64}).items():
        monkeypatch.setattr(module, name, size)


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "records.sqlite")) as records, records:
        return records.execute(statement).fetchall()


def one_by_one(folder, trials=TRIALS):
    for start in range(0, len(trials), 5):
        store(folder, Batch(trials=trials[start : start + 5]))


def packed_up_to(folder):
    return sql(folder, "SELECT max(last_seq) FROM blocks")[0][0]


def assert_is_what_was_stored(folder):
    trials, numbers = read_trials(folder), np.arange(200)
    assert trials["trial"].tolist() == (numbers + 1).tolist()
    for name in ("stimulus", "reward", "rt_s", "pecks"):
        assert trials[name].tolist() == [row[name] for row in TRIALS]
    np.testing.assert_array_equal(trials["correct"], [1, 0, np.nan, np.nan, 0] * 40)
    extras = [json.loads(row["extra"]) for row in TRIALS]
    np.testing.assert_array_equal(trials["step"], [each.get("step", np.nan) for each in extras])
    assert trials["note"].tolist() == [str(each.get("note", "")) for each in extras]
    assert set(trials["stimulus_class"]) == {"", "x"}
    assert (read_pecks(folder)["trial"] == np.repeat(numbers + 1, numbers % 3)).all()
    assert (trial_columns(folder, [PECKS_IN_SOUND])[PECKS_IN_SOUND] == numbers % 3).all()


def test_trials_stored_at_once_have_the_rows_of_those_stored_singly(tmp_path):
    store(tmp_path / "at once", Batch(trials=TRIALS))
    one_by_one(tmp_path / "singly")
    rows = [sql(tmp_path / name, "SELECT * FROM trials") for name in ("at once", "singly")]
    assert repr(rows[0]) == repr(rows[1])
    assert packed_up_to(tmp_path / "at once") == 200
    for name in ("at once", "singly"):
        assert_is_what_was_stored(tmp_path / name)


def test_a_box_packs_only_as_a_day_ends_and_a_little_at_a_time(tmp_path):
    one_by_one(tmp_path)
    assert not sql(tmp_path, "SELECT 1 FROM sqlite_master WHERE name = 'blocks'")
    for expected in (64, 128, 192, 192):
        store(tmp_path, Batch(events=[event_row(0, "day", "")]))
        assert packed_up_to(tmp_path) == expected
        assert_is_what_was_stored(tmp_path)


@pytest.mark.parametrize("change", ["UPDATE trials SET rt_s = 9", "DELETE FROM trials"])
def test_a_changed_row_is_refused_though_it_was_packed(tmp_path, change):
    store(tmp_path, Batch(trials=TRIALS))
    sql(tmp_path, f"{change} WHERE seq = 70")
    store(tmp_path, Batch(events=[event_row(0, "day", "")]))
    assert packed_up_to(tmp_path) == 64
    with pytest.raises(RecordsFault, match="row 70 of its trials"):
        read_trials(tmp_path)
    assert 70 not in (kept := read_trials(tmp_path, skip_damaged=True)["trial"])
    assert len(kept) == 199


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE blocks SET packed = CAST(substr(packed, 1, 900) AS BLOB)",
        "UPDATE blocks SET packed = 7",
        "DELETE FROM blocks",
    ],
)
def test_the_rows_stand_in_for_a_damaged_block(tmp_path, damage):
    store(tmp_path, Batch(trials=TRIALS))
    sql(tmp_path, f"{damage} WHERE last_seq = 96")
    assert_is_what_was_stored(tmp_path)


def test_a_backup_still_checks_every_row(tmp_path):
    store(tmp_path, Batch(trials=TRIALS))
    sql(tmp_path, "DROP TRIGGER blocks_after_update")  # As a disk's damage sets off none.
    sql(tmp_path, "UPDATE trials SET rt_s = 9 WHERE seq = 70")
    assert_is_what_was_stored(tmp_path)
    with closing(Records(tmp_path)) as records, pytest.raises(RecordsFault, match="row 70"):
        records.verify()
