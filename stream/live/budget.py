"""The delay is how long after the bird's own note the node's leaves the speaker. It has six parts.

- `block` is the longest recent acquisition block. It is 23.2 ms with the GUI's default buffer.
- `wait` is how long a bin stays open for spikes that come late. It is 4.3 ms for spikes from Open
  Ephys, whose Spike Detector reports the end of a block with the next one, and 0.5 ms for
  crossings.
- `algorithm` is the vocoder's half window and two frames of look-ahead, which take 17.1 ms.
- `lead` is how far past the end of a bin the model predicts. It is subtracted, and is usually 21.3
  ms.
- `compute` is the margin that is set aside for computing and jitter. It starts at 10 ms. After
  three seconds the node sets it 2 ms above the lateness that it has measured. It then changes only
  between songs, unless sound is being lost.
- `device` is the sound card's buffers, as PortAudio reports them.

The node cannot see the time between the electrode and the plugin's sending, or any after the sound
card's converter.

Bins wait a whole block longer until the first spikes show that the sender is prompt, so a sender
that is always a block late loses no spikes. If a prompt sender later sends spikes too late, those
are dropped and the longer wait returns for good. A run whose sound only goes to a file always takes
the longer wait.
"""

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
