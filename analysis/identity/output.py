"""The folder that a study of calls is written to."""

from pathlib import Path
from typing import Any

import numpy as np

from analysis.identity.identifier import FILE_NAME
from analysis.identity.page import cuts_sections, report_sections
from analysis.identity.study import SINGLE_GROUP, Study
from analysis.identity.validation import LEAVE_ONE_OUT
from oscine.files import PathLike, atomic_path, claim_output, write_json
from oscine.report import write_page
from oscine.tables import write_table

FORMAT_VERSION = 1


def write_study(study: Study, folder: PathLike, *, overwrite: bool = False) -> Path:
    """Write the report, the tables and the identifier. Gives the report's path."""
    out = claim_output(folder, overwrite)
    # Drawn first, so that a fault here leaves an earlier result whole.
    report, cuts, summary = report_sections(study), cuts_sections(study.calls), study.summary()
    write_table(out / "predictions.csv", _predictions(study))
    write_json(out / "summary.json", {"format": FORMAT_VERSION, **summary})
    study.identifier.save(out / FILE_NAME)
    _write_comparison(study, summary, out)
    write_page(out / "cuts.html", "Where each call was cut", cuts, summary["provenance"])
    write_page(out / "report.html", "Individual identity in calls", report, summary["provenance"])
    return out / "report.html"


def _predictions(study: Study) -> dict[str, Any]:
    calls = study.calls
    scored_as = np.where(study.single_group, SINGLE_GROUP, "not scored")
    by_call = {
        "individual": calls.individuals,
        "predicted": study.predicted,
        "group": np.full(len(calls.calls), "") if calls.groups is None else calls.groups,
        "validation": np.where(study.chosen.scored, study.label, scored_as),
        "predicted_leave_one_out": study.predictions[LEAVE_ONE_OUT],
        "onset_s": np.round([call.start / call.rate for call in calls.calls], 5),
        "offset_s": np.round([call.stop / call.rate for call in calls.calls], 5),
        "copy_of": calls.call_names,
    }
    columns = {name: values[calls.call_of_input].tolist() for name, values in by_call.items()}
    is_first = np.diff(np.maximum.accumulate(calls.call_of_input), prepend=-1) > 0
    for row, first in enumerate(is_first):
        for name in ["copy_of"] if first else ["group", "validation", "onset_s", "offset_s"]:
            columns[name][row] = None
    return {"path": calls.names.tolist(), **columns}


def _write_comparison(study: Study, summary: dict[str, Any], out: Path) -> None:
    table_path, maps_path = out / "comparison.csv", out / "maps.npz"
    if study.comparison is None:
        # Those of an earlier run would pass for this one's.
        table_path.unlink(missing_ok=True)
        maps_path.unlink(missing_ok=True)
        return
    rows = summary["paper"]["scores"]
    write_table(table_path, {name: [row[name] for row in rows] for name in rows[0]})
    arrays: dict[str, Any] = {"format": FORMAT_VERSION, "paths": study.calls.call_names}
    for kind, maps in (
        ("tsne", study.comparison.maps),
        ("importance", study.comparison.importance),
    ):
        arrays |= {f"{kind}_{source.split()[-1]}": values for source, values in maps.items()}
    with atomic_path(maps_path) as temporary:
        np.savez(temporary, **arrays)
