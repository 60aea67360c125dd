"""Neural recordings on disk. `acquisition` reads any of them, and `read_spikes` sorted ones."""

from pathlib import Path

from oscine.errors import MissingFile
from oscine.files import PathLike
from stream.sources.damage import HDF5_MARK, first_bytes, refuse_other_kinds, unknown_folder
from stream.sources.phy import phy_folder, read_phy
from stream.sources.spikes import Spikes
from stream.sources.table import read_spike_table

__all__ = ["Spikes", "is_nwb", "read_spikes"]


def is_nwb(path: Path) -> bool:
    """Whether a file is named as NWB, or starts as such files do."""
    return path.is_file() and (
        path.suffix.lower() == ".nwb" or first_bytes(path).startswith(HDF5_MARK)
    )


def read_spikes(path: PathLike) -> Spikes:
    """Read sorted spikes from a phy folder, an NWB file or a table."""
    source = Path(path)
    if not source.exists():
        raise MissingFile(f"There is no file or folder {source}.")
    if folder := phy_folder(source):
        return read_phy(folder)
    if source.is_dir():
        raise unknown_folder(source)
    if is_nwb(source):
        from stream.sources.nwb import read_nwb  # pynwb takes a second to import.

        return read_nwb(source)
    refuse_other_kinds(source)
    return read_spike_table(source)
