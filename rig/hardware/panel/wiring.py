"""The panel file: what is wired to which pin."""

import os
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, read_text, write_json, write_text
from oscine.settings import MAX_SETTINGS_BYTES, Settings, load_settings
from rig.hardware.panel.base import Hopper
from rig.hardware.panel.beams import DEBOUNCE_S, PORTS

PRESETS = ("magpi-c", "magpi-d", "gpio")
WIRING_COPY_VARIABLE = "OSCINE_WIRING_COPY"


def _lower_case(typed: Any) -> Any:
    return typed.strip().lower() if isinstance(typed, str) else typed


AnyCase = BeforeValidator(_lower_case)
Level = Annotated[Literal["high", "low"], AnyCase]
Pin = Annotated[int, Field(ge=0, le=511, strict=True)]
Address = Annotated[int, Field(ge=0x40, le=0x7F)]
Channel = Annotated[int, Field(ge=0, le=15)]


class Beam(Settings):
    """An infrared beam is read on one pin, as in `left = { pin = 6, broken = "low" }`."""

    pin: Pin
    """The beam is on the GPIO pin with this BCM number."""
    broken: Level
    """The pin has this level while the beam is broken."""
    pull: Annotated[Literal["up", "down", "off"], AnyCase] | None = None
    """This sets the pin's internal resistor. Without it, the resistor is left as it is."""


class BeamWiring(Settings):
    """A panel needs a beam in at least one port."""

    left: Beam | None = None
    centre: Beam | None = None
    right: Beam | None = None
    hopper: Beam | None = None
    """The hopper breaks this beam while it is up."""


class Output(Settings):
    """An output is switched by one pin."""

    pin: Pin
    """The output is on the GPIO pin with this BCM number."""
    on: Level = "high"
    """The pin has this level while the output is on."""


