"""`oscine rig hub`. Each command imports only what it uses."""

import getpass
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from oscine.cli.options import Json
from oscine.console import print_json, say
from oscine.errors import OscineError
from rig.hub.defaults import BOX_PORT, FOLDER, LOOPBACK, PORT, QUIET_AFTER_S

if TYPE_CHECKING:
    from rig.hub.server import Hub

app = App(name="hub", help="Watch and command a room of boxes from a browser, and back them up.")
Folder = Annotated[Path, Parameter(help="The hub keeps its keys and its copies in this folder.")]
Port = Annotated[int, Parameter(help="Serve the page on this port, or with 0 on any free one.")]
Seconds = Annotated[float | None, Parameter(help="Stop after this many seconds.")]


@app.default
def serve(
    *,
    folder: Folder = FOLDER,
    host: str = LOOPBACK,
    port: Port = PORT,
    box_port: int = BOX_PORT,
    quiet_after: float = QUIET_AFTER_S,
    alerts: Path | None = None,
    certificate: Path | None = None,
    seconds: Seconds = None,
) -> None:
    """Run the hub, until you press Ctrl-C.

    Parameters
    ----------
    host
        Listen on this address. Any but loopback needs a login from `setup`, and uses HTTPS.
    box_port
        The boxes connect to this port.
    quiet_after
        Raise an alert when a box has been silent for this many seconds, from 10 to a day.
    alerts
        Send the hub's alerts to the apprise URLs in this file. By default, it is
        ~/.config/oscine/alerts.txt.
    certificate
        Use the certificate and private key in this PEM file. By default, the hub makes its own.
    """
    from rig.hub.messages import HEARTBEAT_S
    from rig.hub.server import Hub

    if not 3 * HEARTBEAT_S < quiet_after <= 86_400:
        raise OscineError(f"--quiet-after is from 10 seconds to a day, not {quiet_after:g}.")
    with Hub(
        folder.expanduser(),
        host=host,
        port=port,
        box_port=box_port,
        quiet_after_s=quiet_after,
        alerts=alerts,
        certificate=certificate,
    ) as hub:
        _announce(hub.url)
        if hub.fingerprint:
            say(
                "The hub made its own certificate, so a browser will ask about it. Accept it if "
                f"its SHA-256 is {hub.fingerprint}"
            )
        _stay(hub, seconds)


@app.command
def demo(*, port: Port = PORT, seconds: Seconds = None) -> None:
    """Run a hub with five simulated birds, and a box in which you are the bird. Nothing is kept."""
    from rig.hub.demo import fill_room
    from rig.hub.server import Hub

    with Hub(None, port=port, box_port=0) as hub:
        _announce(hub.url)
        fill_room(hub)
        _stay(hub, seconds)


@app.command(name="try")
def try_out(bird: Path, /, *, port: Port = 0, seconds: Seconds = None) -> None:
    """Be the bird at any stage, by clicking the ports and hearing the stimuli. Nothing is kept.

    Sounds play at the level of their files and about 0.1 s late, so this cannot measure reaction
    times.

    Parameters
    ----------
    bird
        Try a copy of the experiment in this folder, from the bird's present place in it.
    """
    from urllib.parse import quote

    from rig.hub.demo import try_experiment
    from rig.hub.server import Hub

    with Hub(None, port=port, box_port=0) as hub:
        _announce(f"{hub.url}/#{quote(try_experiment(hub, bird))}")
        _stay(hub, seconds)


