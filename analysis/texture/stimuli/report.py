"""A page on which to see and hear the stimulus sets before a bird does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oscine import report
from oscine.audio import read_sound

Row = Mapping[str, Any]


def write_report(folder: Path, rows: Sequence[Row], summary: Row, made_by: Row) -> None:
    matched = (
        "Every sound has an RMS level of {level_db:g} dB of full scale and ramps of {ramp_s:g} s. "
        "Song is limited to {low_hz:g} to {high_hz:g} Hz, its own background is gated out, and it "
        "lies on pink noise at {background_db:g} dB against the song."
    ).format(**summary["matching"])
    numbers = {"Set": list(summary["numbers"])}
    for side, singer in enumerate(summary["singers"]):
        heading = f"{singer} ({('left', 'right')[side]})"
        numbers[heading] = [counts[side] for counts in summary["numbers"].values()]
    overview = [report.table(numbers), report.paragraph(matched)]
    overview += map(report.paragraph, summary["notes"])
    overview += [report.warning(f"Left out: {message}") for message in summary["failed"]]
    sections = [report.Section("Sets", [*overview, *snr_table(rows)])]
    for singer in summary["singers"]:
        sections.append(report.Section(singer, family(folder, rows, singer)))
    report.write_page(folder / "stimuli.html", "Stimuli for singer recognition", sections, made_by)


def snr_table(rows: Sequence[Row]) -> list[report.Html]:
    synthetic = [row for row in rows if row["set"] == "synthetic"]
    if not synthetic:
        return []
    conditions = list(dict.fromkeys(row["condition"] for row in synthetic))
    columns: dict[str, list[Any]] = {"Imposed": conditions}
    for key in (key for key in synthetic[0] if key.startswith("snr_db_")):
        columns[key.removeprefix("snr_db_")] = [
            np.min([row[key] for row in synthetic if row["condition"] == name])
            for name in conditions
        ]
    caption = (
        "The lowest match of a synthetic sound to its parent, in dB. Imposed classes reach 30."
    )
    return [report.table(columns, caption)]


def family(folder: Path, rows: Sequence[Row], singer: str) -> list[report.Html]:
    """Spectrograms and players for a singer's first probe, and all that was made from it."""
    probes = [row for row in rows if row["singer"] == singer and row["set"] != "training"]
    place = [(row["recording"], row["onset_s"]) for row in probes]
    members = [row for row, at in zip(probes, place, strict=True) if at == place[0]]
    lines = max(1, -(-len(members) // 2))
    drawing, players = report.new_figure(9.5, 1.7 * lines), []
    for index, row in enumerate(members):
        samples, rate, _ = read_sound(folder / row["path"])
        axes = drawing.add_subplot(lines, 2, index + 1)
        report.draw_spectrogram(axes, samples, rate, row["condition"])
        axes.label_outer()
        players.append(report.audio(samples, rate, row["condition"]))
    return [report.figure(drawing, f"One clip of {singer}, and the sounds made from it."), *players]
