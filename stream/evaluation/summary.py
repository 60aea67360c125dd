"""The few scores that `train` prints, and the same for a model on another recording."""

from typing import TypedDict

import numpy as np

from stream.evaluation import scores
from stream.evaluation.study.statistics import Groups, estimate, in_words, share_removed
from stream.model import Model
from stream.sources.spikes import match_units
from stream.spans import Mask, mask_of, runs_of
from stream.stages.decoder import Decoder
from stream.stages.mel import Frames, MelSettings
from stream.training.session import Session

# A decoder that explains less of the song's variance than this has learnt nothing.
LEAST_EXPLAINED = 0.05


class Scores(TypedDict, total=False):
    """Errors are on a scale of 0 to 1. A baseline is there only if the motifs allow it.

    `_low` and `_high` end a 95% interval over the `bouts`, and are NaN if there is only one.
    """

    scored_on: str
    count: int
    rmse: float
    rmse_low: float
    rmse_high: float
    bouts: int
    explained_variance: float
    explained_variance_low: float
    explained_variance_high: float
    false_sound: float
    own_variability: float
    mean_motif: float
    rmse_heard: float
    used_for_early_stopping: bool
    too_little_song: bool
    copies_of_training: int
    trained_on_this_recording: bool


def explained_in_words(scores: Scores) -> str:
    low, high = scores["explained_variance_low"], scores["explained_variance_high"]
    return in_words(scores["explained_variance"], low, high, "z.0%")


def score_rows(
    session: Session, mel: MelSettings, decoded: Frames, rows: Mask, known: Mask | None = None
) -> Scores:
    """Score the song in `rows`: its motifs if they are marked, and otherwise its bouts.

    The mean motif is made from the motifs in the rows `known`, and copies are sought there.
    """
    true = mel.from_power(session.power)
    whole = rows[session.motifs[:, 0]] & rows[session.motifs[:, 1] - 1]
    marked = session.motifs[whole]
    spans = marked if len(marked) else runs_of(mask_of(session.song_spans, len(rows)) & rows)
    sung, given = scores.cut(true, spans), scores.cut(decoded, spans)
    groups = Groups(session.motif_bouts[whole] if len(marked) else np.arange(len(spans)))
    rmse = estimate(scores.rmse_of_each(given, sung), groups).within(0, 1)
    explained = share_removed(*scores.squared_errors(given, sung), groups)
    summary: Scores = {
        "scored_on": "motifs" if len(marked) else "bouts",
        "count": len(spans),
        "rmse": rmse.mean,
        "rmse_low": rmse.low,
        "rmse_high": rmse.high,
        "bouts": groups.bout_count,
        "explained_variance": explained.mean,
        "explained_variance_low": explained.low,
        "explained_variance_high": explained.high,
        "false_sound": scores.false_sound(
            decoded, rows & scores.quiet_rows(session.sounding, mel), mel
        ),
    }
    if known is not None:
        seen = scores.cut(true, session.song_spans[known[session.song_spans.sum(axis=1) // 2]])
        summary["copies_of_training"] = sum(scores.has_copy(song, seen) for song in sung)
    if len(marked) and len(session.motifs) > 1:
        summary["own_variability"] = float(
            scores.variability(scores.cut(true, session.motifs)).mean()
        )
        if known is not None:
            mean = scores.mean_motif(seen, int(np.diff(marked).max()))
            summary["mean_motif"] = float(np.mean([scores.rmse(mean, motif) for motif in sung]))
    return summary


def decode_session(model: Model, session: Session) -> Frames:
    """The session must have been loaded with the model's mel settings and lead."""
    columns = match_units(session.settings.units, model.settings.units)
    return Decoder(model).predict(session.counts[:, columns])


def score_model(model: Model, session: Session, mel: MelSettings | None = None) -> Scores:
    """The scores of `train`, and the RMSE as heard, on the model's own scale or that of `mel`."""
    mel = mel or model.settings.mel
    decoded = mel.from_power(model.settings.mel.to_power(decode_session(model, session)))
    sung = scores.cut(mel.from_power(session.power), session.song_spans)
    heard = scores.rmse_of_each(scores.heard_in(decoded, session.song_spans, mel), sung)
    summary = score_rows(session, mel, decoded, np.ones(len(decoded), bool))
    return summary | {"rmse_heard": float(heard.mean())}
