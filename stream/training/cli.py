"""The commands that fit and judge decoders: `train`, `adapt` and `evaluate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, validators

from oscine.console import print_json, say
from oscine.errors import OscineError
from oscine.files import claim_output

if TYPE_CHECKING:
    from stream.training.dataset import Inputs
    from stream.training.train import Trained


@Parameter(name="*", group=Group("The recording"))
@dataclass(kw_only=True)
class Recording:
    """Where the neurons and the song are.

    Parameters
    ----------
    spikes
        A folder from `record`, a phy folder, an Open Ephys recording, an NWB file or a table.
    song
        The sound file. Not needed if the recording has a microphone channel.
    motifs
        A table with onset_s and offset_s for each motif, in seconds of the song.
    motif_label
        Use only the rows of that table with this label.
    channel
        The song file's channel with the microphone; the first is 0.
    microphone
        The channel of an Open Ephys recording with the microphone, such as ADC1.
    stream
        The stream of an Open Ephys recording, if it has several.
    sync_channel
        The song file's channel with sync pulses, if it comes from a separate recorder.
    sync_line
        The recording's TTL line with the same pulses; the first is 1.
    sync_times
        For sorted spikes: a table with time_s of the same pulses, on the spikes' clock.
    playback_log
        The log of a `live` run during an Open Ephys recording. Its playback is left out.
    """

    spikes: Path
    song: Path | None = None
    motifs: Path | None = None
    motif_label: str | None = None
    channel: int = 0
    microphone: str | None = None
    stream: str | None = None
    sync_channel: int | None = None
    sync_line: int = 1
    sync_times: Path | None = None
    playback_log: Path | None = None

    def inputs(self) -> "Inputs":
        from oscine.audio import sound_info
        from oscine.settings import parse_settings
        from stream.training.dataset import Inputs

        if self.song and (channels := sound_info(self.song).channels) > 1:
            say(f"{self.song} has {channels} channels; using channel {self.channel} (--channel).")
        return parse_settings(asdict(self), Inputs, "Options")


def train(
    *,
    recording: Recording,
    out: Path,
    preset: Literal["default", "thesis"] | None = None,
    lead_bins: int | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    settings: Path | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Fit a decoder to spikes and song, and print its error on held-out song.

    Parameters
    ----------
    out
        The model file to write.
    preset
        `thesis` is the published LSTM; `default` is more accurate, and quicker to train.
    lead_bins
        How far ahead to predict, in bins of 4.3 ms. The default, 5, cancels the node's own delay.
    epochs
        Train for this long instead of the preset's.
    seed
        Fixes the result; 0 unless given.
    settings
        A TOML file with further settings: layers, [mel] and [detector].
    overwrite
        Replace the model file if it exists.
    json
        Print one JSON document.
    """
    _claim_model(out, overwrite)
    inputs = recording.inputs()
    from oscine.settings import parse_settings, read_toml
    from stream.training.train import TrainOptions
    from stream.training.train import train as fit

    options = parse_settings(read_toml(settings) if settings else {}, TrainOptions, settings or "")
    typed = {"preset": preset, "lead_bins": lead_bins, "epochs": epochs, "seed": seed}
    given: dict[str, Any] = {name: value for name, value in typed.items() if value is not None}
    _save_and_tell(fit(inputs, options=options.changed(**given)), out, json)


