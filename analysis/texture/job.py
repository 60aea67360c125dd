"""Measuring the texture of a whole corpus.

`textures.npz` has each attribute of `Texture` with one row for each sound, and also `path`,
`window`, `duration_s` and `version`. `textures.csv` has the input's columns and M. `textures.html`
explains the names, and `textures.json` records the settings and inputs.
"""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.clip import Clip
from analysis.corpus import Corpus, Sounds, inputs_named, read_corpus
from analysis.per_clip import channel_notes, durations_s, map_clips
from analysis.texture.components import CLASSES, COMPONENTS
from analysis.texture.envelopes import LONGEST_S
from analysis.texture.filters import BANDS, Window
from analysis.texture.settings import TextureSettings
from analysis.texture.statistics import Texture, measure
from analysis.texture.terms import TEXTURE_TERMS
from oscine.errors import OscineError
from oscine.files import PathLike
from oscine.parallel.cache import Arrays
from oscine.results import Plot, Result, Rows, report

_UNREADABLE = OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error


class Textures(Result):
    """The texture of each sound of a corpus, as `measure_textures` gives them.

    Going through it gives each `Texture`, so `feature_matrix` takes it.

    Attributes
    ----------
    corpus : Corpus
        The n sounds that could be measured.
    arrays : dict of str to ndarray
        Each attribute of `Texture`, with a row for each sound: `env_mean` has shape (n, 32).

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = [Singer(seed).sing(bouts=1, pause_s=0.05).samples for seed in (0, 1)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=["a", "b"])
    >>> feature_matrix(measure_textures(corpus), "M").shape
    (2, 128)
    """

    TITLE, PAGE = "Sound textures", "textures.html"
    FILES = ("textures.npz", "textures.csv", PAGE, "textures.json")
    TERMS = TEXTURE_TERMS | {
        "Window": "A flat window weighs all moments of a sound alike, and a tapered one gives its "
        "ends less weight. Compare only textures that were measured with the same window."
    }

    settings: TextureSettings
    corpus: Corpus
    arrays: Arrays

    def __iter__(self) -> Iterator[Texture]:
        return iter(_unstacked(self.arrays))

    def summary(self) -> dict[str, Any]:
        return {"measured": len(self.corpus), "window": self.settings.window, **super().summary()}

    def _text(self) -> str:
        return f"Measured {len(self.corpus)} sounds with the {self.settings.window} window."

    def _tables(self) -> dict[str, Any]:
        return {"textures": self._marginals}

    def _marginals(self) -> Rows:
        own = [f"{name}_{band}" for name in COMPONENTS["M"] for band in range(BANDS)]
        columns: dict[str, Any] = {
            "path": [c.path.absolute() if c.path else c.name for c in self.corpus]
        }
        columns |= {
            k: cells for k, cells in self.corpus.columns.items() if k not in {*own, "duration_s"}
        }
        if any(clip.is_stretch for clip in self.corpus):
            columns["onset_s"] = [round(clip.onset_s, 6) for clip in self.corpus]
            columns["offset_s"] = [round(clip.onset_s + clip.duration_s, 6) for clip in self.corpus]
        marginals = np.hstack([self.arrays[name] for name in COMPONENTS["M"]])
        rows = zip(*columns.values(), self.arrays["duration_s"], marginals, strict=True)
        return Rows([*columns, "duration_s", *own], ([*cells, *values] for *cells, values in rows))

    def _plots(self) -> dict[str, Plot]:
        return {"envelopes": Plot(self._draw_means, "Mean and quartiles over the sounds.")}

    def _draw_means(self, axes: Any) -> None:
        owners = np.array(self._owners())
        names = np.unique(owners)
        for owner, colour in zip(names, report.colours(len(names)), strict=True):
            means = self.arrays["env_mean"][owners == owner]
            axes.plot(means.mean(axis=0), label=owner, color=colour)
            quartiles = np.percentile(means, [25, 75], axis=0)
            axes.fill_between(range(BANDS), *quartiles, alpha=0.2, color=colour, linewidth=0)
        axes.set(xlabel="Cochlear band (20 Hz to 10 kHz)", ylabel="Envelope mean")
        report.legend(axes)

    def _owners(self) -> list[str]:
        names = self.corpus.columns.get("individual", [""] * len(self.corpus))
        return [name or "unnamed" for name in names]

    def _sections(self) -> list[report.Section]:
        """With no picture, since loading matplotlib takes longer than a small job."""
        counts = Counter(self._owners())
        text = (
            f"{self._text()} textures.csv has a row for each sound, with M in each band, from the "
            "lowest (0) to the highest (31). textures.npz holds every statistic."
        )
        sounds = report.table({"Individual": counts, "Sounds": counts.values()})
        return [report.Section("What was measured", [report.paragraph(text), sounds])]

    def _write_files(self, folder: Path) -> None:
        stored: dict[str, Any] = {"version": self.VERSION, "path": self.corpus.names, **self.arrays}
        np.savez(folder / "textures.npz", **stored)


