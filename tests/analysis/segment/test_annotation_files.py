import numpy as np
import pytest

from analysis.corpus import read_corpus
from analysis.segment import read_annotations
from analysis.segment.annotation_files import annotations_for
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


@pytest.mark.parametrize("name", ["a.csv", "a.not.mat", "a.TextGrid"])
def test_bad_files_are_refused_by_name(tmp_path, name):
    (tmp_path / name).write_text("onset_s,offset_s\n2,1\n")
    with pytest.raises(OscineError, match=name):
        read_annotations(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "first", "label"),
    [
        ("raven/MSD-0003_20180427_2minstart00.Table.1.selections.txt", (1.8976, 4.1106), "WOTH"),
        ("audacity/100_marron1_May_24_2016_62101389.audacity.txt", (0.35, 0.664), "call"),
        ("audacity/spinetail.txt", (0.1014, 0.3675), "SP"),
    ],
)
def test_real_tables(data_dir, name, first, label):
    found = read_annotations(data_dir / "formats" / name)
    assert tuple(found.intervals_s[0].round(4)) == first and found.labels[0] == label


def test_real_files_with_no_row_or_one(data_dir):
    empty = read_annotations(data_dir / "formats/raven/EmptyExample.Table.1.selections.txt")
    single = read_annotations(data_dir / "formats/notmat/or60yw70_300912_0725.437.cbin.not.mat")
    assert empty.intervals_s.shape == (0, 2) and single.intervals_s.shape == (1, 2)


def test_textgrids_agree_across_their_forms_and_need_a_tier(data_dir):
    folder = data_dir / "formats/textgrid"
    winds = [read_annotations(path) for path in sorted(folder.glob("the_north_wind*"))]
    assert len(winds) == 4 and all(wind.labels == winds[0].labels for wind in winds)
    with pytest.raises(OscineError, match="phone, word"):
        read_annotations(folder / "mary.TextGrid")
    assert read_annotations(folder / "mary.TextGrid", "word").labels[:2] == ["mary", "rolled"]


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
    assert "several recordings" in str(annotations_for(corpus, tmp_path)[0])
    table.write_text("\n".join(row.rpartition("\t")[0] for row in rows))
    with pytest.raises(OscineError, match="Begin File"):
        read_annotations(table)
