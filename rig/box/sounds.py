"""A trial's sound: loaded off the loop, played alone or in a background, and followed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial

from protocols import actions, events
from protocols.stimulus import Stimulus
from rig.box.health import Health
from rig.box.host import Host
from rig.box.loop import Done, Loop
from rig.experiment.setup import Setup
from rig.hardware.sound.base import Clip, Failed, Report, Started
from rig.welfare.alerts import Log

# A lone drop-out costs its trial. This many in a row mean that the speaker is failing.
MAX_DROP_OUTS = 3
LOAD_STALL_S = 30.0


@dataclass
class _Playing:
    clip: Clip
    trial_number: int
    times_left: int
    is_sounding: bool = False
    is_cut: bool = False
    had_last_beat: bool = False
    heard_s: list[float] = field(default_factory=list)
    """The onset and offset of each presentation that has ended."""


class Sounds:
    """What becomes of each sound goes to `send`, as an event for the study."""

    send: Callable[[events.Event], None]
    heeds_background: Callable[[], bool]

    def __init__(self, setup: Setup, host: Host, loop: Loop, health: Health, log: Log) -> None:
        self._setup = setup
        self._player = host.player
        self._panel = host.panel
        self._loop = loop
        self._now = loop.clock.now
        self._health = health
        self._log = log
        self._wanted: list[Stimulus] = []
        self._clips: dict[str, Clip] = {}
        self._playing: _Playing | None = None
        self._background: Clip | None = None
        self._period_s = self._beat_s = 0.0
        self._drop_outs = 0
        self._path_of = cache(setup.stimulus_root.joinpath)
        self._load = lru_cache(host.clips_kept)(self._load_version)

    def prepare(self, prepare: actions.Prepare) -> None:
        self._wanted, self._clips = [prepare.stimulus, *prepare.others], {}
        self._load_next()

    def play(self, play: actions.Play) -> None:
        playing = self._playing = _Playing(self._clip(play.stimulus), play.trial_number, play.times)
        if self._background is None:
            self._present(playing)

    def repeat(self, repeat: actions.Repeat) -> None:
        self._loop.cancel(self._beat)
        # A copy, so that reports of the background are never taken for those of a sham.
        self._background = replace(self._clip(repeat.stimulus)) if repeat.stimulus else None
        if self._background:
            self._period_s, self._beat_s = repeat.period_s, self._now()
            self._beat()

    def cut(self) -> None:
        if (playing := self._playing) is None:
            return
        playing.times_left, playing.is_cut = 0, True
        if playing.is_sounding:
            self._player.stop()
        else:
            self._loop.post(partial(self._ended, playing))

    def silence(self) -> None:
        self._playing = None
        self._player.stop()

    def halt(self) -> None:
        self._wanted, self._drop_outs = [], 0
        self._loop.cancel(self._load_stalled)
        self.repeat(actions.Repeat(None))
        self.silence()

    def heard(self, report: Report) -> None:
        playing = self._playing
        if isinstance(report, Failed) and report.clip is self._background:
            if playing or self.heeds_background():  # The gap would pass for a change.
                self._failed(report.reason)
        elif playing is None or report.clip is not playing.clip:
            return
        elif isinstance(report, Failed):
            self._failed(report.reason)
        elif isinstance(report, Started):
            self._started(playing, report.onset_s)
        elif playing.is_cut or not report.stopped:
            playing.is_sounding = False
            playing.heard_s += [report.onset_s, report.offset_s]
            if not playing.times_left:
                self._ended(playing)

    def _clip(self, stimulus: Stimulus) -> Clip:
        if stimulus.name not in self._clips:
            raise RuntimeError(f"{stimulus.name} was to be played before it was prepared")
        return self._clips[stimulus.name]

    def _beat(self) -> None:
        """Targets and the background start in the same way, so timing does not tell them apart."""
        assert self._background
        self._beat_s += self._period_s
        if self._beat_s < self._now() + self._period_s / 2:  # The loop was held up.
            self._beat_s = self._now() + self._period_s
        self._loop.call_at(self._beat_s, self._beat)
        playing = self._playing
        if playing and playing.is_sounding:  # It would be cut, and its end never reported.
            self._failed("The sound had not ended when the next repeat was due.")
        elif playing and playing.times_left and not playing.had_last_beat:
            playing.had_last_beat = True
            self._present(playing)
        else:
            if playing:
                playing.had_last_beat = False
            self._player.play(self._background)

    def _present(self, playing: _Playing) -> None:
        self._player.play(playing.clip)
        playing.times_left, playing.is_sounding = playing.times_left - 1, True

    def _started(self, playing: _Playing, onset_s: float) -> None:
        if not playing.heard_s:
            self._panel.mark(playing.trial_number, onset_s)
            self.send(events.SoundStarted(self._now(), onset_s))

    def _ended(self, playing: _Playing) -> None:
        if playing is self._playing:
            self._playing, self._drop_outs = None, 0
            self.send(events.SoundEnded(self._now(), playing.heard_s[0], playing.heard_s[-1]))

    def _failed(self, reason: str) -> None:
        self._playing = None
        self._drop_outs += 1
        self._log("sound_failed", reason)
        self.send(events.SoundFailed(self._now(), reason))
        if self._drop_outs >= MAX_DROP_OUTS:
            self._health.speaker_failing(f"{self._drop_outs} sounds in a row failed. {reason}")

    def _fetch(self, stimulus: Stimulus) -> Clip:
        file = self._path_of(stimulus.name).stat()
        return self._load(stimulus.name, stimulus.sha256, (file.st_size, file.st_ctime_ns))

    def _load_version(self, name: str, sha256: str, _version: object) -> Clip:
        return self._setup.load_clip(self._player, Stimulus(name, "", None, sha256))

    def _load_next(self) -> None:
        stimulus = self._wanted[0]
        self._loop.call_later(LOAD_STALL_S, self._load_stalled)
        self._loop.in_background(
            "sound", partial(self._fetch, stimulus), partial(self._prepared, stimulus)
        )

    def _prepared(self, stimulus: Stimulus, loading: Done[Clip]) -> None:
        if not self._wanted or stimulus is not self._wanted[0]:
            return
        self._loop.cancel(self._load_stalled)
        if error := loading.exception():
            self._load_failed(error)
            return
        self._clips[self._wanted.pop(0).name] = loading.result()
        if self._wanted:
            self._load_next()
        else:
            self.send(events.SoundReady(self._now()))

    def _load_stalled(self) -> None:
        """As when the stimuli are on a network share that has gone away."""
        self._load_failed(TimeoutError(f"No answer in {LOAD_STALL_S:g} s."))

    def _load_failed(self, error: BaseException) -> None:
        stimulus, self._wanted = self._wanted[0], []
        self.send(events.SoundFailed(self._now(), str(error)))
        self._health.stimulus_failed(stimulus, error)
