"""The YAML configs of theunissenlab's fork hold its interrupt task, or playback.

Tags that call Python are read as names, so no code runs. Rewarded sounds become no-go and
unrewarded ones go, in the shares of `weights`. Waiting is fed for `reward_value`, and unlike in the
fork, a peck does not end the feed.

In playback, `intertrial_interval` gives the gap and its jitter, and `max_trials` becomes a daily
cap. Session limits and lights are not carried over, so set the bird's hours under `[day]`.
"""

from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from oscine.audio import is_sound_file
from oscine.files import read_text, visible_entries
from rig.pyoperant.config import MAX_CONFIG_BYTES, NoEquivalent
from rig.pyoperant.designs.equivalent import NO_REMEDY, Equivalent, Row
from rig.pyoperant.folder import OldFolder, old_path, some

KIND = "python name"
_FEED_S, _GAP_S = 12.0, 2.0
_READ = {"name", "description", "subject_name", "stim_directory", "stim_base_dir"}
_TRIAL_KEYS = ("response", "is_rewarded", "is_punished")
_BUILT_IN = {
    "RewardedCondition": {"name": "Rewarded", "response": False, "is_rewarded": True},
    "UnrewardedCondition": {"name": "Unrewarded", "response": True, "is_rewarded": False},
    "ProbeCondition": {"name": "Probe", "response": False, "is_rewarded": False},
}
# Whether a peck is correct, is fed, and whether an error is punished.
_ANSWERS = {
    (False, True, False): "nogo",
    (True, False, False): "go",
    (False, False, False): "neither",
}


class _Inert(yaml.SafeLoader):  # type: ignore[misc]
    """The fork's tags call Python. Here each only gives its name, so no code runs."""


def _named(loader: Any, name: str, node: Any) -> Any:
    kind = name.rpartition(".")[2]
    if isinstance(node, yaml.ScalarNode):
        return {KIND: kind}
    if isinstance(node, yaml.MappingNode):
        given = loader.construct_mapping(node, deep=True)
        return {**given.pop("kwds", {}), **given, KIND: kind}
    parts = loader.construct_sequence(node, deep=True)
    if name.endswith("os.path.join"):
        return str(PurePosixPath(*map(old_path, parts)))
    return parts if name == "tuple" else {"args": parts, KIND: kind}


_Inert.add_multi_constructor("tag:yaml.org,2002:python/", _named)


def yaml_task(old: OldFolder, made: Equivalent) -> list[Row]:
    assert old.config_file
    text = read_text(old.config_file, limit_bytes=MAX_CONFIG_BYTES)
    try:
        config = dict(yaml.load(text, _Inert))
    except (yaml.YAMLError, RecursionError, TypeError, ValueError, AttributeError) as error:
        raise NoEquivalent(f"it is no YAML config ({' '.join(str(error).split())})") from error
    words = (key for key in ("name", "description") if isinstance(config.get(key), str))
    made.remarks += [f"{key}: {config[key]}" for key in words]
    if isinstance(name := config.get("subject_name"), str) and name != old.bird:
        made.notes.append(f"subject_name: the bird is called {old.bird}, and not '{name}'.")
    try:
        stage = (_playback if "stimulus_directory" in config else _interrupt)(old, config, made)
    except NoEquivalent:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        cause = f"lacks {error}" if isinstance(error, KeyError) else f"has a wrong value ({error})"
        raise NoEquivalent(f"it {cause}") from error
    if left := [str(key) for key in config if key not in _READ]:
        made.notes.append(f"{', '.join(left)}: not carried over.")
    return [stage | {"name": "training", "stimuli": "training"}]


