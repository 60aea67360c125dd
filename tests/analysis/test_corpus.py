import os

import numpy as np
import pandas as pd
import pytest
import soundfile

from analysis.clip import Clip
from analysis.corpus import Corpus, read_corpus
from analysis.groups import choose_groups
from analysis.segment import segment_corpus
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer
from oscine.tables import write_rows, write_table
from tests.oscine.workbooks import write_workbook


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
    assert [clip.path for clip in alone] == [folder / "007/monday/a.wav"]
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


def spans(corpus):
    return [(clip.onset_s, clip.offset_s) for clip in corpus]


@pytest.fixture
def ramps(tmp_path):
    """Three seconds at 1 kHz. Each sample is its time over ten, and negative in channel 1."""
    ramp = np.arange(3000) / 10_000
    write_sound(tmp_path / "ramps.wav", np.column_stack([ramp, -ramp]), 1000, "FLOAT")
    return tmp_path / "ramps.wav"


def test_a_table_gives_each_row_its_stretch_and_channel(ramps):
    table = ramps.with_name("t.csv")
    table.write_text("File;Onset (s);Offset (s);Channel\nramps.wav;0,5;0,6;0\nramps.wav;2;3;\n")
    corpus = read_corpus(table, channel=1)
    assert corpus.names == ["ramps.wav@0.5", "ramps.wav@2"] and corpus.inputs == [table, ramps]
    assert corpus[0].read().samples == pytest.approx(np.arange(500, 600) / 10_000)
    assert corpus[1].read().samples == pytest.approx(-np.arange(2000, 3000) / 10_000)
    assert corpus[0].info() == (100, 1000, 2)
    assert read_corpus(corpus).clips == corpus.clips
    table.write_text("Selection,Channel,File\n1,1,ramps.wav\n")
    assert read_corpus(table)[0].channel == 0


def test_one_stretch_of_each_recording_is_not_taken_for_the_whole(tmp_path):
    write_sound(tmp_path / "recording.wav", np.zeros(24_000), 8000)
    write_sound(tmp_path / "cut.wav", np.zeros(2000), 8000)
    write_sound(tmp_path / "early.wav", np.zeros(2000), 8000)
    rows = "cut.wav;1,2;1,4\nearly.wav;0,02;0,22\nrecording.wav;1,2;1,4\n"
    (table := tmp_path / "calls.csv").write_text(f"path;Onset (s);Offset (s)\n{rows}")
    assert spans(read_corpus(table)) == [(0, None)] * 2 + [(1.2, 1.4)]


