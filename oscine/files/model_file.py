"""Stored models: arrays in a safetensors file, with a kind, a version, settings and a checksum.

Opening one runs no code. A model that does not fit its SHA-256 checksum is refused, and so is a
format that this Oscine does not know. The models of Oscine 0.1.0 have no checksum, and count as
damaged only if a disk block's worth of them is zeros.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from oscine import __version__
from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, atomic_path, plain

_BLOCK_BYTES = 4096
_RELEASED_FIELDS = {"kind", "version", "oscine", "settings"}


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
    header["sha256"] = _checksum(header, tensors)
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, metadata={"oscine": json.dumps(header)}))


def load_model(
    path: PathLike, *, kind: str, version: int, oldest: int | None = None, dense: bool = True
) -> ModelFile:
    """Read a model without torch, refusing damage, another kind or another format version.

    With `oldest`, every version from that one up to `version` is read.

    Release 0.1.0 stored no checksum. Such a file is refused if a disk block's worth of it is
    zeros, unless its arrays are not `dense`, and may hold as many by right.
    """
    if not Path(path).is_file():
        raise MissingFile(f"There is no {kind} file {path}.")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["oscine"])
            found_kind, found_version = header["kind"], header["version"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            model = ModelFile(arrays, header["settings"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise OscineError(f"{path} is damaged, or is not an Oscine {kind} file.") from error
    if header.keys() == _RELEASED_FIELDS:
        if dense and bytes(_BLOCK_BYTES) in Path(path).read_bytes():
            raise _damaged(path, "a block of it is all zeros")
    elif header.pop("sha256", None) != _checksum(header, arrays):
        raise _damaged(path, "it does not fit its checksum")
    if found_kind != kind:
        raise OscineError(f"{path} is the wrong kind of file: '{found_kind}', not '{kind}'.")
    if found_version not in range(oldest or version, version + 1):
        raise OscineError(
            f"{path} has {kind} format {found_version}, and this Oscine reads format {version}. "
            "Upgrade Oscine."
        )
    return model


def _checksum(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name in sorted(arrays):
        array = arrays[name]
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _damaged(path: PathLike, cause: str) -> OscineError:
    return OscineError(f"{path} is damaged: {cause}. Use a good copy, or delete it and train anew.")
