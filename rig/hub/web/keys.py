"""Who may reach a hub: a key for each bird's box, and a login for each person."""

import hashlib
import hmac
import ipaddress
import os
import re
import secrets
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal
from urllib.parse import quote, urlsplit

import zmq

from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, atomic_path, write_text
from oscine.files.outputs import claim_file
from oscine.settings import Settings, load_settings, toml_text
from rig.experiment.settings import EXPERIMENT_FILE, last_good_experiment
from rig.hub.defaults import BOX_PORT, LOOPBACK
from rig.hub.messages import LINK_FILE, Key, LinkFile

KEYS_FILE = "keys.toml"
ADDRESS_FILE = "address.txt"
SIMULATED = " (simulated)"
MAX_NAME_BYTES = 60


class Keys(Settings):
    version: Literal[1] = 1
    public_key: Key
    secret_key: Key
    logins: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The SHA-256 of each person's password."""
    boxes: dict[str, LinkFile] = {}  # noqa: RUF012

    def bird_of(self, public_key: str) -> str | None:
        birds = (bird for bird, link in self.boxes.items() if link.public_key == public_key)
        return next(birds, None)

    def admits(self, user: str, password: str) -> bool:
        return hmac.compare_digest(self.logins.get(user, ""), _digest(password))


def read_keys(hub: Path) -> Keys:
    """As they stand now, so that a running hub follows `setup` and `retire`."""
    try:
        file = (hub / KEYS_FILE).stat()
    except FileNotFoundError as error:
        raise OscineError(f"{hub} is not a hub's folder. Name that with --folder.") from error
    return _read_version(hub / KEYS_FILE, file.st_ino, file.st_size, file.st_ctime_ns)


def ensure_keys(hub: Path) -> Keys:
    if not (hub / KEYS_FILE).exists():
        hub.mkdir(parents=True, exist_ok=True)
        public, secret = zmq.curve_keypair()
        keys = Keys(public_key=public.decode(), secret_key=secret.decode())
        write_secret(hub / KEYS_FILE, keys)
    return read_keys(hub)


