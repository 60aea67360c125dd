"""The box itself limits what an edit from the hub may change.

- It can change the built-in keys of `[trial]`, `[sides]`, `[stimuli]` and `[[stage]]`, and all of
  `[subject]`. It can also change `cohort`, `seed`, `rest`, `start_at`, `moves`, `when_finished`,
  the hours of `trials`, `level_db_spl`, `levels`, `stereo` and `allow_silent_channel`.
- It can only tighten `[welfare]`. A first `normal_weight_g` needs a logged weight, and cannot be
  below the first one.
- It cannot cut a feed to under 1 s, or lengthen a timeout to over 60 s.
- It can name sounds, and `.csv` or `.tsv` tables, only within the bird's folder or the stimulus
  folders already in use. A link counts for where it leads, and so does each row of a table.

Anything else is changed at the box, and must be reloaded there before the hub can edit again. An
`experiment.toml` that is a link is also edited only at the box, since birds may share it.

An edit is refused if the file has changed since you opened it. If the box cannot start on an edit
that passed its check, it goes back to the earlier file and tells you.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from oscine.errors import OscineError
from oscine.files.paths import typed_paths
from protocols.experiment.design import Design
from protocols.experiment.settings import ByAnswer
from rig.experiment.check import feeds_s
from rig.experiment.settings import ExperimentFile
from rig.welfare.care import SHORTEST_FEED_S

_ANSWERS = "left centre right go nogo neither"
# A key that names a file belongs here only if `_named_files` gives it too. Scheduled free
# food is left out, since a bird may depend on it.
ALLOWED = {
    **dict.fromkeys(("cohort", "seed", "rest", "start_at", "moves", "when_finished"), ""),
    "day": "trials",
    "sound": "level_db_spl levels stereo allow_silent_channel",
    "sides": f"{_ANSWERS} unused",
    "stimuli": f"{_ANSWERS} folder table class_column where reversal",
    "trial": """answers_from correct_no_response feed_s flash_s intertrial_s max_corrections
        min_listen_s response_window_s start_port timeout_s""",
    "stage": """accuracy balance bias_remedy blocks break_trials confidence confirm_trials
        criterion cue_gap_s cue_s cues daily_cap days fall_back feed_corrections feed_s final_width
        first_step floor go_share inactivity_s inside_share jitter_s kind max_corrections max_gain
        max_ignored max_trials min_trials name nogo_port odds order peck_starts_next period_s
        plateau port ports precision presentations probability probes quota quotas reinforcement
        repeats rewarded sham_share share stall_trials start step step_share stimuli swap_days
        threshold trials wait_s window window_s""",
}
ALLOWED_WHOLE = ("subject",)
"""Sections that take any key, since none bears on the box."""
STRICTER = {
    "daily_food_s": max,
    "top_up_before_dusk_min": max,
    "normal_weight_g": max,
    "escalate_after_days": min,
    "check_every_h": min,
    "weigh_every_days": min,
    "weight_loss_percent": min,
}
"""The keys under `[welfare]`, each with the choice of the stricter of two values."""
LONGEST_TIMEOUT_S = 60.0
"""Timeouts are dark, so much longer ones would change the bird's day."""
TABLE_SUFFIXES = (".csv", ".tsv")
_AT_THE_BOX = "That can be done only at the box."
_WILDCARD = re.compile(r"[*?\[]")

Place = tuple[str | tuple[str], ...]
"""Keys, among which the name of a stage or of a set stands in brackets of its own."""


def refuse_keys(old: ExperimentFile, new: ExperimentFile, normal_g: float | None) -> None:
    """`normal_g` is the weight that losses are judged against, if the bird has one."""
    before, after = dict(_values(old, ())), dict(_values(new, ()))
    remaining = {place[:2] for place in after}
    for place in before | after:
        is_removed_whole = place[0] in ("stage", "stimuli") and place[:2] not in remaining
        if before.get(place) == after.get(place) or is_removed_whole:
            continue
        name = ".".join(part if isinstance(part, str) else part[0] for part in place)
        section, *keys = [part for part in place if isinstance(part, str)]
        if section == "welfare" and keys[0] in STRICTER:
            key = keys[0]
            was, now = getattr(old.welfare, key), getattr(new.welfare, key)
            was = normal_g if was is None else was
            if was is None:
                raise OscineError(f"Log the bird's weight before you set {name} from the hub.")
            if now is None or STRICTER[key](was, now) != now:
                raise OscineError(f"An edit from the hub cannot loosen {name}. {_AT_THE_BOX}")
        elif not _is_allowed(section, keys):
            raise OscineError(f"An edit from the hub cannot change {name}. {_AT_THE_BOX}")


