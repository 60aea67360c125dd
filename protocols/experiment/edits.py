"""An edit carries the bird's progress over, or else is refused.

The whole state is saved with each trial, so stopping and resuming gives the same trials as never
stopping. Each edit is recorded with the lines that differ.

- After a change of times, reinforcement, criteria, quotas or later stages, the progress so far is
  judged by the new values.
- Stimuli and continua can be added, removed or renamed. Counts follow each stimulus by its name, or
  else by its content.
- Each stimulus is hashed whenever it is loaded. If its file was replaced, the box reloads and tells
  the lab, and later trials carry the new hash.
- Changing `seed`, or a stage before the present one, has no effect on a study under way.
- Changing `start_at` or `moves` begins a new visit to that stage, with no earlier trials.

The following edits are refused unless the bird is also moved with `start_at`.

- The present stage is removed, renamed, or given another kind or stimulus set.
- Every stimulus that the bird has heard on one side is removed, or one moves to the other side.
- A continuum's positions or sides change.

A stimulus that the bird was trained on can never become a probe.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from oscine.errors import OscineError
from protocols.actions import Alert, Note
from protocols.experiment.design import Design
from protocols.stages.continua import SearchSettings
from protocols.state import StudyState, Tally, Visit
from protocols.stimulus import Stimulus

NAMES_SHOWN = 5
_START_AFRESH = (
    "Undo the edit, or also set start_at to the stage that the bird should begin afresh."
)
Pairs = Sequence[tuple[Stimulus, Stimulus]]


def carry_over(state: StudyState, old: Design, new: Design) -> list[Note | Alert]:
    """Change `state` to suit `new`, and say what changed. Raises before it changes anything."""
    pairs = _match(old, new)
    heard = Tally(len(old.stimuli), state.tallies.get("heard"))
    start_at = new.experiment.start_at
    stays = (start_at, new.experiment.moves) == (old.experiment.start_at, old.experiment.moves)
    moved_to = None if stays else start_at
    _refuse_heard_probes(old, new, heard)
    if moved_to is None:
        _refuse_changed_sides(pairs, heard)
        _refuse_changed_stage(state, old, new)
        _refuse_new_task(state, old, pairs, heard)
    messages = _describe(old, new, pairs)
    if moved_to is None:
        _keep_visit(state.visit, pairs, old, new)
    else:
        state.visit = Visit(moved_to, state.visit.number + 1)
        messages.append(Note("stage", f"start_at moves the bird: stage '{moved_to}' begins."))
    introduced = _renumber(state.tallies.get("introduced"), pairs, old, new)
    state.tallies = {"heard": _still_heard(heard, pairs, old, new), "introduced": introduced}
    state.fingerprint = new.fingerprint
    # Whether the study is still finished is judged again after the next trial.
    same_stages = old.experiment.stage == new.experiment.stage
    state.finished &= moved_to is None and same_stages and len(pairs) == len(new.stimuli)
    return messages


def _match(old: Design, new: Design) -> Pairs:
    """Each old stimulus with its successor: the one of the same name, or else the same sound."""
    pairs: list[tuple[Stimulus, Stimulus]] = []
    unmatched = {stimulus.index: stimulus for stimulus in new.stimuli}
    waiting = old.stimuli
    for key in ("name", "sha256"):
        successors: dict[tuple[Any, ...], list[Stimulus]] = {}
        for each in reversed(unmatched.values()):
            successors.setdefault(_identity(each, key), []).append(each)
        left_over = []
        for each in waiting:
            if getattr(each, key) and successors.get(_identity(each, key)):
                pairs.append((each, unmatched.pop(successors[_identity(each, key)].pop().index)))
            else:
                left_over.append(each)
        waiting = left_over
    return pairs


def _identity(stimulus: Stimulus, key: str) -> tuple[Any, ...]:
    return stimulus.set_name, stimulus.continuum, getattr(stimulus, key)


def _refuse_heard_probes(old: Design, new: Design, heard: Tally) -> None:
    were_probes = old.probe_sets
    for name in sorted(new.probe_sets):
        for probe in new.sets[name]:
            for copy in old.same_sound(probe):
                if heard[copy.index] and copy.set_name not in were_probes:
                    raise OscineError(
                        f"This edit would void the probes: the bird was trained on {copy.name}, "
                        f"which is now in probe set '{name}'. Take it out of that set."
                    )


def _refuse_changed_sides(pairs: Pairs, heard: Tally) -> None:
    for before, after in pairs:
        if before.answer != after.answer and heard[before.index] and before.continuum is None:
            raise OscineError(
                f"This edit would void the bird's training: it has heard {before.name} as "
                f"'{before.answer}', and the file now says '{after.answer}'. Undo the edit, or "
                "also set start_at to the stage in which the bird should learn the new sides."
            )


def _refuse_changed_stage(state: StudyState, old: Design, new: Design) -> None:
    name = state.visit.stage
    before, after = (
        next((stage for stage in design.experiment.stage if stage.name == name), None)
        for design in (old, new)
    )
    problem = None
    if before is None or after is None:
        problem = "it is no longer in the file"
    elif before.kind != after.kind:
        problem = f"its kind was {before.kind} and is now {after.kind}"
    elif getattr(before, "stimuli", None) != getattr(after, "stimuli", None):
        problem = "it now uses another stimulus set"
    elif isinstance(before, SearchSettings):
        was, now = _continua(old.sets[before.stimuli]), _continua(new.sets[before.stimuli])
        for continuum in (each for each in was if was[each] != now.get(each, was[each])):
            problem = f"the positions or sides of continuum '{continuum}' have changed"
    if problem:
        raise OscineError(
            f"This edit would void the bird's progress in stage '{name}': {problem}. "
            + _START_AFRESH
        )


def _refuse_new_task(state: StudyState, old: Design, pairs: Pairs, heard: Tally) -> None:
    """A set that keeps its name but none of a side's sounds is another task."""
    stage = old.experiment.stage[old.experiment.stage_names.index(state.visit.stage)]
    known = [each for each in old.sets.get(getattr(stage, "stimuli", ""), ()) if heard[each.index]]
    kept = {before.index for before, _ in pairs}
    for answer in {each.answer for each in known} - {s.answer for s in known if s.index in kept}:
        raise OscineError(
            f"This edit would void the bird's progress in stage '{stage.name}': every '{answer}' "
            f"stimulus that it knows is gone. {_START_AFRESH}"
        )


