"""How long after the bird's own note the node's leaves the speaker."""

from typing import NamedTuple


class DelayBudget(NamedTuple):
    """Seconds. The lead counts from the end of a bin, so binning itself adds nothing."""

    block_s: float  # A sample waits for the end of its acquisition block.
    spike_wait_s: float  # A bin stays open for spikes that come late.
    algorithm_s: float  # The vocoder's half window and look-ahead.
    lead_s: float  # The model predicts this far ahead.
    compute_s: float  # Set aside for computing and for jitter.
    device_s: float  # The sound card's buffers.

    @property
    def total_s(self) -> float:
        return sum(self) - 2 * self.lead_s

    def milliseconds(self) -> dict[str, float]:
        """The parts as they add up, with the lead negative, and then their total."""
        parts = self._replace(lead_s=-self.lead_s)._asdict() | {"total_s": self.total_s}
        return {name.removesuffix("_s"): round(1e3 * value, 2) for name, value in parts.items()}
