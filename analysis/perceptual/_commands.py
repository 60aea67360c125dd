"""What the commands share: settings from a file and flags, finding clips, and printing."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from oscine.console import print_json, say

if TYPE_CHECKING:
    from analysis.perceptual.clips import Clip
    from oscine.settings import Settings

Chosen = TypeVar("Chosen", bound="Settings")


def chosen(preset: Chosen, file: Path | None, section: str, **flags: Any) -> Chosen:
    """The preset, changed by one section of the settings file, and then by the flags given."""
    from oscine.settings import Settings, load_settings, parse_settings

    class Sections(Settings):
        spectrogram: Mapping[str, Any] = {}
        jigsaw: Mapping[str, Any] = {}
        morph: Mapping[str, Any] = {}
        tuning: Mapping[str, Any] = {}

    if file is not None:
        typed = getattr(load_settings(file, Sections), section)
        changes = {key.strip().lower(): value for key, value in typed.items()}
        preset = parse_settings(dict(preset) | changes, type(preset), f"{file} [{section}]")
    return preset.changed(**{name: value for name, value in flags.items() if value is not None})


def clips(inputs: Sequence[Path], channel: int) -> list["Clip"]:
    from analysis.perceptual.clips import find_clips
    from oscine.audio import sound_info

    found = find_clips(inputs)
    if several := sum(sound_info(path).channels > 1 for path in {clip.path for clip in found}):
        say(f"{several} files have several channels. Using channel {channel}; see --channel.")
    return found


def show(
    result: Mapping[str, Any],
    rows: Sequence[Mapping[str, Any]],
    made_by: dict[str, Any],
    json: bool,
) -> None:
    """Print the result as JSON, or the rows as a table."""
    for note in made_by.get("notes", ()):
        say(note)
    if json:
        return print_json({**result, **made_by})
    lines = [list(rows[0])] + [[_cell(value) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: object) -> str:
    return f"{value:.4g}".replace("nan", "-") if isinstance(value, float) else str(value)