def _continua(stimuli: Sequence[Stimulus]) -> dict[str | None, set[tuple[Any, ...]]]:
    steps: dict[str | None, set[tuple[Any, ...]]] = {}
    for stimulus in stimuli:
        steps.setdefault(stimulus.continuum, set()).add((stimulus.position, stimulus.answer))
    return steps


def _keep_visit(visit: Visit, pairs: Pairs, old: Design, new: Design) -> None:
    visit.tallies = {name: _renumber(each, pairs, old, new) for name, each in visit.tallies.items()}
    # A trial that was only drawn is drawn again under the new settings. One that is owed stays.
    plan, visit.plan = visit.plan, None
    if plan is None or plan.stimulus is None or plan.repeats == 0 or plan.background:
        return
    successor = next(
        (after for before, after in pairs if before.index == plan.stimulus.index), None
    )
    if successor is not None and (plan.kind != "probe" or successor.set_name in new.probe_sets):
        plan.stimulus, visit.plan = successor, plan


def _renumber(packed: str | None, pairs: Pairs, old: Design, new: Design) -> str:
    before, after = Tally(len(old.stimuli), packed), Tally(len(new.stimuli))
    after[[pair[1].index for pair in pairs]] = before[[pair[0].index for pair in pairs]]
    return after.packed()


def _still_heard(heard: Tally, pairs: Pairs, old: Design, new: Design) -> str:
    """Also marks a sound that the bird knows under another name, or from another set."""
    after = Tally(len(new.stimuli), _renumber(heard.packed(), pairs, old, new))
    for index in heard[:].nonzero()[0]:
        after[[copy.index for copy in new.same_sound(old.stimuli[index])]] = 1
    return after.packed()


def _describe(old: Design, new: Design, pairs: Pairs) -> list[Note | Alert]:
    changes = list(differences(_outline(old), _outline(new), ""))
    kept_old, kept_new = {pair[0].index for pair in pairs}, {pair[1].index for pair in pairs}
    replaced = [after for before, after in pairs if before.sha256 != after.sha256]
    for verb, stimuli in (
        ("removed", [each for each in old.stimuli if each.index not in kept_old]),
        ("added", [each for each in new.stimuli if each.index not in kept_new]),
        ("replaced", replaced),
    ):
        if stimuli:
            changes.append(f"stimuli {verb}: {_some_names(stimuli)}")
    summary = "; ".join(changes) or "the stimuli's names, order or columns changed"
    messages: list[Note | Alert] = [Note("edited", f"The experiment was edited: {summary}.")]
    if replaced:
        message = (
            f"The content of {_some_names(replaced)} changed in mid-study. Trials go on with the "
            "new sound, and each trial's record holds the hash of what was played."
        )
        messages.append(Alert("stimulus_replaced", message))
    return messages


def _outline(design: Design) -> dict[str, Any]:
    settings = design.experiment.model_dump(mode="json")
    settings["stage"] = {stage["name"]: stage for stage in settings["stage"]}
    return {"moves": 0, **settings, "order of stages": design.experiment.stage_names}


def differences(before: Any, after: Any, where: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from differences(before.get(key), after.get(key), f"{where}.{key}".lstrip("."))
    elif isinstance(before, dict) or isinstance(after, dict):
        yield f"{where} {'added' if after else 'removed'}"
    elif before != after:
        yield f"{where} from {before} to {after}"


def _some_names(stimuli: Sequence[Stimulus]) -> str:
    names = ", ".join(stimulus.name for stimulus in stimuli[:NAMES_SHOWN])
    more = len(stimuli) - NAMES_SHOWN
    return f"{names} and {more} more" if more > 0 else names
