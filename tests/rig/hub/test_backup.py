"""The hub's copy: whole, with nothing doubled, whatever either side loses."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from benchmarks.box_setup import write_folder, write_tone
from oscine.errors import OscineError
from oscine.files import sha256_of
from rig import read_status, read_trials, simulate
from rig.hub import restore_folder
from rig.hub.backup.intake import stored_file
from rig.hub.box_side.outbox import ROWS_AT_ONCE, Outbox
from rig.hub.messages import Wanted
from rig.pyoperant import import_pyoperant
from rig.records.export import back_up
from rig.records.store import RECORDS_FILE, Batch, Records, read_state, store
from tests.rig.hub.conftest import BIRD, ONE_HOUR, ids, until
from tests.rig.pyoperant.old_lab import trial, write_trials


def put_back(backup, folder):
    for path in folder.glob(f"{RECORDS_FILE}*"):
        path.unlink()
    shutil.copy(backup, folder / RECORDS_FILE)


def test_the_copy_reads_like_the_original(lab, bird):
    lab.sync(bird)
    original, copy = read_trials(bird), read_trials(lab.copy())
    assert len(original["trial"]) > ROWS_AT_ONCE
    np.testing.assert_equal(copy, original)
    assert ids(lab.copy(), "events") == ids(bird, "events")
    assert not lab.alert("rewound")


def test_a_protocols_odd_columns_do_not_stop_the_backup(lab, bird):
    with closing(Records(bird)) as records:
        (row,) = records.rows_after("trials", limit=1)
    odd = [row | {"kind": "probe", "extra": text} for text in ('{"x": NaN}', '{"left_edge": 3}')]
    store(bird, Batch(trials=odd))
    lab.sync(bird)
    assert ids(lab.copy()) == ids(bird)
    assert lab.web.get("/api/bird", params={"bird": BIRD}).is_success


def test_a_restored_backup_that_reuses_trial_numbers_loses_and_doubles_nothing(lab, bird, tmp_path):
    backup, shared = back_up(bird, tmp_path / "old.sqlite"), len(ids(bird))
    simulate(bird)
    lab.sync(bird)
    first = ids(bird)
    put_back(backup, bird)
    write_folder(bird, **ONE_HOUR | {"simulated_bird": {"pace_s": 0.01}})
    simulate(bird, days=2)  # It passes the old end before the hub hears of it.
    lab.sync(bird)
    assert len(ids(bird)) > len(first)
    assert ids(lab.copy()) == first + ids(bird)[shared:]
    assert list(read_trials(lab.copy())["trial"]).count(shared + 1) == 2
    assert f"{len(first) - shared} trials" in lab.alert("rewound")["message"]
    hours = lab.web.get("/api/bird", params={"bird": BIRD}).json()["activity"]
    assert sum(sum(day["trials"]) for day in hours) == len(ids(lab.copy()))


def test_records_replaced_under_a_live_link_are_followed(lab, bird, tmp_path):
    backup = back_up(bird, tmp_path / "old.sqlite")
    simulate(bird)
    newer = ids(bird)
    with lab.link(bird):
        until(lambda: read_state(lab.copy()) == read_state(bird))
        put_back(backup, bird)
        until(lambda: lab.alert("rewound"))
    assert read_state(lab.copy()) == read_state(bird)
    assert ids(lab.copy()) == newer


def test_a_hub_that_lost_its_own_copy_gets_it_again(lab, bird, monkeypatch):
    monkeypatch.setattr("rig.hub.box_side.link.RECEIPT_S", 1.0)
    with lab.link(bird):
        until(lambda: lab.card().get("backup") == "complete")
        lab.stop()
        shutil.rmtree(lab.folder / "birds")
        shutil.rmtree(lab.folder / "files")
        lab.start()
        until(lambda: lab.card().get("backup") == "complete")
    assert ids(lab.copy()) == ids(bird)
    assert len(list(lab.folder.glob("files/*/*"))) == 4


def test_a_restored_folder_goes_on_exactly_as_the_original_would(
    lab, bird, tmp_path, run_oscine, monkeypatch
):
    monkeypatch.setattr("rig.hub.box_side.outbox.PIECE_BYTES", 1500)
    lab.sync(bird)
    new = tmp_path / "new"
    result = run_oscine("rig", "hub", "restore", "B1", "--out", new, "--folder", lab.folder)
    assert result.out.startswith(f"Restored B1 to {new}, with {len(ids(bird))} trials.\n")
    assert len(result.out.splitlines()) == 3 and "complete up to" in result.out
    for name in ("experiment.toml", "hub.toml", "left/500.wav", "right/2400.wav"):
        assert (new / name).read_bytes() == (bird / name).read_bytes()
    simulate(bird)
    simulate(new)
    assert ids(new) == ids(bird)
    lab.sync(new)
    assert ids(lab.copy()) == ids(bird) and not lab.alert("rewound")
    with pytest.raises(OscineError, match="already exists"):
        restore_folder(lab.folder, "B1", new)
    with pytest.raises(OscineError, match="no records of 'B2'"):
        restore_folder(lab.folder, "B2", tmp_path / "other")


def test_a_box_set_up_afresh_by_mistake_does_not_cost_the_study(lab, bird, tmp_path):
    simulate(bird)
    lab.sync(bird)
    trials = read_status(bird)["trials"]
    for path in bird.glob(f"{RECORDS_FILE}*"):
        path.unlink()
    simulate(bird, seed=2)
    lab.sync(bird)
    assert restore_folder(lab.folder, "B1", tmp_path / "latest")["rewinds"] == 1
    restore_folder(lab.folder, "B1", tmp_path / "before", before_rewind=1)
    assert read_status(tmp_path / "latest")["trials"] == read_status(bird)["trials"] < trials
    assert read_status(tmp_path / "before")["trials"] == trials


def test_files_outside_the_folder_are_kept_and_missing_ones_named(lab, tmp_path):
    songs = tmp_path / "songs"
    for name, hertz in {"a": 700, "b": 900, "c": 1100}.items():
        write_tone(songs / f"{name}.wav", hertz)
    (songs / "all.csv").write_text("path,class\na.wav,left\nb.wav,right\nc.wav,right\n")
    stimuli = {"training": {"table": str(songs / "all.csv")}}
    folder = lab.join(write_folder(tmp_path / "bird", stimuli=stimuli, **ONE_HOUR))
    (folder / "alerts.txt").write_text("a password")
    simulate(folder)
    (songs / "c.wav").unlink()
    lab.sync(folder, backup="1 files could not be read")
    result = restore_folder(lab.folder, "B1", tmp_path / "new")
    assert result["missing"] == [str(songs / "c.wav")]
    kept = tmp_path / "new" / "outside" / songs.relative_to("/")
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == {
        path.name: path.read_bytes() for path in songs.iterdir()
    }
    assert len(list(lab.folder.glob("files/*/*"))) == 3


def test_a_file_name_from_a_box_stays_inside_the_restored_folder(lab, bird, tmp_path, monkeypatch):
    refused = ["../up", "a/../../up", "/../../../up", "", "/", "a\0", "experiment.toml/a"]
    refused += ["experiment.toml", RECORDS_FILE, f"./{RECORDS_FILE}-wal"]
    files = dict.fromkeys([*refused, str(tmp_path / "far")], sha256_of(bird / "left/500.wav"))
    lab.sync(bird)
    monkeypatch.setattr(Outbox, "_files", lambda *_: files)
    store(bird, Batch())
    lab.sync(bird)
    new = tmp_path / "room" / "new"
    assert sorted(restore_folder(lab.folder, "B1", new)["missing"]) == sorted(refused)
    assert {path.name for path in tmp_path.iterdir()} == {"bird", "hub", "room"}
    assert list(new.parent.iterdir()) == [new] and ids(new) == ids(bird)


def test_imported_trials_are_shown_and_restored_before_their_experiment_has_run(lab, tmp_path):
    old = [trial("L", "left"), trial("R", "left"), trial("R", "right", type_="correction")]
    write_trials(tmp_path / "B7", [*old, trial("R", "none"), trial("R", "right", reward="error")])
    import_pyoperant(tmp_path / "B7", folder := tmp_path / "moved", timezone="America/Los_Angeles")
    lab.sync(lab.join(folder), name := "B7 (simulated)")
    page = lab.web.get("/api/bird", params={"bird": name}).json()
    assert [(each["hour"], each["trials"]) for each in page["learning"]] == [(9, 3)]
    assert page["learning"][0]["accuracy"] == pytest.approx(2 / 3)
    assert restore_folder(lab.folder, "B7", tmp_path / "new")["missing"] == ["experiment.toml"]
    np.testing.assert_equal(read_trials(tmp_path / "new"), read_trials(folder))
    assert import_pyoperant(tmp_path / "B7", tmp_path / "new")["trials_added"] == 0


def test_trials_imported_again_after_a_restored_backup_are_not_doubled(lab, tmp_path):
    folder, name = tmp_path / "moved", "B7 (simulated)"
    for month in (1, 2, 3):
        trials = [trial("L", "left"), trial("R", "none")]
        write_trials(tmp_path / str(month) / "B7", trials, f"2020-0{month}-02 09:00")

    def take_in(*months):
        for month in months:
            import_pyoperant(tmp_path / str(month) / "B7", folder, timezone="UTC")

    take_in(1)
    backup = back_up(folder, tmp_path / "old.sqlite")
    take_in(2)
    lab.sync(lab.join(folder), name)
    put_back(backup, folder)
    take_in(3, 2)  # February's trials get other numbers.
    lab.sync(folder, name)
    assert sorted(read_trials(lab.copy(name))["time"]) == sorted(read_trials(folder)["time"])
    assert not lab.alert("rewound", name)


def test_trials_imported_anew_in_another_time_zone_replace_their_earlier_selves(lab, tmp_path):
    folder, name = tmp_path / "moved", "B7 (simulated)"
    write_trials(tmp_path / "B7", [trial("L", "left"), trial("R", "left"), trial("R", "right")])
    for attempt, zone in enumerate(("UTC", "America/Los_Angeles", "UTC")):
        import_pyoperant(tmp_path / "B7", anew := tmp_path / "anew", timezone=zone)
        if attempt:
            put_back(back_up(anew, tmp_path / f"{attempt}.sqlite"), folder)
            shutil.rmtree(anew)
        else:
            lab.join(anew.rename(folder))
        lab.sync(folder, name)
        np.testing.assert_equal(read_trials(lab.copy(name)), read_trials(folder))
        assert set(read_trials(folder)["utc_offset_s"] == 0) == {zone == "UTC"}
        page = lab.web.get("/api/bird", params={"bird": name}).json()
        assert [(each["hour"], each["trials"]) for each in page["learning"]] == [(9, 3)]
        assert not lab.alert("rewound", name)


def test_a_box_gives_no_file_whose_content_the_hub_does_not_know(bird):
    with closing(Outbox(bird)) as outbox:
        piece, content = outbox.piece(Wanted(name="hub.toml", sha256="0" * 64))
    assert piece.total_bytes is None and content == b""


def test_a_stored_file_that_has_rotted_is_not_restored(lab, bird, tmp_path):
    lab.sync(bird)
    trials = read_trials(bird)
    stored_file(lab.folder, trials["stimulus_sha256"][0]).write_bytes(b"rot")
    assert restore_folder(lab.folder, "B1", tmp_path / "new")["missing"] == [trials["stimulus"][0]]


def test_a_copy_of_an_unknown_version_is_left_alone_and_the_box_still_watched(lab, bird):
    lab.sync(bird)
    lab.stop()
    with closing(sqlite3.connect(lab.copy() / RECORDS_FILE)) as copy, copy:
        copy.execute("UPDATE hub_notes SET value = '2' WHERE name = 'version'")
    before = ids(lab.copy())
    simulate(bird)
    with lab.start().link(bird):
        until(lambda: lab.card().get("trials") == len(ids(bird)))
    assert "Another version" in lab.alert("backup")["message"]
    assert ids(lab.copy()) == before