def adapt(
    model: Path,
    /,
    *,
    recording: Recording,
    out: Path,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Carry a model over to another day, from as few as ten motifs.

    Parameters
    ----------
    model
        The earlier model. Units are matched by name; some may be lost and others new.
    out
        The new model file to write.
    seed
        Fixes the result.
    overwrite
        Replace the new model file if it exists.
    json
        Print one JSON document.
    """
    _claim_model(out, overwrite)
    inputs = recording.inputs()
    from stream.training.adapt import adapt as fit

    _save_and_tell(fit(model, inputs, seed=seed), out, json)


def evaluate(
    *,
    recording: Recording,
    out: Path = Path("decoding-report"),
    example: tuple[float, float] | None = None,
    match: float = 0.65,
    others: Path | None = None,
    model: Path | None = None,
    folds: int = 10,
    parts: int = 30,
    lead_bins: int = 5,
    epochs: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Can this bird's song be decoded, and is the result real? Writes a report with the answer.

    Parameters
    ----------
    out
        The folder for report.html, the tables and results.json.
    example
        In place of --motifs: the start and end of one motif, in seconds. The rest are found.
    match
        How well each quarter of a found motif must correlate with the example.
    others
        Motifs of other birds, to measure variability between birds: a sub-folder for each.
    model
        Train nothing and write nothing: only print this model's scores on the recording.
    folds
        Song-wise folds.
    parts
        Part-wise parts; 0 leaves that scheme out.
    lead_bins
        How far ahead every model predicts, in bins of 4.3 ms.
    epochs
        Train no network for longer than this, for a quick first look.
    seed
        Fixes the result.
    jobs
        Cores to use. The default is all.
    scheduler
        Work on the Dask cluster at this address.
    overwrite
        Replace an earlier report in that folder.
    json
        Print one JSON document.
    """
    if model:
        from stream.evaluation.summary import score_saved_model

        scores = score_saved_model(model, recording.inputs(), example, match)
        return print_json(scores) if json else print(_scores_text(scores))
    claim_output(out, overwrite)
    inputs = recording.inputs()
    from oscine.parallel import use_workers
    from stream.evaluation.output import write_study
    from stream.evaluation.study import StudyOptions, run_study

    options = StudyOptions().changed(
        example_s=example, match=match, others=others, folds=folds, parts=parts,
        lead_bins=lead_bins, epochs=epochs, seed=seed,
    )  # fmt: skip
    with use_workers(jobs=jobs, scheduler=scheduler):
        results = write_study(run_study(inputs, options), out)
    if json:
        return print_json(results)
    print(*results["verdict"], f"The report is {out / 'report.html'}.", sep="\n")


def _claim_model(out: Path, overwrite: bool) -> None:
    if out.is_dir():
        raise OscineError(f"{out} is a folder. Give --out the name of a file, such as bird.model.")
    claim_output(out, overwrite)


def _save_and_tell(trained: "Trained", out: Path, json: bool) -> None:
    from stream.evaluation.summary import LEAST_EXPLAINED

    model, held_out = trained
    model.save(out)
    if not held_out["explained_variance"] >= LEAST_EXPLAINED:
        say(
            "Warning: this model does not predict the held-out song. Check that the spikes and the "
            "song are of one session and on one clock, or record more song."
        )
    if json:
        return print_json({"model": out, "lead_s": model.settings.lead_s, **model.provenance})
    used = model.provenance["session"]
    print(
        f"Trained on {used['units']} units and {used['song_s']:.0f} s of song in {used['bouts']} "
        f"bouts, to predict {model.settings.lead_s * 1e3:.1f} ms ahead."
    )
    if used["playback_and_gap_s"]:
        print(f"Left out {used['playback_and_gap_s']:.1f} s of playback and gaps.")
    if used.get("motifs_left_out"):
        print(f"Left out {used['motifs_left_out']} motifs that were not recorded whole.")
    if used["sync_offset_s"]:
        print(
            f"Sync: offset {used['sync_offset_s']:.4f} s, drift {used['sync_drift_ppm']:.1f} ppm."
        )
    if units := model.provenance.get("units"):
        print("Units:", ", ".join(f"{len(names)} {fate}" for fate, names in units.items()) + ".")
    print("Held-out", _scores_text(held_out))
    if held_out["used_for_early_stopping"]:
        print("The same song decided when to stop, so that error is a little too low.")
    print(f"Saved {out}.")


def _scores_text(scores: dict[str, Any]) -> str:
    titles = {
        "rmse_heard": "as heard, through the vocoder",
        "own_variability": "between the bird's own motifs",
        "mean_motif": "the mean motif, given the true onsets",
    }
    lines = [f"RMSE on {scores['count']} {scores['scored_on']}: {scores['rmse']:.4f}"]
    lines += [f"  {title}: {scores[name]:.4f}" for name, title in titles.items() if name in scores]
    lines.append(f"Variance explained: {scores['explained_variance']:.0%}.")
    if scores["false_sound"] >= 0:  # NaN if there was no silence.
        lines[-1] += f" False sound in {scores['false_sound']:.1%} of the silence."
    return "\n".join(lines)
