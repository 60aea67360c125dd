"""What every offline job gives: its data, and the ways to look at it and to save it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import numpy as np

from oscine.console import print_json, say, with_flags
from oscine.errors import OscineError, did_you_mean
from oscine.files import PathLike, provenance, write_json
from oscine.files.outputs import Inputs
from oscine.results import report
from oscine.results.finding import Finding
from oscine.results.folder import claim_results, result_folder
from oscine.tables import as_columns, write_rows, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

PAGE = "report.html"
_MOST_SHOWN = 12  # Of names in a repr, and of lines and notes in a notebook.
_MOST_FAILURES = 100  # In a report. The record has them all.

Named = TypeVar("Named")


class Rows(NamedTuple):
    """A table whose rows come one at a time, so that saving it takes no memory.

    Parameters
    ----------
    names
        The names of the columns.
    rows
        The cells of each row, in the order of `names`.

    Examples
    --------
    >>> Rows(["n", "square"], ([n, n * n] for n in range(1000))).names
    ['n', 'square']
    """

    names: Sequence[str]
    rows: Iterable[Iterable[Any]]


# Columns by name, a dict for each row, or `Rows`.
TableData = Mapping[str, Iterable[Any]] | list[dict[str, Any]] | Rows


@dataclass(frozen=True)
class Plot:
    """One of the pictures of a result.

    Parameters
    ----------
    draw
        Draws on what it is given: an `Axes`, or a flat array of them if there are several.
    caption
        What a report says under it.
    size_in
        The width and height of a figure of its own, in inches.
    panels
        The rows and columns of its axes, or a mosaic such as "aa;bc".

    Examples
    --------
    >>> rising = Plot(lambda axes: axes.plot([1, 2, 4]), "It rises.")
    >>> len(rising.figure().axes)
    1
    """

    draw: Callable[[Any], object]
    caption: str = ""
    size_in: tuple[float, float] = (9.0, 3.5)
    panels: tuple[int, int] | str = (1, 1)

    def figure(self, axes: Any = None) -> "Figure":
        """Draw on `axes`, or else on a new figure. Gives the figure."""
        if isinstance(self.panels, str):
            count = len(set(self.panels) - set(";."))
        else:
            count = self.panels[0] * self.panels[1]
        panels = np.ravel(self._new_axes() if axes is None else axes)
        if len(panels) != count:
            raise OscineError(f"This plot needs {count} `axes`, and was given {len(panels)}.")
        drawing: Figure = panels[0].figure.figure  # The whole figure, even from a sub-figure.
        with report.names_as_text(drawing):
            self.draw(panels[0] if count == 1 else panels)
        return drawing

    def html(self) -> report.Html:
        """The picture and its caption, for a section of a report."""
        return report.figure(self.figure(), self.caption)

    def _new_axes(self) -> Any:
        drawing = report.new_figure(*self.size_in)
        if isinstance(self.panels, str):
            return list(drawing.subplot_mosaic(self.panels).values())
        return drawing.subplots(*self.panels)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Dataclass:
    """Subclasses need no decorator, whose defaults would print and compare whole arrays."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)


