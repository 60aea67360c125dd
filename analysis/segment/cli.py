"""`oscine analysis segment`."""

from pathlib import Path

from analysis.segment.settings import SegmentSettings
from oscine.cli.options import Input, Json, Overwrite, options_from_settings


@options_from_settings()
def segment(
    source: Input,
    /,
    *,
    out: Path,
    annotations: Path | None = None,
    tier: str | None = None,
    settings: SegmentSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Find syllables and bouts in recordings, cut clips, and write files for checking the cuts.

    Parameters
    ----------
    source
        A folder with one sub-folder for each individual, a table with `path` and `individual`,
        or one recording.
    out
        The folder for the sounds and tables. The other analyses take it as their INPUT.
    annotations
        Use syllables marked in Raven, Audacity, Praat, BirdNET, warbleR, evsonganaly or a table.
        Give one file, a folder of files named after the recordings, or the results of an earlier
        run whose annotations you have corrected.
    tier
        The tier that holds the syllables, if a TextGrid has several.
    """
    from analysis.segment import Segments, find_segments

    Segments.claim(out, overwrite, [source])
    segments = find_segments(source, settings, annotations=annotations, tier=tier)
    return segments.finish_command(out, overwrite, json)
