"""The `oscine` command. It finds each package's commands by name, only when they are called."""

import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path

from cyclopts import App, Parameter

from oscine import __version__
from oscine.console import say, showing_flags
from oscine.errors import OscineError, is_huge
from oscine.files import NO_ROOM, readable
from oscine.files.interrupts import handling

INTERRUPTED_STATUS = 130

# The optional libraries, by the extra that is named when one is missing.
_LIBRARIES_OF_EXTRA = {
    "pi": {"gpiod", "smbus2"},
    "hub": {"cryptography", "fastapi", "starlette", "uvicorn"},
    "nwb": {"h5py", "pynwb"},
    "cluster": {"dask", "distributed"},
    "stream": {"joblib", "matplotlib", "numba", "pandas", "pynwb", "safetensors", "scipy"}
    | {"cloudpickle", "h5py", "neo", "threadpoolctl", "torch"},
    "analysis": {"joblib", "matplotlib", "numba", "safetensors", "scipy", "sklearn"}
    | {"cloudpickle", "pandas", "statsmodels", "threadpoolctl", "torch", "umap"},
}


def _refuse_huge(_kind: object, value: object) -> None:
    if is_huge(value):
        raise ValueError("The number is far too large.")


app = App(
    name="oscine",
    help="Behaviour boxes, live song decoding and sound analysis for songbird labs.",
    version=__version__,
    default_parameter=Parameter(negative=(), validator=_refuse_huge),
    suppress_keyboard_interrupt=False,
    result_action="return_int_as_exit_code_else_zero",
)
app.command("rig.cli:app", name="rig", help="Set up, check, run and simulate behaviour boxes.")
app.command("stream.cli:app", name="stream", help="Decode song from neural activity.")
app.command("analysis.cli:app", name="analysis", help="Analyse recordings of song and calls.")


@app.command
def demo(*, out: Path = Path("oscine-demo"), overwrite: bool = False) -> None:
    """Run every part on synthetic song, and leave one page to see and hear.

    Parameters
    ----------
    out
        The folder for the page and the files behind it.
    overwrite
        Replace an earlier demo in that folder.
    """
    from oscine.demo import run_demo

    print(run_demo(out, overwrite=overwrite))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. A user's mistake prints one message."""
    # Idle numerical threads spin by default, which slows two jobs on the same cores tenfold.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A bird's name may not fit the locale.
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    with showing_flags(cache(partial(_flags_of, tokens))):
        return _run(tokens)


def _flags_of(tokens: list[str]) -> dict[str, str]:
    """The flag of each of the command's arguments that has one."""
    flags: dict[str, str] = {}
    for command in app.parse_commands(tokens)[1]:
        if command.default_command:
            for argument in command.assemble_argument_collection():
                if argument.show and argument.name.startswith("--"):
                    flags[argument.field_info.name] = argument.name
    return flags


def _run(tokens: list[str]) -> int:
    # `kill`, as at the end of a batch job's time, tidies up as Ctrl-C does. A box has its own way.
    tidy = handling(signal.SIGTERM, signal.default_int_handler)
    try:
        with nullcontext() if tokens[:1] == ["rig"] else tidy:
            status = int(app(tokens))
            sys.stdout.flush()  # It may lead to a full disk.
            return status
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED_STATUS
    except Exception as error:
        if not (explanation := explained(error, command=tokens[0] if tokens else "")):
            raise
        say(f"Error: {explanation}")
    try:
        sys.stdout.flush()
    except OSError:  # Said above. Python would try again as it ends, and print its own complaint.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1


def explained(error: Exception, command: str) -> str | None:
    """The message for an error that its user can mend, or None for a mistake in the program."""
    if isinstance(error, ImportError):
        return _install_advice(error, command)
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        where = f" of {Path(error.filename).name}" if error.filename else ""
        return (
            f"The writing{where} failed, as the disk is full ({os.strerror(error.errno)}). Make "
            "room, or write to another disk. Temporary files go where TMPDIR says."
        )
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        near = error.object[max(0, error.start - 40) : error.end + 20]
        return f"A file's or folder's name is not in UTF-8, at {readable(near)!r}. Rename it."
    if isinstance(error, MemoryError | OverflowError):
        return (
            f"The job is too large for this computer ({str(error) or 'out of memory'}). Look for "
            "a huge number among the settings, or give it less at a time."
        )
    return str(error) if isinstance(error, OscineError | OSError) else None


def _install_advice(error: ImportError, command: str) -> str | None:
    # A lazily found command wraps the error that names the library.
    while error.name is None and isinstance(error.__cause__, ImportError):
        error = error.__cause__
    # A broken library may fail in a module of another name, so the traceback is searched too.
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    loading = (
        each.f_globals.get("__name__", "") for each in frames if each.f_code.co_name == "<module>"
    )
    modules = [error.name or "", *loading]
    known = set().union(*_LIBRARIES_OF_EXTRA.values())
    library = next((top for name in modules if (top := name.partition(".")[0]) in known), "")
    extras = [extra for extra, libraries in _LIBRARIES_OF_EXTRA.items() if library in libraries]
    if not extras:
        return None
    extra = "stream,analysis" if command == "demo" else command if command in extras else extras[0]
    advice = f'In the Oscine folder, run: pip install ".[{extra}]"'
    if isinstance(error, ModuleNotFoundError) and error.name == library:
        return f"this command needs {library}, which is not installed. {advice}"
    return (
        f"{library} is installed, but fails to load: {error}. It may be too old, or damaged. "
        f"{advice}, and reinstall {library} if that does not help."
    )
