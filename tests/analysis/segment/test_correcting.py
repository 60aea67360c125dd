"""The files that a person corrects, and the report that shows which to look at."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
import soundfile

from analysis import Corpus
from analysis.segment import find_segments
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer
from tests.analysis.segment.species import SPECIES, record

PROGRAMS = ["raven", "audacity", "praat"]
QUICK = {"report": False}
MARKS = '''path,channel,onset_s,offset_s,label,Individual,Call Type,Low Freq (Hz),High Freq (Hz)
a.wav,1,0.0000625,0.2,"""a",red,tet,500,3000.5
a.wav,1,0.15,0.3,"é ""b"" {""c""",blue,=1+1,,
a.wav,0,0.15,0.3,,,"x, y",,
a.wav,1,0.3,0.7,-,007,,,
a.wav,1,1.9,2,"""d""",red,NA,100,200
day 2/a.wav,0,0.5,0.5,,,,,
'''


def saved_files(folder):
    files = [*folder.glob("*s.csv"), *folder.rglob("*.wav")]
    return {
        path.relative_to(folder): path.read_bytes() for path in files if path.stem != "recordings"
    }


@pytest.fixture
def recordings(tmp_path):
    """Namesakes, a name with a space and dots, one name in two formats, and a file of noise."""
    names = ["a.wav", "a.flac", "day 2/a.wav", "day 2/b.table.1.7.wav", "day 2/late/a.wav"]
    for seed, name in enumerate(names):
        song = Singer(seed, rate=22_050).sing(bouts=1, motifs_per_bout=1)
        write_sound(tmp_path / "in/bird" / name, song.samples, song.rate)
    write_sound(
        tmp_path / "in/bird/noise.wav", np.random.default_rng(0).normal(0, 0.01, 9000), 22_050
    )
    return tmp_path / "in"


@pytest.mark.parametrize("program", [*PROGRAMS, "..", "../syllables.csv"])
def test_detected_cuts_come_back_as_they_were(tmp_path, recordings, program):
    first = find_segments(recordings, QUICK).save(tmp_path / "first")
    marks = (first / "annotations" / program).resolve()
    if program in PROGRAMS:  # They need nothing else from their folder.
        marks = shutil.copytree(marks, tmp_path / "sent back")
    back = find_segments(recordings, QUICK, annotations=marks)
    assert not back.failed and len(back.recordings) == 6
    assert saved_files(back.save(tmp_path / "second")) == saved_files(first)


@pytest.fixture
def marked(tmp_path):
    for name in ("a.wav", "day 2/a.wav"):
        write_sound(
            tmp_path / "in" / name, np.random.default_rng(0).normal(0, 0.1, (32_000, 2)), 16_000
        )
    (tmp_path / "in/marks.csv").write_text(MARKS, encoding="utf-8")
    return find_segments(tmp_path / "in", QUICK, annotations=tmp_path / "in/marks.csv")


@pytest.mark.parametrize("program", PROGRAMS)
def test_labels_channels_overlaps_and_columns_come_back(tmp_path, marked, program):
    out = marked.save(tmp_path / "out")
    back = find_segments(tmp_path / "in", annotations=out / "annotations" / program)
    assert back.table()["label"].tolist() == ["", '"a', 'é "b" {"c"', "-", '"d"']
    assert back.table().sort_index(axis=1).equals(marked.table().sort_index(axis=1))
    assert len(back.recordings) == 3 and not back.failed


def test_the_files_are_laid_out_as_their_programs_write_them(tmp_path):
    write_sound(tmp_path / "a.wav", np.full(8000, 0.1), 8000)
    (tmp_path / "a.txt").write_text("6.25e-5\t0.5\tx\n\\\t100\t900\n0.5\t0.75\n")
    out = find_segments(tmp_path / "a.wav", QUICK, annotations=tmp_path / "a.txt").save(
        tmp_path / "o"
    )
    assert (out / "annotations/audacity/a.txt").read_text() == (
        "0.0000625\t0.5\tx\n\\\t100.0\t900.0\n0.5\t0.75\t(unlabelled)\n"
    )
    assert (out / "annotations/raven/a.Table.1.selections.txt").read_text().splitlines() == [
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
        "\tAnnotation",
        "1\tSpectrogram 1\t1\t0.0000625\t0.5\t100.0\t900.0\tx",
        "2\tSpectrogram 1\t1\t0.5\t0.75\t0.0\t4000.0\t(unlabelled)",
    ]
    tier = (out / "annotations/praat/a.TextGrid").read_text().split("item [")[2]
    assert re.findall(r"xmin = (.*)\n *xmax = (.*)\n *text = (.*)", tier) == [
        ("0.0", "0.0000625", '""'),  # Praat needs a tier with no holes in it.
        ("0.0000625", "0.5", '"x"'),
        ("0.5", "0.75", '"(unlabelled)"'),
        ("0.75", "1.0", '""'),
    ]


def test_a_boundary_moved_on_one_tier_keeps_its_columns(tmp_path, marked):
    grid = marked.save(tmp_path / "out") / "annotations/praat/a.TextGrid"
    grid.write_text(grid.read_text("utf-8").replace("= 1.9\n", "= 1.8\n", 2), "utf-16")
    last = find_segments(tmp_path / "in", annotations=tmp_path / "out").table().iloc[-1]
    assert list(last[["onset_s", "individual", "call_type", "channel"]]) == [1.8, "red", "NA", "1"]


def test_a_correction_is_used_and_is_never_overwritten(tmp_path, recordings, run_oscine):
    command = ("analysis", "segment", recordings, "--no-report", "--out", out := tmp_path / "out")
    assert run_oscine(*command).status == run_oscine(*command, "--overwrite").status == 0
    (track := out / "annotations/audacity/noise.txt").write_text("0,100000\t0,200000\tsoft\r\n")
    corrected = track.read_bytes()
    for more in ((), ("--annotations", out)):
        assert "1 corrected annotation" in run_oscine(*command, "--overwrite", *more).err
    assert track.read_bytes() == corrected
    back = find_segments(recordings, annotations=out).syllables
    assert len(back) == 21 and back.where(label="soft").names == ["bird/noise.wav@0.1"]
    with (out / "annotations/praat/noise.TextGrid").open("a") as grid:
        grid.write("\n")
    assert "not 2" in find_segments(recordings, annotations=out).failed[0]


def test_the_report_shows_the_doubtful_first_and_does_not_grow(tmp_path):
    clear = Singer(0, rate=16_000).sing(bouts=1, motifs_per_bout=1)
    time_s, rng = np.arange(clear.samples.size) / 16_000, np.random.default_rng(0)
    swelling = np.sin(2 * np.pi * 3000 * time_s) * 10 ** (np.sin(2 * np.pi * 3 * time_s) / 2 - 2.7)
    sounds = [clear.samples] * 400
    sounds[250] = swelling + rng.normal(0, 1e-3, time_s.size)
    segments = find_segments(Corpus.from_arrays(sounds, 16_000), {"clip_s": 9})
    page = "".join(part for section in segments.sections() for part in section.parts)
    assert re.findall(r"<figcaption>(clip \d+) has", page)[:2] == ["clip 250", "clip 0"]
    assert (page.count("<img"), page.count("<audio"), page.count("<tr>")) == (7, 6, 41)
    assert len(page) < 4e6


def test_the_report_slows_ultrasound_and_keeps_names_as_text(tmp_path):
    sound, notes_s = record(SPECIES["hunting bat"]._replace(notes=8, pitch_hz=(50e3, 50e3)))
    write_sound(tmp_path / "in/<i>$a^$.wav", sound, 256_000)
    segments = find_segments(tmp_path / "in")
    page = (segments.save(tmp_path / "out") / "report.html").read_text()
    assert "<i>" not in page and "slowed 10 times" in page
    played, rate = soundfile.read(
        io.BytesIO(base64.b64decode(re.search('wav;base64,(.*?)"', page)[1]))
    )
    assert np.abs(np.fft.rfft(played)).argmax() * rate / played.size == pytest.approx(
        5000, rel=0.05
    )
    (axes,) = segments.plot_recording("<i>$a^$.wav", start_s=0).axes
    bars_s = [line[:, 0] for each in axes.collections[:4:2] for line in each.get_segments()]
    np.testing.assert_allclose(sorted(map(list, bars_s)), notes_s, atol=0.002)
    assert axes.get_ylim()[1] > 50
    with pytest.raises(OscineError, match="no recording 'b'"):
        segments.plot_recording("b")
