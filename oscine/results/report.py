"""Reports: one HTML file that holds its own pictures and sounds, and needs no network.

Each picture is also saved in `figures/` beside it, as an SVG and a table of its numbers.

Every function escapes the text it is given, and returns `Html` for a `Section`.
"""

import base64
import io
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
import soundfile
from numpy.typing import ArrayLike

from oscine import __version__
from oscine.files import PathLike, json_text, write_text
from oscine.results.folder import file_name
from oscine.spectrogram import stft
from oscine.tables import write_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_MOST_SHAPES = 2000  # More than this in one series are drawn as pixels, to keep a file small.
_MOST_INPUTS = 200
_PIXELS_AN_INCH = 96
_NARROWEST = 0.62  # A phone shrinks a picture to this share of its size, and then scrolls it.

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d232a; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae0 }
nav a { margin-right: 1rem; display: inline-block; max-width: 100% }
figure { margin: 1.25rem 0 }
dt { font-weight: 600 }
dd { margin: 0 0 .5rem }
figure.sound { display: inline-block; margin: .5rem 1rem .5rem 0; vertical-align: top }
figcaption, caption, footer { color: #55606b; font-size: .9rem; text-align: left }
img { max-width: 100% }
.table, .picture, pre { overflow-x: auto }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .75rem; border-bottom: 1px solid #e3e7eb; text-align: left }
.warning { background: #fff4d6; border-left: 4px solid #d99a00; padding: .5rem .75rem }
.finding { font-size: 1.15rem; background: #eef1f4; border-left: 6px solid; padding: .75rem 1rem }
.yes { border-color: #1a7f4b } .no { border-color: #b3261e } .undecided { border-color: #d99a00 }
footer { margin-top: 3rem }
"""


class Html(str):
    """Text that is safe to put in a page as it is."""


class Picture(Html):
    """A figure's part of a page, which also holds what is saved beside the page."""

    svg: str
    numbers: list[list[Any]]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Html]


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def warning(text: str) -> Html:
    """A paragraph that a reader must not miss."""
    return Html(f'<p class="warning">{escape(text)}</p>')


def links(text: str, paths: Iterable[str]) -> Html:
    """A paragraph that ends with a link to each path, from the page's folder."""
    each = (f'<a href="{quote(path)}">{escape(path)}</a>' for path in paths)
    return Html(f"<p>{escape(text)} {', '.join(each)}</p>")


def terms(meanings: Mapping[str, str]) -> Html:
    rows = (f"<dt>{escape(term)}</dt><dd>{escape(text)}</dd>" for term, text in meanings.items())
    return Html(f"<dl>{''.join(rows)}</dl>")


def table(columns: Mapping[str, Iterable[Any]], caption: str = "") -> Html:
    """Equally long columns. Fractions get three significant figures; None and NaN get a dash."""
    head = "".join(f"<th>{escape(name)}</th>" for name in columns)
    rows = "".join(
        "<tr>" + "".join(f"<td>{escape(_cell(value))}</td>" for value in row) + "</tr>"
        for row in zip(*columns.values(), strict=True)
    )
    return Html(
        f'<div class="table"><table><caption>{escape(caption)}</caption>'
        f"<tr>{head}</tr>{rows}</table></div>"
    )


def new_figure(width_in: float = 9.0, height_in: float = 3.5) -> "Figure":
    """A figure that needs no display, and that pyplot does not know of."""
    from oscine.results.figure import NotebookFigure

    return NotebookFigure(figsize=(width_in, height_in), layout="constrained")


def colours(count: int) -> list[Any]:
    """Colours that can be told apart, however many birds there are."""
    from matplotlib import colormaps

    strong, pale = (colormaps["tab20"](range(start, 20, 2)) for start in (0, 1))
    listed = [*strong, *pale, *colormaps["tab20b"](range(0, 20, 4))]
    return (
        listed[:count] if count <= len(listed) else [*colormaps["turbo"](np.r_[: 1 : count * 1j])]
    )


def short_names(names: Iterable[str], width: int = 18) -> list[str]:
    """Names cut in the middle to fit beside an axis. Any that would then be alike stay whole."""
    whole, kept = list(names), (width - 1) // 2
    cut = [n if len(n) <= width else f"{n[:kept]}\N{HORIZONTAL ELLIPSIS}{n[-kept:]}" for n in whole]
    uses = Counter(dict(zip(whole, cut, strict=True)).values())
    return [short if uses[short] == 1 else name for name, short in zip(whole, cut, strict=True)]


def legend(axes: "Axes") -> None:
    """A legend that covers no data. On a figure of ours it goes below, and the figure grows."""
    from oscine.results.figure import NotebookFigure

    handles, names = axes.get_legend_handles_labels()
    drawing = axes.figure
    if not isinstance(drawing, NotebookFigure):
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        axes.legend(handles, short_names(names), fontsize="small", frameon=False, **place)
    elif names:
        names = [textwrap.fill(name, 60) for name in short_names(names, 44)]
        width_in, height_in = drawing.get_size_inches()
        entry_in = 0.6 + 0.07 * min(60, max(map(len, names)))
        across = max(1, min(len(names), int(width_in / entry_in)))
        place = {"loc": "outside lower center", "ncols": across}
        drawing.legend(handles, names, fontsize="small", frameon=False, **place)
        lines = math.ceil(len(names) / across) * max(name.count("\n") + 1 for name in names)
        drawing.set_size_inches(width_in, height_in + 0.18 * lines)


@contextmanager
def names_as_text(drawing: "Figure") -> Iterator[None]:
    """What the block draws stays text, even with `$` in it. A caller's own formulas stay too."""
    earlier = _formulas(drawing)
    yield
    for text, _ in _formulas(drawing) - earlier:
        text.set_parse_math(False)


def _formulas(drawing: "Figure") -> set[tuple["Text", str]]:
    """The texts that matplotlib would read as maths, but for its own numbers along the axes."""
    from matplotlib.axis import Axis
    from matplotlib.text import Text
    from matplotlib.ticker import LogFormatter, ScalarFormatter

    def texts_in(part: Any) -> Iterator[Text]:
        if isinstance(part, Text):
            yield part
        elif isinstance(part, Axis):
            yield part.label
            if not isinstance(part.get_major_formatter(), ScalarFormatter | LogFormatter):
                yield from part.get_ticklabels(which="both")
        else:
            for child in part.get_children():
                yield from texts_in(child)

    return {(text, text.get_text()) for text in texts_in(drawing) if "$" in text.get_text()}


def figure(drawing: "Figure", caption: str) -> Html:
    """A picture in which all names stay text, which an editor of SVG can change."""
    from matplotlib import rc_context

    from oscine.results.drawn import numbers_in

    for text, _ in _formulas(drawing):
        text.set_parse_math(False)
    for shapes in (each for axes in drawing.axes for each in axes.collections):
        sizes = np.asarray(shapes.get_array()).size, np.shape(shapes.get_offsets())[0]
        if max(sizes) > _MOST_SHAPES:
            shapes.set_rasterized(True)
    svg = io.BytesIO()
    # Without the salt and with a date, no two runs would give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "oscine"}):
        drawing.savefig(svg, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    narrowest_px = round(_NARROWEST * _PIXELS_AN_INCH * drawing.get_figwidth())
    picture = Picture(
        f'<figure><div class="picture"><img alt="{escape(caption)}" '
        f'style="min-width: {narrowest_px}px" src="{_data_url("image/svg+xml", svg)}"></div>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
    picture.svg, picture.numbers = svg.getvalue().decode(), numbers_in(drawing)
    return picture


def draw_spectrogram(
    axes: "Axes",
    samples: ArrayLike,
    rate: float,
    title: str = "",
    top_hz: float = 12_000,
    start_s: float = 0,
) -> None:
    """Draw the loudest 60 dB of a sound, up to `top_hz`, for the eye."""
    fft_size = 2 ** max(4, round(math.log2(144 * rate / top_hz)))
    length = np.size(samples)
    magnitude = np.abs(stft(samples, fft_size=fft_size, hop=max(fft_size // 8, length // 2000)))
    level_db = 20 * np.log10(magnitude / max(magnitude.max(), 1e-12) + 1e-6)
    extent = (start_s, start_s + length / rate, 0, rate / 2000)
    axes.imshow(
        level_db, origin="lower", aspect="auto", extent=extent, cmap="magma", vmin=-60, vmax=0
    )
    axes.set(title=title, xlabel="Time (s)", ylabel="kHz", ylim=(0, min(top_hz, rate / 2) / 1000))


def audio(samples: ArrayLike, rate: int, caption: str) -> Html:
    """A player for a sound, brought to a peak of half of full scale."""
    values = np.asarray(samples, dtype=np.float32)
    wav = io.BytesIO()
    peak = max(float(np.abs(values).max(initial=0)), 1e-9)
    soundfile.write(wav, values * (0.5 / peak), rate, format="WAV", subtype="PCM_16")
    return Html(
        f'<figure class="sound"><audio controls src="{_data_url("audio/wav", wav)}"></audio>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def write_page(
    path: PathLike,
    title: str,
    sections: Sequence[Section],
    provenance: Any = None,
    opening: str = "",
) -> None:
    """Write the page. `provenance`, from `oscine.files.provenance`, goes in its footer."""
    contents, body, pictures = "", "", 0
    for number, section in enumerate(sections, 1):
        contents += f'<a href="#part-{number}">{escape(section.title)}</a> '
        body += f'<h2 id="part-{number}">{escape(section.title)}</h2>\n'
        for part in section.parts:
            if isinstance(part, Picture):
                pictures += 1
                about = file_name(section.title[:40].lower().encode("ascii", "replace").decode())
                part = _saved(part, Path(path).parent, f"{figures_of(path)}/{pictures}-{about}")
            body += f"{part}\n"
    footer = f"Made by Oscine {__version__}."
    if provenance is not None:
        if len(inputs := provenance.get("inputs", ())) > _MOST_INPUTS:  # The record has them all.
            more = f"and {len(inputs) - _MOST_INPUTS} more"
            provenance = {**provenance, "inputs": [*inputs[:_MOST_INPUTS], more]}
        footer += (
            "<details><summary>Settings and inputs</summary>"
            f"<pre>{escape(json_text(provenance))}</pre></details>"
        )
    write_text(
        path,
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>{opening}<nav>{contents}</nav>\n{body}\n"
        f"<footer>{footer}</footer></body></html>\n",
    )


def figures_of(page: PathLike) -> str:
    """The folder of a page's figures. Each page has its own, so that jobs can share a folder."""
    stem = Path(page).stem
    return "figures" if stem in ("report", "index") else f"{stem}-figures"


def _saved(picture: Picture, folder: Path, name: str) -> Html:
    """Save a picture and its numbers, and give it with links to them in its caption."""
    from oscine.results.drawn import COLUMNS

    paths = {"SVG": f"{name}.svg"}
    write_text(folder / paths["SVG"], picture.svg)
    if picture.numbers:
        paths["numbers"] = f"{name}.csv"
        write_rows(folder / paths["numbers"], COLUMNS, picture.numbers)
    saved = ", ".join(f'<a href="{quote(path)}">{what}</a>' for what, path in paths.items())
    return Html(picture.replace("</figcaption>", f" ({saved})</figcaption>"))


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return "\N{EN DASH}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{value:.3g}"
    return str(value)


def _data_url(media_type: str, content: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content.getbuffer()).decode()}"