def measure_textures(corpus: Sounds, settings: TextureSettings | None = None) -> Textures:
    """Measure every sound of a corpus, all with one window.

    Parameters
    ----------
    corpus : Corpus, or anything that `read_corpus` takes
        Of `Segments` or their folder, the clips are measured.
    settings : TextureSettings, optional

    Returns
    -------
    Textures

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = [Singer(seed).sing(bouts=1, pause_s=0.05).samples for seed in (0, 1)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=["a", "b"])
    >>> measure_textures(corpus).arrays["mod_power"].shape
    (2, 32, 20)
    """
    settings = settings or TextureSettings()
    sounds = read_corpus(corpus, kind="clips", channel=settings.channel).with_margins(kept=False)
    is_short = durations_s(sounds).min() < 0.5
    if settings.window == "tapered" and is_short:
        raise OscineError('Some sounds are under 0.5 s, too short to taper. Use `window="flat"`.')
    window = settings.window or ("flat" if is_short else "tapered")
    work = partial(_statistics, window=window)
    rows, arrays, _, failed = map_clips(work, sounds, description="Measuring", thread_safe=True)
    return Textures(
        corpus=(measured := sounds[rows]),
        arrays=arrays,
        settings=settings.changed(window=window),
        inputs=sounds.inputs,
        notes=channel_notes(measured),
        failed=failed,
    )


def measure_corpus(
    source: Sounds,
    out: PathLike,
    *,
    window: Window | None = None,
    channel: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """`measure_textures`, and then `Textures.save`.

    Parameters
    ----------
    source : Corpus, or anything that `read_corpus` takes
    out : str or Path
        The folder for `textures.npz` and `textures.csv`.
    window, channel
        As in `TextureSettings`.
    overwrite : bool
        Replace the textures that were saved there.

    Returns
    -------
    dict
        `Textures.summary`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = [Singer(seed).sing(bouts=1, pause_s=0.05).samples for seed in (0, 1)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=["a", "b"])
    >>> measure_corpus(corpus, "textures")["measured"]
    2
    """
    Textures.claim(out, overwrite, inputs_named(source))
    textures = measure_textures(source, TextureSettings(window=window, channel=channel))
    textures.save(out, overwrite)
    return textures.summary()


def load_textures(folder: PathLike) -> list[Texture]:
    """Read saved textures back.

    Parameters
    ----------
    folder : str or Path
        Where `Textures.save` or the `texture` command wrote them.

    Returns
    -------
    list of Texture
        In the order of `textures.csv`.

    Examples
    --------
    >>> from analysis import Corpus
    >>> from oscine.synthetic import Singer
    >>> songs = [Singer(seed).sing(bouts=1, pause_s=0.05).samples for seed in (0, 1)]
    >>> corpus = Corpus.from_arrays(songs, 32_000, individual=["a", "b"])
    >>> len(load_textures(measure_textures(corpus).save("textures")))
    2
    """
    path = Path(folder, "textures.npz")
    try:
        # NumPy stops where an array's header says, which may be before its checksum is met.
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise ValueError(f"{damaged} is damaged")
        with np.load(path, allow_pickle=False) as stored:
            if stored["version"] != Textures.VERSION:
                raise OscineError(f"{path} has format version {stored['version']}. Upgrade Oscine.")
            arrays = {name: stored[name] for name in (*CLASSES, "window", "duration_s")}
    except OscineError:
        raise
    except _UNREADABLE as error:
        raise OscineError(f"Cannot read textures from {path} ({error}). Measure again.") from error
    return _unstacked(arrays)


def _statistics(clip: Clip, window: Window) -> dict[str, Any]:
    texture = measure(*clip.read(LONGEST_S)[:2], window)
    values = {name: texture[name].astype(np.float32) for name in CLASSES}
    return {**values, "duration_s": texture.duration_s, "window": texture.window}


def _unstacked(arrays: Arrays) -> list[Texture]:
    rows = zip(*arrays.values(), strict=True)
    return [Texture(**dict(zip(arrays, row, strict=True))) for row in rows]
