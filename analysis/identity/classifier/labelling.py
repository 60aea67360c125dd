"""Labelling new calls with an identifier."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from analysis.corpus import Corpus, Sounds, read_corpus
from analysis.identity.calls.loading import map_marked
from analysis.identity.calls.marks import Marked, marked_clips
from analysis.identity.classifier.identifier import Identifier, describe, identifier_file
from analysis.identity.figures import draw_counts
from analysis.identity.settings import LabelSettings
from analysis.per_clip import channel_notes
from oscine.files import PathLike, provenance, sha256_of, write_json
from oscine.files.outputs import PROVENANCE_MARK, Inputs, claim_file
from oscine.results import Plot, Result
from oscine.tables import as_columns, write_table

_CALLS_AT_ONCE = 1000
_LABELS_MARK = rb"\Apath,predicted,"
_RECORD_SUFFIX = ".provenance.json"


class Labels(Result):
    """Who made each new call. Its table is "labels", and its plot "counts".

    Attributes
    ----------
    calls : list of dict
        For each usable clip, `path`, `predicted` (a name or "unknown"), `closest`, `known`,
        `confidence` (0 to 1) and `similarity` (a cosine).
    identifier_sha256 : str or None
        The fingerprint of the identifier, if it came from a file.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> corpus = synthetic_corpus()
    >>> labels = identify_calls(corpus, Identifier.train(load_calls(corpus)))
    >>> labels.save("labels.csv").name
    'labels.csv'
    """

    TITLE = "Labels of new calls"

    calls: list[dict[str, Any]]
    identifier_sha256: str | None = None

    def summary(self) -> dict[str, Any]:
        """Every label, and the provenance, which the command prints with `--json`."""
        return {"calls": self.calls, **super().summary(), "provenance": self.provenance}

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What made the labels: Oscine's version, the channel, the identifier and the inputs."""
        settings = dict(self.settings, identifier_sha256=self.identifier_sha256)
        return provenance(settings, self.inputs)

    @classmethod
    def claim(cls, out: PathLike | None, overwrite: bool = False, inputs: Inputs = ()) -> None:
        """Refuse now, before a long job, an `out` that `save` would refuse after it."""
        if out is not None:
            record = claim_file(out, overwrite, inputs, _LABELS_MARK).with_suffix(_RECORD_SUFFIX)
            claim_file(record, overwrite, inputs, PROVENANCE_MARK)

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write the labels to the CSV file `out`, and what made them beside it."""
        self.claim(out, overwrite, self.inputs)
        write_table(out, as_columns(self.calls))
        record = {**self.provenance, "failed": self.failed}
        write_json(Path(out).with_suffix(_RECORD_SUFFIX), record)
        return Path(out)

    def _tables(self) -> dict[str, Callable[[], list[dict[str, Any]]]]:
        return {"labels": self.calls.copy}

    def _plots(self) -> dict[str, Plot]:
        counts = Counter(row["predicted"] for row in self.calls)
        return {"counts": Plot(partial(draw_counts, counts), "The calls given to each name.")}

    def _closing_line(self, saved: Path | None) -> str:
        rows = self.calls
        if saved is None:
            return "\n".join(f"{r['path']}\t{r['predicted']}\t{r['confidence']:.2f}" for r in rows)
        return f"{len(rows)} calls, {sum(not row['known'] for row in rows)} unknown: {saved}"


def identify_calls(
    corpus: Sounds, identifier: Identifier | PathLike, settings: LabelSettings | None = None
) -> Labels:
    """Name the caller in each clip, or say that it is a stranger.

    Parameters
    ----------
    corpus : Corpus, or anything that `read_corpus` takes
        One call in each clip. One that cannot be used is left out, and named in `failed`.
    identifier : Identifier, str or Path
        A study's `identifier`, the folder that the study was saved in, or the file in it.
    settings : LabelSettings, optional

    Returns
    -------
    Labels

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> corpus = synthetic_corpus(days=3)
    >>> identifier = Identifier.train(load_calls(corpus.where(day=["day1", "day2"])))
    >>> identify_calls(corpus.where(day="day3"), identifier).table().shape
    (6, 6)
    """
    settings = settings or LabelSettings()
    listed = read_corpus(corpus, channel=settings.channel)
    file = None
    if not isinstance(identifier, Identifier):
        identifier = Identifier.load(file := identifier_file(identifier))
    clips, marked, remarks = marked_clips(listed, identifier.settings.recut)
    # The features wait in a file, so that any number of calls fits in memory.
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        rows, notes, failed = _label(clips, marked, identifier, Path(scratch))
    return Labels(
        calls=rows,
        identifier_sha256=sha256_of(file) if file else None,
        settings=settings,
        inputs=[file, *clips.inputs] if file else clips.inputs,
        notes=remarks + notes + identifier.notes(settings.channel),
        failed=failed,
    )


def label_calls(
    identifier: PathLike,
    source: Sounds,
    out: PathLike | None = None,
    *,
    channel: int = 0,
    overwrite: bool = False,
) -> Labels:
    """`identify_calls` and `Labels.save` in one call.

    Parameters
    ----------
    identifier : str or Path
        The folder that a study was saved in, or the identifier file in it.
    source : Corpus, or anything that `read_corpus` takes
    out : str or Path, optional
        A CSV file for the labels.
    channel : int
        Of files with several, counted from 0.
    overwrite : bool
        Replace earlier labels.

    Examples
    --------
    >>> from analysis.identity.synthetic import synthetic_corpus
    >>> Identifier.train(load_calls(synthetic_corpus())).save("birds.safetensors")
    >>> label_calls("birds.safetensors", synthetic_corpus(), "labels.csv").calls[0]["predicted"]
    'bird01'
    """
    corpus = read_corpus(source)
    Labels.claim(out, overwrite, [identifier_file(identifier), *corpus.inputs])
    labels = identify_calls(corpus, identifier, LabelSettings(channel=channel))
    if out is not None:
        labels.save(out, overwrite)
    return labels


def _label(
    corpus: Corpus, marked: list[Marked], identifier: Identifier, scratch: Path
) -> tuple[list[dict[str, Any]], list[str], list[str]]:
    """The rows, notes and failures. Nothing that it gives keeps a file in `scratch` open."""
    rate, settings = identifier.rate, identifier.settings
    job = partial(describe, rate, settings)
    done = map_marked(job, corpus, marked, rate, settings, scratch=scratch)
    usable, features = corpus[done.rows], done.stacked["features"]
    batches = (features[at : at + _CALLS_AT_ONCE] for at in range(0, len(usable), _CALLS_AT_ONCE))
    answers = (answer for batch in batches for answer in identifier.identify_features(batch))
    rows = [
        {"path": name, "predicted": answer.predicted, **answer._asdict()}
        for name, answer in zip(usable.names, answers, strict=True)
    ]
    return rows, channel_notes(usable[done.stacked["channels"] > 1]), done.failed
