"""What a study or a model's scores show, worked out from the controls and the intervals.

The default LSTM and ridge regression are each compared with the better of two controls, which are a
network trained on shifted spikes and the song's mean spectrum. The finding gives the share of the
control's error that the decoder removes. The first of these rules that fits decides the answer.

1. It is undecided if there is only one bout.
2. It is undecided if there are signs of decoding, but a unit follows the sound itself.
3. It is undecided if there are signs of decoding, but `--epochs` stopped an LSTM before it removed
   5% of the error.
4. It is yes if one of the two decoders removes 5% or more, and its interval lies above 0.
5. It is undecided if shifted spikes beat the mean spectrum by 5%, as they can if the song repeats
   very evenly.
6. It is no if no decoder removes 5%, and the intervals of both lie below that.
7. Otherwise it is undecided.

With `--model`, the finding is about that one model. It is yes if the model explains 5% or more of
the song's variance and the interval lies above 0, and no if the interval lies below 5%. Otherwise
it is undecided, as it always is for one bout, or for the recording that the model learnt from.
"""

from collections.abc import Mapping, Sequence

from oscine.results import Finding
from stream.evaluation.scores import Values
from stream.evaluation.study.run import DEFAULT, FEEDFORWARD, MEAN_SPECTRUM, RIDGE, SHIFTED, THESIS
from stream.evaluation.study.statistics import Estimate, Groups, in_words, share_removed
from stream.evaluation.summary import LEAST_EXPLAINED, Scores, explained_in_words

LEAST_GAIN = 0.05  # Of the control's error. A smaller gain can be significant, yet is no decoding.
# Each passes by chance at most 2.5% of the time, so no third decoder may be added.
_JUDGED = {DEFAULT: "the default LSTM", RIDGE: "ridge regression"}
_CONTROLS = {SHIFTED: "shifted spikes", MEAN_SPECTRUM: "the mean spectrum"}
_MOST_NAMED = 5


def study_finding(
    rmse: Mapping[str, Values], groups: Groups, leaking: Sequence[str], cut_short: bool
) -> Finding:
    """Can the song be decoded from the spikes? `rmse[name]` has each held-out motif's error.

    `leaking` names the units that follow the sound, and `cut_short` is whether `epochs` was capped.
    """
    control = min(_CONTROLS, key=lambda name: rmse[name].mean())
    gains = {
        name: share_removed(rmse[name], rmse[control], groups)
        for name in (*_JUDGED, THESIS, FEEDFORWARD)
    }
    clear = [name for name in _JUDGED if gains[name].low > 0 and gains[name].mean >= LEAST_GAIN]
    ahead = {name for name, gain in gains.items() if gain.mean >= LEAST_GAIN}
    hinted = bool(ahead) or any(gains[name].low > 0 for name in _JUDGED)
    best = clear[0] if clear else max(_JUDGED, key=lambda name: gains[name].mean)
    figure = (
        f"{_JUDGED[best]} removes {_percent(gains[best])} of the error that is left by the better "
        f"control, {_CONTROLS[control]}"
    )

    def undecided(doubt: str, remedy: str) -> Finding:
        return Finding("undecided", f"{doubt}; as it stands, {figure}. To settle it, {remedy}.")

    if groups.bout_count < 2:
        return undecided("One bout cannot show that the song is decoded", "record five or more")
    if hinted and leaking:
        more = len(leaking) - _MOST_NAMED
        names = ", ".join(leaking[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
        return undecided(
            "Sound may be leaking into the neural channels",
            f"leave out the units that follow the sound ({names}), or record without the leak",
        )
    if hinted and cut_short and not ahead >= {DEFAULT, THESIS}:
        return undecided(
            "The networks and their control are undertrained",
            "run the study again without `epochs`",
        )
    if clear:
        return Finding(
            "yes",
            f"The song can be decoded from the spikes: in {groups.bout_count} held-out bouts, "
            f"{figure}.",
        )
    if share_removed(rmse[SHIFTED], rmse[MEAN_SPECTRUM], groups).mean >= LEAST_GAIN:
        return undecided(
            "Even shifted spikes decode this song, perhaps because it repeats so evenly",
            "record bouts with uneven pauses between them",
        )
    if not ahead and all(gains[name].high < LEAST_GAIN for name in _JUDGED):
        return Finding(
            "no",
            f"These spikes do not decode the song: at best, {figure}, and decoding would remove "
            f"{LEAST_GAIN:.0%} or more. Check that the spikes and the song are on one clock.",
        )
    shared = groups.folds is not None and len(set(groups.folds.tolist())) < groups.bout_count
    return undecided(
        f"These {groups.bout_count} bouts neither show decoding nor rule it out",
        "record more bouts" + ", or use more `folds`" * shared,
    )


def model_finding(scores: Scores) -> Finding:
    """Does one given model decode this recording? The control is the song's mean spectrum."""
    mean = scores["explained_variance"]
    low, high = scores["explained_variance_low"], scores["explained_variance_high"]
    figure = f"it explains {explained_in_words(scores)} of the song's variance"
    if scores.get("trained_on_this_recording"):
        return Finding(
            "undecided",
            f"The model learnt from this very recording, so it proves nothing that {figure}. "
            "Score it on another recording.",
        )
    if low > 0 and mean >= LEAST_EXPLAINED:
        return Finding(
            "yes",
            f"The model decodes these {scores['bouts']} bouts: {figure}. Only the whole study "
            "tests for sound that leaks into the neural channels.",
        )
    if high < LEAST_EXPLAINED:
        return Finding(
            "no",
            f"This model does not decode these {scores['bouts']} bouts: {figure}. The whole study "
            "tells whether another could.",
        )
    return Finding(
        "undecided",
        f"There are too few bouts ({scores['bouts']}) to judge the model by: {figure}. Score it on "
        "a recording with more.",
    )


def _percent(gain: Estimate) -> str:
    return in_words(gain.mean, gain.low, gain.high, "z.0%" if gain.mean > 0.1 else "z.1%")
