"""What surrounds a box: its devices, and all that differs between real and simulated runs."""

from typing import TYPE_CHECKING

from protocols.actions import Await
from protocols.trial import Trial
from rig.hardware.clock import NEVER, Clock
from rig.hardware.panel import Panel
from rig.hardware.player import Player
from rig.notify import Send
from rig.plan import Plan

if TYPE_CHECKING:
    from rig.box import Box


class Host:
    """Outlives each `Box`, which is built anew to take up changed settings.

    The hooks do nothing here. They are called from the loop, and must not block it.
    """

    threads = True
    trials_per_batch = 0
    clips_kept = 1

    def __init__(self, clock: Clock, panel: Panel, player: Player) -> None:
        self.clock = clock
        self.panel = panel
        self.player = player
        self.until_s = NEVER
        """The monotonic time at which to stop."""

    def load(self) -> Plan:
        """Read the bird's folder again. Called from another thread to see if a fault is over."""
        raise NotImplementedError

    def sender(self, plan: Plan) -> Send | None:
        """How alerts leave the box, if they do."""
        return None

    def started(self, box: "Box") -> None:
        """Before the box's first turn."""

    def stopped(self) -> None:
        """After its last."""

    def state(self) -> dict[str, str]:
        """Anything more to save with each batch."""
        return {}

    def told(self, line: str) -> None:
        """A trial or an event, in words."""

    def day_began(self) -> None:
        """At dawn, or at the first start of a day."""

    def awaited(self, turn: Await | None) -> None:
        """It is the bird's turn, or with None trials were suspended."""

    def recorded(self, trial: Trial) -> None:
        """A trial is over, and about to be stored."""

    def fed_freely(self, seconds: float) -> None:
        """A bout of free food is over."""
