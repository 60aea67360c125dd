"""`oscine analysis calls` and `oscine analysis identify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from oscine.console import print_json, say
from oscine.errors import OscineError
from oscine.files import claim_output, provenance, sha256_of, write_json

if TYPE_CHECKING:
    from analysis.identity.study import Study

Input = Annotated[Path, Parameter(name="INPUT")]


def calls(
    source: Input,
    /,
    *,
    out: Path,
    group_by: str | None = None,
    group_pattern: str | None = None,
    channel: int = 0,
    low_hz: float | None = None,
    high_hz: float | None = None,
    settings: Path | None = None,
    skip_paper: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Find who is calling, and where in the call that is written.

    Parameters
    ----------
    source
        A folder with one sub-folder for each individual, or a table with `path` and `individual`.
        Each file holds one call.
    out
        The folder for the report, predictions.csv and the identifier.
    group_by
        The column with each call's day or recording, or `none`. By default the first there is of
        day, date, session, recording, group and a second level of sub-folders.
    group_pattern
        A regular expression that finds the day or recording in each file name.
    channel
        The channel to use of files with several, counted from 0.
    low_hz
        The bottom of the band of the calls (250 by default).
    high_hz
        The top of that band (12000 by default).
    settings
        A TOML file of further settings, such as frame or lpc_order.
    skip_paper
        Run the default method alone, without the paper's comparison and maps.
    seed
        For t-SNE and the shuffled control.
    overwrite
        Replace earlier results in the folder.
    json
        Print the results as JSON.
    """
    from analysis.identity.loading import load_calls
    from analysis.identity.output import write_study
    from analysis.identity.settings import DEFAULTS, CallSettings
    from analysis.identity.study import study_calls
    from oscine.settings import load_settings

    if claim_output(out, overwrite).is_file():
        raise OscineError(f"{out} is a file. Give a folder for --out.")
    if not 0 <= seed < 2**32:
        raise OscineError(f"--seed must be from 0 to 2^32 - 1, not {seed}.")
    band = {name: hz for name, hz in (("low_hz", low_hz), ("high_hz", high_hz)) if hz is not None}
    chosen = (load_settings(settings, CallSettings) if settings else DEFAULTS).changed(**band)
    loaded = load_calls(
        source, group_by=group_by, group_pattern=group_pattern, channel=channel, settings=chosen
    )
    study = study_calls(loaded, paper=not skip_paper, seed=seed)
    report = write_study(study, out, overwrite=overwrite)
    if json:
        print_json(study.summary())
    else:
        print(*_result_lines(study), *study.notes(), f"Report: {report}", sep="\n")


def identify(
    identifier: Path,
    source: Input,
    /,
    *,
    out: Path | None = None,
    channel: int = 0,
    overwrite: bool = False,
    json: bool = False,
) -> None:
    """Label new calls with a saved identifier. A stranger's call is labelled `unknown`.

    Parameters
    ----------
    identifier
        The folder that `oscine analysis calls` wrote, or the identifier file in it.
    source
        A sound file, a folder of them, or a table with `path`. Each file holds one call.
    out
        A CSV file for the labels. What made them is written beside it.
    channel
        The channel to use of files with several, counted from 0.
    overwrite
        Replace that file.
    json
        Print the labels as JSON.
    """
    from analysis.corpus import read_corpus
    from analysis.identity.identifier import Identifier, identifier_file
    from analysis.identity.loading import channel_notes
    from oscine.audio import sound_info
    from oscine.tables import write_table

    if out is not None:
        if out.is_dir():
            raise OscineError(f"{out} is a folder. Give a CSV file for --out.")
        record = claim_output(out.with_name(f"{out.stem}.provenance.json"), overwrite)
        claim_output(out, overwrite)
    file, corpus = identifier_file(identifier), read_corpus(source)
    model = Identifier.load(file)
    rows = [
        {"path": name, "predicted": answer.predicted, **answer._asdict()}
        for name, answer in zip(
            corpus.names, model.identify_files(corpus.paths, channel), strict=True
        )
    ]
    notes = channel_notes([sound_info(path) for path in corpus.paths], channel) + model.notes(
        channel
    )
    made_by = provenance(
        {"channel": channel, "identifier_sha256": sha256_of(file)}, [file, *corpus.paths]
    )
    if out is not None:
        write_table(out, {name: [row[name] for row in rows] for name in rows[0]})
        write_json(record, made_by)
    if json:
        print_json({"calls": rows, "notes": notes, "provenance": made_by})
        return
    for note in notes:
        say(note)
    if out is not None:
        print(f"{len(rows)} calls, {sum(not row['known'] for row in rows)} unknown: {out}")
        return
    for row in rows:
        print(f"{row['path']}\t{row['predicted']}\t{row['confidence']:.2f}")


def _result_lines(study: "Study") -> list[str]:
    rows = dict(study.scores)
    rows |= {f"background alone, {name}": result for name, result in study.background.items()}
    if study.comparison is not None:
        rows |= {
            f"paper's method, {name}": result
            for name, result in study.comparison.baselines().items()
        }
    grouping = "" if study.calls.groups is None else f", by {study.calls.origin.grouping}"
    return [
        f"Validation: {study.label}{grouping}",
        f"{'':32} calls  accuracy  balanced  majority",
        *(
            f"{name:32}{result.calls:6}{result.accuracy:10.1%}"
            f"{result.balanced_accuracy:10.1%}{result.majority_rate:10.1%}"
            for name, result in rows.items()
        ),
    ]
