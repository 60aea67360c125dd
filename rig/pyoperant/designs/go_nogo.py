"""In the go/no-go of arouse01's fork, the centre port starts or skips a sound, and the right is go.

`response_delay` becomes `min_listen_s`, with answers from the onset. The files of `stim_list` and
`block_path` are looked for beside the config, and then at their paths. Probes keep their shares of
the trials, and earn nothing. A block's `prob`, `punish` and `passive` become its reinforcement, its
timeout, and food after a missed S+.

A `reward_value` under 1 s suits a water valve. Oscine gives 2 s at the hopper, so **the bird needs
free water**. `session_days` and `free_day_off` are not carried over, so trials run every day.

Only the first block is carried over. To move a bird on, put the next block first in `order`, and
import with `--overwrite`. Then copy your own edits back from `experiment.toml.kept-1`.
"""

from protocols.plan import TrialSettings
from rig.pyoperant.config import PORTS, Block, Config, NoEquivalent, Reinforcement
from rig.pyoperant.designs.blocks import check_sounds, order_of, rows_of, used_blocks
from rig.pyoperant.designs.equivalent import (
    NO_REMEDY,
    SECONDARY_FLASH_S,
    Equivalent,
    Row,
    required,
    schedule_of,
)
from rig.pyoperant.folder import OldFolder, some
from rig.welfare.care import SHORTEST_FEED_S

_ANSWERS = {"sPlus": "go", "sMinus": "nogo", "probePlus": "neither", "probeMinus": "neither"}
_KEYS = {"trialsens": "centre", "respsens": "right", **PORTS}


def is_go_nogo(config: Config) -> bool:
    has_its_keys = any(
        each.component in ("trialsens", "respsens") for each in config.classes.values()
    )
    has_its_classes = {"sPlus", "sMinus"} <= config.classes.keys()
    return has_its_keys or (has_its_classes and config.response_delay is not None)


def go_nogo_task(old: OldFolder, config: Config, made: Equivalent) -> list[Row]:
    name, block = _current_block(config, made.notes)
    rules = block.reinforcement
    made.stimuli = rows_of(old, name, block)
    labels = {row["class"] for row in made.stimuli}
    for label in sorted(labels - _ANSWERS.keys()):
        raise NoEquivalent(f"class '{label}' is none of {', '.join(_ANSWERS)}")
    for label in sorted({"sPlus", "sMinus"} - (labels & config.classes.keys())):
        raise NoEquivalent(f"block '{name}' never plays {label}, and go/no-go needs both classes")
    check_sounds(old, made.stimuli, made.notes)
    made.set_task(_trial(config, rules, made.notes), _ANSWERS)
    port, skip = (_KEYS.get(config.classes[each].component or "") for each in ("sPlus", "sMinus"))
    if port is None:
        raise NoEquivalent("class 'sPlus' has no component that is a key")
    made.notes.append(
        f"classes: the centre port starts a trial, and a peck on the {port} port is go."
        + (f" One on the {skip} port skips the sound, as no-go." if skip else "")
    )
    stage: Row = {"kind": "go_nogo", "name": name, "stimuli": "training", "port": port}
    stage |= {"order": order_of(block), "reinforcement": _schedule(config, rules, made.notes)}
    stage |= NO_REMEDY | ({"nogo_port": skip} if skip else {}) | _odds(rules, made)
    made.settings["start_at"] = "shaping" if config.shape else name
    if not config.shape:
        return [stage]
    made.notes.append(
        "shape: the bird starts with Oscine's own steps of shaping, which are not the fork's. "
        "If it is past shaping, delete that stage and start_at."
    )
    return [{"kind": "shaping", "ports": [port]}, stage | {"name": name.replace("shaping", "task")}]


def _current_block(config: Config, notes: list[str]) -> tuple[str, Block]:
    """The fork starts each run with the first block of its order."""
    used = used_blocks(config.block_design, notes, ("description", "criteria", "reinforcement"))
    (name, block), *later = used.items()
    if block.queue not in ("random", "block"):
        raise NoEquivalent(f"block '{name}' is a staircase, and Oscine's go/no-go has none")
    if later and (block.queue == "block" or "tr_max" in block.model_fields_set):
        raise NoEquivalent("its blocks take turns, and Oscine's go/no-go has one set of sounds")
    if "criteria" in block.others and not later:
        notes.append("block_design: criteria are not carried over, as no block follows.")
    if later:
        notes.append(
            f"block_design: the bird stays in '{name}', the first block of its order. "
            f"{some([each for each, _ in later])} and their criteria are not carried over. To move "
            "it on, put the next block first, and import again with `overwrite=True`."
        )
    idle = block.reinforcement.others.keys() - {"punish", "passive"}
    notes += [f"reinforcement.{key}: not carried over." for key in sorted(idle)]
    return name, block


def _trial(config: Config, rules: Reinforcement, notes: list[str]) -> Row:
    feed_s = required(config.classes["sPlus"], "reward_value", "class 'sPlus'")
    if feed_s < SHORTEST_FEED_S:
        notes.append(
            f"reward_value: {feed_s:g} s suits a water valve, and Oscine feeds from a hopper. "
            f"feed_s is {TrialSettings().feed_s:g}. The bird needs water at all times."
        )
        feed_s = TrialSettings().feed_s
    if config.correction_trials:
        notes.append("correction_trials: the fork never runs them, so there are none here.")
    timeout_s = required(config.classes["sMinus"], "punish_value", "class 'sMinus'")
    return {
        "answers_from": "onset",
        "min_listen_s": required(config, "response_delay"),
        "response_window_s": required(config, "response_win"),
        "intertrial_s": required(config, "intertrial_min"),
        "feed_s": feed_s,
        "timeout_s": timeout_s if rules.others.get("punish", True) else 0,
        "flash_s": SECONDARY_FLASH_S if rules.secondary else 0.0,
        "max_corrections": 0,
    }


def _schedule(config: Config, rules: Reinforcement, notes: list[str]) -> str:
    if "reinforcement" in config.model_fields_set:
        notes.append("reinforcement: as in the fork, only that of the block counts.")
    if rules.secondary:
        notes.append("reinforcement: the fork also flashed after a correct skip.")
    if rules.schedule == "go_interrupt":
        return schedule_of(rules.model_copy(update={"schedule": "percent_reinf"}), notes)
    # The other schedules treat a skip as an answer of a two-choice task, and waiting as none.
    skips_are_fed = config.classes["sMinus"].reward_value
    if skips_are_fed or config.classes["sPlus"].punish_value or (rules.ratio or 1) > 1:
        raise NoEquivalent(
            f"under its {rules.schedule} schedule a skip earns food or a timeout that waiting "
            "does not, and Oscine treats the two alike"
        )
    return schedule_of(rules, notes)


def _odds(rules: Reinforcement, made: Equivalent) -> Row:
    """Probes are drawn among the other trials, and a missed S+ may be fed all the same."""
    passive = bool(rules.others.get("passive"))
    has_probes = any(_ANSWERS[row["class"]] == "neither" for row in made.stimuli)
    if not (passive or has_probes):
        return {}
    for row in made.stimuli:
        row["p_reward_nogo"] = int(passive and row["class"] == "sPlus")
    if passive:
        made.notes.append("passive: food follows a skipped S+ too, and not only an unanswered one.")
    if has_probes:
        made.notes.append("classes: probes earn nothing, as before, and have no correct answer.")
    return {"odds": True}
