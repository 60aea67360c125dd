import pytest

from oscine.errors import OscineError
from oscine.files import write_text
from oscine.results import result_folder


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