class Result(_Dataclass):
    """What a job found. Nothing is written until you call `save`.

    A subclass is a dataclass. It adds its data as fields, and gives `TITLE`, `FILES`, and
    whichever it needs of `TERMS`, `finding`, `summary`, `_text`, `_tables`, `_plots`, `_sections`
    and `_write_files`.

    Attributes
    ----------
    settings
        The settings that the job ran with.
    inputs
        The files and folders that it read. Saving never replaces one of them.
    notes
        What a reader of the numbers should know.
    failed
        A message for each input that was left out.

    Examples
    --------
    >>> class Lengths(Result):
    ...     TITLE, FILES = "Lengths", ("lengths.csv", "lengths.json")
    ...     lengths_s: list[float]
    ...     def _tables(self):
    ...         return {"lengths": lambda: {"length_s": self.lengths_s}}
    >>> result = Lengths(lengths_s=[0.1, 0.25])
    >>> result.table().shape
    (2, 1)
    >>> result.save("lengths").name
    'lengths'
    """

    TITLE: ClassVar[str]
    FILES: ClassVar[tuple[str, ...]]  # All the files and folders that it may save. Record last.
    PAGE: ClassVar[str] = PAGE  # It is written if it is among `FILES`.
    TERMS: ClassVar[Mapping[str, str]] = {}  # What the report's terms mean.
    VERSION: ClassVar[int] = 1

    settings: Any = None
    inputs: Sequence[PathLike] = ()
    notes: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    @property
    def finding(self) -> Finding | None:
        """The answer to the job's question, worked out from its controls. Some jobs ask none."""
        return None

    def summary(self) -> dict[str, Any]:
        """The main numbers, which the command prints with `--json`."""
        found = {"finding": asdict(finding)} if (finding := self.finding) else {}
        return {**found, "notes": self.notes, "failed": self.failed}

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made the result: Oscine's version, the settings, the seed and the inputs."""
        return provenance(self.settings or {}, self.inputs, getattr(self.settings, "seed", None))

    @property
    def table_names(self) -> list[str]:
        """The names that `table` takes."""
        return list(self._tables())

    @property
    def plot_names(self) -> list[str]:
        """The names that `plot` takes."""
        return list(self._plots())

    def table(self, name: str | None = None) -> "DataFrame":
        """One of `table_names` as a pandas DataFrame; by default the first."""
        from pandas import DataFrame

        data = _chosen(self._tables(), name, "table")()
        if isinstance(data, Rows):
            return DataFrame(map(list, data.rows), columns=list(data.names))
        return DataFrame(data)

    def plot(self, name: str | None = None, axes: Any = None) -> "Figure":
        """Draw one of `plot_names`; by default the first.

        Parameters
        ----------
        name
            Which plot.
        axes
            A matplotlib `Axes` to draw on, or as many as the plot has panels.
            By default a new figure is made, which needs no display.

        Returns
        -------
        Figure
            The figure that was drawn on. Its `savefig` writes a file.
        """
        return _chosen(self._plots(), name, "plot").figure(axes)

    def sections(self) -> list[report.Section]:
        """The sections of the report, with any notes and failures first, and its terms last."""
        left_out = _first([f"Left out: {message}" for message in self.failed], _MOST_FAILURES)
        remarks = [*self.notes, *left_out]
        warnings = [report.warning(with_flags(remark)) for remark in remarks]
        notes = [report.Section("Notes", warnings)] if warnings else []
        terms = [report.Section("Terms", [report.terms(self.TERMS)])] if self.TERMS else []
        return [*notes, *self._sections(), *terms]

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write the tables, the report and the record of how they were made, whole or not at all.

        Parameters
        ----------
        out
            The folder, which is also returned.
        overwrite
            Replace what the same kind of job saved there. Other files are always kept.
        """
        self._refuse_place(Path(out), self.inputs)
        entries = _with_figures(self._entries(Path(out)))
        with result_folder(out, entries, self.inputs, overwrite, self._job()) as folder:
            self._write_files(folder)
            for name, make in self._tables().items():
                if not (path := folder / f"{name}.csv").exists():
                    _write(path, make())
            if self.PAGE in entries:
                self._write_page(folder, entries)
            write_json(folder / entries[-1], {"version": self.VERSION, **self._record()})
            if lost := {path.name for path in folder.iterdir()}.difference(entries):
                raise RuntimeError(f"{type(self).__name__}.FILES lacks {sorted(lost)}.")
        return Path(out)

    @classmethod
    def claim(cls, out: PathLike | None, overwrite: bool = False, inputs: Inputs = ()) -> None:
        """Refuse now, before a long job, an `out` that `save` would refuse after it."""
        if out is not None:
            sources = [source for source in inputs if source is not None]
            cls._refuse_place(Path(out), sources)
            claim_results(out, _with_figures(cls.FILES), sources, overwrite)

    def finish_command(self, out: PathLike | None, overwrite: bool, json: bool) -> int:
        """Save if there is an `out`, and print. Gives the exit status: 1 if an input failed."""
        saved = None if out is None else self.save(out, overwrite)
        if json:
            print_json(self.summary())
        else:
            lines = [with_flags(str(self.finding or "")), self._text()]
            print("\n".join(filter(None, [*lines, with_flags(self._closing_line(saved))])))
        for note in self.notes:
            say(note)
        if self.failed:
            say("\n  ".join([f"{len(self.failed)} failed, and are left out:", *self.failed]))
        return 1 if self.failed else 0

    def __str__(self) -> str:
        return "\n".join(filter(None, [str(self.finding or ""), self._text()])) or repr(self)

    def __repr__(self) -> str:
        counts = {"note(s)": len(self.notes), "failed": len(self.failed)}
        parts = [*self._contents(), *(f"{count} {what}" for what, count in counts.items() if count)]
        found = [f"finding: {finding.answer}"] if (finding := self.finding) else []
        return f"<{' | '.join([type(self).__name__, *found, *parts])}>"

    def _repr_html_(self) -> str:
        remarks = _first([*self.notes, *(f"Left out: {message}" for message in self.failed)])
        text = "\n".join(_first(self._text().splitlines()))
        parts = [f"<h4>{escape(self.TITLE)}</h4>{self._opening()}<pre>{escape(text)}</pre>"]
        parts += map(report.warning, remarks)
        parts += [plot.html() for plot in list(self._plots().values())[:1]]
        return "\n".join([*parts, *map(report.paragraph, self._contents())])

    def _contents(self) -> list[str]:
        names = {"tables": self.table_names, "plots": self.plot_names}
        return [f"{kind}: {', '.join(_first(each))}" for kind, each in names.items() if each]

    def _opening(self) -> str:
        return finding.html() if (finding := self.finding) else ""

    def _write_page(self, folder: Path, entries: Sequence[str]) -> None:
        beside = [name for name in entries[:-1] if (folder / name).exists()] + [entries[-1]]
        beside.sort(key=lambda name: not name.endswith(".csv"))
        files = report.links("Beside this page:", beside)
        sections = [*self.sections(), report.Section("Tables and files", [files])]
        path = folder / self.PAGE
        report.write_page(path, self.TITLE, sections, self.provenance, self._opening())

    # What a subclass may give.

    def _text(self) -> str:
        """The result for a terminal, without its notes and failures."""
        return ""

    def _tables(self) -> Mapping[str, Callable[[], TableData]]:
        """What makes each table, which is saved as NAME.csv unless `_write_files` has done so."""
        return {}

    def _plots(self) -> Mapping[str, Plot]:
        return {}

    def _sections(self) -> Iterable[report.Section]:
        return [report.Section("Figures", [plot.html() for plot in self._plots().values()])]

    def _write_files(self, folder: Path) -> None:
        """Write sounds, models or arrays. This comes first, so it may still add to `failed`."""

    def _record(self) -> dict[str, Any]:
        """The last of `FILES`, but for its version. It must hold the provenance."""
        return {**self.summary(), "provenance": self.provenance}

    def _closing_line(self, saved: Path | None) -> str:
        return f"Wrote {saved / self.PAGE if self.PAGE in self.FILES else saved}" if saved else ""

    def _entries(self, out: Path) -> Sequence[str]:
        """`FILES`, with those whose names depend on the data put in front."""
        return self.FILES

    def _job(self) -> str:
        """A name for all that `_write_files` depends on, if it can take up a stopped save."""
        return ""

    @classmethod
    def _refuse_place(cls, out: Path, inputs: Sequence[PathLike]) -> None:
        """Raise if this kind of result has a reason of its own not to lie there."""


def _chosen(choices: Mapping[str, Named], name: str | None, kind: str) -> Named:
    if not choices:
        raise OscineError(f"This result has no {kind}.")
    if name is not None and name not in choices:
        hint = did_you_mean(str(name), choices) or f" Choose from {', '.join(_first([*choices]))}."
        raise OscineError(f"This result has no {kind} '{name}'.{hint}")
    return choices[next(iter(choices)) if name is None else name]


def _with_figures(entries: Sequence[str]) -> Sequence[str]:
    return [*(report.figures_of(name) for name in entries if name.endswith(".html")), *entries]


def _first(texts: list[str], most: int = _MOST_SHOWN) -> list[str]:
    more = len(texts) - most
    return [*texts[:most], f"and {more} more"] if more > 0 else texts


def _write(path: Path, data: TableData) -> None:
    if isinstance(data, Rows):
        write_rows(path, *data)
    elif data:
        write_table(path, as_columns(data) if isinstance(data, list) else data)
