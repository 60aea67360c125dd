"""Tells a stage's design from its records, which may come from a box, a hub or another program."""

from protocols.designs import tasks
from protocols.designs.account import Account
from protocols.designs.detection import detection
from protocols.designs.listening import playback, preference
from protocols.designs.trials import Trials
from protocols.stimulus import GO_NOGO, PORTS


def accounts(trials: Trials, last_days: int | None = None) -> list[Account]:
    """For the trials of one stage. Two choices have no account beyond the general measures."""
    found: list[Account | None] = []
    chosen = trials.where(trials.has("kind", "preference") & trials.has("response", *PORTS))
    if len(chosen):
        found.append(preference(chosen))
    if len(played := trials.where(trials.has("kind", "playback"))):
        found.append(playback(played))
    normal, answered = trials.has("kind", "normal"), trials.has("outcome", "answered")
    # A lab's own table may have a column called sham too.
    if (normal & trials.filled("sham") & trials.filled("wait_s")).any():
        # A stage with a quota is there to measure a bird that has already learned.
        all_days = len(trials.days) if trials.filled("quota").any() else None
        found.append(detection(trials.where(normal).recent(last_days or all_days)))
    else:
        whole = trials.where(normal & answered & trials.filled("answer"))
        recent = whole.recent(last_days) if len(whole) else whole
        probes = trials.where(trials.has("kind", "probe") & trials.has("response", *GO_NOGO))
        if len(probes) or recent.has("answer", *GO_NOGO).any():
            found.append(tasks.go_nogo(recent, probes))
        elif whole.has("answer", "centre").any():
            found.append(tasks.three_choices(recent))
        found.append(tasks.cues_and_odds(recent, whole))
    return list(filter(None, [*found, tasks.pecks_during_sound(trials)]))
