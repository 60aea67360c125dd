"""`oscine analysis texture`, `synthesize`, `singers` and `stimuli`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from analysis.texture.settings import SynthesisSettings, TextureSettings
from analysis.texture.singers.settings import SingerSettings
from analysis.texture.stimuli.settings import StimulusSettings
from oscine.cli.options import Input, Json, Overwrite, options_from_settings

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@options_from_settings()
def texture(
    source: Input,
    /,
    *,
    out: Path,
    settings: TextureSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Measure the sound texture of each clip.

    Parameters
    ----------
    source
        The folder that `segment` wrote (for its clips), one of its tables, or any folder, table
        or file of sounds.
    out
        The folder for textures.npz and textures.csv.
    """
    from analysis.texture import Textures, measure_textures

    Textures.claim(out, overwrite, [source])
    return measure_textures(source, settings).finish_command(out, overwrite, json)


@options_from_settings()
def synthesize(
    source: Input,
    /,
    *,
    out: Path,
    settings: SynthesisSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Make noise that has a sound's texture.

    Parameters
    ----------
    source
        A sound file, a folder or table of them, or the folder that `segment` wrote.
    out
        The folder for the sounds and synthetic.csv.
    """
    from analysis.texture import SyntheticSounds, synthesize_textures

    SyntheticSounds.claim(out, overwrite, [source])
    return synthesize_textures(source, settings).finish_command(out, overwrite, json)


@options_from_settings()
def singers(
    source: Input,
    /,
    *,
    out: Path,
    settings: SingerSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Cluster and classify singers by texture, and find the stable length of their song.

    Parameters
    ----------
    source
        The folder that `segment` wrote, or a folder or table of sounds by individual.
    out
        The folder for report.html and its tables.
    """
    from analysis.texture import SingerStudy, compare_singers

    SingerStudy.claim(out, overwrite, [source, *settings.files])
    return compare_singers(source, settings).finish_command(out, overwrite, json)


@options_from_settings({"segment.clip_s": "--clip-s", "segment.channel": "--channel"})
def stimuli(
    source: Input,
    /,
    *,
    out: Path,
    singers: Names = None,
    settings: StimulusSettings,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Make the stimulus sets and experiment for a singer study.

    Parameters
    ----------
    source
        The folder that `segment` wrote, or a folder or table of recordings by individual.
    out
        The folder for the sets and experiment.toml. `oscine rig check` and `simulate` take it.
    singers
        The left singer and the right one. Needed if there are more than two.
    """
    from analysis.texture import Stimuli, design_stimuli

    Stimuli.claim(out, overwrite, [source])
    return design_stimuli(source, settings, singers=singers).finish_command(out, overwrite, json)
