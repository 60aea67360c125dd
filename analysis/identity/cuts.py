"""The sheets on which every clip's cut can be checked by eye."""

import re
from functools import partial

import numpy as np

from analysis.identity.arrays import Floats
from analysis.identity.calls.call_set import CallSet
from analysis.identity.calls.preparation import Call
from analysis.identity.figures import shades
from analysis.identity.spectra.representations import magnitudes
from oscine.parallel import parallel_map
from oscine.results.report import Html, Section, figure, paragraph

_CUTS_ON_A_SHEET, _CUTS_IN_A_ROW = 48, 6
_MOST_CUTS, _ODD_CUTS = 1500, 480
_TILE_WIDTH, _TILE_HEIGHT, _PAD = 160, 64, 16
_PIXELS_AN_INCH = 110
_TITLE_LETTERS = 30

LEGEND = paragraph("Each tile is a whole clip, stretched to fit. Red was cut away.")


def cuts_sections(calls: CallSet) -> list[Section]:
    """One for each individual. Of a large set, one with the cuts that are likeliest to be wrong."""
    names, sheets = calls.call_names.tolist(), []
    rows_of = {
        bird: np.flatnonzero(calls.individuals == bird)
        for bird in np.unique(calls.individuals).tolist()
    }
    if len(names) > _MOST_CUTS:
        oddness = np.log(calls.calls.lengths_s)
        for rows in rows_of.values():
            oddness[rows] = np.abs(oddness[rows] - np.median(oddness[rows]))
        title = f"The {_ODD_CUTS} whose length is most unusual for their bird"
        rows_of = {title: np.argsort(-oddness, kind="stable")[:_ODD_CUTS]}
    sections: dict[str, list[Html]] = {bird: [] for bird in rows_of}
    for bird, rows in rows_of.items():
        own = [(calls.calls[at], names[at]) for at in rows.tolist()]
        starts = range(0, len(own), _CUTS_ON_A_SHEET)
        sheets += [(bird, at, own[at : at + _CUTS_ON_A_SHEET]) for at in starts]
    job = partial(_sheet, calls.settings.band_hz(calls.rate)[1])
    drawn = parallel_map(job, sheets, description="Drawing cuts")
    for (bird, *_), sheet in zip(sheets, drawn, strict=True):
        sections[bird].append(Html(sheet["html"].item().decode()))
    return [Section(bird, parts) for bird, parts in sections.items()]


def _sheet(top_hz: float, numbered: tuple[str, int, list[tuple[Call, str]]]) -> dict[str, bytes]:
    """One image draws far faster than many."""
    from matplotlib.figure import Figure

    bird, before, titled = numbered
    width, height = _TILE_WIDTH + _PAD, _TILE_HEIGHT + _PAD
    sheet = np.ones((-(-len(titled) // _CUTS_IN_A_ROW) * height, _CUTS_IN_A_ROW * width, 3))
    drawing = Figure(figsize=(sheet.shape[1] / _PIXELS_AN_INCH, len(sheet) / _PIXELS_AN_INCH))
    axes = drawing.add_axes((0, 0, 1, 1))
    for index, (call, title) in enumerate(titled):
        row, column = divmod(index, _CUTS_IN_A_ROW)
        top, left = row * height + _PAD, column * width + _PAD // 2
        sheet[top : top + _TILE_HEIGHT, left : left + _TILE_WIDTH] = _tile(call, top_hz)
        axes.text(left, top - 3, _shortened(title), size=6, parse_math=False)
    axes.imshow((255 * sheet).astype(np.uint8), interpolation="none", aspect="auto")
    axes.set_axis_off()
    caption = f"{bird}: calls {before + 1} to {before + len(titled)}."
    return {"html": figure(drawing, caption).encode()}


def _tile(call: Call, top_hz: float) -> Floats:
    """The whole clip's spectrogram as (row, column, colour), with what was cut away in red."""
    frame = 2 * round(_TILE_HEIGHT * call.rate / top_hz / 2)
    hop = max(len(call.clip) // _TILE_WIDTH, 1)
    samples = (np.arange(_TILE_WIDTH) + 0.5) / _TILE_WIDTH * len(call.clip)
    linear = magnitudes(call.clip, frame, hop)[_TILE_HEIGHT:0:-1, (samples / hop).astype(int)]
    is_cut = (samples < call.start) | (samples >= call.stop)
    return np.asarray((1 - shades(linear))[..., None] * np.where(is_cut[:, None], (1, 0.6, 0.6), 1))


def _shortened(name: str) -> str:
    """A file's name without its suffix, and with as many of its folders as fit."""
    parts = re.sub(r"\.[A-Za-z]\w*(?=@|$)", "", name).split("/")
    while len(parts) > 1 and len("/".join(parts)) > _TITLE_LETTERS:
        del parts[0]
    return "/".join(parts)[-_TITLE_LETTERS:]
