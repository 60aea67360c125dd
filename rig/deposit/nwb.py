"""An NWB export has one file for each day, whose session starts with the day's first trial.

- `trials` has `start_time`, `stop_time` and every column of the records.
- `processing["behavior"]["pecks"]` has each peck, with its `trial` and its `timestamp`.
- `processing["behavior"]["stimuli"]` has each sound that was played, with its hash, its class and
  the name of its samples in `stimulus_template`.
- `processing["behavior"]["settings"]` has the experiment file, settings, calibration and stimulus
  sets, as JSON.
- `subject` has the bird's name, species, sex, hatching date and age on that day. Its `description`
  holds all of `[subject]` as JSON.

A column whose name means something else in NWB gets `_value` after it, so `local_time` becomes
`local_time_value`. That holds for `id`, `name`, `tags`, `description` and a few more, and for any
name that ends in `_time` or `_index`.

A sound is left out if its file has gone or changed since it was played, or if its trial was
imported. An imported trial may have no `duration_s`. Its `stop_time` is then only the earliest that
it can have ended.

nwbinspector finds nothing critical under DANDI's rules. It suggests naming the experimenter and the
institution, and remarks that the settings are JSON.
"""

import io
import json
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pynwb import NWBHDF5IO, H5DataIO, NWBFile, TimeSeries
from pynwb.core import DynamicTable, VectorData
from pynwb.epoch import TimeIntervals
from pynwb.file import Subject

from oscine import __version__
from oscine.audio import read_sound
from oscine.errors import OscineError
from oscine.files import PathLike, sha256_of, write_json
from oscine.results.folder import claim_results, file_name, result_folder
from rig.deposit.clocks import align_trials
from rig.deposit.descriptions import describe
from rig.deposit.subject import refuse_incomplete, subject_arguments
from rig.records.export import made_by, times_as_text
from rig.records.identity import Identity, read_identity
from rig.records.reading import Columns, read_trials
from rig.records.store import read_document, read_state

RECORD = "nwb.json"
# Names that mean something else in an NWB table. Readers take any "..._time" for session seconds.
_TAKEN = re.compile(
    r"id|tags|timeseries|name|description|colnames|columns|namespace|neurodata_type|object_id"
    r"|parent|children|fields|meanings_tables|.*_time|.*_index|\.?"
)
_SECOND = np.timedelta64(1, "s")


