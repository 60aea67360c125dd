"""The experiment file that runs the sets as in chapter 3 of Chen (2022)."""

from typing import Any

from oscine.settings import toml_text
from protocols.settings import EXPERIMENT_VERSION

TABLE = "stimuli.csv"
TRAINING = "training"

_HEADING = "# Does a bird know a singer by the texture of its song? See docs/protocols.md.\n"
_FEWEST_FOR_DOUBLING = 32  # with fewer clips a side, no plateau on new ones could show
_PRESENTATIONS = 2  # of each probe


def experiment_text(bird: str, pair: list[str], training_clips: int, probe_sets: list[str]) -> str:
    criterion = {"accuracy": 0.8, "window": 100}
    learning = "doubling" if training_clips >= _FEWEST_FOR_DOUBLING else "two_choice"
    rewarded = {"stimuli": TRAINING, "reinforcement": "VR2.5"}
    probing = {"probes": probe_sets, "quota": _PRESENTATIONS, "balance": ["condition"]}
    document: dict[str, Any] = {
        "version": EXPERIMENT_VERSION,
        "bird": bird,
        "sides": {"left": pair[:1], "right": pair[1:]},
        "stimuli": {
            name: {"table": TABLE, "class_column": "singer", "where": {"set": name}}
            for name in (TRAINING, *probe_sets)
        },
        "stage": [
            {"kind": "shaping"},
            {"kind": learning, "stimuli": TRAINING, "criterion": criterion},
            {"kind": "ramp", **rewarded},
            {"kind": "probes", **rewarded, **probing},
        ],
    }
    return _HEADING + toml_text(document)