def test_a_sound_with_margins_is_read_with_or_without_them(tmp_path):
    write_sound(tmp_path / "call.wav", np.zeros(2000), 8000)
    write_sound(tmp_path / "long.wav", np.zeros(24_000), 8000)
    (table := tmp_path / "t.csv").write_text("path,start,end\ncall.wav,0.1,0.2\nlong.wav,0.1,0.2")
    corpus = read_corpus(table)
    assert spans(corpus) == [(0.1, 0.2)] * 2
    assert spans(corpus.with_margins()) == [(0, None), (0.1, 0.2)]
    assert corpus.with_margins().names == ["call.wav", "long.wav@0.1"]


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
        "path,Begin Time (s),End Time (s)\nrecording.wav,1.2,1.4",
        "path,start,end\nrecording.wav,12e-01,1.4",
        "path,onset_ms,offset_ms\nrecording.wav,1200,1400",
        "path,onset_sample,offset_sample,onset_s,offset_s\nrecording.wav,9600,11200,1.2,1.4",
    ],
)
def test_a_stretch_is_found_as_other_programs_write_it(tmp_path, text):
    assert spans(read_corpus(table_of_a_recording(tmp_path, text)))[-1] == (1.2, 1.4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,end\nrecording.wav,-0.01,1.4", "no stretch from -0.01"),
        ("onset_s,offset_s\nrecording.wav,1200,1400", "line 2.*lasts 3.000 s"),
        ("onset_s,offset_s\nrecording.wav,0.4,3.2", "no stretch"),
        ("onset_s,offset_s\nrecording.wav,0,3\nrecording.wav,3,6", "no stretch from 3"),
        ("start,end\nrecording.wav,1,2", "may not be in seconds"),
        ("onset_sample,offset_sample\nrecording.wav,1,2", "may not be in seconds"),
        ("start,end\nother.wav,NA,NA\nrecording.wav,1.2,1.4", "line 2.*no onset"),
        ("onset_s\nrecording.wav,1.2", "no offset"),
        ("start\nrecording.wav,08:00\nrecording.wav,08:01", "several onsets"),
        ("channel\nrecording.wav,left", "no channel"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(OscineError, match=cause):
        read_corpus(table_of_a_recording(tmp_path, f"path,{text}"))


def test_a_dataframe_reads_as_its_table_would(ramps):
    days = pd.to_datetime(["2024-01-31", None])
    columns = {"File": [ramps] * 2, "Bird": [7, 8], "Day": days, "channel": [1, np.nan]}
    corpus = read_corpus(pd.DataFrame(columns | {"start": [0.5, 1], "end": [1, 2]}, index=[5, 3]))
    assert corpus.clips == [Clip(ramps, 0.5, 1, 1), Clip(ramps, 1, 2)]
    assert (corpus.individuals, corpus.columns["day"]) == (["7", "8"], ["2024-01-31", ""])
    assert corpus.inputs == [ramps]
    assert read_corpus(corpus.to_dataframe()).clips == corpus.clips


def test_a_list_joins_its_inputs(folder, ramps):
    corpus = read_corpus([folder / "007", str(ramps), Clip(ramps, 1, 2)])
    assert corpus.names == [str(folder / "007/monday/a.wav"), str(ramps), f"{ramps}@1"]
    assert corpus.columns == {"individual": ["monday", "", ""]}
    with pytest.raises(OscineError, match="from_arrays"):
        read_corpus([np.zeros(100)])


def test_subsets_keep_rows_and_columns_together():
    arrays = [np.full(length, 2**14, np.int16) for length in (1, 2, 3)]
    corpus = Corpus.from_arrays(arrays, 1000, individual=["<b>", "x", "x"])
    for part in (
        corpus[1:],
        corpus[[1, 2]],
        corpus[np.arange(3) > 0],
        corpus.where(individual="x"),
    ):
        assert [clip.read().samples.sum() for clip in part] == [1, 1.5]
        assert (part.individuals, part.names) == (["x", "x"], ["clip 1", "clip 2"])
    assert "<b>" not in corpus._repr_html_() and len(corpus[[]]) == 0
    with pytest.raises(OscineError, match="one day for each of the 3"):
        corpus.with_columns(day=[1, 2])
    with pytest.raises(OscineError, match="one channel"):
        Corpus.from_arrays([np.zeros((9, 2))], 1000)


def test_clips_are_picked_by_the_values_that_they_were_given():
    days, cages = pd.to_datetime(["2024-01-01", "2024-01-02"]), [1.0, np.nan]
    corpus = Corpus.from_arrays(np.zeros((2, 9)), 1000, day=days, cage=cages)
    assert corpus.where(day=days[0]).names == corpus.where(cage=cages[0]).names == ["clip 0"]


def test_stretches_keep_their_recording_and_its_columns(ramps):
    on_disk = read_corpus(Clip(ramps, 1, 3))
    for corpus in (on_disk, Corpus.from_arrays([on_disk[0].read().samples], 1000)):
        corpus = corpus.with_columns(individual="a", recording="tape")
        cut = corpus.stretches([[[0.0004, 0.1006], [1.0006, 1.1008]]], label=[["p", "q"]])
        assert cut[0].read().samples == pytest.approx(np.arange(1000, 1100) / 10_000)
        assert cut[1].read().samples == pytest.approx(np.arange(2001, 2101) / 10_000)
        assert cut.columns["recording"] == corpus.file_names * 2
        assert (cut.column("source_recording"), cut.column("label")) == (["tape"] * 2, ["p", "q"])
        assert len(corpus.stretches([[]])) == len(corpus.stretches([[]]).to_dataframe()) == 0
        with pytest.raises(OscineError, match="no stretch"):
            corpus.stretches([[[1, 2.5]]])


def test_cut_sounds_keep_their_groups_however_they_are_named(tmp_path):
    song = Singer(0).sing(1, 1)
    write_sound(tmp_path / "a.wav", np.column_stack([song.samples] * 2), song.rate)
    (tmp_path / "t.csv").write_text("path,individual,day,channel\na.wav,007,mon,1")
    segment_corpus(tmp_path / "t.csv", cut := tmp_path / "cut")
    files = sorted(cut.glob("syllables/007/*.wav"))
    write_table(tmp_path / "own.csv", {"path": files})
    frame = read_corpus(cut).to_dataframe()
    for source in (cut, cut / "syllables", files[0].parent, files, tmp_path / "own.csv", frame):
        corpus = read_corpus(source)
        assert corpus.clips == list(map(Clip, files))
        found = zip(*map(corpus.column, ["individual", "day", "recording"]), strict=True)
        assert set(found) == {("007", "mon", "a.wav")}
    assert len(read_corpus(cut, kind="bouts")) == 1


@pytest.fixture
def two_birds(tmp_path):
    for name in ("A/1.wav", "A/2.wav", "B/1.wav", "B/2.wav"):
        write_sound(tmp_path / name, np.zeros(80), 8000, durable=False)
    return tmp_path


_DAYS = [["A/1.wav", "x"], ["A/2.wav", "y"], ["B/1.wav", "x"], ["B/2.wav", "y"]]


@pytest.mark.parametrize(
    "name", ["manifest.xlsx", "Manifest.TSV", "manifest (1).csv", "manifest.csv.txt", "notes.csv"]
)
def test_a_folders_table_of_days_is_used_whatever_it_is_called(two_birds, name):
    (two_birds / "readme.txt").write_text("Recorded on one day.\n")
    (two_birds / "others.csv").write_text("file,day\nelsewhere.wav,z\n")
    if name.endswith(".xlsx"):
        write_workbook(two_birds / name, Sheet1=[["File", "Day"], *_DAYS])
    else:
        write_rows(two_birds / name, ["File", "Day"], _DAYS)
    corpus = read_corpus(two_birds)
    assert corpus.columns == {"individual": list("AABB"), "day": list("xyxy")}
    assert two_birds / name in corpus.inputs


def test_each_birds_folder_may_have_its_own_manifest(two_birds):
    for bird, day in [("A", "2024-03-13"), ("B", "13/03/2024")]:
        (two_birds / bird / "manifest.csv").write_text(f"path,day\n1.wav,{day}\n2.wav,{day}\n")
    assert read_corpus(two_birds).column("day") == ["2024-03-13"] * 4


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[f"C:\\calls\\{path}", day] for path, day in _DAYS], "4 of its sounds have no row"),
        ([["1.wav", "x"], ["2.wav", "y"]], "'1.wav' is no sound.*as 'A/1.wav'"),
        ([*_DAYS[:2], ["b_1.wav", "x"]], "line 4.*2 of its sounds have no row"),
        ([*_DAYS, ["A/1.wav", "y"]], "A/1.wav the day 'x' and also 'y'"),
        ([], "lists no files"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(two_birds, rows, cause):
    write_rows(two_birds / "manifest.csv", ["path", "day"], rows)
    with pytest.raises(OscineError, match=cause):
        read_corpus(two_birds)


def test_a_manifest_may_outlast_a_file(two_birds):
    write_rows(two_birds / "manifest.csv", ["path", "day"], [*_DAYS, ["B/gone.wav", "z"]])
    assert read_corpus(two_birds).column("day") == list("xyxy")


@pytest.mark.parametrize(
    "days",
    [
        ["2024-03-13", "13/03/2024", "2024-03-14", "unknown"],
        ["2024-03-13 08:00", "13/03/2024 09:00", "2024-03-14 08:00", "15 Mar 2024"],
        ["Day 1", "day_01", "Day 10", "day 100"],
        ["1", "01", "10", "1.5"],
    ],
)
def test_one_day_is_one_group_however_it_is_spelt(days):
    corpus = Corpus.from_arrays(np.zeros((4, 80)), 8000, individual="A", day=days)
    first, second, *others = choose_groups(corpus).values
    assert first == second and len({first, *others}) == 3


def test_a_latin_1_name_is_read_written_and_found_again(tmp_path):
    write_sound(tmp_path / "in" / os.fsdecode(b"M\xfcller/\xe9t\xe9.wav"), np.full(80, 0.5), 8000)
    corpus = read_corpus(tmp_path / "in")
    assert (corpus.names, corpus.individuals) == (["Müller/été.wav"], ["Müller"])
    write_rows(tmp_path / "table.csv", ["path"], [[corpus[0].path]])
    assert read_corpus(tmp_path / "table.csv")[0].read().samples[0] == 0.5


def test_reading_a_stretch_opens_its_file_once(tmp_path, monkeypatch):
    write_sound(path := tmp_path / "song.wav", np.arange(1000) / 1024, 1000)
    opened, open_file = [], soundfile.SoundFile
    monkeypatch.setattr(soundfile, "SoundFile", lambda name: opened.append(name) or open_file(name))
    assert (Clip(path, 0.25, 0.5).read(longest_s=0.3).samples == np.arange(250, 500) / 1024).all()
    assert len(opened) == 1


def test_a_clip_over_a_jobs_limit_is_refused_unread(tmp_path, monkeypatch):
    write_sound(tmp_path / "long.wav", np.zeros(8000), 1000)
    monkeypatch.setattr("oscine.audio._blocks", None)
    with pytest.raises(OscineError, match=r"long.wav lasts 8.0 s.*at most 5 s"):
        read_corpus(tmp_path)[0].read(longest_s=5)


def test_a_flat_folder_names_its_table_of_individuals(tmp_path):
    write_sound(tmp_path / "a.wav", np.zeros(100), 8000)
    (tmp_path / "calls.csv").write_text("file,bird\na.wav,B1\n")
    with pytest.raises(OscineError, match=r"Give .*calls\.csv in place of the folder"):
        _ = read_corpus(tmp_path).individuals
