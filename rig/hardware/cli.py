"""The commands that set up and test a box's hardware."""

import getpass
import os
import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from oscine.cli.options import Json, Overwrite
from oscine.console import print_json, say
from oscine.errors import OscineError
from oscine.files.outputs import claim_file, write_keeping

_PANEL_MARK = rb"(?im)^\s*\[hopper"
_UNIT_MARK = rb"(?m)^\[Service\]"

Part = Literal["ports", "lights", "hopper", "ttl", "speaker"]


def panel(preset: str, /, *, out: Path = Path("panel.toml"), overwrite: Overwrite = False) -> None:
    """Write a panel file, which says what is wired to which pin.

    Parameters
    ----------
    preset
        Choose magpi-c (with a solenoid), magpi-d (with a servo) or gpio (all on plain pins).
    out
        Write this file.
    """
    from rig.hardware.panel.wiring import preset_text

    text = preset_text(preset)
    path = out / "panel.toml" if out.is_dir() else out
    write_keeping(claim_file(path, overwrite, [], _PANEL_MARK), text.encode())
    say(f"Wrote the panel file. Prove the wiring with: oscine rig selftest {shlex.quote(str(out))}")


def selftest(
    folder: Path,
    /,
    *,
    only: Annotated[list[Part] | None, Parameter(consume_multiple=True)] = None,
    loopback: str | None = None,
    json: Json = False,
) -> int:
    """Test each port, light, the hopper and the speaker with a person's help, and calibrate.

    It finds dead, swapped and reversed parts, and exits with 1 if any part fails.

    Parameters
    ----------
    folder
        Name a bird's folder, or a panel file. Take the bird out first.
    only
        Test only these parts.
    loopback
        Measure the speaker's latency on this input device, which must hear the speaker.
    """
    from rig.hardware.selftest.guide import PARTS, run_selftest
    from rig.hardware.selftest.terminal import Terminal, Unanswered

    try:
        findings = run_selftest(_panel_file(folder), Terminal(), only or PARTS, loopback)
    except Unanswered as error:
        raise OscineError("The self-test needs answers. Run it in a terminal.") from error
    failed = [finding for finding in findings if not finding.ok]
    if json:
        print_json({"ok": not failed, "findings": [finding._asdict() for finding in findings]})
    else:
        print(f"{len(findings) - len(failed)} of {len(findings)} checks passed.")
        for finding in failed:
            print(f"  {finding.part}: {finding.detail}")
    return 1 if failed else 0


def service(
    folder: Path,
    /,
    *,
    user: str | None = None,
    out: Path | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the systemd unit that starts a box at boot, watches it and restarts it.

    Parameters
    ----------
    folder
        This is the bird's folder.
    user
        The box runs as this user, who cannot be root. By default, it runs as you.
    out
        Write this file. By default, it is oscine-BIRD.service in the bird's folder.
    """
    from rig.hardware.panel.wiring import load_wiring
    from rig.hardware.systemd import service_name, unit_text

    if not folder.is_dir():
        raise OscineError(f"{folder} is not a bird's folder. Make one with: oscine rig init DIR")
    load_wiring(_panel_file(folder))
    text = unit_text(folder, user or os.environ.get("SUDO_USER") or getpass.getuser())
    out = out or folder
    path = out / f"{service_name(folder)}.service" if out.is_dir() else out
    if path.suffix != ".service":
        raise OscineError(f"The name of a unit must end in .service, unlike {path}.")
    write_keeping(claim_file(path, overwrite, [], _UNIT_MARK), text.encode())
    print(f"Wrote {path}. To start the box now and at every boot:")
    print(f"  sudo cp -i {shlex.quote(str(path))} /etc/systemd/system/")
    print("  sudo systemctl daemon-reload")
    print(f"  sudo systemctl enable --now {shlex.quote(path.name)}")


def make_safe(folder: Path, /) -> None:
    """Lower the hopper, darken the ports and set the house light for the hour.

    The service does this after any exit. Without the service, run it after a box was killed.

    Parameters
    ----------
    folder
        This is the bird's folder.
    """
    from rig.hardware.clock import RealClock
    from rig.hardware.panel.base import HOUSE
    from rig.hardware.panel.wired import open_panel
    from rig.hardware.panel.wiring import load_wiring, remembered_wiring

    # Opening lowers the hopper, so it comes before anything that is slow or can fail.
    with open_panel(remembered_wiring() or load_wiring(_panel_file(folder)), RealClock()) as opened:
        from rig.experiment.settings import house_light_due

        lit = house_light_due(folder)
        opened.set_light(HOUSE, lit)
    say(f"The hopper is lowered, and the house light is {'on' if lit else 'off'}.")


def _panel_file(folder: Path) -> Path:
    if folder.suffix.lower() == ".toml":
        return folder
    from rig.experiment.settings import panel_path

    return panel_path(folder)
