"""The commands that run in real time: `live`, `record` and `replay`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from oscine.cli.options import Json, options_from_settings
from oscine.console import say
from stream.cli import show_result
from stream.live import DEFAULT_ADDRESS
from stream.live.settings import CaptureSettings, LiveSettings
from stream.training.inputs import Inputs

_POSITIVE = Parameter(validator=validators.Number(gt=0))


@options_from_settings()
def live(model: Path, *, settings: LiveSettings, json: Json = False) -> None:
    """Decode a live stream and play it, until Ctrl-C.

    Parameters
    ----------
    model
        A model file from `train`.
    """
    from stream.live.node import Node
    from stream.live.terminal import describe, status_view, stop_on_signal

    node = Node(model, settings)
    if node.settings.speaker:
        say(f"Playback is logged in {node.settings.log}")
    with stop_on_signal() as stop, status_view() as show:
        report = node.run(stop, on_status=show)
    show_result(report, describe(report), json)


@options_from_settings()
def record(
    *,
    out: Path,
    connect: str = DEFAULT_ADDRESS,
    capture: CaptureSettings,
    detector: Path | None = None,
    node: str | None = None,
    seconds: Annotated[float | None, _POSITIVE] = None,
    overwrite: bool = False,
    json: Json = False,
) -> None:
    """Save spikes and song from Open Ephys for `train`, until Ctrl-C.

    Parameters
    ----------
    out
        The folder to make.
    connect
        The address of the Open Ephys ZMQ Interface.
    detector
        A TOML file of detector settings, or a model whose channels and thresholds to keep.
    node
        The `--publish` address of a live node, whose playback is to be kept out of training. It
        is needed only if the node runs elsewhere, or its default address was taken.
    seconds
        Stop after this many seconds.
    overwrite
        Use a folder that holds other files. A recording is never replaced.
    """
    from stream.live import recorder
    from stream.live.terminal import describe, status_view, stop_on_signal

    if detector:
        capture = capture.changed(detector=recorder.load_detector(detector))
    with stop_on_signal() as stop, status_view() as show:
        report = recorder.record(
            out, connect, capture, node=node, seconds=seconds, overwrite=overwrite, stop=stop,
            on_status=show,
        )  # fmt: skip
    show_result(report, describe(report), json)


@options_from_settings(without=["motifs", "motif_label", "playback_log"])
def replay(
    *,
    recording: Inputs,
    raw: bool = False,
    bind: str = DEFAULT_ADDRESS,
    listeners: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 1,
    speed: Annotated[float, _POSITIVE] = 1,
    seconds: Annotated[float | None, _POSITIVE] = None,
    json: Json = False,
) -> None:
    """Publish a recording at its true pace, as Open Ephys would, with its song on channel ADC1.

    Its TTL events are sent too. A model that was trained on a `record` folder accepts the replay
    of that folder.

    Parameters
    ----------
    raw
        Send simulated voltage that holds the spikes, one channel for each unit.
    bind
        The address to publish on.
    listeners
        Start once this many programs are listening.
    speed
        Run this many times faster than real time.
    seconds
        Stop after this many seconds of the recording.
    """
    from stream.live import replay as sender
    from stream.live.terminal import stop_on_signal

    blocks = sender.blocks_of(recording, raw=raw)
    say(f"Publishing on {bind}" + (" once a listener connects." if listeners else "."))
    with stop_on_signal() as stop:
        sent_s = sender.replay(
            blocks, bind, listeners=listeners, speed=speed, seconds=seconds, stop=stop
        )
    show_result({"sent_s": sent_s}, f"Sent {sent_s:.1f} s.", json)
