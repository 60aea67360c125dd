"""The live node: one loop from messages to sound."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import zmq

from oscine.errors import OscineError
from oscine.files import PathLike, write_json
from oscine.files.outputs import PROVENANCE_MARK, claim_file
from stream.live.budget import DelayBudget
from stream.live.faults import Faults
from stream.live.meters import Meters
from stream.live.network import link, protocol
from stream.live.network.listener import Listener, Status, StatusCallback
from stream.live.network.streams import read_channel_names
from stream.live.network.to_bins import Bins, OpenEphysSource, RatesSource, Source
from stream.live.network.units import WrongUnits, read_unit_map
from stream.live.playback import Playback
from stream.live.playback.margin import Margin
from stream.live.playback_log import LOG_MARK
from stream.live.settings import LiveSettings
from stream.live.tape import Tape
from stream.model import Model
from stream.origin import SOUND_MARK, origin, report_path, sound_tag
from stream.stages.limiter import Floats
from stream.stages.monitor import NOT_CHECKED
from stream.stages.voice import Voice


class Voiced(NamedTuple):
    """What one message gave. `arrival_s` is when it was taken in, by `time.perf_counter`."""

    bins: Bins
    frames: Floats
    samples: Floats
    arrival_s: float


class Node:
    """The live node. Making one checks and loads everything; `run` opens the sockets and speaker.

    Parameters
    ----------
    model
        A model file.
    settings
        Where to listen, and what to play and save.

    Examples
    --------
    >>> Model.untrained(["a", "b"]).save("trial.model")
    >>> node = Node("trial.model", LiveSettings(speaker=False, seconds=3))
    >>> report = node.run()  # doctest: +SKIP
    """

    def __init__(self, model: PathLike, settings: LiveSettings) -> None:
        loaded = Model.load(model)
        self._model = loaded.settings
        self.settings, self._faults = _with_outputs_claimed(settings, Path(model)), Faults()
        units = self._model.units
        unit_map = read_unit_map(settings.unit_map, units) if settings.unit_map else None
        self._source = self._make_source(unit_map)
        inputs = filter(None, [settings.unit_map, settings.channel_names])
        self._origin = origin(model, self.settings, inputs, self.settings.seed)
        lost = set(units) - set(unit_map.values()) if unit_map else ()
        self._voice = Voice(loaded, settings.gain_db, settings.check, lost)
        self._meters = Meters(self._model)
        self._wait_s = self._caught_up_s = 0.0
        tag = sound_tag(self._origin, settings.connect)
        record, rate = settings.record, self._model.mel.rate
        self._tape = Tape(record, rate, tag, settings.overwrite) if record else None
        self._margin_s = Margin(settings.margin_ms).seconds  # Without a speaker, it never moves.
        self._playback: Playback | None = None
        self._publisher: link.Socket | None = None

    def run(
        self,
        stop: threading.Event | None = None,
        on_status: StatusCallback = lambda status: None,
        on_sound: Callable[[Voiced], None] = lambda voiced: None,
    ) -> Status:
        """Decode until `stop` is set or the time is up, and give the report of the run."""
        with ExitStack() as cleanup:
            listener = self._open(cleanup, stop)
            try:
                while listener.running:
                    if listener.report_due(self._take_messages(listener, on_sound)):
                        on_status(self._report(listener))
                        self._check_silent()
                listener.require_data(self._source.hint())
                self._source.finish()
                self._check_silent()
            except WrongUnits:
                if self._tape:
                    self._tape.discard()
                raise
        return self._final_report()

    def _check_silent(self) -> None:
        self._source.check_silent(self._meters.missing_spikes(), self._meters.decoded_s)

    def _make_source(self, unit_map: dict[str, str] | None) -> Source:
        settings = self.settings
        if settings.source == "rates":
            for option in ("unit_map", "channel_names", "stream"):
                if getattr(settings, option):
                    raise OscineError(f"Rates come with the names of their units. Drop `{option}`.")
            return RatesSource(self._model, self._faults)
        # When the sound only goes to a file, waiting longer for spikes costs nothing.
        patient = bool(settings.record) and not (settings.speaker or settings.publish)
        wait_s, names = settings.spike_wait_ms / 1e3, read_channel_names(settings.channel_names)
        return OpenEphysSource(
            self._model, self._faults, unit_map, wait_s, patient, settings.stream, names
        )

    def _open(self, cleanup: ExitStack, stop: threading.Event | None) -> Listener:
        settings = self.settings
        cleanup.callback(self._save_report)
        if settings.publish:
            self._publisher = cleanup.enter_context(_open_publisher(settings.publish, settings))
        if settings.speaker:
            self._playback = Playback(settings, self._model.mel.rate, self._faults)
            cleanup.callback(self._playback.close)
        if self._tape:
            cleanup.callback(self._tape.close)
        application = "Oscine live" if settings.source == "open-ephys" else None
        listener = Listener(settings.connect, self._faults, application, settings.seconds, stop)
        cleanup.callback(listener.close)
        self._caught_up_s = time.perf_counter()
        return listener

    def _take_messages(self, listener: Listener, on_sound: Callable[[Voiced], None]) -> bool:
        """Decode what is waiting, and tell whether there was a block among it."""
        subscription, decoded = listener.subscription, False
        for message in subscription.waiting():
            arrival_s = time.perf_counter()
            if arrival_s - self._caught_up_s > self.settings.stall_s:
                break
            if bins := self._source.process(message):
                self._decode(bins, arrival_s, on_sound)
                listener.last_block_s, decoded = arrival_s, True
                # Working through a queue faster than real time is not falling behind.
                decoded_s = len(bins.counts) * self._model.bin_s
                self._caught_up_s = min(self._caught_up_s + decoded_s, arrival_s)
        now_s = time.perf_counter()
        if (behind_s := now_s - self._caught_up_s) > self.settings.stall_s:
            self._faults.add("stalls", f"fell {behind_s:.1f} s behind, and skipped to the present")
            subscription.skip_to_present()
        if subscription.drained:
            self._caught_up_s = now_s
        return decoded

    def _decode(self, bins: Bins, arrival_s: float, on_sound: Callable[[Voiced], None]) -> None:
        if not bins.follows:
            self._voice.cross_gap()
        frames, samples = self._voice.process(bins.counts)
        position = self._voice.position_of(bins.first_bin)
        self._meters.block_lengths_s.append(bins.block_s)
        self._wait_s = bins.wait_s
        heard_s = None
        if self._playback:
            delay_s = self._budget().total_s
            self._playback.silenced = bool(self._voice.monitor and not self._voice.monitor.familiar)
            heard_s = self._playback.play(bins, frames, samples, position, arrival_s, delay_s)
        ready_s = time.perf_counter()
        on_sound(Voiced(bins, frames, samples, arrival_s))
        if self._playback:
            self._playback.note_compute(ready_s - arrival_s, frames, samples)
        if len(frames) == 0:
            return
        self._meters.note(bins, frames, ready_s - arrival_s)
        self._publish_frames(bins, frames, heard_s)
        if self._tape:
            self._tape.write(samples, position, bins.first_bin * self._model.mel.hop)

    def _publish_frames(
        self, bins: Bins, frames: Floats, heard_s: tuple[float, float] | None
    ) -> None:
        if self._publisher is None:
            return
        bin_s = self._model.bin_s
        header = {"bin": bins.first_bin, "bin_s": bin_s, "bands": frames.shape[1]}
        header["time_s"] = (bins.first_bin + 1 + self._model.lead_bins) * bin_s
        link.send(self._publisher, protocol.pack(protocol.MEL, header, frames))
        if heard_s:
            span = {"start_s": heard_s[0], "stop_s": heard_s[1]}
            link.send(self._publisher, protocol.pack(protocol.PLAYBACK, span))

    def _budget(self) -> DelayBudget:
        budget = DelayBudget(
            block_s=max(self._meters.block_lengths_s),
            spike_wait_s=self._wait_s,
            algorithm_s=self._voice.vocoder.delay_samples / self._model.mel.rate,
            lead_s=self._model.lead_s,
            compute_s=self._playback.margin.seconds if self._playback else self._margin_s,
            device_s=self._playback.device_s if self._playback else 0.0,
        )
        # With a lead to spare, the node waits for the bird.
        return budget._replace(compute_s=budget.compute_s - min(budget.total_s, 0))

    def _status(self, state: str) -> Status:
        source, monitor = self._source.report(), self._voice.monitor
        if monitor:
            uncounted = monitor.n_silences - self._faults.counts["unfamiliar_input"]
            self._faults.add("unfamiliar_input", None, uncounted)
            if uncounted or not monitor.familiar:
                self._faults.latest = f"unfamiliar input: {monitor.silences[-1].verdict.reason}"
        elif self.settings.check:
            source["notes"].append(NOT_CHECKED)
        return {
            "state": state,
            **source,
            "input": monitor.report() if monitor else None,
            **self._meters.report(),
            "delay_ms": self._budget().milliseconds(),
            "playback": self._playback.report() if self._playback else None,
            **self._faults.report(),
        }

    def _report(self, listener: Listener) -> Status:
        status = self._status(listener.state(self._source.hint()))
        if self._publisher is not None:
            model = {"units": self._model.units, "bin_s": self._model.bin_s}
            link.send(self._publisher, protocol.pack(protocol.STATUS, status | model))
        return status

    def _final_report(self) -> Status:
        runs = self._tape.runs if self._tape else []
        return {**self._status("stopped"), "recorded_runs": runs, **self._origin}

    def _save_report(self) -> None:
        # A tape that could not be begun is another run's, and so is its report.
        taped = self.settings.record if self._tape and self._tape.runs else None
        for output in (taped, self.settings.log):
            if output and self._meters.frames and output.exists():
                write_json(report_path(output), self._final_report())


def _open_publisher(address: str, settings: LiveSettings) -> link.Socket:
    try:
        publisher = link.open_socket(zmq.PUB, address, bind=True, linger=200)
    except OscineError as error:
        raise OscineError(f"{error} The option is `publish`.") from error
    if settings.speaker:
        # `record` listens for playback at the default address, so publish there as well. Avoiding
        # it when it is taken is one use of `publish`, and then `record` needs `node`.
        with suppress(zmq.ZMQError, OscineError):
            publisher.bind(link.node_address(settings.connect))
    return publisher


def _with_outputs_claimed(settings: LiveSettings, model: Path) -> LiveSettings:
    """Playback always has a log, a seed, and an address on which `record` can learn of it."""
    if settings.speaker:
        stamp = time.strftime("playback-%Y%m%d-%H%M%S.csv")
        settings = settings.changed(
            log=settings.log or (settings.record or model).with_name(stamp),
            seed=time.time_ns() % 2**31 if settings.seed is None else settings.seed,
            publish=settings.publish or link.node_address(settings.connect),
        )
    if settings.record and settings.record.suffix.lower() != ".wav":
        raise OscineError(f"Cannot record to {settings.record}: end the name in .wav.")
    if settings.record and settings.log and settings.record.resolve() == settings.log.resolve():
        raise OscineError(f"`record` and `log` both name {settings.log}. Give each its own file.")
    inputs = [model, settings.unit_map, settings.channel_names]
    for output, mark in ((settings.record, SOUND_MARK), (settings.log, LOG_MARK)):
        if output:
            claim_file(output, settings.overwrite, inputs, mark)
            claim_file(report_path(output), settings.overwrite, inputs, PROVENANCE_MARK)
    return settings