def _interrupt(old: OldFolder, config: Row, made: Equivalent) -> Row:
    """Takes from `config` each key that it carries over."""
    conditions, weights = _conditions(config, made.notes)
    answers: dict[str, str] = {}
    for number, (given, weight) in enumerate(zip(conditions, weights, strict=True), 1):
        kind = given.get(KIND) or given["class"].rpartition(".")[2]
        if kind not in (*_BUILT_IN, "StimulusConditionWav"):
            raise NoEquivalent(f"its {kind} picks sounds by code, and Oscine plays a fixed list")
        usual = {"is_punished": False, **_BUILT_IN[kind]} if kind in _BUILT_IN else {}
        condition: Row = {"is_rewarded": True, "is_punished": True} | usual | given
        label = str(condition.get("name") or f"condition {number}")
        rules = tuple(condition[key] for key in _TRIAL_KEYS)
        if rules not in _ANSWERS:
            raise NoEquivalent(
                f"condition '{label}' feeds a peck or punishes, which the interrupt task does not"
            )
        if answers.setdefault(label, _ANSWERS[rules]) != _ANSWERS[rules]:
            raise NoEquivalent(f"two conditions with different rules are both called '{label}'")
        if condition.get("files") is not None:
            raise NoEquivalent(
                f"condition '{label}' lists its files, and only a file_path is carried over. Put "
                "them in a folder of their own, and name that"
            )
        sounds = _sounds(old, condition["file_path"], condition.get("recursive", False))
        share = {"class": label, "weight": weight / len(sounds)}
        made.stimuli += [{"path": sound, **share} for sound in sounds if weight > 0]
    if not {"go", "nogo"} <= {answers[row["class"]] for row in made.stimuli}:
        raise NoEquivalent("it needs both rewarded and unrewarded sounds")
    trial = {"answers_from": "onset", "response_window_s": 0, "intertrial_s": 0, "timeout_s": 0}
    trial |= {"feed_s": config.pop("reward_value", _FEED_S), "max_corrections": 0}
    made.set_task(trial, answers)
    made.notes += [
        "conditions: a condition's sounds are drawn at random, where the fork dealt them in turn.",
        "reward_value: a peck no longer ends a feed.",
    ]
    stage = {"kind": "go_nogo", "rewarded": "nogo", "peck_starts_next": True, **NO_REMEDY}
    if "neither" not in made.settings["sides"]:
        return stage
    for row in made.stimuli:
        row["p_reward"] = 1
    return stage | {"odds": True}


def _conditions(config: Row, notes: list[str]) -> tuple[list[Row], list[float]]:
    block = config
    if "blocks" in config:
        block, *others = config.pop("blocks")
        if others:
            raise NoEquivalent("it has several blocks, and Oscine's interrupt task has one")
    if "conditions" not in block:
        raise NoEquivalent("it has neither conditions nor a stimulus_directory")
    conditions = block.pop("conditions")
    if isinstance(conditions, dict):
        raise NoEquivalent(
            "it plays sounds that appear while it runs, and Oscine plays a fixed list"
            if "online" in conditions
            else "it plays sounds to an idle bird between trials, and Oscine runs one design at a "
            "time"
        )
    if (queue := _kind_of(block.pop("queue", None))) not in (None, "random_queue"):
        raise NoEquivalent(f"its queue is {queue}, and only random_queue is carried over")
    if (schedule := _kind_of(block.pop("reinforcement", None))) not in (
        None,
        "ContinuousReinforcement",
    ):
        raise NoEquivalent(f"its reinforcement is {schedule}, and only continuous is carried over")
    parameters = block.pop("queue_parameters", None) or {}
    weights = parameters.pop("weights", None) or block.pop("weights", None) or [1] * len(conditions)
    if len(weights) != len(conditions):
        raise NoEquivalent("it needs one weight for each condition")
    if idle := [
        str(key) for key in (*parameters, *(block if block is not config else ())) if key != KIND
    ]:
        notes.append(f"{some(idle)} of its block: not carried over.")
    return conditions, weights


def _playback(old: OldFolder, config: Row, made: Equivalent) -> Row:
    if "WithInput" in (_kind_of(config.get("panel")) or ""):
        raise NoEquivalent(
            "each sound waits for a trigger, and Oscine's playback has no such input"
        )
    given = config.pop("stimulus_directory")
    first, *others = [{"directory": given}] if isinstance(given, str) else given
    if others:
        raise NoEquivalent("it plays several folders in turn, and Oscine's playback has one list")
    label = str(first.get("name", "Playback"))
    made.stimuli = [{"path": each, "class": label} for each in _sounds(old, first["directory"])]
    gaps_s = config.pop("intertrial_interval", _GAP_S)
    least_s, most_s = gaps_s if isinstance(gaps_s, list) else (gaps_s, gaps_s)
    made.set_task({"intertrial_s": least_s}, {label: "neither"})
    stage = {"kind": "playback", "jitter_s": round(most_s - least_s, 6)}
    made.notes.append("New: food is free while the sounds play.")
    if cap := config.pop("max_trials", None):
        made.notes.append(f"max_trials: {cap} sounds play each day, and not once at each start.")
        stage["daily_cap"] = cap
    return stage


def _kind_of(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get(KIND)
    return value.rpartition(".")[2] if isinstance(value, str) else None


def _sounds(old: OldFolder, typed: str, recursive: bool = False) -> list[Path]:
    folder = old.find(old_path(typed), is_there=Path.is_dir) if typed else None
    if folder is None and old.stimuli and old.stimuli.name == old_path(typed).name:
        folder = old.stimuli
    entries = [] if folder is None else folder.rglob("*") if recursive else visible_entries(folder)
    if sounds := sorted(e for e in entries if e.suffix.lower() == ".wav" and is_sound_file(e)):
        return sounds
    raise NoEquivalent(
        f"it plays the .wav files of {typed}, which are not on this computer. Name the folder "
        "above that one with `stimuli`"
    )
