"""Paths that people typed on another system, where slashes and letter case are looser."""

import os
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from oscine.errors import OscineError
from oscine.files import readable


def folded(name: str) -> str:
    """The form in which names match whatever their letter case, or the coding of accents."""
    return unicodedata.normalize("NFKC", name).casefold()


def _on_any_disk(name: str) -> str:
    """Narrower than `folded`: no system takes `song²` for `song2`, or `Maße` for `Masse`."""
    return unicodedata.normalize("NFC", readable(name)).lower()


def typed_paths(typed: Iterable[str], folder: Path) -> list[Path]:
    """The files that these name, from `folder`. One that is not there comes back as typed."""

    @cache
    def names_in(parent: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for entry in sorted(parent.iterdir()) if parent.is_dir() else ():
            names.setdefault(_on_any_disk(entry.name), []).append(entry.name)
        return names

    def on_disk(path: Path) -> Path:
        if path.exists() or path == path.parent:
            return path
        parent = on_disk(path.parent)
        if (parent / path.name).exists():
            return parent / path.name
        matches = names_in(parent).get(_on_any_disk(path.name), [path.name])
        if len(matches) > 1:
            raise OscineError(f"{path} could be {' or '.join(matches)}. Spell it as on the disk.")
        return parent / matches[0]

    # Unlike `Path.expanduser`, this leaves a name such as `~old.wav` as it is.
    expanded = (os.path.expanduser(text.replace("\\", "/")) for text in typed)  # noqa: PTH111
    return [on_disk(folder / text) for text in expanded]
