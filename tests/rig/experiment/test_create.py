from collections import Counter

import pytest

from oscine.audio import read_sound
from oscine.errors import OscineError
from oscine.tables import write_rows
from rig.experiment.create import init_bird, init_birds
from rig.experiment.settings import load_experiment
from rig.experiment.stimuli import load_design
from rig.experiment.templates import cohorts
from tests.rig.simulation.test_bird import Aviary


def design_in(folder):
    return load_design(folder, load_experiment(folder))


@pytest.fixture
def songs(tmp_path):
    for singer in ("007", "NA", "b", "c"):
        (tmp_path / "songs" / singer).mkdir(parents=True)
        (tmp_path / "songs" / singer / "1.wav").write_text(singer)
    return tmp_path / "songs"


@pytest.mark.parametrize("protocol", ["two-choice", "go-nogo", "rest"])
def test_a_template_is_short_and_works_as_written(tmp_path, protocol):
    assert len(init_bird(tmp_path / "B7", protocol).read_text().splitlines()) < 40
    design = design_in(tmp_path / "B7")
    assert design.experiment.bird == "B7" and design.has_stand_ins == (protocol != "rest")
    assert all(len(read_sound(tmp_path / "B7" / each.name).samples) for each in design.stimuli)


def test_a_simulated_bird_finishes_chapter_2(tmp_path):
    init_bird(tmp_path, "chapter2")
    box = Aviary(design_in(tmp_path))
    box.finish()
    assert len(box.study.design.sets["morphs"]) == 16 * 128
    stages = list(dict.fromkeys(trial.stage for trial in box.trials))
    assert stages == ["shaping", "motifs", "ramp", "boundaries"]
    for row in box.study.status().details["continua"]:
        steps = [s for s in box.study.design.stimuli if s.continuum == row["continuum"]]
        boundary = 0.5 + sum(box.bird.p_right(step) < 0.5 for step in steps)
        assert row["midpoint"] == pytest.approx(boundary, abs=5)


def test_a_simulated_bird_finishes_chapter_3(tmp_path):
    init_bird(tmp_path, "chapter3")
    box = Aviary(design_in(tmp_path))
    box.finish()
    probes = [t for t in box.trials if t.kind == "probe" and t.outcome == "answered"]
    wanted = {"novel": 32, "shuffled": 32, "synthetic": 96}
    assert Counter(trial.columns["probe_set"] for trial in probes) == wanted


@pytest.mark.parametrize(("clips", "learning"), [(31, "two_choice"), (32, "doubling")])
def test_chapter_3_probes_every_set_of_its_table(tmp_path, clips, learning):
    sets = ["Noise", "novel"] + ["training"] * clips
    rows = [(f"{singer}{n}.wav", singer, name) for singer in "ab" for n, name in enumerate(sets)]
    write_rows(tmp_path / "stimuli.csv", ["path", "singer", "set"], rows)
    for path, *_ in rows:
        (tmp_path / path).write_text(path)
    init_bird(tmp_path / "B", "chapter3", stimuli=tmp_path)
    _, first, _, last = load_experiment(tmp_path / "B").stage
    assert (first.kind, list(last.probes)) == (learning, ["novel", "noise"])
    write_rows(tmp_path / "stimuli.csv", ["path", "singer", "set"], [*rows, ("c.wav", "a", "nois")])
    with pytest.raises(OscineError, match="Did you mean 'noise'"):
        init_bird(tmp_path / "C", "chapter3", stimuli=tmp_path)


def test_nothing_is_overwritten_unasked(tmp_path):
    path = init_bird(tmp_path)
    path.write_text("mine")
    with pytest.raises(OscineError, match="overwrite=True"):
        init_bird(tmp_path)
    assert path.read_text() == "mine"
    assert "[trial]" in init_bird(tmp_path, overwrite=True).read_text()
    assert (tmp_path / "experiment.toml.kept-1").read_text() == "mine"
    (sound := min(tmp_path.rglob("*.wav"))).write_text("my sound")
    init_bird(tmp_path, overwrite=True)
    assert [path.read_text() for path in sound.parent.glob("*.kept-*")] == ["my sound"]


def test_many_birds_are_counterbalanced_and_know_their_cohort(tmp_path, songs):
    (tmp_path / "birds.csv").write_text("Bird\n" + "\n".join(f"00{n}" for n in range(8)))
    paths = init_birds(tmp_path / "room", tmp_path / "birds.csv", stimuli=songs)
    designs = [design_in(path.parent) for path in paths]
    assert [design.experiment.bird for design in designs] == [f"00{n}" for n in range(8)]
    assert [design.experiment.cohort for design in designs[:3]] == ["007|b", "b|007", "c|NA"]
    used = Counter((each.label, each.answer) for design in designs for each in design.stimuli)
    assert list(used.values()) == [2] * 8 and not designs[0].has_stand_ins


