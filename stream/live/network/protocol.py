"""Oscine's own messages, version 1, by which other programs send rates to the node and listen to
it.

Both directions are ZMQ PUB and SUB, and the publisher binds. While it has a speaker, the node
publishes on loopback, 100 ports above `--connect` (5656 for Open Ephys's 5556), as well as on any
`--publish` address. There is no authentication, so bind to another interface only on a trusted
network. To try it with the programs in `examples`, run each of these lines in a terminal of its
own.

```sh
oscine stream live bird.model --no-speaker --source rates \
--connect tcp://127.0.0.1:6000 --publish tcp://127.0.0.1:6100
python examples/send_rates.py bird.model tcp://127.0.0.1:6000
python examples/watch_mel.py tcp://127.0.0.1:6100
python examples/watch_status.py tcp://127.0.0.1:6100
```

A message has two or three frames:

1. The topic.
2. A JSON object with `"version": 1`. The node passes over other versions. Ignore keys that you do
   not know.
3. For arrays, little-endian float32, row after row.

Bin k covers acquisition time k * `bin_s` to (k + 1) * `bin_s`.

### The topic `rates`, which the node takes

| Key | Meaning |
|---|---|
| `bin` | The number of the first row |
| `bin_s` | The model's bin width |
| `units` | A name for each column. These are the model's units, in any order. |

There is one row for each bin, in spikes a second, which is the count divided by `bin_s`. Send each
bin as it ends. A jump in `bin` is a gap or a restart. If the first message has other units or
another bin width than the model, the node stops with an error. A later such message is counted as
malformed.

### The topic `mel`, which the node sends

| Key | Meaning |
|---|---|
| `bin` | The bin that the first row answers |
| `time_s` | That frame's centre on the acquisition clock |
| `bin_s` | The bin width |
| `bands` | The number of columns |

There is one row for each bin. 1 is the loudest band in training, and 0 is the model's floor, which
is 50 dB lower by default. All values are 0 while the input is unfamiliar.

### The topic `playback`, which the node sends

The speaker is on between `start_s` and `stop_s`, which are times of the acquisition clock. There
are no rows.

### The topic `status`, which the node sends

It comes 2 to 4 times a second, and has no rows.

- `state` is `receiving`, or a sentence that starts with `no data`.
- `units` and `bin_s` are the model's.
- `frames` and `decoded_s` say how much has been decoded so far.
- `mean_rate_hz` is the mean over all units and the last second or so. `silent_units` lists the
  units that have never fired.
- `stream` is the name of the Open Ephys stream, and `notes` has sentences on what you should know
  about it.
- `input` is null if the input is not [checked](#the-check-on-the-input). Otherwise it has
  `familiar`, the `reason` and the `units` in doubt, `silenced_s`, and the last 100 `silences`, each
  with `start_s`, `stop_s`, `reason` and `units`. These times count the data decoded.
- `compute_ms` has the `median` and `p99` of the time from taking a message in to its sound, over
  the last 256 blocks.
- `delay_ms` has the [parts of the delay](#the-delay), which are `block`, `spike_wait`, `algorithm`,
  `lead`, `compute` and `device`, and their `total`.
- `playback` is null without a speaker. Otherwise it has `state`, `played_bouts`, `catch_bouts`,
  `drift_ppm`, `jitter_ms`, `timing_error_ms` and `lost_samples`.
- `faults` has the [counters](#faults), and `latest_fault` is the last fault in words.

### Limits

A header may have 64 kB, and a payload 1 MB. One message may hold 0.5 s of data. Sample numbers must
be below 2^53, and there may be 4,096 channels. The same limits hold for Open Ephys.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream.live.faults import BadMessage
from stream.live.network import wire

VERSION = 1
RATES, MEL, STATUS, PLAYBACK = b"rates", b"mel", b"status", b"playback"


def pack(
    topic: bytes, header: Mapping[str, Any], rows: NDArray[np.float32] | None = None
) -> wire.Message:
    message = [topic, json.dumps({"version": VERSION, **header}).encode()]
    return message if rows is None else [*message, rows.astype("<f4", copy=False).tobytes()]


def unpack(topic: bytes, message: wire.Message) -> dict[str, Any]:
    """The header of a message, which must be of this topic and this version."""
    header = wire.read_header(message)
    if message[0] != topic:
        raise BadMessage(f"a message's topic is {message[0][:20]!r}, not {topic!r}")
    if header.get("version") != VERSION:
        raise BadMessage(f"a message is not of protocol version {VERSION}")
    return header
