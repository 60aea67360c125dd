"""What the listener says while it waits for data."""

from contextlib import closing
from types import SimpleNamespace

from stream.live.faults import Faults
from stream.live.network import listener
from stream.live.network.link import free_address


def test_a_cause_is_given_only_once_it_has_outlasted_an_ordinary_start(monkeypatch):
    clock, address = SimpleNamespace(perf_counter=lambda: now_s), free_address()
    monkeypatch.setattr(listener, "time", clock)
    now_s, states = 0.0, []
    with closing(listener.Listener(address, Faults(), None, None, None)) as waiting:
        for step_s, hint in [(0, ""), (60, "no channel"), (0.1, "no channel"), (1, "no channel")]:
            now_s += step_s
            states.append(waiting.state(hint))
    plain = f"no data from {address} yet"
    assert states == [plain, plain, plain, f"{plain} (no channel)"]
