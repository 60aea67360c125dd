"""Saying what a file is when it cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oscine.audio import SOUND_SUFFIXES
from oscine.errors import OscineError
from oscine.tables import TABLE_SUFFIXES

WHAT_IS_READ = (
    "Oscine reads Open Ephys binary, SpikeGLX and Intan recordings, phy folders, NWB files, "
    "folders from `oscine stream record`, and tables with time_s and unit."
)
HDF5_MARK = b"\x89HDF\r\n\x1a\n"

_SORT = "Sort it, for example with SpikeInterface, and give the phy folder."
_EXPORT = "Save its spikes as a table."
_SOUND = "a sound file", "Give it as `song`."
_MATLAB = "a MATLAB file", _EXPORT
_PLEXON = "a Plexon recording", _SORT
_BLACKROCK = "a Blackrock recording", _SORT
_NEURALYNX = "a Neuralynx recording", _SORT
_ARCHIVE = "a compressed archive", "Unpack it."
_BY_MARK: dict[bytes | tuple[bytes, ...], tuple[str, str]] = {
    b"MATLAB": _MATLAB,
    b"PLEX": _PLEXON,
    (b"NEURALEV", b"NEURALCD", b"NEURALSG", b"BREVENTS", b"BRSMPGRP"): _BLACKROCK,
    b"######## Neuralynx": _NEURALYNX,
    (b"RIFF", b"RF64", b"fLaC", b"OggS"): _SOUND,
    b"\x1f\x8b": _ARCHIVE,
}
_BY_SUFFIX = {
    suffix: kind
    for suffixes, kind in {
        " ".join(SOUND_SUFFIXES): _SOUND,
        ".mat": _MATLAB,
        ".plx .pl2": _PLEXON,
        ".nev .ns1 .ns2 .ns3 .ns4 .ns5 .ns6": _BLACKROCK,
        ".ncs .nse .nst .ntt": _NEURALYNX,
        ".tev .tsq .sev .tbk": ("a TDT recording", _SORT),
        ".smr .smrx": ("a Spike2 recording", _SORT),
        ".nex .nex5": ("a NeuroExplorer file", _EXPORT),
        ".abf": ("an Axon recording", _SORT),
        ".continuous .spikes .openephys": ("in Open Ephys's old format, not its binary one", _SORT),
        ".kwik .kwd .kwx": ("a Kwik file", _EXPORT),
        ".h5 .hdf5 .arf": ("an HDF5 file that is not NWB", _EXPORT),
        ".cbin": ("a compressed recording", "Unpack it with mtscomp, beside its .meta file."),
        ".zip .gz .7z .tar": _ARCHIVE,
        ".npy .npz": ("a NumPy file outside a phy folder", _EXPORT),
        ".pkl .pickle": ("a pickle, which could run code and so is never opened", _EXPORT),
        ".model .safetensors": ("a model", "Give the recording here."),
        ".dat .bin .raw": ("bare samples, with no header beside them", "Copy the whole folder."),
    }.items()
    for suffix in suffixes.split()
}
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def first_bytes(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(512)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file when its parser fails, which others' parsers do with any kind of error."""
    try:
        yield
    except OscineError:
        raise
    except PermissionError as error:
        raise OscineError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        cause = next((part for part in error.args if isinstance(part, str)), repr(error))
        cause = f"it lacks {cause}" if isinstance(error, KeyError) else cause
        raise OscineError(
            f"{path} is cut off or damaged, or is no {kind} ({cause[:200]}). Copy it again."
        ) from error


def refuse_other_kinds(file: Path) -> None:
    """Raise unless the file could be a table."""
    start = first_bytes(file)
    if kind := _kind_of(file, start):
        raise OscineError(f"{file} is {kind[0]}. {kind[1]} {WHAT_IS_READ}")
    is_binary = b"\0" in start and not start.startswith(_UTF16_MARKS)
    if is_binary and file.suffix.lower() not in TABLE_SUFFIXES:
        raise OscineError(f"{file} is a binary file of an unknown kind. {WHAT_IS_READ}")


def unknown_folder(folder: Path) -> OscineError:
    """The error for a folder that is no recording, with what it holds instead."""
    files = sorted(folder.glob("[!.]*"))
    if inner := [f for f in files if f.suffix.lower() == ".nwb" or (f / "params.py").is_file()]:
        return OscineError(
            f"{folder} is not itself a recording. Give one in it, such as {inner[0]}."
        )
    kinds = [(file, kind) for file in files if (kind := _kind_of(file, b""))]
    kinds.sort(key=lambda found: found[1][1] != _SORT)
    holds = f" Its {kinds[0][0].name} is {kinds[0][1][0]}. {kinds[0][1][1]}" if kinds else ""
    return OscineError(f"{folder} holds no recording that can be read.{holds} {WHAT_IS_READ}")


def _kind_of(file: Path, start: bytes) -> tuple[str, str] | None:
    by_mark = (kind for mark, kind in _BY_MARK.items() if start.startswith(mark))
    return next(by_mark, _BY_SUFFIX.get(file.suffix.lower()))
