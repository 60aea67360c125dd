import json

import numpy as np
import pytest
import soundfile

from analysis import Corpus, clip
from analysis.corpus import read_corpus
from analysis.segment import SegmentSettings, find_segments, result, segment_corpus
from analysis.segment.pieces import spans_s, syllables_within
from oscine.audio import read_chosen, read_sound, write_sound
from oscine.errors import OscineError
from oscine.synthetic import Singer
from oscine.tables import read_table


@pytest.fixture
def songs(tmp_path):
    """Two birds whose files have one name and different rates. The second's are stereo."""
    made = {"007": Singer(0).sing(bouts=2), "NA": Singer(1, rate=44_100).sing(bouts=1)}
    write_sound(tmp_path / "in/007/a.wav", made["007"].samples, 32_000)
    write_sound(tmp_path / "in/NA/a.wav", np.outer(made["NA"].samples, [1, -1]), 44_100)
    return made


def test_tables_and_sounds_match_the_recordings(tmp_path, songs, run_oscine):
    out = tmp_path / "out"
    done = run_oscine("analysis", "segment", tmp_path / "in", "--out", out, "--clip-s", 1, "--json")
    assert (done.json["syllables"], done.json["bouts"]) == (36, 3)
    assert "Used channel 0" in done.err
    clips, table = read_corpus(out / "clips.csv"), read_table(out / "clips.csv")
    assert set(clips.individuals) == {"007", "NA"}
    for cut, bird, onset_s in zip(clips, clips.individuals, table.numbers("onset_s"), strict=True):
        samples, rate, _ = cut.read()
        start = round(onset_s * rate)
        np.testing.assert_allclose(samples, songs[bird].samples[start : start + rate], atol=1e-6)


@pytest.mark.parametrize("kind", ["syllables", "bouts", "clips"])
def test_the_corpora_in_memory_are_the_saved_ones(kind, tmp_path, songs):
    days = read_corpus(tmp_path / "in").with_columns(day=["1", "2"], recording="tape")
    segments = find_segments(days, SegmentSettings(clip_s=1))
    held, saved = read_corpus(segments, kind=kind), segments.save(tmp_path / "out")
    assert held is getattr(segments, kind)
    for other in (read_corpus(saved, kind=kind), read_corpus(segments.table(kind))):
        np.testing.assert_allclose(spans_s(held), spans_s(other), atol=1e-4)
        for name in set(held.columns) - {"onset_s", "offset_s"}:
            assert held.columns[name] == other.columns[name]
        for ours, theirs in zip(held, other, strict=True):
            np.testing.assert_array_equal(ours.read().samples, theirs.read().samples)


def test_stretches_channels_and_arrays_are_segmented_where_they_lie(tmp_path):
    left, right = (Singer(seed).sing(bouts=2, pause_s=0.6) for seed in (0, 1))
    both = np.zeros((max(left.samples.size, right.samples.size), 2))
    both[: left.samples.size, 0], both[: right.samples.size, 1] = left.samples, right.samples
    write_sound(tmp_path / "pair.wav", both, left.rate)
    middle_s, end_s = left.syllables_s[11, 1] + 0.3, left.samples.size / left.rate
    rows = [f"a,0,0,{middle_s}", f"a,0,{middle_s},{end_s}", f"b,1,0,{right.samples.size / 32e3}"]
    table = tmp_path / "t.csv"
    table.write_text("\npair.wav,".join(["path,bird,channel,onset_s,offset_s", *rows]))
    segments = find_segments(table)
    for found in (segments, segments.save(tmp_path / "out")):
        syllables, bouts = read_corpus(found), read_corpus(found, kind="bouts")
        true_s = np.concatenate([left.syllables_s, right.syllables_s])
        np.testing.assert_allclose(spans_s(syllables)[:, 0], true_s[:, 0], atol=0.005)
        assert bouts.column("bout") == list("1212")
        assert list(map(len, syllables_within(bouts, syllables))) == [12] * 4
    in_memory = find_segments(Corpus.from_arrays([right.samples], right.rate))
    np.testing.assert_allclose(spans_s(in_memory.syllables), spans_s(syllables)[24:], atol=1e-3)
    for program in ("raven", "audacity", "praat"):
        back = find_segments(table, annotations=tmp_path / "out/annotations" / program)
        assert back.table().equals(segments.table())


def test_a_lone_call_that_was_found_is_never_widened_to_its_file(tmp_path):
    write_sound(tmp_path / "call.wav", np.full(4000, 0.1), 8000)
    (tmp_path / "call.txt").write_text("0.1\t0.3\tcall\n")
    segments = find_segments(tmp_path / "call.wav", annotations=tmp_path / "call.txt")
    assert segments.syllables.with_margins()[0].read().samples.size == 1600
    with pytest.raises(OscineError, match="no clips"):
        read_corpus(segments, kind="clips")


def test_a_recording_that_proves_damaged_while_saving_is_left_out(tmp_path, songs):
    soundfile.write(tmp_path / "in/007/a.wav", np.full(64_000, np.nan), 32_000, "FLOAT")
    for bird in songs:
        (tmp_path / "in" / bird / "a.txt").write_text("1\t1.1\tn\n")
    segments = find_segments(tmp_path / "in", annotations=tmp_path / "in")
    assert len(segments.syllables) == 2
    saved = read_corpus(segments.save(tmp_path / "out"))
    assert saved.individuals == segments.syllables.individuals == ["NA"]
    assert "NaN" in segments.failed[0]