def test_a_table_may_fix_cohorts_and_sides(tmp_path, songs):
    (tmp_path / "birds.csv").write_text('bird,cohort,left,right\nx,"say ""hi""",b+c,NA\ny,,,\n')
    first, _ = init_birds(tmp_path, tmp_path / "birds.csv", stimuli=songs)
    experiment = load_experiment(first.parent)
    assert (experiment.cohort, experiment.sides.left) == ('say "hi"', ("b", "c"))


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("b2,c,", "line 3, column 'right'"),
        ("B1,,", "listed twice"),
        ("../up,,", "cannot name"),
        ("b2,c,nobody", "class 'nobody'"),
    ],
)
def test_one_bad_row_sets_up_no_bird(tmp_path, songs, rows, reason):
    (tmp_path / "birds.csv").write_text(f"bird,left,right\nb1,,\n{rows}\n")
    with pytest.raises(OscineError, match=reason):
        init_birds(tmp_path / "room", tmp_path / "birds.csv", stimuli=songs)
    assert not (tmp_path / "room").exists()


def test_each_cohort_is_balanced_after_one_of_odd_size(tmp_path, songs):
    (tmp_path / "birds.csv").write_text("bird,cohort\na,1\nb,2\nc,2")
    _, *paths = init_birds(tmp_path / "room", tmp_path / "birds.csv", stimuli=songs)
    one, other = (load_experiment(path.parent).sides for path in paths)
    assert (one.left, one.right) == (other.right, other.left)


def test_a_flat_folder_of_real_motifs_gives_a_working_bird(tmp_path, data_dir, run_oscine):
    made = run_oscine("rig", "init", tmp_path, "--stimuli", data_dir / "starling_motifs")
    assert "left: st15_ac; right: st15_an; unused: st15_aq" in made.err
    heard = Counter((each.name[-7:-5], each.answer) for each in design_in(tmp_path).stimuli)
    assert heard == {("ac", "left"): 3, ("an", "right"): 3}


def test_classes_and_paths_match_as_a_mac_or_windows_would_match_them(tmp_path, songs):
    (songs / "b").rename(songs / "e\u0301tourneau")
    (tmp_path / "experiment.toml").write_text(
        '[sides]\nleft = "\u00c9tourneau"\nright = "c"\n[stimuli.training]\nfolder = "SONGS"'
    )
    assert [each.answer for each in design_in(tmp_path).stimuli] == ["right", "left"]


def test_a_continuum_in_two_spellings_is_not_taken_for_two(tmp_path, songs):
    rows = ["path,continuum,position", "b/1.wav,ae,1", "c/1.wav,AE,2", "NA/1.wav,ae,3"]
    (songs / "t.csv").write_text("\n".join(rows))
    (tmp_path / "experiment.toml").write_text('[stimuli.training]\ntable = "songs/t.csv"')
    with pytest.raises(OscineError, match="letter case"):
        design_in(tmp_path)


def test_classes_named_for_the_sides_keep_them(tmp_path, songs):
    (songs / "t.csv").write_text("path,class\nb/1.wav,right\nc/1.wav,other\nNA/1.wav,left")
    init_bird(tmp_path / "B", stimuli=songs / "t.csv")
    sides = {(each.label, each.answer) for each in design_in(tmp_path / "B").stimuli}
    assert sides == {("left", "left"), ("right", "right")}


def test_a_mistyped_class_is_not_taken_for_another_singer(tmp_path, songs):
    rows = ["b/1.wav,anna", "c/1.wav,bert"] * 4 + ["NA/1.wav,brt"]
    (songs / "t.csv").write_text("\n".join(["path,class", *rows]))
    with pytest.raises(OscineError, match=r"line 10.*'brt' looks like a slip for 'bert'"):
        init_bird(tmp_path / "B", stimuli=songs / "t.csv")


def test_the_cohorts_are_the_thesis_splits_and_all_pairs():
    splits = [str(each).replace("+", "") for each in cohorts.halves("ABCDEFGH")]
    assert splits[::2] == ["ABCD|EFGH", "ABGH|CDEF", "ABEF|CDGH"] and splits[1] == "EFGH|ABCD"
    assert list(map(str, cohorts.halves("ABCD"))) == ["A+B|C+D", "C+D|A+B"]
    for count in (2, 5, 6):
        assert len(set(cohorts.pairs("ABCDEF"[:count]))) == count * (count - 1)


def test_thousands_of_classes_do_not_make_millions_of_pairs():
    choices = cohorts.pairs([f"c{number}" for number in range(3000)])
    assert len(choices) <= 2000
    assert list(map(str, choices[:3])) == ["c0|c1", "c1|c0", "c2|c3"]
