"""The names of the texture's parts, which entries a synthesis imposes, and how it is scored."""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError

Mask = NDArray[np.bool_]

COMPONENTS = {
    "M": ("env_mean", "env_var", "env_skew", "env_kurt"),
    "C0": ("env_C",),
    "P": ("mod_power",),
    "C1": ("mod_C1",),
    "C2": ("mod_C2",),
}
STATISTICS = tuple(name for names in COMPONENTS.values() for name in names)
CLASSES = (*STATISTICS, "subband_var")
THESIS_SETS = ("M", "P", "MC0", "MP", "MC0P", "MC0PC1", "MC0PC2", "MC0PC1C2")

_SHAPES = {"env_C": (32, 32), "mod_power": (32, 20), "mod_C1": (32, 32, 6), "mod_C2": (32, 6, 2)}
_IMPOSED_DISTANCES = {"env_C": (1, 2, 3, 5, 8, 11, 16, 21), "mod_C1": (1, 2)}
_SIGNIFICANT_RATIO = 1e-3  # a band counts if it is less than 30 dB below the strongest


def canonical_name(components: str) -> str:
    """The usual spelling of a set of components: "p+m" is "MP", and "all" is "MC0PC1C2"."""
    text = re.sub(r"[\s+,_-]", "", components).upper().replace("ALL", "".join(COMPONENTS))
    found = re.findall("|".join(COMPONENTS), text)
    if not found or "".join(found) != text:
        raise OscineError(
            f"{components!r} is not a set of texture components. "
            f"Join any of {', '.join(COMPONENTS)}, as in MC0P."
        )
    return "".join(name for name in COMPONENTS if name in found)


def component_sets(typed: str | Iterable[str]) -> tuple[str, ...]:
    """One set of components or several, each once. "thesis" stands for its eight."""
    names = [
        name
        for word in ([typed] if isinstance(typed, str) else typed)
        for name in (THESIS_SETS if word.strip().lower() == "thesis" else [canonical_name(word)])
    ]
    if not names:
        raise OscineError("Name at least one set of texture components, such as MC0P.")
    return tuple(dict.fromkeys(names))


def statistics_of(components: str) -> tuple[str, ...]:
    """The statistics in a set of components such as "MC0", or the one named, such as "env_mean"."""
    if components in STATISTICS:
        return (components,)
    chosen = canonical_name(components)
    return tuple(name for part, names in COMPONENTS.items() if part in chosen for name in names)


@cache
def distinct_entries(statistic: str) -> Mask:
    """Every entry, but of a correlation matrix only those above the diagonal."""
    index = np.indices(_SHAPES.get(statistic, (32,)))
    return np.asarray(index[0] < index[1] if statistic in _IMPOSED_DISTANCES else index[0] >= 0)


@cache
def imposed_entries(statistic: str) -> Mask:
    """The entries that the 2011 paper imposes: correlations count at some band distances only."""
    if statistic not in _IMPOSED_DISTANCES:
        return distinct_entries(statistic)
    index = np.indices(_SHAPES[statistic])
    return np.isin(np.abs(index[0] - index[1]), _IMPOSED_DISTANCES[statistic])


def scored_entries(statistic: str, subband_var: NDArray[np.float64]) -> Mask:
    """The imposed entries whose first band is significant in the target."""
    significant = subband_var > _SIGNIFICANT_RATIO * subband_var.max()
    return np.asarray((imposed_entries(statistic).T & significant).T)
