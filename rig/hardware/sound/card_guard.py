"""A calibration holds for one sound card and its mixer's levels, so the box is bound to both.

They are stored in `panel.calibration.HOST.card.toml`. With any other card or level, trials stop
until all is as it was, and the alert says how to put it right. A change during a sound, however
brief, stops that sound, and its trial is not scored. Controls for recording do not count.

The box finds its card again under a new number, unless `/etc/asound.conf` ties the default output
to another. A USB card in another port counts as another card, because cards of one model often
differ in nothing else. For the same reason, a twin in the same port passes unless its serial number
differs.

A box that is uncalibrated, or was calibrated by Oscine 0.1.0, binds to the card and levels of its
first start, and sends a notice. Listen to the box then. A muted card is refused.

Play straight to the card, as Raspberry Pi OS Lite does. A sound server such as PipeWire, PulseAudio
or JACK does not say which card it uses, so the box then binds to every card of the machine. It
cannot see the server's own volume or choice of card.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path

from oscine.errors import OscineError
from oscine.speaker import SpeakerError
from rig.hardware.panel.wiring import SpeakerWiring
from rig.hardware.sound.binding import (
    Binding,
    CardLevels,
    Output,
    is_muted,
    level_changed,
    level_differences,
    load_output,
    save_binding,
)
from rig.hardware.sound.cards import Card, connected_cards, numbers_playing
from rig.hardware.sound.mixer import Levels, Mixer

# ALSA's default device plays on the card that this names.
DEFAULT_CARD_VARIABLE = "ALSA_PCM_CARD"


def present_output(device: str) -> Output:
    """Where the open stream on `device` plays, and at what levels."""
    with _card_errors(), ExitStack() as opened:
        return _look(device, opened)[0]


class CardGuard:
    """Binds at the first opening, unless `file` has a binding. Without a file, only in memory.

    `check` is quick. The rest can be slow, and belongs to the thread that opens the stream.
    """

    def __init__(
        self, speaker: SpeakerWiring, calibrated: datetime | None, file: Path | None
    ) -> None:
        self.mixers: dict[int, Mixer] = {}
        self._speaker, self._calibrated, self._file = speaker, calibrated, file
        self._bound: Output | None = None
        self._stored = False
        self._levels: dict[int, Levels] = {}
        self._opened = ExitStack()

    @contextmanager
    def aimed(self) -> Iterator[str | None]:
        """Gives the device to open: the bound one, under the number that its card has now."""
        self._recall()
        if self._bound is None or self._bound.through_server:
            yield self._bound.device if self._bound else self._speaker.device
            return
        with _card_errors():
            number = self._number_of(self._bound.cards[0].card, connected_cards())
        before = os.environ.get(DEFAULT_CARD_VARIABLE)
        os.environ[DEFAULT_CARD_VARIABLE] = str(number)
        try:
            yield re.sub(r"hw:\d+,", f"hw:{number},", self._bound.device)
        finally:
            del os.environ[DEFAULT_CARD_VARIABLE]
            if before is not None:
                os.environ[DEFAULT_CARD_VARIABLE] = before

    def hold(self, device: str) -> str | None:
        """Refuse the stream that was just opened, or start to watch it. May give a notice."""
        with _card_errors(), ExitStack() as opened:
            found, mixers = _look(device, opened)
            now = dict(zip(mixers, found.cards, strict=True))
            if self._bound:
                self._compare(self._bound, found, now)
            notice = None if self._bound else self._bind(found)
            self._levels = {number: each.levels for number, each in now.items()}
            self.mixers, self._opened = mixers, opened.pop_all()
        return notice

    def check(self, number: int) -> None:
        """Call when the mixer of card `number` is readable."""
        try:
            changed = self.mixers[number].changed()
        except OSError as error:
            raise SpeakerError("The sound card is unplugged. Plug it in where it was.") from error
        wanted = self._levels[number]
        if controls := [control for control in wanted if control in changed]:
            raise self._refusal(*(level_changed(control, wanted, number) for control in controls))

    def release(self) -> None:
        self.mixers = {}
        self._opened.close()

    def _recall(self) -> None:
        # Read at each opening, so that deleting the file needs no restart.
        if self._file and (self._stored or self._bound is None):
            try:
                self._bound = load_output(self._file, self._speaker, self._calibrated)
            except OscineError as error:
                raise self._refusal(f"Which sound card to use is not known. {error}") from error
            self._stored = self._bound is not None

    def _bind(self, found: Output) -> str | None:
        if not found.through_server and any(is_muted(each.levels) for each in found.cards):
            raise SpeakerError(
                f"The sound card {found.cards[0].card} is muted. Unmute it with alsamixer, "
                "or name another under [speaker] device."
            )
        self._bound = found
        if self._file is None:
            return None
        notice = (
            f"This box is now bound to {found}. Any other card or level will stop trials. "
            "Make sure that the bird hears it as it should, or else run: "
            "oscine rig selftest DIR --only speaker"
        )
        try:
            binding = Binding(calibrated=self._calibrated, speaker=self._speaker, output=found)
            save_binding(self._file, binding)
        except OSError as error:
            return f"{notice} (It holds only until the box stops, since {error}.)"
        self._stored = True
        return notice

    def _compare(self, bound: Output, found: Output, now: dict[int, CardLevels]) -> None:
        cards = {number: each.card for number, each in now.items()}
        same_cards = set(cards.values()) == {each.card for each in bound.cards}
        if not same_cards or found.through_server != bound.through_server:
            raise self._refusal(
                f"The sound would go to {_route(found)}, but this box is bound to "
                f"{_route(bound)}. Put the cards and /etc/asound.conf back as they were."
            )
        differences = []
        for each in bound.cards:
            number = self._number_of(each.card, cards)
            differences += level_differences(each.levels, now[number].levels, number)
        if differences:
            raise self._refusal(*differences, "To last past a boot, it needs: sudo alsactl store")

    def _number_of(self, wanted: Card, cards: dict[int, Card]) -> int:
        for number, card in cards.items():
            if card == wanted:
                return number
        raise self._refusal(
            f"The sound card {wanted} is missing. Plug it in there. "
            f"Cards found: {'; '.join(map(str, cards.values())) or 'none'}."
        )

    def _refusal(self, *sentences: str) -> SpeakerError:
        if self._calibrated:
            other = "stop the box and run: oscine rig selftest DIR --only speaker"
        else:
            other = f"delete {self._file}" if self._file else "start the box again."
        return SpeakerError(f"{' '.join(sentences)}\nIf the change is meant, {other}")


def _look(device: str, opened: ExitStack) -> tuple[Output, dict[int, Mixer]]:
    """The mixers are opened before they are read, so that no change can fall in between."""
    cards, playing = connected_cards(), numbers_playing()
    if playing - set(cards):
        raise SpeakerError("The sound card cannot be read. Is it connected?")
    mixers = {number: opened.enter_context(closing(Mixer(number))) for number in playing or cards}
    levels = [CardLevels(card=cards[number], levels=mixers[number].levels()) for number in mixers]
    return Output(device=device, cards=levels, through_server=not playing), mixers


def _route(output: Output) -> str:
    cards = " and ".join(str(each.card) for each in output.cards) or "no card"
    return f"a sound server with {cards}" if output.through_server else cards


@contextmanager
def _card_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpeakerError(f"The sound card cannot be read: {error}. Is it connected?") from error
