"""Names and labels, as people type them and as messages show them."""

from collections.abc import Sequence

from oscine.files.paths import folded

_SHOWN, _LONGEST = 8, 100


def bare_label(label: str) -> str:
    """Without letter case, forms of accent, kinds of space or a full stop at its end."""
    return " ".join(folded(label).split()).rstrip(".")


def counted(count: int, plural: str) -> str:
    """Such as "3 bouts" or "1 bout"."""
    return f"{count} {plural.removesuffix('s') if count == 1 else plural}"


def name_list(names: Sequence[str]) -> str:
    """The first few, each once. A sender's names are quoted, so none can steer a terminal."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _SHOWN} more" if len(distinct) > _SHOWN else ""
    return ", ".join(repr(name[-_LONGEST:]) for name in distinct[:_SHOWN]) + more