class Light(Settings):
    """A light is either on a pin, or on channels of a PCA9685 board that is run at 1 kHz."""

    pin: Pin | None = None
    """The light is on the GPIO pin with this BCM number."""
    board: Address | None = None
    """The light is on the board with this I2C address, from `0x40` to `0x7F`."""
    channels: tuple[Channel, ...] = ()
    """It takes these channels of the board, from 0 to 15."""
    on: Level = "high"
    """The pin or channel has this level while the light is on."""
    brightness: float = Field(1.0, gt=0, le=1)
    """On a board, the light has this share of its full brightness."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.pin is None) == (self.board is None) or bool(self.board) != bool(self.channels):
            raise ValueError("give either 'pin', or 'board' and 'channels'")
        if self.pin is not None and self.brightness != 1:
            raise ValueError("a light on a pin cannot be dimmed: remove 'brightness'")
        return self


class LightWiring(Settings):
    """A panel needs a house light, and a light for each port that has a beam.

    `red`, `green` and `blue` are the cue lights, which only some experiments need.
    """

    house: Light
    left: Light | None = None
    centre: Light | None = None
    right: Light | None = None
    red: Light | None = None
    green: Light | None = None
    blue: Light | None = None


class Servo(Settings):
    """A servo needs a PCA9685 board of its own, which is run at 50 Hz."""

    board: Address
    """The board has this I2C address, from `0x40` to `0x7F`."""
    channel: Channel
    """The servo is on this channel, from 0 to 15."""
    up_degrees: float = Field(ge=0)
    """At this angle, the food is in reach."""
    down_degrees: float = Field(ge=0)
    """At this angle, the hopper is down."""
    range_degrees: float = Field(300, gt=0, le=360)
    """Pulses of 0.5 to 2.5 ms turn the servo through this many degrees, up to 360."""

    @model_validator(mode="after")
    def _check_angles(self) -> Self:
        if max(self.up_degrees, self.down_degrees) > self.range_degrees:
            raise ValueError(f"the servo turns no further than {self.range_degrees:g} degrees")
        if self.up_degrees == self.down_degrees:
            raise ValueError("'up_degrees' and 'down_degrees' must differ")
        return self

    def pulse_s(self, up: bool) -> float:
        degrees = self.up_degrees if up else self.down_degrees
        return 500e-6 + 2000e-6 * degrees / self.range_degrees


class HopperWiring(Settings):
    """The hopper is moved by either a solenoid or a servo."""

    solenoid: Output | None = None
    servo: Servo | None = None
    travel_s: float | None = Field(None, ge=0.05, le=5)
    """A healthy hopper rises or drops within this many seconds, from 0.05 to 5. By default, it is
    0.3 for a solenoid and 1 for a servo.
    """
    has_sensor: bool = True
    """Set this to false to leave out the hopper's beam. Every feed is then taken on trust, and a
    dead hopper goes unnoticed.
    """

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.solenoid is None) == (self.servo is None):
            raise ValueError("give either 'solenoid' or 'servo'")
        return self


class SpeakerWiring(Settings):
    """After any change to this section, no trials run until the speaker is calibrated again."""

    device: str | None = None
    """Give part of a name that `python -m sounddevice` lists. Without it, the default output is
    used.
    """
    rate: int | None = Field(None, ge=8_000, le=384_000)
    """The card runs at this many samples a second, or else at its own rate. Files of any rate and
    bit depth are resampled to it.
    """
    block_frames: int = Field(512, ge=32, le=8192)
    """The card takes this many samples at a time, from 32 to 8,192. Smaller blocks start a sound
    sooner, and larger ones drop out less. Leave it out, and the box uses the smallest safe block
    that the self-test has found, or 512 until then.
    """
    stereo: bool = False
    """The first two channels have a loudspeaker each. Otherwise, they carry the same sound."""
    sync_channel: int | None = Field(None, ge=2, le=32)
    """This channel, counted from 1, carries a 1 kHz square wave at half of full scale from each
    sound's first sample to its last. It stays silent, and no real run starts, until the self-test
    has shown that the bird cannot hear it.
    """

    @property
    def fixes_block(self) -> bool:
        return "block_frames" in self.model_fields_set

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        if self.stereo and self.sync_channel == 2:
            raise ValueError(
                "in stereo the bird hears channel 2, so sync_channel must be 3 or more"
            )
        return self


class Wiring(Settings):
    version: Literal[1]
    """This names the file's format."""
    driver: Annotated[Literal["gpiod", "rpi.gpio"], AnyCase] = "gpiod"
    """Choose `"RPi.GPIO"` only for kernels before 5.10, and install it with pip. It works neither
    on a Pi 5 nor from kernel 6.6 on. It also times pecks less exactly, and switches off any `pull`
    that is not stated.
    """
    chip: str | None = None
    """The pins belong to the GPIO chip with this label. By default, they are the Pi's header."""
    i2c_bus: int = Field(1, ge=0)
    """The PCA9685 boards are on the I2C bus with this number."""
    debounce_s: float = Field(DEBOUNCE_S, ge=0.001, le=0.1)
    """A beam must be clear for this many seconds before it can count again, from 0.001 to 0.1."""
    beams: BeamWiring
    lights: LightWiring
    hopper: HopperWiring
    ttl: Output | None = None
    """This line marks each sound's onset and its trial number, at 3.3 V."""
    speaker: SpeakerWiring = SpeakerWiring()

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if self.hopper.has_sensor != (self.beams.hopper is not None):
            raise ValueError(
                "feeds are confirmed by the hopper's beam. Either give 'hopper' under [beams], "
                "or set has_sensor = false under [hopper]"
            )
        if not self.ports:
            raise ValueError("give at least one of 'left', 'centre' and 'right' under [beams]")
        for port in PORTS:
            if (port in self.ports) != (port in self.wired_lights()):
                raise ValueError(
                    f"give the {port} port under both [beams] and [lights], or neither"
                )
        owners: dict[str, str] = {}
        for owner, line in self._lines():
            if line in owners:
                raise ValueError(f"{line} is given to both {owners[line]} and {owner}")
            owners[line] = owner
        if self.hopper.servo and self.hopper.servo.board in self.light_boards():
            raise ValueError("the servo needs a board of its own: at its 50 Hz, lights flicker")
        return self

    @property
    def ports(self) -> tuple[str, ...]:
        return tuple(port for port in PORTS if port in self.wired_beams())

    def wired_beams(self) -> dict[str, Beam]:
        return {name: beam for name, beam in self.beams if beam}

    def wired_lights(self) -> dict[str, Light]:
        return {name: light for name, light in self.lights if light}

    def light_names(self) -> list[str]:
        return list(self.wired_lights())

    def light_boards(self) -> set[int]:
        return {light.board for light in self.wired_lights().values() if light.board}

    def pin_outputs(self) -> dict[str, Output]:
        """Every output that is a GPIO pin: lights by name, "solenoid" and "ttl"."""
        lights = {
            name: Output(pin=light.pin, on=light.on)
            for name, light in self.wired_lights().items()
            if light.pin is not None
        }
        others = {"solenoid": self.hopper.solenoid, "ttl": self.ttl}
        return lights | {name: output for name, output in others.items() if output}

    def hopper_facts(self) -> Hopper:
        solenoid = self.hopper.solenoid is not None
        travel_s = self.hopper.travel_s or (0.3 if solenoid else 1.0)
        return Hopper(solenoid, travel_s, self.hopper.has_sensor)

    def _lines(self) -> Iterator[tuple[str, str]]:
        for name, beam in self.wired_beams().items():
            yield f"the {name} beam", f"pin {beam.pin}"
        for name, output in self.pin_outputs().items():
            yield f"the {name} output", f"pin {output.pin}"
        for name, light in self.wired_lights().items():
            for channel in light.channels:
                yield f"the {name} light", f"channel {channel} of board {light.board:#x}"


