"""Public names that import their module on first use, so that start-up stays short."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def exports(package: str, module_of_name: Mapping[str, str]) -> Callable[[str], Any]:
    """Make a package's `__getattr__`.

    Example: `__getattr__ = exports(__name__, {"Decoder": "decoder"})`.
    """

    def find(name: str) -> Any:
        if name not in module_of_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of_name[name]}"), name)

    return find
