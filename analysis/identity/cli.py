"""`oscine analysis calls` and `oscine analysis identify`."""

from pathlib import Path

from analysis.identity.settings import CallSettings, LabelSettings, StudySettings
from oscine.cli.options import Input, Json, Overwrite, options_from_settings


@options_from_settings(
    {"paper": "--skip-paper"},
    without=CallSettings.model_fields.keys() - {"low_hz", "high_hz", "recut"},
)
def calls(
    source: Input,
    /,
    *,
    out: Path,
    settings: StudySettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Find how well birds can be told apart by their calls, and save an identifier.

    Parameters
    ----------
    source
        A folder with one sub-folder for each individual, or a table with `path` and `individual`.
        Each file, or each stretch that the table names, holds one call.
    out
        The folder for the report, predictions.csv and the identifier.
    """
    from analysis.identity import Study, analyse_calls

    Study.claim(out, overwrite, [source, settings.features, settings.disguised_features])
    return analyse_calls(source, settings).finish_command(out, overwrite, json)


@options_from_settings()
def identify(
    identifier: Path,
    source: Input,
    /,
    *,
    out: Path | None = None,
    reading: LabelSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Label new calls with a saved identifier. A stranger's call is labelled `unknown`.

    Parameters
    ----------
    identifier
        The folder that `oscine analysis calls` wrote, or the identifier file in it.
    source
        A sound file, a folder of them, or a table with `path`. Each file, or each stretch that
        the table names, holds one call.
    out
        A CSV file for the labels. A record of the settings and inputs is written beside it.
    """
    from analysis.corpus import read_corpus
    from analysis.identity.classifier.identifier import identifier_file
    from analysis.identity.classifier.labelling import Labels, identify_calls

    corpus = read_corpus(source)
    Labels.claim(out, overwrite, [identifier_file(identifier), *corpus.inputs])
    return identify_calls(corpus, identifier, reading).finish_command(out, overwrite, json)
