import numpy as np
import pytest

from analysis.corpus import read_corpus
from analysis.segment import read_annotations
from analysis.segment.annotations import annotations_for
from oscine.audio import write_sound
from oscine.errors import OscineError

FORMS = {
    "a.csv": "onset_s,offset_s,label\n1.5,1.75,b\n0.25,0.5,a\n",
    "excel.CSV": "\ufeffBird 7\r\n\r\nStart;End;Label\r\n0,25;0,5;a\r\n1,5;1,75;b\r\n",
    "audacity.txt": "0.25\t0.5\ta\n\\\t500\t900\n0.5\t1.5\tSIL\n1.0\t1.0\tpoint\n1.5\t1.75\tb\n",
    "raven.txt": (
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tFile Offset (s)\tAnnotation\n"
        "1\tWaveform 1\t60.25\t60.5\t0.25\ta\n1\tSpectrogram 1\t60.25\t60.5\t0.25\ta\n"
        "2\tWaveform 1\t61.5\t61.75\t1.5\tb\n2\tSpectrogram 1\t61.5\t61.75\t1.5\tb\n"
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_syllables(tmp_path, name):
    (tmp_path / name).write_text(FORMS[name], encoding="utf-8")
    found = read_annotations(tmp_path / name)
    np.testing.assert_allclose(found.intervals_s, [[0.25, 0.5], [1.5, 1.75]])
    assert found.labels == ["a", "b"]


SHORT_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

0 2 <exists> 2  ! 2 tiers, of which "1" has points
"TextTier" "clicks" 0 2 1
0.1 "7"
"IntervalTier" "song" 0 2 3
0 2.5e-1 " "
0.25 0.5 "é ""1"" ! 2"
1.5 1.75 "007"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrid_may_hold_points_comments_and_quotes_but_not_be_cut_off(tmp_path, encoding):
    (path := tmp_path / "a.TextGrid").write_text(SHORT_TEXTGRID, encoding, newline="\r\n")
    found = read_annotations(path)
    assert found.intervals_s.tolist() == [[0.25, 0.5], [1.5, 1.75]]
    assert found.labels == ['é "1" ! 2', "007"]
    path.write_text(SHORT_TEXTGRID[:-8], encoding)
    with pytest.raises(OscineError, match="cut off"):
        read_annotations(path)


@pytest.mark.parametrize("name", ["a.csv", "a.not.mat", "a.TextGrid"])
def test_bad_files_are_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("onset_s,offset_s\n2,1\n")
    with pytest.raises(OscineError, match=name):
        read_annotations(tmp_path / name)


NORTH_WIND = (None, 15, (0.0683, 0.0887, "ð"), (1.1414, 1.2833, "n"))
MARY = ("word", 4, (0.3154, 0.6755, "mary"), (1.0637, 1.5183, "barrel"))
# By the start of a file's name: its tier, its number of syllables, and the first and the last.
REAL_FILES = {
    "EmptyExample": (None, 0),
    "MSD-0003": (None, 10, (1.8976, 4.1106, "WOTH"), (15.8747, 16.07, "")),
    "100_marron1": (None, 47, (0.35, 0.664, "call"), (37.712, 37.779, "A")),
    "spinetail": (None, 18, (0.1014, 0.3675, "SP"), (19.073, 19.4659, "SP")),
    "the_north_wind": NORTH_WIND,
    "mary": MARY,
    "1179": (None, 70, (2.0744, 2.4519, "ca"), (291.4387, 291.7157, "co")),
    "or60yw70": (None, 1, (0.3442, 0.4523, "-"), (0.3442, 0.4523, "-")),
    "G402": (None, 10, (0.166, 0.2252, "i"), (1.4461, 1.6025, "d")),
}


def test_every_real_annotation_file_is_read_as_its_program_wrote_it(data_dir):
    folders = [data_dir / "formats" / name for name in ("raven", "audacity", "textgrid", "notmat")]
    paths = [path for folder in folders for path in folder.iterdir() if path.suffix != ".wav"]
    assert len(paths) >= 13
    for path in paths:
        (key,) = (key for key in REAL_FILES if path.name.startswith(key))
        tier, count, *ends = REAL_FILES[key]
        found = read_annotations(path, tier)
        rows = list(zip(*found.intervals_s.round(4).T, found.labels, strict=True))
        assert (len(rows), rows[:1] + rows[-1:]) == (count, ends), path.name


@pytest.mark.parametrize("name", ["mary.TextGrid", "mary_longfile.TextGrid"])
def test_a_textgrid_of_several_tiers_is_refused_until_one_is_chosen(data_dir, name):
    with pytest.raises(OscineError, match=r"`tier`\. It has: phone, word"):
        read_annotations(data_dir / "formats/textgrid" / name)


def test_a_real_recording_is_cut_by_the_annotation_beside_it(data_dir, tmp_path, run_oscine):
    folder = data_dir / "formats/notmat"
    command = ("analysis", "segment", folder, "--annotations", folder, "--json")
    assert (
        run_oscine(*command, "--out", tmp_path / "out").json["syllables"] == REAL_FILES["G402"][1]
    )


def test_a_raven_table_of_two_recordings_is_never_put_on_the_first(tmp_path):
    for name in ("a.wav", "b.wav"):
        write_sound(tmp_path / "bird" / name, np.full(8000, 0.1), 8000)
    corpus, table = read_corpus(tmp_path), tmp_path / "a.Table.1.selections.txt"
    rows = [
        "Begin Time (s)\tEnd Time (s)\tFile Offset (s)\tBegin File",
        "0.25\t0.5\t0.25\ta.wav",
        "1.625\t1.75\t0.625\tb.wav",
    ]
    table.write_text("\n".join(rows))
    first, second = annotations_for(corpus, table)
    assert first.intervals_s.tolist() == [[0.25, 0.5]]
    assert second.intervals_s.tolist() == [[0.625, 0.75]]
    in_folder = [each.intervals_s.tolist() for each in annotations_for(corpus, tmp_path)]
    assert in_folder == [[[0.25, 0.5]], [[0.625, 0.75]]]
    table.write_text(
        "\n".join(
            ["View\t" + rows[0].replace("File Offset", "Other"), *(f"1\t{row}" for row in rows[1:])]
        )
    )
    with pytest.raises(OscineError, match="File Offset"):
        read_annotations(table)
    table.write_text("\n".join(row.rpartition("\t")[0] for row in rows))
    with pytest.raises(OscineError, match="Begin File"):
        read_annotations(table)