def export_nwb(
    folder: PathLike,
    out: PathLike,
    *,
    ttl: Iterable[PathLike] | PathLike = (),
    sounds: bool = True,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write an NWB file for each day, with its trials, pecks, stimuli, settings and subject.

    Parameters
    ----------
    folder : path
        The bird's folder. `[subject]` in its experiment file needs species, sex and hatched.
    out : path
        The folder to write.
    ttl : path or list of paths
        Tables of the TTL line from an acquisition system, whose clock the trials then also get.
    sounds : bool
        Put the samples of each sound that was played into that day's file.
    overwrite : bool
        Replace an earlier export there.

    Returns
    -------
    dict
        The `files`, the number of `trials` and any `notes`. With `ttl`, also the `fits` of the
        clocks, the `placed_trials` and the `unmatched_pulses`.

    Examples
    --------
    >>> from rig import init_bird, simulate
    >>> path = init_bird("B1")
    >>> _ = path.write_text(path.read_text().replace("# subject =", "subject ="))
    >>> _ = simulate("B1", days=1, seed=1)
    >>> export_nwb("B1", "B1-nwb")["files"]
    ['sub-B1_ses-20250303_behavior.nwb']
    """
    folder = Path(folder)
    claim_results(out, [RECORD], [folder], overwrite)
    trials, identity = read_trials(folder), read_identity(folder)
    if not len(trials["trial"]):
        raise OscineError(f"{folder} has no trials to export.")
    refuse_incomplete(identity, folder, trials["local_time"].min().item().date())
    report: dict[str, Any] = {"trials": len(trials["trial"])}
    if ttl:
        alignment = align_trials(trials, ttl)
        trials, report = alignment.added_to(trials), report | alignment.summary()
    record = made_by(folder, trials["settings"])
    bird = identity.bird or trials["bird"][-1] or folder.resolve().name
    root = Path(read_state(folder).get("origin", folder)) if sounds else None
    writer = _Writer(folder, bird, identity, record["settings"], root)
    label = re.sub(r"[_.]", "-", file_name(bird))
    names = {
        day: f"sub-{label}_ses-{day.replace('-', '')}_behavior.nwb"
        for day in sorted(set(trials["day"]))
    }
    with result_folder(out, [*names.values(), RECORD], [folder], overwrite) as fresh:
        for day, name in names.items():
            rows = np.flatnonzero(trials["day"] == day)
            # In memory, since HDF5 can end the whole process when it meets a full disk.
            with NWBHDF5IO(file=h5py.File(content := io.BytesIO(), "w"), mode="w") as file:
                file.write(writer.session(day, {key: each[rows] for key, each in trials.items()}))
            (fresh / name).write_bytes(content.getbuffer())
        report |= {"files": list(names.values()), "notes": writer.notes}
        write_json(fresh / RECORD, record | report)
    return report


@dataclass
class _Writer:
    folder: Path
    bird: str
    identity: Identity
    settings: Mapping[str, Any]
    sounds_root: Path | None
    lost_sounds: set[str] = field(default_factory=set)

    @property
    def notes(self) -> list[str]:
        if not (lost := sorted(self.lost_sounds)):
            return []
        return [
            f"The samples of {len(lost)} sounds, such as {lost[0]}, are left out: their files are "
            "not there, or are not known to be the ones that were played."
        ]

    def session(self, day: str, trials: Columns) -> NWBFile:
        first = trials["time"].argmin()
        zone = timezone(timedelta(seconds=int(trials["utc_offset_s"][first])))
        start = trials["time"][first].item().replace(tzinfo=UTC).astimezone(zone)
        starts_s = (trials["time"] - trials["time"][first]) / _SECOND
        who = f"{'simulated ' * bool(trials['simulated'].any())}bird {self.bird}"
        pecks = _pecks(trials, starts_s)
        session = NWBFile(
            session_description=f"The trials of {who} in a behaviour box on {day}.",
            identifier=str(uuid.uuid4()),
            session_id=day.replace("-", ""),
            session_start_time=start,
            file_create_date=datetime.now(UTC),
            experiment_description=f"Stages: {', '.join(dict.fromkeys(trials['stage']))}.",
            keywords=["behavior", "songbird", "auditory"],
            was_generated_by=[["oscine", __version__]],
            subject=Subject(**subject_arguments(self.identity, self.bird, start)),
            trials=_trials_table(trials, starts_s),
        )
        module = session.create_processing_module("behavior", "Pecks, stimuli and settings.")
        for name, about, columns in (
            ("pecks", "Every peck of these trials, and before each.", pecks),
            ("stimuli", "The sounds of these trials.", self._stimuli(trials, session)),
            ("settings", "All that decided how these trials went.", self._settings(trials)),
        ):
            if len(next(iter(columns.values()))):
                module.add(DynamicTable(name=name, description=about, columns=_vectors(columns)))
        return session

    def _stimuli(self, trials: Columns, session: NWBFile) -> Columns:
        names = ("stimulus", "stimulus_sha256", "class")
        played = [
            row
            for row in dict.fromkeys(zip(*map(trials.__getitem__, names), strict=True))
            if row[0]
        ]
        rows = [(*row, self._template(row[0], row[1], session)) for row in played]
        return _columns(rows, [*names, "template"])

    def _template(self, stimulus: str, sha256: str, session: NWBFile) -> str:
        if self.sounds_root is None:
            return ""
        path = self.sounds_root / stimulus
        name = f"{file_name(path.stem)}-{sha256[:12]}"
        if name in session.stimulus_template:
            return name
        if not (path.is_file() and sha256_of(path) == sha256):
            self.lost_sounds.add(stimulus)
            return ""
        sound = read_sound(path)
        samples = sound.samples
        if sound.channels > 1:
            samples = np.column_stack([read_sound(path, n).samples for n in range(sound.channels)])
        session.add_stimulus_template(
            TimeSeries(
                name=name,
                description=f"{stimulus} as in its file, before the box set its level.",
                data=H5DataIO(samples, compression="gzip", shuffle=True),
                unit="full scale",
                rate=float(sound.rate),
            )
        )
        return name

    def _settings(self, trials: Columns) -> Columns:
        rows = []
        for sha256 in dict.fromkeys(trials["settings"]):
            document = self.settings[sha256]
            design = read_document(self.folder, document["design"]) if "design" in document else ""
            rows.append((sha256, json.dumps(document), design))
        return _columns(rows, ["settings", "document", "design"])


def _trials_table(trials: Columns, starts_s: Any) -> TimeIntervals:
    # Imported trials may lack a duration, and the times of their sound.
    onset_s, offset_s, rt_s = (
        np.nan_to_num(trials[key]) for key in ("onset_s", "offset_s", "rt_s")
    )
    answered_s = rt_s + np.where(trials.get("answers_from", "") == "onset", onset_s, offset_s)
    lasted_s = np.where(
        np.isnan(trials["duration_s"]), np.maximum(offset_s, answered_s), trials["duration_s"]
    )
    vectors = _vectors({"start_time": starts_s, "stop_time": starts_s + lasted_s})
    own = {name: column for name, column in times_as_text(trials).items() if name != "pecks"}
    used = set(own)
    for name, column in own.items():
        allowed = re.sub(r"[/:]", "_", name)
        while _TAKEN.fullmatch(allowed) or (allowed != name and allowed in used):
            allowed += "_value"
        used.add(allowed)
        vectors.append(_vector(allowed, describe(name), column))
    return TimeIntervals(name="trials", description="Every trial of the day.", columns=vectors)


def _pecks(trials: Columns, starts_s: Any) -> Columns:
    listed = [(row, *peck) for row, text in enumerate(trials["pecks"]) for peck in json.loads(text)]
    pecks = _columns(listed, ["row", "time_s", "port", "phase"])
    rows, times_s = pecks.pop("row").astype(np.intp), pecks.pop("time_s").astype(float)
    pecks |= {"time_s": times_s, "timestamp": starts_s[rows] + times_s}
    if "acquisition_rate" in trials:
        start_s, rate = trials["acquisition_start_s"][rows], trials["acquisition_rate"][rows]
        pecks["acquisition_s"] = start_s + rate * times_s
    return {"trial": trials["trial"][rows], **pecks}


def _columns(rows: list[tuple[Any, ...]], names: list[str]) -> Columns:
    return {name: np.array([row[at] for row in rows], object) for at, name in enumerate(names)}


def _vectors(columns: Columns) -> list[VectorData]:
    return [_vector(name, describe(name), column) for name, column in columns.items()]


def _vector(name: str, description: str, column: Any) -> VectorData:
    data = column.tolist() if column.dtype.kind in "OU" else column
    return VectorData(name=name, description=description, data=data)