def test_bad_files_are_listed_and_the_rest_finish(tmp_path, songs, run_oscine):
    folder = tmp_path / "in/007"
    (folder / "cut.wav").write_bytes((folder / "a.wav").read_bytes()[:9000])
    (folder / "empty.wav").touch()
    write_sound(folder / "silent.wav", np.zeros(9000), 32_000)
    soundfile.write(folder / "nan.wav", np.full(9000, np.nan), 32_000, "FLOAT")
    done = run_oscine("analysis", "segment", tmp_path / "in", "--out", tmp_path / "out")
    assert done.status == 1
    assert all(f"{name}.wav" in done.err for name in ("cut", "empty", "silent", "nan"))
    assert len(read_table(tmp_path / "out/syllables.csv")) == 36


def test_overwriting_needs_consent_and_spares_what_is_not_ours(tmp_path, songs, run_oscine):
    out = tmp_path / "out"
    command = ("analysis", "segment", tmp_path / "in", "--out", out)
    (out / "clips").mkdir(parents=True)
    assert "not made by this command" in run_oscine(*command, "--overwrite").err
    (out / "clips").rename(out / "mine")
    assert run_oscine(*command, "--overwrite", "--clip-s", 0.5).status == 0
    assert "--overwrite" in run_oscine(*command).err
    again = run_oscine("analysis", "segment", out / "bouts", "--out", out, "--overwrite")
    assert "would replace the input" in again.err
    assert run_oscine(*command, "--overwrite", "--clip-s", 60).status == 0
    assert not list((out / "clips").rglob("*.wav")) and (out / "mine").exists()
    assert "lies inside" in run_oscine(*command[:-1], tmp_path / "in/out").err


@pytest.mark.parametrize("form", ["table", "folder"])
def test_annotations_replace_detection(tmp_path, songs, run_oscine, form):
    if form == "table":
        marks = tmp_path / "marks.csv"
        marks.write_text(
            "path,onset_s,offset_s,label\nD:\\x\\NA\\a.wav,1,1.1,n\n007/a.wav,1,9999,z\n"
        )
    else:
        marks = tmp_path / "in"
        (marks / "NA/a.txt").write_text("1\t1.1\tn\n")
        (marks / "007/a.Table.1.selections.txt").write_text(
            "Begin Time (s)\tEnd Time (s)\n1\t9999\n"
        )
    out = tmp_path / "out"
    done = run_oscine("analysis", "segment", tmp_path / "in", "--out", out, "--annotations", marks)
    assert done.status == 1 and "annotated up to 9999" in done.err
    table = read_table(out / "syllables.csv")
    assert (table.text("individual"), table.text("label")) == (["NA"], ["n"])
    assert read_sound(table.paths("path")[0]).samples.size == 4410


def test_an_unknown_version_is_refused(tmp_path):
    (tmp_path / "segments.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(OscineError, match="version 99"):
        read_corpus(tmp_path)


@pytest.fixture
def stopped(tmp_path, songs, monkeypatch):
    """A run that has cut every sound when Ctrl-C comes. Gives the reads of the next run."""

    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(result, "write_tables", press_ctrl_c)
        segment_corpus(tmp_path / "in", tmp_path / "out")
    reads = []
    monkeypatch.setattr(clip, "read_chosen", lambda *a: reads.append(a) or read_chosen(*a))
    return reads


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_stopped_run_cuts_only_what_is_missing_or_cut_off(tmp_path, stopped):
    torn = next((tmp_path / "out").glob(".*/*/syllables/NA/*.wav"))
    torn.write_bytes(torn.read_bytes()[:-30])
    segment_corpus(tmp_path / "in", tmp_path / "out", {"report": False})
    assert len(stopped) == 1
    segment_corpus(tmp_path / "in", tmp_path / "afresh", {"report": False})
    assert contents(tmp_path / "out") == contents(tmp_path / "afresh")


def test_a_stopped_runs_sounds_are_not_used_once_a_recording_has_changed(tmp_path, songs, stopped):
    write_sound(tmp_path / "in/007/a.wav", -songs["007"].samples, 32_000)  # The same cuts.
    segment_corpus(tmp_path / "in", tmp_path / "out")
    segment_corpus(tmp_path / "in", tmp_path / "afresh")
    assert contents(tmp_path / "out") == contents(tmp_path / "afresh")


def test_margins_hold_background_only_and_leave_the_syllables_as_they_are(tmp_path, songs):
    tight = find_segments(tmp_path / "in")
    out = find_segments(tmp_path / "in", {"margin_s": 0.1, "report": False}).save(tmp_path / "out")
    assert json.loads((out / "segments.json").read_text())["version"] == 2
    for source in (out, out / "syllables"):
        for saved, bare in zip(read_corpus(source), tight.syllables, strict=True):
            np.testing.assert_array_equal(saved.read().samples, bare.read().samples)
    kept = find_segments(tmp_path / "in", {"margin_s": 0.1})
    arrays = Corpus.from_arrays(*zip(*(each.read()[:2] for each in kept.recordings), strict=True))
    files = [read_sound(each.path).samples for each in read_corpus(out)]
    for source in (out, kept, kept.table(), find_segments(arrays, kept.settings)):
        for wide, samples in zip(read_corpus(source).with_margins(), files, strict=True):
            np.testing.assert_array_equal(wide.read().samples, samples)
    assert read_corpus(out).with_margins(kept=False).clips == read_corpus(out).clips
    table = read_table(out / "syllables.csv")
    before_s, after_s = table.numbers("margin_before_s"), table.numbers("margin_after_s")
    assert before_s[0] == after_s[-1] == 0.1 and before_s.min() > 0
    for row, path in enumerate(table.paths("path")):
        samples, rate, _ = read_sound(path)
        before, after = round(before_s[row] * rate), round(after_s[row] * rate)
        assert samples.size == before + tight.syllables[row].info().frames + after
        assert max(samples[:before].std(), samples[-after:].std()) < samples.std() / 5
