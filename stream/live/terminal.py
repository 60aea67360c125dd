"""The terminal side of a run: its live view, and Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from oscine.console import say
from stream.live.network.listener import Status, StatusCallback
from stream.names import counted, name_list


def describe(status: Status) -> str:
    """The status of `live` or `record`, one labelled line for each thing."""
    rows = {"State": status["state"]}
    rows |= _live_rows(status) if "delay_ms" in status else _record_rows(status)
    if status.get("notes"):
        rows["Note"] = " ".join(status["notes"])
    faults = status["faults"]
    shown = [name for name, count in faults.items() if count or name == "gaps"]
    shown += ["underruns"] if status.get("playback") and "underruns" not in shown else []
    rows["Faults"] = ", ".join(f"{name.replace('_', ' ')} {faults[name]}" for name in shown)
    if status["latest_fault"]:
        rows["Latest"] = status["latest_fault"]
    return "\n".join(f"{label:<9}{_printable(text)}" for label, text in rows.items())


@contextmanager
def status_view() -> Iterator[StatusCallback]:
    """On a terminal, a view that is redrawn in place; elsewhere, a line at each change of state."""
    if not sys.stderr.isatty():
        yield _ChangePrinter()
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    # Drawn only when asked, since a drawing thread would hold up the decoder at random.
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield lambda status: live.update(Text(describe(status)), refresh=True)


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """Ctrl-C and `kill` set the event, so that a run ends between two writes and never in one."""
    stop = threading.Event()
    kinds = (signal.SIGINT, signal.SIGTERM)
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    # From another thread: the handler may interrupt `stop.wait` while it holds the event's lock.
    before = [signal.signal(k, lambda *_: threading.Thread(target=stop.set).start()) for k in kinds]
    try:
        yield stop
    finally:
        for kind, handler in zip(kinds, before, strict=True):
            signal.signal(kind, handler)


class _ChangePrinter:
    def __init__(self) -> None:
        self._last: tuple[object, ...] = ()

    def __call__(self, status: Status) -> None:
        playback = (status.get("playback") or {}).get("state")
        seen = [name for name, count in status["faults"].items() if count]
        check = status.get("input") or {}
        checked = check.get("familiar"), bool(check.get("units")), len(status.get("notes", ()))
        now = (status["state"], playback, status.get("bouts"), seen, checked, _cause(check))
        if now != self._last:
            self._last = now
            say(describe(status) + "\n" if status.get("frames") or "bouts" in status else now[0])


def _live_rows(status: Status) -> dict[str, str]:
    *parts, (_, total_ms) = status["delay_ms"].items()
    compute_ms, silent = status["compute_ms"], status["silent_units"]
    rows = {
        "Decoded": f"{status['decoded_s']:.1f} s, {status['frames']} frames",
        "Rates": f"{status['mean_rate_hz']:.1f} spikes/s a unit",
        **({"Silent": f"{name_list(silent)} (never fired)"} if silent else {}),
        **({"Input": _input_row(status["input"])} if status["input"] else {}),
        "Delay": f"{total_ms:.1f} ms after the bird",
        "Budget": ", ".join(f"{name.split('_')[-1]} {ms:.1f}" for name, ms in parts),
        "Compute": f"median {compute_ms['median']:.2f} ms, p99 {compute_ms['p99']:.2f} ms",
    }
    if playback := status["playback"]:
        rows["Speaker"] = (
            f"{playback['state']}; {counted(playback['played_bouts'], 'bouts')} played, "
            f"{playback['catch_bouts']} muted; drift {playback['drift_ppm']:+.0f} ppm"
        )
    return rows


def _input_row(check: Status) -> str:
    if not check["familiar"]:
        return f"UNFAMILIAR, so the sound is off: {check['reason'] or 'waiting to be sure'}"
    row = "familiar" + (f", but {check['reason']}" if check["reason"] else "")
    return row + (f"; silenced for {check['silenced_s']:.1f} s in all" if check["silences"] else "")


def _cause(check: Status) -> str:
    """That of the latest silence, which is revised once, a second into it."""
    return str(check["silences"][-1]["reason"]) if check.get("silences") else ""


def _record_rows(status: Status) -> dict[str, str]:
    if "bouts" not in status:
        return {}
    units = counted(status["units"], "units")
    rows = {
        "Recorded": f"{status['recorded_s']:.1f} s, {status['playback_s']:.1f} s of it in playback",
        "Bouts": str(status["bouts"]),
        "Features": f"{status['spikes']} {status['features']} of {units}",
    }
    if status["dropped_channels"]:
        rows["Dropped"] = ", ".join(status["dropped_channels"])
    return rows


def _printable(text: str) -> str:
    """Names come from the sender, and must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
