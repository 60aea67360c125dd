"""The `falcon` command."""

from pathlib import Path

import stream
from oscine.batch_process import tune_for_batch_work
from oscine.cli.options import Json, Overwrite, options_from_settings
from stream.training.settings import TrainSettings


@options_from_settings(without=["layers", "detector", "keep_poor"])
def falcon(
    data: Path,
    /,
    *,
    out: Path | None = None,
    settings: TrainSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Train on FALCON's B1 files, and score the decoded sound by that benchmark's metric.

    Parameters
    ----------
    data
        The folder of DANDI dataset 001046, or one of its calibration files.
    out
        Also save each day's and each trial's error in this folder.
    """
    tune_for_batch_work()
    stream.FalconScores.claim(out, overwrite, [data])
    return stream.score_falcon(data, settings).finish_command(out, overwrite, json)
