"""Moving from pyoperant: its settings and trials in, and files for a lab's old scripts out."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from rig.pyoperant.exporting import export_pyoperant
    from rig.pyoperant.history import read_pyoperant
    from rig.pyoperant.importing import import_pyoperant

__all__ = ["export_pyoperant", "import_pyoperant", "read_pyoperant"]

__getattr__ = exports(
    __name__,
    {"export_pyoperant": "exporting", "import_pyoperant": "importing", "read_pyoperant": "history"},
)
