import pytest

from oscine.errors import OscineError
from tests.protocols.bench import Bench, design, sounds

SETS = {"training": sounds("a", 2, block="a") + sounds("b", 1, ("left",), block="b")}


def stage(*blocks):
    return {"kind": "blocks", "blocks": list(blocks), "bias_remedy": {"share": 0}}


def test_blocks_take_turns_through_restarts_and_corrections():
    turns = stage({"name": "a", "trials": 4, "order": "listed"}, {"name": "b", "trials": 2})
    bench = Bench(design(turns, sets=SETS))
    for number in range(30):
        bench.trial("wrong" if number % 4 == 0 else "correct")
        bench.restart()
    played = [trial.stimulus.name for trial in bench.trials if trial.kind == "normal"]
    cycle = ["a/left0", "a/left1", "a/right0", "a/right1", "b/left0", "b/left0"]
    assert played[:18] == cycle * 3


def test_a_block_without_stimuli_is_refused():
    with pytest.raises(OscineError, match="no stimulus has 'c'"):
        design(stage({"name": "c"}), sets=SETS)


def test_a_row_typed_in_another_case_stays_in_its_block():
    sets = {"training": sounds("a", 1, block="easy") + sounds("b", 1, block="Easy")}
    trials = Bench(design(stage({"name": "easy", "order": "listed"}), sets=sets)).run(4)
    assert len({trial.stimulus.name for trial in trials}) == 4
