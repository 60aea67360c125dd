import json
from pathlib import Path

import numpy as np
import pytest

from analysis.behavior import logistic
from analysis.identity.synthetic import RATE, synthetic_calls, write_calls
from oscine.tables import read_table, write_rows
from tests.rig.pyoperant.old_lab import trial, write_trials


def test_calls(follow):
    made = list(synthetic_calls(3, 3, 3))
    write_calls(Path("calls"), (call for call in made if call.day != "day3"))
    write_calls(Path("new-calls"), (call for call in made if call.day == "day3"))
    rows = [[file, *file.parts[1:3]] for file in sorted(Path("calls").rglob("*.wav"))]
    write_rows("calls.csv", ["path", "individual", "day"], rows)
    vectors = [
        [file, 0, 3, ",".join(map(str, np.eye(3)[int(bird[-1]) - 1]))] for file, bird, _ in rows
    ]
    write_rows("embeddings.csv", ["file_path", "start", "end", "embedding"], vectors)
    names = follow("calls.md")
    own = json.loads(Path("results-own", "summary.json").read_text())["own_features"]
    assert own["controls"][0]["balanced_accuracy"] == 1
    assert len(list(Path("results-own", "disguised").iterdir())) == 18
    first, by_day = (
        json.loads(Path(folder, "summary.json").read_text())
        for folder in ("results", "results-by-day")
    )
    assert first["paper"] and not by_day["paper"]
    assert first["accuracy"] == by_day["accuracy"] > 0.7
    assert names["study"].summary()["accuracy"] == first["accuracy"]
    labels = read_table("labels.csv")
    truth = [path.partition("/")[0] for path in labels.text("path")]
    assert len(truth) == 9 and np.mean(np.array(labels.text("closest")) == truth) > 0.5
    assert read_table("labels-from-python.csv").text("closest") == labels.text("closest")
    identifier = names["study"].identifier
    answers = [identifier.identify(call.samples, RATE) for call in made if call.day == "day3"]
    assert labels.text("predicted") == [answer.predicted for answer in answers]


def test_behavior(follow):
    normal = [trial("L", "left"), trial("R", "right")] * 45 + [trial("L", "right")] * 10
    probes = [each | {"type_": "probe", "condition": "noise"} for each in normal[70:]]
    for bird in ("B1234", "007"):
        write_trials(Path("birds", bird), normal + probes, bird=bird)
    names = follow("behavior.md")
    birds = read_table("report/birds.csv")
    assert birds.text("bird") == ["007", "B1234"]
    assert birds.numbers("accuracy").tolist() == [0.9, 0.9]
    assert [row["scaled"] for row in names["probes"]] == pytest.approx([(2 / 3 - 0.5) / 0.4] * 2)


def test_psychometrics(follow):
    rng, levels = np.random.default_rng(0), np.arange(1, 33)
    right = rng.random((60, 32)) < logistic(levels, 0.05, 0.95, 0.5, 20)
    given = {"positions": np.tile(levels, 60), "pecked_right": right.ravel(), "levels": levels}
    given["days"] = np.repeat(np.arange(6), 320)
    names = follow("psychometrics.md", names={**given, "shares": right.mean(axis=0), "counts": 60})
    low, high = names["fit"].intervals["midpoint"]
    assert low < 20 < high < low + 2
