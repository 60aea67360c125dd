"""A model's scores on a recording, and a newly trained model with its scores."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from oscine.files import PathLike
from oscine.files.outputs import MODEL_MARK, Inputs, claim_file
from oscine.results import Finding
from oscine.results.result import Plot, Result, TableData
from stream.evaluation.finding import model_finding
from stream.evaluation.study.statistics import in_words
from stream.evaluation.summary import Scores, explained_in_words
from stream.model import Model
from stream.names import counted
from stream.settings import DEFAULT_LEAD_BINS
from stream.training.lead import lead_in_words
from stream.training.sync import describe_clock

_BASELINES = {
    "rmse_heard": "as heard, through the vocoder",
    "own_variability": "between the bird's own motifs",
    "mean_motif": "the mean motif, given the true onsets",
}


class Scoring(Result):
    """How well one model decodes one recording, from `score`.

    Attributes
    ----------
    model
        The model.
    scores
        `rmse`, on a scale of 0 to 1, `explained_variance`, `false_sound` and their baselines.
        The first two have 95% intervals over bouts, as in `rmse_low` and `rmse_high`.
    made_by
        The provenance.

    Examples
    --------
    >>> result = score(Model.untrained(["0", "1"]), simulate_recording("day", units=2))
    >>> result.table().columns[:3].tolist()
    ['scored_on', 'count', 'rmse']
    """

    TITLE = "Scores of a decoder"
    FILES = ("scores.csv", "scores.json")

    model: Model
    scores: Scores
    made_by: dict[str, Any]

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.made_by

    @property
    def finding(self) -> Finding | None:
        """Whether the model decodes this recording better than its mean spectrum does."""
        return model_finding(self.scores)

    def summary(self) -> dict[str, Any]:
        return {**self.scores, **self.provenance, **super().summary()}

    def _record(self) -> dict[str, Any]:
        return self.summary()

    def _text(self) -> str:
        scores = self.scores
        rmse = in_words(scores["rmse"], scores["rmse_low"], scores["rmse_high"], ".4f")
        lines = [f"RMSE on {counted(scores['count'], scores['scored_on'])}: {rmse}"]
        if scores.get("trained_on_this_recording"):
            lines[0] = f"Training {lines[0]} (too low, since the model learnt from this recording)"
        lines += [f"  {title}: {rmse:.4f}" for title, rmse in self._baselines().items()]
        lines.append(f"Variance explained: {explained_in_words(scores)}.")
        if scores["false_sound"] >= 0:  # NaN if there was no silence.
            lines[-1] += f" False sound in {scores['false_sound']:.1%} of the silence."
        if scores["bouts"] == 1:
            lines.append("These scores are of one bout, so they have no interval.")
        return "\n".join(lines)

    def _baselines(self) -> dict[str, Any]:
        known = dict(self.scores)
        return {title: known[name] for name, title in _BASELINES.items() if name in known}

    def _tables(self) -> Mapping[str, Callable[[], TableData]]:
        return {"scores": lambda: [dict(self.scores)]}

    def _plots(self) -> Mapping[str, Plot]:
        def draw(axes: Any) -> None:
            errors = {"the decoder": self.scores["rmse"], **self._baselines()}
            axes.barh(list(errors)[::-1], list(errors.values())[::-1])
            ends = [self.scores["rmse_low"], self.scores["rmse_high"]]
            axes.plot(ends, [len(errors) - 1] * 2, "k", label="95% interval")
            axes.set_xlabel("RMSE, on a scale of 0 to 1")

        return {"errors": Plot(draw, "The decoder's error beside its baselines.", (7, 2))}


class Training(Scoring):
    """A new `model` and its `scores` on held-out song, from `train` or `adapt`.

    Its `save` writes one model file, which holds the scores and the provenance too.

    Examples
    --------
    >>> brief = TrainSettings(layers=[8], epochs=1, keep_poor=True)
    >>> result = train(simulate_recording("day", units=2), brief)
    >>> Decoder.load(result.save("bird.model")).units
    ('0', '1')
    """

    TITLE = "A trained decoder"

    saved_as: Path | None = None

    @property
    def finding(self) -> None:
        """None: a tenth of the song is too little to judge by. `evaluate` holds out all of it."""

    @classmethod
    def claim(cls, out: PathLike | None, overwrite: bool = False, inputs: Inputs = ()) -> None:
        if out is not None:
            claim_file(out, overwrite, inputs, MODEL_MARK)

    def save(self, out: PathLike, overwrite: bool = False) -> Path:
        """Write the model file `out`. `overwrite` replaces an earlier model, and nothing else."""
        self.claim(out, overwrite, self.inputs)
        self.model.save(out)
        self.saved_as = Path(out)
        return self.saved_as

    def summary(self) -> dict[str, Any]:
        where = {"model": self.saved_as, "lead_s": self.model.settings.lead_s}
        return {**where, **self.provenance, **Result.summary(self)}

    def _closing_line(self, saved: Path | None) -> str:
        return f"Saved {saved}."

    def _text(self) -> str:
        record, settings = self.provenance, self.model.settings
        used, held_out = record["session"], self.scores
        lines = [
            f"Trained on {counted(used['units'], 'units')} and {used['song_s']:.0f} s of song in "
            f"{counted(used['bouts'], 'bouts')}.",
            lead_in_words(settings),
        ]
        if (search := record.get("lead_search")) and settings.lead_bins != DEFAULT_LEAD_BINS:
            lines.append(
                "That lead was found from the training song, of whose variance a linear decoder "
                f"explains {search['explained_at_lead']:.0%} there, and "
                f"{max(search['explained_at_usual_lead'], 0):.0%} at the usual "
                f"{DEFAULT_LEAD_BINS} bins. Premotor units fire just before the sound, so if yours "
                "are premotor, check that the spikes and the song are on one clock."
            )
        if used["playback_and_gap_s"]:
            lines.append(f"Left out {used['playback_and_gap_s']:.1f} s of playback and gaps.")
        if used.get("motifs_left_out"):
            motifs = counted(used["motifs_left_out"], "motifs")
            lines.append(f"Left out {motifs} that the recording does not hold whole.")
        if source := used.get("sync_by"):
            lines.append(describe_clock(source, used["sync_offset_s"], used["sync_drift_ppm"]))
        if units := record.get("units"):
            fates = ", ".join(f"{len(names)} {fate}" for fate, names in units.items())
            lines.append(f"Units: {fates}.")
        lines.append(f"Held-out {super()._text()}")
        if held_out["too_little_song"]:
            lines.append(
                "Only the end of one short bout could be held out, so nothing shows that this "
                "model works. Train on more song before you rely on it."
            )
        if copies := held_out.get("copies_of_training"):
            lines.append(
                f"The same sound was trained on for {copies} of those {held_out['count']}, as when "
                "songs are played back. New songs will score lower: to learn how much, give a "
                "recording of them to `evaluate --model`."
            )
        if held_out["used_for_early_stopping"]:
            lines.append("The same song decided when to stop, so that error is a little too low.")
        return "\n".join(lines)