def add_box(
    hub: PathLike,
    bird: PathLike,
    *,
    address: str | None = None,
    box_port: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Make the key with which a bird's box reports to the hub.

    Parameters
    ----------
    hub : path
        The hub's folder.
    bird : str or path
        The bird's name, or its folder.
    address, box_port : str, int, optional
        How the box reaches the hub. By default as the room's other boxes do, or else on loopback.
    overwrite : bool
        Replace an earlier key, which then stops working.

    Returns
    -------
    Path
        The file that belongs in the bird's folder.

    Examples
    --------
    >>> add_box("hub", "B1").is_file()
    True
    """
    hub, folder = Path(hub), Path(bird)
    if (folder / EXPERIMENT_FILE).is_file():
        name, out = last_good_experiment(folder).bird_name(folder), folder / LINK_FILE
    else:
        name = os.fspath(bird).strip()
        if "/" in name:
            raise OscineError(f"There is no {folder / EXPERIMENT_FILE}. Give a folder or a name.")
        out = hub / "for-boxes" / folder_name(name) / LINK_FILE
    _check_name(name)
    room_address, room_port = address_of_room(hub)
    place = endpoint(address or room_address, room_port if box_port is None else box_port)
    keys = ensure_keys(hub)
    if name in keys.boxes and not overwrite:
        raise OscineError(f"{name} has a key. To replace it with a new one, add `overwrite=True`.")
    public, secret = zmq.curve_keypair()
    link = LinkFile(
        bird=name,
        address=place,
        hub_key=keys.public_key,
        public_key=public.decode(),
        secret_key=secret.decode(),
    )
    write_secret(claim_file(out, overwrite, [], mark=None), link)
    write_secret(hub / KEYS_FILE, keys.changed(boxes={**keys.boxes, name: link}))
    if not is_loopback(address or room_address):
        write_text(hub / ADDRESS_FILE, place)
    return out


def address_of_room(hub: Path) -> tuple[str, int]:
    """The host and port that a box was last given. Loopback is the last resort."""
    links = read_keys(hub).boxes.values() if (hub / KEYS_FILE).exists() else ()
    known = [link.address for link in links]
    with suppress(FileNotFoundError):  # It outlasts the room's last bird.
        known.append((hub / ADDRESS_FILE).read_text("utf-8"))
    places = [(url.hostname or LOOPBACK, url.port or BOX_PORT) for url in map(urlsplit, known)]
    on_network = [place for place in places if not is_loopback(place[0])]
    return (on_network or places or [(LOOPBACK, BOX_PORT)])[-1]


def retire_box(hub: PathLike, bird: str) -> None:
    """Withdraw a bird's key, and stop watching it. Its records stay.

    Parameters
    ----------
    hub : path
        The hub's folder.
    bird : str
        The bird's name.

    Examples
    --------
    >>> _ = add_box("hub", "B1")
    >>> retire_box("hub", "B1")
    """
    keys = read_keys(Path(hub))
    if bird not in keys.boxes:
        raise OscineError(f"No bird '{bird}' has a key.{did_you_mean(bird, keys.boxes)}")
    boxes = {name: link for name, link in keys.boxes.items() if name != bird}
    write_secret(Path(hub) / KEYS_FILE, keys.changed(boxes=boxes))


def add_login(hub: PathLike, user: str, *, overwrite: bool = False) -> str:
    """Let a person use the hub's page.

    Parameters
    ----------
    hub : path
        The hub's folder.
    user : str
        The name to log in with.
    overwrite : bool
        Give a new password to someone who has one.

    Returns
    -------
    str
        The password, which is stored nowhere.

    Examples
    --------
    >>> len(add_login("hub", "technician")) >= 12
    True
    """
    if not re.fullmatch(r"[\w.@-]{1,60}", user):
        raise OscineError(f"'{user}' cannot be a login. Use letters, digits and . _ @ - only.")
    keys = ensure_keys(Path(hub))
    if user in keys.logins and not overwrite:
        raise OscineError(f"{user} has a login. For a new password, add `overwrite=True`.")
    # 96 random bits cannot be guessed, so neither a slow hash nor a limit on attempts is needed.
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    logins = {**keys.logins, user: _digest(password)}
    write_secret(Path(hub) / KEYS_FILE, keys.changed(logins=logins))
    return password


def remove_login(hub: PathLike, user: str) -> None:
    """Withdraw a person's login.

    Parameters
    ----------
    hub : path
        The hub's folder.
    user : str
        The name that they log in with.

    Examples
    --------
    >>> _ = add_login("hub", "technician"), add_login("hub", "visitor")
    >>> remove_login("hub", "visitor")
    """
    keys = read_keys(Path(hub))
    if user not in keys.logins:
        raise OscineError(f"There is no login '{user}'.{did_you_mean(user, keys.logins)}")
    if len(keys.logins) == 1:
        raise OscineError(
            f"{user} is the last login, and without one anyone gets in. Add another first."
        )
    logins = {name: digest for name, digest in keys.logins.items() if name != user}
    write_secret(Path(hub) / KEYS_FILE, keys.changed(logins=logins))


def write_secret(path: Path, settings: Settings) -> None:
    write_private(path, toml_text(settings.model_dump()))


def write_private(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.touch(0o600)
        temporary.write_text(text, encoding="utf-8")


def folder_name(bird: str) -> str:
    return quote(bird, safe=" ()+")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def endpoint(host: str, port: int, scheme: str = "tcp") -> str:
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", host):
        raise OscineError(f"'{host}' is not a host name or an IP address. Give it with no port.")
    if not 0 <= port < 2**16:
        raise OscineError(f"A port is a number up to 65535, not {port}.")
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _check_name(bird: str) -> None:
    too_long = len(bird.encode()) > MAX_NAME_BYTES
    if not bird or too_long or bird.startswith(".") or bird.endswith(SIMULATED):
        raise OscineError(
            f"'{bird}' cannot name a bird at a hub. Use 1 to {MAX_NAME_BYTES} characters, with no "
            f"dot first and no '{SIMULATED.strip()}' last."
        )


def _digest(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()


@lru_cache(8)
def _read_version(path: Path, *_version: int) -> Keys:
    return load_settings(path, Keys)
