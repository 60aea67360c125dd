"""The `evaluate` command."""

from pathlib import Path

from oscine.batch_process import tune_for_batch_work
from oscine.console import say
from oscine.options import Json, Overwrite, Seed
from stream.cli import show_result
from stream.training.input_options import Recording
from stream.training.wording import scores_text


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
    seed: Seed = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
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
    jobs
        Cores to use. The default is all.
    scheduler
        Work on the Dask cluster at this address.
    """
    tune_for_batch_work()
    inputs = recording.inputs()
    if model:
        from stream.evaluation.summary import score_saved_model

        scores = score_saved_model(model, inputs, example, match)
        return show_result(scores, scores_text(scores), json)
    from oscine.audio import find_sounds
    from oscine.batch import channel_notes
    from oscine.parallel import use_workers
    from stream.evaluation.output import evaluate as run
    from stream.evaluation.study import StudyOptions

    options = StudyOptions().changed(
        example_s=example, match=match, others=others, folds=folds, parts=parts,
        lead_bins=lead_bins, epochs=epochs, seed=seed,
    )  # fmt: skip
    for note in channel_notes(find_sounds(others) if others else [], inputs.channel):
        say(f"--others: {note}")
    with use_workers(jobs=jobs, scheduler=scheduler):
        results = run(inputs, out, options, overwrite)
    lines = [*results["verdict"], f"The report is {out / 'report.html'}."]
    show_result(results, "\n".join(lines), json)
