"""The manual's diagrams. What they show is read from the product, and only the layout is typed."""

from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from benchmarks.live_loopback import jack_server
from benchmarks.live_playback import measure
from oscine.settings import parse_settings, parse_toml
from protocols.machine import TrialMachine
from rig import init_bird, simulate
from rig.hardware.panel.wiring import Wiring, preset_text

INK, FILL, OTHER_FILL = "#37474f", "#dcefee", "#fbe9d5"


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """Positions are in inches."""
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def _box(axes: Axes, place: tuple[float, float], text: str, fill: str = FILL) -> Text:
    frame = {"boxstyle": "round,pad=0.45", "facecolor": fill, "edgecolor": INK}
    return axes.text(*place, text, ha="center", va="center", bbox=frame)


def _arrow(axes: Axes, start: Text, end: Text, label: str = "", bend: float = 0.0) -> None:
    (x0, y0), (x1, y1) = start.get_position(), end.get_position()
    line = {"arrowstyle": "-|>", "color": INK, "connectionstyle": f"arc3,rad={bend}"}
    ends = {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    axes.annotate("", (x1, y1), (x0, y0), arrowprops=line | ends)
    middle = (x0 + x1 + bend * (y1 - y0)) / 2, (y0 + y1 - bend * (x1 - x0)) / 2
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    axes.text(*middle, label, ha="center", va="center", size=9, style="italic", bbox=backing)


def trial(scratch: Path) -> Figure:
    """The moves between states that a simulated bird makes in a day of two-choice trials."""
    places = {
        "between": ((0.9, 1.6), "a short pause"),
        "ready": ((2.6, 3.2), "centre port lit"),
        "playing": ((5.4, 3.2), "the sound plays"),
        "answering": ((7.1, 1.6), "side ports lit"),
        "feeding": ((4.0, 1.15), "hopper up"),
        "timeout": ((4.0, 0.35), "lights out"),
    }
    causes = {
        ("ready", "playing"): ("centre peck", 0),
        ("playing", "answering"): ("the sound ends", 0),
        ("answering", "feeding"): ("correct", 0),
        ("answering", "timeout"): ("wrong", -0.12),
        ("answering", "between"): ("no answer, or correct but no food is due", 0.15),
        ("timeout", "between"): ("", -0.12),
    }
    init_bird(scratch / "bird")
    enter = TrialMachine._enter
    with patch.object(TrialMachine, "_enter", autospec=True, side_effect=enter) as entered:
        simulate(scratch / "bird", days=1, seed=0)
    moves = set(pairwise(call.args[1] for call in entered.call_args_list))
    figure, axes = _canvas(8, 3.6)
    boxes = {
        state: _box(axes, place, f"$\\bf{{{state}}}$\n{what}")
        for state, (place, what) in places.items()
    }
    for start, end in sorted(moves):
        if start != end and {start, end} <= boxes.keys():
            _arrow(axes, boxes[start], boxes[end], *causes.get((start, end), ()))
    return figure


def wiring() -> Figure:
    """The `gpio` preset."""
    preset = parse_settings(parse_toml(preset_text("gpio"), "gpio"), Wiring)
    inputs = {f"{name} beam": beam.pin for name, beam in preset.wired_beams().items()}
    outputs = {f"{name} light": light.pin for name, light in preset.wired_lights().items()}
    outputs["hopper solenoid"] = preset.hopper.solenoid.pin
    figure, axes = _canvas(8, 3.9)
    axes.fill_between([3.0, 4.2], 0.95, 3.8, facecolor=OTHER_FILL, edgecolor=INK)
    axes.fill_between([5.35, 5.75], 0.95, 3.8, facecolor=OTHER_FILL, edgecolor=INK, zorder=4)
    axes.text(3.6, 2.4, "Raspberry\nPi", ha="center", va="center", weight="bold")
    axes.text(5.55, 2.4, "drivers or relays", ha="center", va="center", rotation=90, zorder=5)
    for row, (name, pin) in enumerate(inputs.items()):
        y = 3.5 - 0.55 * row
        _arrow(axes, _box(axes, (0.8, y), name), axes.text(3.0, y, ""), f"GPIO {pin}")
    for row, (name, pin) in enumerate(outputs.items()):
        y = 3.5 - 0.55 * row
        _arrow(axes, axes.text(4.2, y, ""), axes.text(5.35, y, ""), f"GPIO {pin}")
        _arrow(axes, axes.text(5.75, y, ""), _box(axes, (7.1, y), name))
    card = _box(axes, (3.6, 0.3), "sound card and amplifier", OTHER_FILL)
    _arrow(axes, axes.text(3.6, 0.95, ""), card)
    _arrow(axes, card, _box(axes, (7.1, 0.3), "speaker"))
    return figure


def live_chain(scratch: Path) -> Figure:
    """The delays that a node reports for sorted spikes in Open Ephys's default blocks."""
    with jack_server(256):
        _, heard = measure(scratch, seconds=8, drift_ppm=0, margin_ms=None)
    delays_ms = heard.report["delay_ms"]
    steps = {
        "block": "Open Ephys fills a block",
        "spike_wait": "The node waits for late spikes",
        "lead": "The decoder predicts ahead",
        "algorithm": "The vocoder makes sound",
        "compute": "A margin covers uneven timing",
        "device": "The sound card plays it",
    }
    figure = Figure(figsize=(8, 2.9), layout="constrained")
    axes, start_ms = figure.subplots(), 0.0
    for row, part in enumerate(steps):
        end_ms = start_ms + delays_ms[part]
        fill = FILL if end_ms >= start_ms else OTHER_FILL
        axes.barh(row, delays_ms[part], left=start_ms, color=fill, edgecolor=INK)
        axes.text(max(start_ms, end_ms) + 1, row, f"{delays_ms[part]:+.0f} ms", va="center")
        start_ms = end_ms
    axes.set_yticks(range(len(steps)), steps.values())
    axes.set(xlabel="Time since the bird sang the note (ms)", xlim=(0, 1.2 * axes.get_xlim()[1]))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure
