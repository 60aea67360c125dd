"""`oscine rig`. Each command imports only what it uses."""

import getpass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Group, Parameter

from oscine.cli.options import Json, Overwrite
from oscine.console import print_json, say
from oscine.errors import OscineError

if TYPE_CHECKING:
    from rig.control.commands import Kind

app = App(name="rig", help="Set up, check, run and simulate behaviour boxes.")
EXPERIMENT = Group("Experiment", sort_key=0)
CARE = Group("Daily care", sort_key=1)
HARDWARE = Group("Hardware", sort_key=2)
Bird = Annotated[Path, Parameter(help="This is the bird's folder.")]

for _name, _help in {
    "panel": "Write a panel file from a preset.",
    "selftest": "Test each part of a box with a person at it, and calibrate its speaker.",
    "service": "Write the systemd unit that keeps a box running.",
    "make-safe": "Lower the hopper and put the lights right, after any exit.",
}.items():
    _function = f"rig.hardware.cli:{_name.replace('-', '_')}"
    app.command(_function, name=_name, help=_help, group=HARDWARE)
app.command(
    "rig.pyoperant.cli:import_",
    name="import",
    help="Move in from pyoperant or decide.",
    group=EXPERIMENT,
)
app.command("rig.hub.cli:app", name="hub", help="Run a room of boxes from a browser.", group=CARE)


@app.command(group=EXPERIMENT)
def init(
    folder: Path,
    /,
    *,
    protocol: str = "two-choice",
    stimuli: Path | None = None,
    birds: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Make a bird's folder, with a short experiment.toml to edit.

    Parameters
    ----------
    folder
        This is the bird's folder. With --birds, it holds a folder for each bird.
    protocol
        Start from the template two-choice, go-nogo, rest, chapter2, chapter3, interrupt, one-key,
        three-choice, go-nogo-probes, cues-and-odds, preference, tutoring, detection or playback.
    stimuli
        This folder or table holds your stimuli. Without it, you get synthetic stand-ins.
    birds
        Set up every bird in this table, and balance their classes and sides with the birds that are
        already there. Further columns, such as sex, are kept under [subject].
    overwrite
        Replace an experiment.toml that is there.
    """
    from rig.experiment.create import init_bird, init_birds, sides_of

    if birds is None:
        written = [init_bird(folder, protocol=protocol, stimuli=stimuli, overwrite=overwrite)]
    else:
        written = init_birds(folder, birds, protocol=protocol, stimuli=stimuli, overwrite=overwrite)
    for path in written:
        print(path, flush=True)
        if stimuli and (sides := sides_of(path.parent)):
            say(f"  {sides}")


@app.command(group=EXPERIMENT)
def check(folder: Bird, /, *, json: Json = False) -> None:
    """Check the experiment, every stimulus and the records, before a bird depends on them.

    It also says what an edit would change, and what a real run still lacks. It writes nothing.
    """
    from rig.experiment.check import check_folder

    report = check_folder(folder)
    if json:
        print_json(report)
        return
    print(f"{report['bird']} is in order. Stages: {', '.join(report['stages'])}.")
    if report["stimuli"]:
        lengths = f"{report['shortest_s']:.2f} to {report['longest_s']:.2f} s"
        print(f"{report['stimuli']} stimuli decode, and last {lengths}.")
    print(f"Lights today: {report['lights_today']}.", *report["notes"], sep="\n")
    if report["before_a_real_run"]:
        print("Before a real run:", *report["before_a_real_run"], sep="\n  - ")


@app.command(group=EXPERIMENT)
def run(
    folder: Bird, /, *, pecks: Path | None = None, seconds: float | None = None, json: Json = False
) -> None:
    """Run the box and its keeper, until you press Ctrl-C.

    A terminal gets a live view. Anything else gets a line for each trial and event.

    Parameters
    ----------
    pecks
        Try the box without a bird. This table of time_s and port stands in for the panel, and the
        sound is real. The trials count as simulated, and no alert is sent. If trials are closed,
        the box's clock skips to when they open. The run ends 10 s after the last peck.
    seconds
        Stop after this many seconds.
    """
    from rig.box.real_time import STOPPED, run_box

    _report(run_box(folder, pecks=pecks, seconds=seconds), json)
    if pecks is None:
        say(STOPPED)


@app.command(group=EXPERIMENT)
def status(folder: Bird, /, *, json: Json = False) -> None:
    """Show the bird's stage, trials, food and alerts."""
    from rig.control.status import read_status

    _report(read_status(folder), json)


@app.command(group=EXPERIMENT)
def simulate(
    folder: Bird,
    /,
    *,
    days: int = 1,
    seed: int | None = None,
    out: Path | None = None,
    listener: Path | None = None,
    overwrite: bool = False,
    json: Json = False,
) -> None:
    """Run the box on a virtual clock with a simulated bird, from where the folder left off.

    Parameters
    ----------
    days
        Run for this many more days, up to 3,650.
    seed
        This fixes the result of a new study. A study that is under way keeps its own seed.
    out
        Work on a copy in this folder, and leave the bird's folder as it is.
    listener
        This table of path and p_right fixes how the bird answers those stimuli.
    overwrite
        Replace an earlier simulation at --out.
    """
    from rig.simulation.job import simulate as run_days

    result = run_days(folder, days, seed, out=out, listener=listener, overwrite=overwrite)
    if seed not in (None, result["seed"]):
        say(f"This study began with seed {result['seed']}, and goes on with it.")
    _report(result, json)


@app.command(group=EXPERIMENT)
def export(
    folder: Bird,
    /,
    *,
    out: Path,
    format: Literal["csv", "pyoperant", "nwb"] = "csv",
    ttl: Annotated[list[Path] | None, Parameter(consume_multiple=True, negative="")] = None,
    sounds: bool = True,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write the trials, pecks, events and settings as files that other programs can read.

    Parameters
    ----------
    out
        The files go into this folder.
    format
        Write CSV tables, pyoperant's files, or an NWB file for each day.
    ttl
        With nwb, put the trials on an acquisition system's clock. These tables hold the times in
        seconds at which it recorded the box's TTL line.
    sounds
        With nwb, put the samples of the stimuli into the files. Without them, the files are far
        smaller.
    """
    if format == "nwb":
        from rig.deposit.cli import export as export_nwb

        export_nwb(folder, out, ttl or [], sounds, overwrite, json)
        return
    if ttl:
        raise OscineError("--ttl needs --format nwb. In a script, use rig.align_trials.")
    if format == "pyoperant":
        from rig.pyoperant import cli

        cli.export(folder, out, overwrite, json)
        return
    from rig.records.export import export_csv

    rows = export_csv(folder, out, overwrite=overwrite)
    if json:
        print_json({"out": out, **rows})
    else:
        print(f"Wrote {', '.join(f'{count} {name}' for name, count in rows.items())} to {out}.")


@app.command(group=EXPERIMENT)
def reload(folder: Bird, /) -> None:
    """Check an edited experiment, and have the running box take it up between trials."""
    from rig.experiment.setup import load_setup

    load_setup(folder, simulated=None)
    _send(folder, "reload")


@app.command(group=EXPERIMENT)
def backup(folder: Bird, /, *, out: Path, overwrite: bool = False) -> None:
    """Copy the records. Unlike a plain copy, this is safe while the box runs.

    Parameters
    ----------
    out
        The copy goes into this file.
    overwrite
        Replace an earlier backup, provided that the records hold every trial and event in it.
    """
    from rig.records.export import back_up

    print(back_up(folder, out, overwrite=overwrite))


@app.command(group=CARE)
def log(
    folder: Bird,
    /,
    *,
    weight: float | None = None,
    instead_of: float | None = None,
    food: bool = False,
    water: bool = False,
    note: str | None = None,
    at: str | None = None,
) -> None:
    """Record a weight, a check of food or water, or a note.

    Parameters
    ----------
    weight
        The bird weighs this many grams.
    instead_of
        This weight was logged by mistake, and --weight corrects it. Both stay on record.
    food
        You saw food in the hopper.
    water
        You saw clean water.
    note
        Record this text.
    at
        It was really done at this time, as in "2025-03-01 08:30", up to a year ago.
    """
    try:
        when = None if at is None else datetime.strptime(at.replace("T", " "), "%Y-%m-%d %H:%M")
    except ValueError:
        raise OscineError(f'--at takes a time such as "2025-03-01 08:30", not "{at}".') from None
    if instead_of is not None and weight is None:
        raise OscineError("Give the right weight too: --weight GRAMS --instead-of GRAMS.")
    if weight is None and note is None and not (food or water):
        raise OscineError("Say what to log: --weight GRAMS, --food, --water or --note TEXT.")
    if weight is not None:
        _send(folder, "weight", amount=weight, instead_of=instead_of, at=when)
    if food:
        _send(folder, "food_check", at=when)
    if water:
        _send(folder, "water_check", at=when)
    if note is not None:
        _send(folder, "note", text=note, at=when)


@app.command(group=CARE)
def care_sheet(
    folder: Bird,
    /,
    *,
    out: Path,
    since: date | None = None,
    until: date | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a sheet to print and a CSV, of weights, checks, food, alerts and who did what.

    Parameters
    ----------
    out
        The sheet goes into this folder.
    since
        Start with this day, such as 2025-03-01. By default, start with the first on record.
    until
        End with this day.
    """
    from rig.welfare import sheet

    print(sheet.care_sheet(folder, since, until).save(out, overwrite))


@app.command(group=CARE)
def pause(folder: Bird, /, *, reason: str = "") -> None:
    """Stop trials, and give free food by day. A pause outlasts a restart.

    Parameters
    ----------
    reason
        Record this text with the pause.
    """
    _send(folder, "pause", text=reason)


@app.command(group=CARE)
def resume(folder: Bird, /) -> None:
    """End a pause."""
    _send(folder, "resume")


@app.command(group=CARE)
def feed(folder: Bird, /, *, seconds: float = 10.0, stop: bool = False) -> None:
    """Give free food now. The box must be running.

    Parameters
    ----------
    seconds
        Give this many seconds of food. They add to any that are still to come, up to 600.
    stop
        Stop the food that was asked for.
    """
    if stop:
        _send(folder, "stop_feed")
    else:
        _send(folder, "feed", amount=seconds)


@app.command(group=CARE)
def acknowledge(folder: Bird, alert: str = "", /) -> None:
    """Say that you have seen an alert, so that it is repeated less often or no more.

    Parameters
    ----------
    alert
        Acknowledge only the alert of this name, such as hopper. By default, acknowledge all.
    """
    _send(folder, "acknowledge", text=alert)


@app.command(group=CARE)
def test_alert(folder: Bird, /) -> None:
    """Send a message the way alerts go, to see that it arrives."""
    from rig.experiment.settings import load_experiment
    from rig.welfare.send import AlertFailed, send_alert

    settings = load_experiment(folder)
    title = f"Oscine box {settings.bird_name(folder)}: test"
    body = "Alerts from this box arrive here."
    if left_out := send_alert(settings.urls_path(folder), title, body):
        raise AlertFailed(left_out)
    print("Sent.")


def _send(folder: Path, kind: "Kind", **fields: Any) -> None:
    from rig.control.client import send_command

    print(send_command(folder, kind, by=getpass.getuser(), **fields))


def _report(status: dict[str, Any], json: bool) -> None:
    if json:
        print_json(status)
    else:
        from rig.control.terminal import print_status

        print_status(status)