def load_wiring(path: PathLike) -> Wiring:
    """Read and check a panel file.

    Parameters
    ----------
    path : path
        The file, which `oscine rig panel` writes.

    Returns
    -------
    Wiring
        What is wired to which pin.

    Examples
    --------
    >>> from oscine.cli import main
    >>> _ = main(["rig", "panel", "gpio"])
    >>> load_wiring("panel.toml").beams.centre.pin
    13
    """
    if not Path(path).exists():
        raise MissingFile(
            f"There is no panel file {path}. Write one with: oscine rig panel PRESET --out {path} "
            f"(the presets are {', '.join(PRESETS)})."
        )
    return load_settings(path, Wiring)


def preset_text(name: str) -> str:
    """A commented panel file to start from."""
    if name.lower() not in PRESETS:
        raise OscineError(f"There is no preset '{name}'. Choose from {', '.join(PRESETS)}.")
    return (files(__package__) / "presets" / f"{name.lower()}.toml").read_text(encoding="utf-8")


def remember_wiring(wiring: Wiring) -> None:
    """Under systemd, leave a copy for the command that makes the panel safe after an exit."""
    if copy := os.environ.get(WIRING_COPY_VARIABLE):
        write_json(copy, wiring)


def remembered_wiring() -> Wiring | None:
    copy = Path(os.environ.get(WIRING_COPY_VARIABLE, ""))
    return Wiring.model_validate_json(copy.read_bytes()) if copy.is_file() else None


def reverse_beams(path: PathLike, names: Iterable[str]) -> None:
    """Swap the `broken` level of some beams in a panel file, keeping its comments."""
    import tomlkit

    document: Any = tomlkit.parse(read_text(path, limit_bytes=MAX_SETTINGS_BYTES))
    for name in names:
        beams = document[_as_typed(document, "beams")]
        beam = beams[_as_typed(beams, name)]
        key = _as_typed(beam, "broken")
        beam[key] = "low" if _lower_case(beam[key]) == "high" else "high"
    write_text(path, tomlkit.dumps(document))


def _as_typed(table: Any, key: str) -> Any:
    return next(typed for typed in table if _lower_case(typed) == key)
