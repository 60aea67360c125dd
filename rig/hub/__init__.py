"""A room of boxes in a browser: their status, a copy of their records, and commands to them."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from rig.hub.keys import add_box, add_login, remove_login, retire_box
    from rig.hub.restore import restore_folder
    from rig.hub.server import Hub

__all__ = ["Hub", "add_box", "add_login", "remove_login", "restore_folder", "retire_box"]

__getattr__ = exports(
    __name__,
    {
        "Hub": "server",
        "add_box": "keys",
        "add_login": "keys",
        "remove_login": "keys",
        "restore_folder": "restore",
        "retire_box": "keys",
    },
)
