"""`oscine rig import`, and the pyoperant format of `oscine rig export`."""

from datetime import date
from pathlib import Path

from oscine.cli.options import Json
from oscine.console import print_json

_EXPERIMENTS = {
    "written": "Wrote experiment.toml. Next: oscine rig check {folder}",
    "kept": "Kept the experiment.toml that was there.",
    "rest": "experiment.toml gives lights and free food only. Edit it before the bird works.",
}


def import_(
    source: Path,
    folder: Path,
    /,
    *,
    config: Path | None = None,
    stimuli: Path | None = None,
    timezone: str | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    rt_changed: date | None = None,
    overwrite: bool = False,
    json: Json = False,
) -> None:
    """Move a bird in from pyoperant or decide, with its config, its trials or both.

    Nothing is written until every file has been read. If it is cut short, run it again.

    Parameters
    ----------
    source
        This is the bird's old folder, which is only read.
    folder
        This is its Oscine folder. Trials that are there already are not added again.
    config
        Read this config, in JSON or YAML. By default, it is config.json, BIRD_config.json or the
        folder's only .yaml file.
    stimuli
        The sounds are now in this folder, and no longer at stim_path.
    timezone
        The old box ran in this time zone, such as America/Los_Angeles. It also goes into the
        experiment. By default, it is this computer's.
    latitude
        Lights that follow the sun do so at this many degrees north. By default, they follow the sun
        of San Diego, as pyoperant does.
    longitude
        They do so at this many degrees east.
    rt_changed
        Files begun before this date count rt from the sound's onset. By default, it is 2014-12-19.
    overwrite
        Replace an experiment.toml that is there, and its stimulus table. Each is kept as
        NAME.kept-1.
    """
    from rig.pyoperant.history import RT_CHANGED
    from rig.pyoperant.importing import import_pyoperant

    result = import_pyoperant(
        source,
        folder,
        config=config,
        stimuli=stimuli,
        timezone=timezone,
        latitude=latitude,
        longitude=longitude,
        rt_changed=rt_changed or RT_CHANGED,
        overwrite=overwrite,
    )
    if json:
        print_json(result)
        return
    there = result["trials_already_there"]
    added = f"added {result['trials_added']} trials from {result['files']} files"
    print(f"{result['bird']}: {added}." + (f" {there} were there already." if there else ""))
    print(_EXPERIMENTS[result["experiment"]].format(folder=folder))
    if result["notes"]:
        print("Not carried over, or changed:", *result["notes"], sep="\n  - ")


def export(folder: Path, out: Path, overwrite: bool, json: bool) -> None:
    from rig.pyoperant.exporting import export_pyoperant

    result = export_pyoperant(folder, out, overwrite=overwrite)
    if json:
        print_json({"out": out, **result})
        return
    print(
        f"Wrote {result['trials']} trials in {result['files']} files, and a summaryDAT, to {out}."
    )
    if result["left_out"]:
        counts = ", ".join(f"{count} {why}" for why, count in result["left_out"].items())
        print(f"Left out, as pyoperant has no row for them: {counts}.")
