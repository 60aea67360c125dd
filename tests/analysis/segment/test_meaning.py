"""Annotations mean what they say: the file, the channel, the label and the user's own columns."""

import numpy as np
import pytest
from scipy.io import savemat

from analysis import read_corpus
from analysis.identity import load_calls
from analysis.identity.synthetic import RATE as CALL_RATE
from analysis.identity.synthetic import synthetic_calls
from analysis.segment import find_segments, read_annotations
from oscine.audio import write_sound
from oscine.errors import OscineError

RATE = 8000
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def raven(own: str, *rows: str) -> str:
    """Each row is a channel, two times, and the own cells, with | between them."""
    lines = [f"{RAVEN}\t{own}"]
    for number, row in enumerate(rows, 1):
        channel, onset, offset, *cells = row.split("|")
        place = [str(number), "Spectrogram 1", channel, onset, offset, "500", "3000"]
        lines.append("\t".join([*place, *cells]))
    return "\n".join(lines) + "\n"


@pytest.fixture
def cut(tmp_path):
    """Segments stereo recordings, which hold 0.25 on the left and 0.5 on the right."""

    def by(files, recordings=("a.wav",), **settings):
        for name in recordings:
            write_sound(tmp_path / "in" / name, np.tile([0.25, 0.5], (2 * RATE, 1)), RATE)
        for name, text in files.items():
            (tmp_path / "in" / name).write_text(text, encoding="utf-8")
        return find_segments(
            tmp_path / "in", {"report": False, **settings}, annotations=tmp_path / "in"
        )

    return by


def rows(segments, *names):
    return segments.table()[list(names)].to_numpy().tolist()


def test_a_warbler_table_gives_each_file_its_own_rows(cut, tmp_path):
    table = (
        '"","sound.files","channel","selec","start","end","bottom.freq","top.freq"\n'
        '"1","a.WAV",1,1,0.1,0.2,0.5,3.25\n"2","b.wav",2,1,0.3,0.4,NA,NA\n"3","c.wav",1,1,1,9,1,2\n'
    )
    segments = cut({"a.csv": table}, ["a.wav", "b.flac"])
    assert rows(segments, "recording", "channel", "onset_s", "high_freq_hz") == [
        ["a.wav", "0", 0.1, "3250"],
        ["b.flac", "1", 0.3, ""],
    ]
    (tmp_path / "in/a.csv").rename(tmp_path / "in/selections.csv")
    assert cut({}, []).table().equals(segments.table())


def test_a_table_named_after_one_recording_with_rows_of_another_is_refused(cut):
    with pytest.raises(OscineError, match=r"its rows are of b\.wav"):
        cut({"a.csv": "sound.files,selec,start,end\nb.wav,1,0.1,0.2\n"})


def test_each_selection_is_cut_from_its_own_channel(cut, tmp_path):
    segments = cut({"a.Table.1.selections.txt": raven("Annotation", "2|0.1|0.2|r", "1|0.1|0.3|l")})
    saved = read_corpus(segments.save(tmp_path / "out"))
    for syllables in (segments.syllables, saved):
        levels = [float(clip.read().samples.mean()) for clip in syllables]
        assert dict(zip(syllables.column("label"), levels, strict=True)) == {"l": 0.25, "r": 0.5}
    assert rows(cut({}, channel=1), "label") == [["r"]]


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [("3|0.1|0.2|a", {}, "has 2 channel"), ("1|0.1|0.2|a", {"channel": 1}, "Leave out `channel`")],
)
def test_a_channel_that_cannot_be_meant_is_refused(cut, row, settings, message):
    with pytest.raises(OscineError, match=message):
        cut({"a.Table.1.selections.txt": raven("Annotation", row)}, **settings)


def test_own_columns_reach_the_tables_and_callers_replace_the_folders_name(cut, tmp_path):
    marks = ["1|0.1|0.2|red|tet|7", "1|0.3|0.4|blue|stack|7", "1|1|1.1|red|tet|8", "1|1.8|1.9"]
    files = {"cage/a.Table.1.selections.txt": raven("Individual\tCall Type\tBout", *marks)}
    segments = cut(files, ["cage/a.wav"])
    out = segments.save(tmp_path / "out")
    for syllables in (segments, out, out / "syllables"):
        corpus = read_corpus(syllables)
        assert corpus.individuals == ["red", "blue", "red", "cage"]
        assert corpus.columns["call_type"] == ["tet", "stack", "tet", ""]
        assert corpus.columns["source_bout"] == ["7", "7", "8", ""]
    assert read_corpus(out, kind="bouts").columns["individual"] == ["", "red", "cage"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.BirdNET.selection.table.txt", raven("Common Name\tConfidence", "1|0|1.5|Wren|0.9")),
        (
            "a.BirdNET.results.csv",
            "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
            "0.0,1.5,Troglodytes troglodytes,Wren,0.9,D:\\field\\a.wav\n",
        ),
    ],
)
def test_birdnet_is_found_and_labelled_by_the_common_name(cut, name, text):
    empty = {"b.BirdNET.selection.table.txt": raven("Common Name", "1|0|3|nocall")}
    segments = cut({name: text, **empty}, ["a.wav", "b.wav"])
    assert rows(segments, "label", "confidence") == [["Wren", "0.9"]] and not segments.failed


