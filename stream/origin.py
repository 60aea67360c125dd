"""How a decoded sound says what made it.

A sound from `decode` or `live --record` has a comment tag with Oscine's version, the source of the
spikes, and the model's name and SHA-256. `NAME.wav.json` beside it has those, all the settings, and
the stretches that were silenced as unfamiliar.

The sound from `decode` starts at time 0 of the recording, which may last up to 13 hours. The sound
from `live` is a 16-bit WAV that starts with the first bin received. Its JSON file also has the
faults, and says where each unbroken run lies on the acquisition clock.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oscine import __version__
from oscine.files import PathLike, provenance, sha256_of
from stream.model import Model

# Readers pass over a tag of about 2,000 bytes or more.
_LONGEST_TAG = 1500
SOUND_MARK = rb"Decoded by Oscine "


def report_path(output: Path) -> Path:
    return output.with_name(output.name + ".json")


def origin(
    model: Model | PathLike, settings: Any, inputs: Iterable[PathLike], seed: int | None = None
) -> dict[str, Any]:
    """The model's hash leads to its file, which says how it was trained."""
    if isinstance(model, Model):
        return provenance(settings, inputs, seed)
    return {"model_sha256": sha256_of(model), **provenance(settings, [model, *inputs], seed)}


def sound_tag(made_by: dict[str, Any], source: PathLike) -> str:
    """The heart of an `origin`, in ASCII, for a sound that is copied without its report."""
    names = json.dumps([str(source), made_by["inputs"][0]["path"]])
    return (
        f"Decoded by Oscine {__version__}, not recorded from a bird. "
        f"Model SHA-256: {made_by['model_sha256']}. Spikes and model: {names}"
    )[:_LONGEST_TAG]
