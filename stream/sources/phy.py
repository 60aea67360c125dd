"""Kilosort and phy folders. `params.py` is read as text and never run."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oscine.errors import MissingFile, OscineError
from oscine.files import read_text
from oscine.tables import read_table
from stream.names import bare_label
from stream.sources.damage import reading
from stream.sources.spikes import Spikes

# In order of trust: what phy saves after curation, older phy, then phy's summary.
_LABEL_FILES = ("cluster_group.tsv", "cluster_groups.csv", "cluster_info.tsv")
_RATE_LINE = re.compile(r"^[ \t]*sample_rate[ \t]*=([^#;\n]*)", re.MULTILINE | re.IGNORECASE)
_DATA_LINE = re.compile(r"""^[ \t]*dat_path[ \t]*=[ \t\[]*r?(['"])(.*?)\1""", re.MULTILINE)
_OWN_FILES = ("params.py", "spike_times.npy", "spike_clusters.npy")


def phy_folder(path: Path) -> Path | None:
    """The phy folder that a path means. A file inside one stands for it."""
    folder = path.parent if path.suffix.lower() in (".npy", ".py") else path
    return folder if any((folder / name).is_file() for name in _OWN_FILES) else None


def sorted_file(folder: Path) -> Path | None:
    """The file that was sorted, if it is still where `params.py` says."""
    named = _DATA_LINE.search(read_text(folder / "params.py", limit_bytes=1_000_000))
    path = folder / re.sub(r"\\+", "/", named[2]) if named else None
    return path if path and path.is_file() else None


def read_phy(folder: Path) -> Spikes:
    """Every cluster not labelled `noise`, named by its id.

    Clusters come from `spike_clusters.npy`, or else `spike_templates.npy`. Labels come from
    `cluster_group.tsv`, `cluster_groups.csv` or `cluster_info.tsv`.
    A cluster that is labelled but has no spikes is kept as a silent unit.
    """
    rate = _sample_rate(folder / "params.py")
    samples = _integers(folder / "spike_times.npy")
    curated = folder / "spike_clusters.npy"
    templates = folder / "spike_templates.npy"
    clusters = _integers(templates if templates.exists() and not curated.exists() else curated)
    if len(samples) != len(clusters):
        raise OscineError(
            f"{folder} has {len(samples)} spike times but {len(clusters)} cluster numbers. "
            "Its files come from different sortings, or one is cut off: copy the folder again."
        )
    labels = _labels(folder)
    noise = [cluster for cluster, label in labels.items() if label == "noise"]
    ids = np.setdiff1d(np.union1d(clusters, np.array(list(labels), np.int64)), noise)
    # Kilosort 4 can place a spike a few samples before the start of the file.
    kept = np.isin(clusters, ids) & (samples >= 0)
    units = np.searchsorted(ids, clusters[kept])
    return Spikes.build(samples[kept], units, [str(number) for number in ids], rate, folder)


def _sample_rate(path: Path) -> float:
    remedy = "Give the rate of the spike times there, in a line such as `sample_rate = 30000`."
    if not path.is_file():
        raise MissingFile(f"There is no {path}. {remedy}")
    values = _RATE_LINE.findall(read_text(path, limit_bytes=1_000_000))
    try:
        rate = float(values[-1])
    except (IndexError, ValueError) as error:
        raise OscineError(f"{path} has no plain number for sample_rate. {remedy}") from error
    if not (math.isfinite(rate) and rate >= 1000):
        raise OscineError(f"{path} gives a sample_rate of {rate:g}, which cannot be Hz. {remedy}")
    return rate


def _integers(path: Path) -> NDArray[np.int64]:
    """One number for each spike, whether saved as a row or a column, signed or not."""
    if not path.is_file():
        raise MissingFile(f"There is no {path}. Give the folder that Kilosort or phy wrote.")
    with reading(path, "array of numbers"):
        values = np.lib.format.open_memmap(path, "r")  # It cannot hold a pickle.
    if values.squeeze().ndim > 1:
        raise OscineError(f"{path} has shape {values.shape}; it needs one number for each spike.")
    if values.dtype.kind not in "iu" and not (values.dtype.kind == "f" and all_whole(values)):
        raise OscineError(f"{path} must hold whole numbers: times are in samples, not seconds.")
    return np.array(values, np.int64).ravel()


def all_whole(values: NDArray[np.float64]) -> bool:
    return bool(np.isfinite(values).all() and (values == np.rint(values)).all())


def _labels(folder: Path) -> dict[int, str]:
    path = next((folder / name for name in _LABEL_FILES if (folder / name).is_file()), None)
    if path is None:
        return {}
    table = read_table(path, required=["cluster_id"], aliases={"cluster_id": ["id"]})
    column = next((name for name in ("group", "kslabel") if name in table.columns), None)
    if column is None:
        raise OscineError(f"{path} has no column of labels. Name it `group` or `KSLabel`.")
    labels = [bare_label(label) for label in table.text(column, allow_empty=True)]
    return dict(zip(table.integers("cluster_id").tolist(), labels, strict=True))