@pytest.mark.parametrize("program", ["audacity", "raven"])
def test_a_quote_in_a_label_swallows_no_row(tmp_path, program):
    labels = ['"a', "b", 'c"', "d, e"]
    marks = [f"1|{n}|{n}.5|{label}" for n, label in enumerate(labels)]
    track = "".join(mark[2:].replace("|", "\t") + "\n" for mark in marks)
    (tmp_path / "a.txt").write_text(track if program == "audacity" else raven("Annotation", *marks))
    assert read_annotations(tmp_path / "a.txt").labels == labels


def test_an_onset_just_before_the_start_is_the_start(tmp_path):
    savemat(tmp_path / "a.not.mat", {"onsets": [-0.07, 20], "offsets": [10, 80], "labels": "na"})
    assert read_annotations(tmp_path / "a.not.mat").intervals_s.tolist() == [
        [0, 0.01],
        [0.02, 0.08],
    ]
    savemat(tmp_path / "a.not.mat", {"onsets": [-500], "offsets": [10], "labels": "n"})
    with pytest.raises(OscineError, match=r"from -0\.5 s"):
        read_annotations(tmp_path / "a.not.mat")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "6.25e-05\t1E-1\ta\n"),
        (
            "a.TextGrid",
            '"ooTextFile"\n"TextGrid"\nxmin = 0\nxmax = 1\nsize = 1\n"IntervalTier" "t" 0 1 1\n'
            'intervals [1]:\nxmin = 6.25e-05\nxmax = 1E-1\ntext = "a"\n',
        ),
    ],
)
def test_a_time_may_have_an_exponent(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_annotations(tmp_path / name).intervals_s.tolist() == [[6.25e-05, 0.1]]


def test_views_are_merged_and_joined_tables_keep_every_selection(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tPeak Freq (Hz)\n"
        "1\tWaveform 1\t0.1\t0.2\t\n1\tSpectrogram 1\t0.1\t0.2\t900\n"
        "1\tSpectrogram 1\t0.5\t0.6\t700\n"
    )
    assert read_annotations(tmp_path / "a.txt").columns == {"Peak Freq (Hz)": ["900", "700"]}


def test_another_tier_is_a_column(tmp_path):
    (tmp_path / "a.TextGrid").write_text(
        '"ooTextFile" "TextGrid" 0 2 2 "IntervalTier" "caller" 0 2 2 0 1.05 "red" 1.05 2 "blue" '
        '"IntervalTier" "call" 0 2 2 0.1 0.2 "tet" 1 1.2 "stack"'
    )
    assert read_annotations(tmp_path / "a.TextGrid", "call").columns == {"caller": ["red", "blue"]}


def test_a_frequency_is_a_number_however_a_spreadsheet_wrote_it(tmp_path):
    (tmp_path / "a.csv").write_text("start;end;High Freq (Hz)\n0,1;0,2;9.000,50\n")
    assert read_annotations(tmp_path / "a.csv").columns == {"High Freq (Hz)": ["9000.5"]}


def test_points_are_counted_and_two_files_of_one_recording_are_named(cut):
    assert "1 mark(s) of a single moment" in str(cut({"a.txt": "1\t1\tx\n1\t1.5\ty\n"}).notes)
    with pytest.raises(OscineError, match=r"not 2: .*a\.csv, .*a\.txt"):
        cut({"a.csv": "start,end\n1,1.5\n"})


def test_callers_marked_in_raven_reach_calls_with_their_background(tmp_path):
    rng, marks, sounds = np.random.default_rng(0), [], []
    for clip, caller, day in synthetic_calls(2, 2, 3):
        onset_s = sum(map(len, sounds)) / CALL_RATE + 0.25
        marks.append(f"1|{onset_s}|{onset_s + len(clip) / CALL_RATE}|{caller}|{day}")
        sounds.append(np.pad(clip, CALL_RATE // 4))
    sound = np.concatenate(sounds)
    write_sound(tmp_path / "a.wav", sound / 2 + rng.normal(0, 1e-3, sound.size), CALL_RATE)
    (table := tmp_path / "a.txt").write_text(raven("Individual\tDay", *marks))
    settings = {"margin_s": 0.1, "report": False}
    segments = find_segments(tmp_path / "a.wav", settings, annotations=table)
    for source in (segments, segments.save(tmp_path / "out")):
        calls = load_calls(source)
        assert calls.individuals.tolist() == [mark.split("|")[3] for mark in marks]
        assert calls.groups.tolist() == [mark.split("|")[4] for mark in marks]
        assert min(call.start / call.rate for call in calls.calls) >= 0.09