def refuse_short_feeds(
    old: ExperimentFile, known: Design, new: ExperimentFile, design: Design
) -> None:
    before = feeds_s(old, known)
    for name, seconds in feeds_s(new, design).items():
        if seconds < min(SHORTEST_FEED_S, before.get(name, SHORTEST_FEED_S)):
            raise OscineError(
                f"An edit from the hub cannot cut {name} to {seconds:g} s. The bird may get "
                f"nothing from a feed of under {SHORTEST_FEED_S:g} s. {_AT_THE_BOX}"
            )


def refuse_long_timeouts(old_s: float, new_s: float) -> None:
    if new_s > max(LONGEST_TIMEOUT_S, old_s):
        raise OscineError(
            f"An edit from the hub cannot make a timeout last {new_s:g} s, since the bird spends "
            f"it in the dark. The most is {LONGEST_TIMEOUT_S:g} s. {_AT_THE_BOX}"
        )


class Reach:
    """The bird's folder, and the stimulus folders in use. Links count for where they lead."""

    def __init__(self, root: Path, running: ExperimentFile, design: Design) -> None:
        self._root, self._running = root, running
        self._named = set(_named_files(running))
        named = (self._start_of(typed) for typed, is_table in self._named if not is_table)
        self._folders = {
            _real(root),
            *(path for path in named if path.is_dir()),
            *(_real(root / each.name).parent for each in design.stimuli),
        }
        self._tables = {self._start_of(typed) for typed, is_table in self._named if is_table}

    def refuse_names(self, new: ExperimentFile) -> None:
        """Before any file is opened, since an error about one can quote it."""
        addresses = _real(self._running.urls_path(self._root))
        for typed, is_table in sorted(set(_named_files(new)) - self._named):
            if ".." in "".join(_WILDCARD.split(typed, maxsplit=1)[1:]) or "\0" in typed:
                raise self._refusal(typed)
            path = self._start_of(typed)
            if is_table and path in self._tables:
                continue
            if not self._holds(path) or path == addresses:
                raise self._refusal(typed)
            if is_table and (path.suffix.lower() not in TABLE_SUFFIXES or _WILDCARD.search(typed)):
                raise OscineError(f"From the hub, a table is a .csv or .tsv file, not {typed}.")

    def refuse_stimuli(self, design: Design) -> None:
        """A table's rows, and links within a folder, can lead elsewhere."""
        for stimulus in design.stimuli:
            if not self._holds(_real(self._root / stimulus.name)):
                raise self._refusal(stimulus.name)

    def _start_of(self, typed: str) -> Path:
        """The file or folder, or of a pattern the folder in which its search begins."""
        fixed, *pattern = _WILDCARD.split(typed.replace("\\", "/"), maxsplit=1)
        fixed = fixed[: fixed.rfind("/") + 1] if pattern else fixed
        return _real(typed_paths([fixed], self._root)[0])

    def _holds(self, path: Path) -> bool:
        return not self._folders.isdisjoint((path, *path.parents))

    def _refusal(self, name: str) -> OscineError:
        return OscineError(
            "An edit from the hub can name only stimuli in the bird's folder, or in folders that "
            f"the box already uses, and not {name}. {_AT_THE_BOX}"
        )


def _is_allowed(section: str, keys: list[str]) -> bool:
    if section in ALLOWED:
        return set(keys) <= set(ALLOWED[section].split())
    return section in ALLOWED_WHOLE


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it never raises for a loop of links.


def _named_files(settings: ExperimentFile) -> Iterator[tuple[str, bool]]:
    """Each path as typed, and whether it is a table's."""
    for source in settings.stimuli.values():
        sounds = [typed for answer in ByAnswer.model_fields for typed in getattr(source, answer)]
        yield from ((typed, False) for typed in (*sounds, source.folder) if typed is not None)
        if source.table is not None:
            yield source.table, True


def _values(settings: BaseModel, place: Place) -> Iterator[tuple[Place, Any]]:
    """Every value that is not its key's default, however deep it lies."""
    for key, value in settings:
        field = type(settings).model_fields.get(key)
        if field and not _is_built_in(type(settings), key):
            key = f"{key} (the protocol's own)"  # So that no allowed name lets it pass.
        if isinstance(value, BaseModel):
            yield from _values(value, (*place, key))
        elif members := _members(value):
            for name, member in members.items():
                yield from _values(member, (*place, key, (name,)))
                yield (*place, key, (name,)), type(member)  # It may be nothing but defaults.
        elif field is None or value != field.get_default(call_default_factory=True):
            yield (*place, key), value


def _is_built_in(kind: type[BaseModel], key: str) -> bool:
    ours = (each for each in kind.__mro__ if each.__module__.startswith(("protocols.", "rig.")))
    return any(key in getattr(each, "model_fields", ()) for each in ours)


def _members(value: Any) -> dict[str, BaseModel]:
    """By name, if `value` is a list or a table of settings."""
    if isinstance(value, tuple | list):
        value = {str(getattr(each, "name", at + 1)): each for at, each in enumerate(value)}
    is_table = isinstance(value, dict) and all(isinstance(v, BaseModel) for v in value.values())
    return value if is_table else {}
