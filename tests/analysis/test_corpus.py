import numpy as np
import pytest

from analysis.corpus import read_corpus
from oscine.audio import write_sound
from oscine.errors import OscineError


@pytest.fixture
def folder(tmp_path):
    for name in ["007/monday/a.wav", "NA/tuesday/b.WAV", "NA/tuesday/._b.WAV"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_sub_folders_give_individuals_and_groups(folder):
    corpus = read_corpus(folder)
    assert corpus.names == ["007/monday/a.wav", "NA/tuesday/b.WAV"]
    assert corpus.columns == {"individual": ["007", "NA"], "subfolder": ["monday", "tuesday"]}


@pytest.mark.parametrize("name", ["manifest.csv", "Manifest.CSV"])
def test_a_manifest_reads_alone_or_adds_columns_to_its_folder(folder, name):
    (folder / name).write_text("Path;Bird;Day\n007\\monday\\a.wav;007;31.01.2024\n")
    alone = read_corpus(folder / name)
    assert alone.paths == [folder / "007/monday/a.wav"]
    assert (alone.individuals, alone.column("DAY")) == (["007"], ["2024-01-31"])
    whole = read_corpus(folder)
    assert (whole.individuals, whole.columns["day"]) == (["007", "NA"], ["2024-01-31", ""])
    with pytest.raises(OscineError, match=r"b\.WAV has no day"):
        whole.column("day")


def test_a_day_has_one_spelling_though_some_files_have_none(folder):
    (folder / "t.csv").write_text("path,day\na.wav,2024-01-31\nb.wav,\nc.wav,31.01.2024\n")
    assert read_corpus(folder / "t.csv").columns["day"] == ["2024-01-31", "", "2024-01-31"]


def test_unclear_individuals_are_refused(folder):
    with pytest.raises(OscineError, match="does not say who"):
        _ = read_corpus(folder / "007" / "monday").individuals
    (folder / "calls.csv").write_text("path,individual\na.wav,Blue\nb.wav,blue\n")
    with pytest.raises(OscineError, match="only in letter case"):
        read_corpus(folder / "calls.csv")


@pytest.mark.parametrize("command", ["texture", "synthesize", "singers", "calls", "segment"])
def test_a_table_of_syllables_is_not_taken_for_whole_files(command, folder, run_oscine):
    rows = "".join(f"007/monday/a.wav;007;{onset},5;{onset},6\n" for onset in range(3))
    (table := folder / "marks.csv").write_text(f"File;Bird;Onset (s);Offset (s)\n{rows}")
    done = run_oscine("analysis", command, table, "--out", folder / "out")
    assert done.status == 1 and "lists stretches" in done.err and "--annotations" in done.err
    assert len(read_corpus(table, stretches=True)) == 3 and not (folder / "out").exists()


def test_one_stretch_of_each_recording_is_not_taken_for_the_whole(tmp_path):
    write_sound(tmp_path / "recording.wav", np.zeros(24_000), 8000)
    write_sound(tmp_path / "cut.wav", np.zeros(2000), 8000)
    table = tmp_path / "calls.csv"
    table.write_text("path;Onset (s);Offset (s)\ncut.wav;1,2;1,4\nlost.wav;0;1\nrecording.wav;;\n")
    assert len(read_corpus(table)) == 3
    table.write_text("path;Onset (s);Offset (s)\nrecording.wav;1,2;1,4\n")
    with pytest.raises(OscineError, match="lists stretches of recording"):
        read_corpus(table)


@pytest.mark.parametrize(
    ("header", "times"),
    [("onset_s,offset_s", "1.2,1.4"), ("Start,End", "1.2,1.4"), ("onset_ms,offset_ms", "20,220")],
)
def test_one_uncut_recording_is_found_behind_many_clips(tmp_path, header, times):
    write_sound(tmp_path / "recording.wav", np.zeros(24_000), 8000)
    names = [f"cut{number}.wav" for number in range(80)]
    for name in names:
        write_sound(tmp_path / name, np.zeros(2000), 8000, durable=False)
    table = tmp_path / "calls.csv"
    table.write_text(f"path,{header}\n" + "".join(f"{name},{times}\n" for name in names))
    assert len(read_corpus(table)) == 80
    table.write_text(f"{table.read_text()}recording.wav,{times}\n")
    with pytest.raises(OscineError, match="lists stretches of recording"):
        read_corpus(table)


def table_of_a_recording(folder, text):
    write_sound(folder / "recording.wav", np.zeros(24_000), 8000)
    (table := folder / "sounds.csv").write_text(f"{text}\n")
    return table


def test_times_of_day_are_no_stretch(tmp_path):
    table = table_of_a_recording(tmp_path, "path,start,end\nrecording.wav,08:00,08:01")
    assert read_corpus(table).columns["start"] == ["08:00"]


@pytest.mark.parametrize(
    "text",
    [
        "path,start_s\nrecording.wav,NA",
        "path,onset_ms,offset_ms\nrecording.wav,NA,NA",
        "path,start,end\nrecording.wav,.,.",
    ],
)
def test_missing_times_are_no_stretch(tmp_path, text):
    table = table_of_a_recording(tmp_path, text)
    assert len(read_corpus(table)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "path,start_time,end_time\nrecording.wav,1.2,1.4",
        "path,start_time,stop_time\nrecording.wav,1.2,1.4",
        "path,start,end\nother.wav,NA,NA\nrecording.wav,1.2,1.4",
        "path,start,end\nrecording.wav,5e-04,1.4",
        "path,start,end\nrecording.wav,-0.01,1.4",
    ],
)
def test_a_stretch_is_found_as_other_programs_write_it(tmp_path, text):
    table = table_of_a_recording(tmp_path, text)
    with pytest.raises(OscineError, match="lists stretches of recording"):
        read_corpus(table)