@app.command
def setup(
    *birds: str,
    address: str | None = None,
    box_port: int | None = None,
    user: tuple[str, ...] = (),
    folder: Folder = FOLDER,
    overwrite: bool = False,
) -> None:
    """Make keys for boxes and logins for people. A running hub takes them up at once.

    Parameters
    ----------
    birds
        Give each bird's name, or its folder if that is on this computer.
    address
        The boxes reach this computer by this name or IP address. By default, it is the one that the
        room's other boxes were given.
    box_port
        The hub runs with this --box-port. By default, it is the one that the other boxes use.
    user
        Make a login for this person. Repeat it for more. On a network, the first login is made for
        you without asking.
    overwrite
        Replace those keys and passwords. The old ones stop working.
    """
    from rig.hub.web.keys import (
        add_box,
        add_login,
        address_of_room,
        endpoint,
        is_loopback,
        read_keys,
    )

    if not birds and not user:
        raise OscineError("Name the birds to make keys for, or a --user to make a login for.")
    hub = folder.expanduser()
    room_address, room_port = address_of_room(hub)
    address, box_port = address or room_address, room_port if box_port is None else box_port
    for bird in birds:
        path = add_box(hub, bird, address=address, box_port=box_port, overwrite=overwrite)
        print(f"{bird}: {path}")
    if birds:
        print(f"The boxes will look for the hub at {endpoint(address, box_port)}")
        if is_loopback(address):
            say("Only a box on this computer can reach that. For any other, give --address.")
    if not user and not is_loopback(address) and not read_keys(hub).logins:
        user = (getpass.getuser(),)
    for name in user:
        print(f"Login {name}, password {add_login(hub, name, overwrite=overwrite)}")
    if birds:
        say("Each of those files belongs in its bird's folder on the box. Then restart the box.")
    if user:
        say("Keep each password now: it cannot be shown again.")


@app.command
def retire(*birds: str, user: tuple[str, ...] = (), folder: Folder = FOLDER) -> None:
    """Stop watching birds and withdraw their keys, or withdraw a login. The records stay.

    Parameters
    ----------
    birds
        Stop watching the birds of these names.
    user
        Withdraw this person's login. Repeat it for more.
    """
    from rig.hub.web.keys import remove_login, retire_box

    if not birds and not user:
        raise OscineError("Name the birds to retire, or a --user whose login is to go.")
    for bird in birds:
        retire_box(folder.expanduser(), bird)
        print(f"{bird} is no longer watched.")
    for name in user:
        remove_login(folder.expanduser(), name)
        print(f"{name} can no longer log in.")


@app.command
def restore(
    bird: str, /, *, out: Path, before_rewind: int = 0, folder: Folder = FOLDER, json: Json = False
) -> None:
    """Make a bird's folder anew from the hub's copy. The hub may be running.

    Parameters
    ----------
    bird
        Restore the bird of this name.
    out
        Write this new folder.
    before_rewind
        With 1, take the study as it stood before its box last lost trials. With 2, go back to the
        time before that.
    """
    from rig.hub.backup.restore import OUTSIDE, restore_folder

    result = restore_folder(folder.expanduser(), bird, out, before_rewind=before_rewind)
    if json:
        print_json(result)
        return
    print(f"Restored {bird} to {out}, with {result['trials']} trials.")
    if result["last_trial"]:
        print(f"The last of them began at {result['last_trial'].replace('T', ' ')}.")
    if until := result["complete_until"]:
        print(
            f"The backup is complete up to {until.replace('T', ' ')}, and may lack what followed."
        )
    else:
        print("The hub does not know up to when this backup is complete.")
    if result["rewinds"] and not before_rewind:
        print(
            "Its box once lost trials, or was set up afresh. This study goes on from the box's "
            "last state; for the one before that loss, add --before-rewind 1."
        )
    if result["outside"]:
        print(
            f"{len(result['outside'])} files lay outside its folder. They are in {out / OUTSIDE}, "
            "under their full paths: put them back there on the box."
        )
    if result["missing"]:
        print("The hub lacks these, so bring them from elsewhere:", *result["missing"], sep="\n  ")


def _announce(url: str) -> None:
    # A service is stopped as a terminal is.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(url, flush=True)
    say("Open that address in a browser. Ctrl-C stops the hub.")


def _stay(hub: "Hub", seconds: float | None) -> None:
    with suppress(KeyboardInterrupt):
        hub.wait(seconds)
