"""A behaviour box: panel drivers, the control loop, welfare, records and a simulated bird."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from rig.check import check_folder
    from rig.control import send_command
    from rig.export import export_csv
    from rig.reading import read_events, read_pecks, read_trials
    from rig.run import run_box
    from rig.simulation import simulate
    from rig.status import read_status

__all__ = [
    "check_folder",
    "export_csv",
    "read_events",
    "read_pecks",
    "read_status",
    "read_trials",
    "run_box",
    "send_command",
    "simulate",
]

__getattr__ = exports(
    __name__,
    {
        "check_folder": "check",
        "export_csv": "export",
        "read_events": "reading",
        "read_pecks": "reading",
        "read_status": "status",
        "read_trials": "reading",
        "run_box": "run",
        "send_command": "control",
        "simulate": "simulation",
    },
)
