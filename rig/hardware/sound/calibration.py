"""The self-test plays noise from 1 to 6 kHz, and stores the level that a meter reads.

The calibration is one number, so the speaker's frequency response is not corrected. It is stored
beside the panel file as `panel.calibration.HOST.toml`, so a folder that moves to another box brings
no wrong levels with it.

In stereo, the test reads both loudspeakers and then each alone, with channel 1 on the left. A
stated level is that of the file's louder channel, heard alone. The other channel keeps its distance
from it at the bird's head, even if the loudspeakers are unequal. The ceiling holds for both
together as if they added in phase, so two equal channels must each stay 6 dB under it.
"""

import socket
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr

from oscine import __version__
from oscine.errors import OscineError
from oscine.files import PathLike, write_text
from oscine.settings import Settings, load_settings, toml_text
from rig.hardware.panel.wiring import SpeakerWiring, load_wiring

FullScale = Annotated[float, Field(ge=30, le=180)]


class Calibration(Settings):
    version: Literal[1] = 1
    oscine_version: str = __version__
    measured: datetime
    full_scale_db_spl: FullScale
    """The level at the bird's head of a signal whose RMS is 1."""
    stereo_db_spl: tuple[FullScale, FullScale] | None = None
    """The same for the first channel alone and for the second, in a stereo box."""
    latency_s: float | None = Field(None, ge=-0.5, le=0.5)
    """How much later a sound comes out than PortAudio says. None if it was not measured."""
    block_frames: int | None = Field(None, ge=32, le=8192)
    """The smallest safe block, as the self-test found it. None leaves the panel file's in use."""
    speaker: SpeakerWiring = SpeakerWiring()
    _file: Path | None = PrivateAttr(None)

    @property
    def file(self) -> Path | None:
        """Where it was loaded from, which is no part of what was measured."""
        return self._file

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibration) and dict(self) == dict(other)


def calibration_path(panel_path: PathLike) -> Path:
    """Named after the machine, so that a folder moved to another box brings no wrong levels."""
    host = socket.gethostname().partition(".")[0]
    return Path(panel_path).with_suffix(f".calibration.{host}.toml")


def save_calibration(panel_path: PathLike, calibration: Calibration) -> Path:
    path = calibration_path(panel_path)
    write_text(path, toml_text(calibration.model_dump(mode="json", exclude_none=True)))
    return path


def load_calibration(panel_path: PathLike) -> Calibration | None:
    """This machine's calibration for a panel file, or None if it has none."""
    path = calibration_path(panel_path)
    if not path.exists():
        return None
    calibration = load_settings(path, Calibration)
    speaker = load_wiring(panel_path).speaker
    if calibration.speaker != speaker or (calibration.block_frames and speaker.fixes_block):
        raise OscineError(
            f"[speaker] in {panel_path} has changed since it was calibrated. "
            f"Run: oscine rig selftest {panel_path} --only speaker"
        )
    calibration._file = path
    return calibration
