"""Stored models: named arrays in a safetensors file, with a kind, a version and JSON settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from oscine import __version__
from oscine.errors import OscineError
from oscine.files import PathLike, atomic_path, plain


class ModelFile(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    settings: dict[str, Any]


def save_model(
    path: PathLike, *, kind: str, version: int, arrays: Mapping[str, Any], settings: Any
) -> None:
    """Write a model whole or not at all. `kind` says what it is to people, such as "decoder"."""
    header = {"kind": kind, "version": version, "oscine": __version__, "settings": plain(settings)}
    # safetensors stores memory as it lies, so a transposed view would come back scrambled.
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, metadata={"oscine": json.dumps(header)}))


def load_model(path: PathLike, *, kind: str, version: int) -> ModelFile:
    """Read a model without torch, refusing another kind or another format version."""
    if not Path(path).is_file():
        raise OscineError(f"There is no {kind} file {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["oscine"])
            found_kind, found_version = header["kind"], header["version"]
            model = ModelFile(file.get_tensors(), header["settings"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise OscineError(f"{path} is damaged, or is not an Oscine {kind} file.") from error
    if found_kind != kind:
        raise OscineError(f"{path} is the wrong kind of file: '{found_kind}', not '{kind}'.")
    if found_version != version:
        raise OscineError(
            f"{path} has {kind} format {found_version}, and this Oscine reads format {version}. "
            "Upgrade Oscine."
        )
    return model
