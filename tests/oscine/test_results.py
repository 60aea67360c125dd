import os
import signal
from pathlib import Path

import pytest

from oscine.errors import OscineError
from oscine.files import json_text, provenance, write_text
from oscine.parallel import parallel_map, use_workers
from oscine.results import result_folder

RECORD = json_text(provenance({}))


def test_what_a_killed_run_left_is_cleared_and_blocks_nothing(tmp_path):
    write_text(tmp_path / ".partial-abc" / "new" / "job.json", "half")
    with result_folder(tmp_path, ["job.json"], [], overwrite=False) as fresh:
        write_text(fresh / "job.json", "whole")
    assert [path.name for path in tmp_path.iterdir()] == ["job.json"]


def test_of_two_runs_into_one_folder_the_earlier_is_dropped_whole(tmp_path):
    entries = ["table.csv", "job.json"]
    with (
        pytest.raises(OscineError, match="Another run"),
        result_folder(tmp_path, entries, [], overwrite=False) as first,
    ):
        write_text(first / "table.csv", "first")
        with result_folder(tmp_path, entries, [], overwrite=False) as second:
            write_text(second / "table.csv", "second")
            write_text(second / "job.json", "second")
        write_text(first / "job.json", "first")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["second", "second"]


def fail():
    raise OSError("The share has gone.")


@pytest.mark.parametrize("move", range(4))
@pytest.mark.parametrize(
    ("mishap", "kept"), [(fail, "old"), (lambda: signal.raise_signal(signal.SIGINT), "new")]
)
def test_two_runs_results_are_never_mixed(tmp_path, monkeypatch, ctrl_c_works, move, mishap, kept):
    entries, rename, moves = ["table.csv", "job.json"], Path.rename, iter(range(9))

    def unlucky_rename(source, target):
        if next(moves) == move:
            mishap()
        return rename(source, target)

    for entry in entries:
        write_text(tmp_path / entry, RECORD + "old")
    monkeypatch.setattr(Path, "rename", unlucky_rename)
    with (
        pytest.raises((OSError, KeyboardInterrupt)),
        result_folder(tmp_path, entries, [], overwrite=True) as fresh,
    ):
        for entry in entries:
            write_text(fresh / entry, RECORD + "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == [RECORD + kept] * 2


def test_a_file_is_not_taken_for_the_folder(tmp_path):
    write_text(tmp_path / "notes", "mine")
    with (
        pytest.raises(OscineError, match="is a file"),
        result_folder(tmp_path / "notes", ["job.json"], [], overwrite=True),
    ):
        pass


def test_a_users_files_with_the_names_of_results_are_kept(tmp_path, capsys):
    mine = {"birds.csv": "a", "birds.csv.kept-1": "b", "probes.csv": "c", "job.json": "{}"}
    for name, text in mine.items():
        write_text(tmp_path / name, text)
    for _ in range(2):
        with result_folder(tmp_path, ["birds.csv", "probes.csv", "job.json"], [], True) as fresh:
            write_text(fresh / "birds.csv", "new")
            write_text(fresh / "job.json", RECORD)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "birds.csv": "new",
        "job.json": RECORD,
        "job.json.kept-1": "{}",
        "birds.csv.kept-2": "a",
        "birds.csv.kept-1": "b",
        "probes.csv.kept-1": "c",
    }
    assert capsys.readouterr().err.count("is kept as") == 3


def test_a_run_whose_folder_is_taken_says_so(tmp_path):
    with (
        pytest.raises(OscineError, match="Another run"),
        result_folder(tmp_path, ["job.json"], [], False, job="same") as first,
    ):
        with result_folder(tmp_path, ["job.json"], [], False, job="same") as second:
            write_text(second / "job.json", RECORD)
        (first / "sound.wav").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["job.json"]


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_job_outlasts_a_killed_worker_without_its_unfinished_files(tmp_path):
    with (
        pytest.raises(OscineError, match="Finished work is kept"),
        result_folder(tmp_path, ["sounds", "job.json"], [], False, job="same") as fresh,
        use_workers(jobs=2),
    ):
        write_text(fresh / "sounds" / "cut.wav", "whole")
        write_text(fresh / "sounds" / ".partial-0a1b.wav", "half")
        parallel_map(die, range(2), seconds_each=60, cached=False)
    with result_folder(tmp_path, ["sounds", "job.json"], [], False, job="same") as fresh:
        write_text(fresh / "job.json", RECORD)
    assert {path.name for path in tmp_path.rglob("*")} == {"sounds", "cut.wav", "job.json"}


def test_ctrl_c_during_the_swap_hides_no_copy_of_old_results(tmp_path, monkeypatch, ctrl_c_works):
    def interrupted_rename(source, target):
        signal.raise_signal(signal.SIGINT)
        source.replace(target)

    write_text(tmp_path / "job.json", RECORD + "old")
    monkeypatch.setattr(Path, "rename", interrupted_rename)
    with (
        pytest.raises(KeyboardInterrupt),
        result_folder(tmp_path, ["job.json"], [], True, job="same") as fresh,
    ):
        write_text(fresh / "job.json", RECORD + "new")
    assert [path.name for path in tmp_path.iterdir()] == ["job.json"]
