"""`oscine stream`: record, train, and decode live or from files."""

from pathlib import Path
from typing import Any

from cyclopts import App

from oscine.batch_process import tune_for_batch_work
from oscine.cli.options import Json, Overwrite
from oscine.console import print_json

app = App(name="stream", help="Decode song from neural activity.")
for target, summary in {
    "live.cli:record": "Save spikes and song from Open Ephys for `train`.",
    "training.cli:train": "Fit a decoder to spikes and song.",
    "training.cli:adapt": "Carry a model over to another day.",
    "evaluation.cli:evaluate": "Score decoders on held-out song.",
    "falcon.cli:falcon": "Train and score on the B1 files of the FALCON benchmark.",
    "live.cli:live": "Decode a live stream and play it.",
    "live.cli:replay": "Publish a recording at its true pace, as Open Ephys would.",
}.items():
    app.command(f"stream.{target}", name=target.partition(":")[2], help=summary)


@app.command
def decode(
    model: Path,
    *,
    spikes: Path,
    out: Path,
    frames: Path | None = None,
    stream: str | None = None,
    no_check: bool = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Decode a recording on disk, exactly as the live node would.

    Parameters
    ----------
    model
        A model file from `train`.
    spikes
        Any recording that `train` takes.
    out
        The sound file to write. Its sample 0 is time 0 of the recording.
    frames
        Also save the mel frames, one row for each bin, in this .npy file.
    stream
        Which stream of a raw recording to decode, if it has several.
    no_check
        Do not fall silent where the activity is unlike that of training.
    """
    tune_for_batch_work()
    from stream.offline import decode_to_files

    report = decode_to_files(model, spikes, out, frames, overwrite, stream, not no_check)
    show_result(report, f"Wrote {report['duration_s']:.1f} s of sound to {out}.", json)


def show_result(result: dict[str, Any], text: str, json: bool) -> None:
    if json:
        print_json(result)
    else:
        print(text)
