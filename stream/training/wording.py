"""What training did, and its scores, in words."""

from typing import Any


def training_text(record: dict[str, Any], lead_s: float) -> str:
    """`record` is a trained model's provenance."""
    used, held_out = record["session"], record["held_out"]
    lines = [
        f"Trained on {used['units']} units and {used['song_s']:.0f} s of song in {used['bouts']} "
        f"bouts, to predict {lead_s * 1e3:.1f} ms ahead."
    ]
    if used["playback_and_gap_s"]:
        lines.append(f"Left out {used['playback_and_gap_s']:.1f} s of playback and gaps.")
    if used.get("motifs_left_out"):
        lines.append(f"Left out {used['motifs_left_out']} motifs that were not recorded whole.")
    if offset_s := used["sync_offset_s"]:
        lines.append(f"Sync: offset {offset_s:.4f} s, drift {used['sync_drift_ppm']:.1f} ppm.")
    if units := record.get("units"):
        fates = ", ".join(f"{len(names)} {fate}" for fate, names in units.items())
        lines.append(f"Units: {fates}.")
    lines.append(f"Held-out {scores_text(held_out)}")
    if held_out["too_little_song"]:
        lines.append(
            "Only the end of one short bout could be held out, so nothing shows that this model "
            "works. Train on more song before you rely on it."
        )
    if held_out["used_for_early_stopping"]:
        lines.append("The same song decided when to stop, so that error is a little too low.")
    return "\n".join(lines)


def scores_text(scores: dict[str, Any]) -> str:
    titles = {
        "rmse_heard": "as heard, through the vocoder",
        "own_variability": "between the bird's own motifs",
        "mean_motif": "the mean motif, given the true onsets",
    }
    lines = [f"RMSE on {scores['count']} {scores['scored_on']}: {scores['rmse']:.4f}"]
    if scores.get("trained_on_this_recording"):
        lines[0] = f"Training {lines[0]} (the model learnt from this recording, so it is too low)"
    lines += [f"  {title}: {scores[name]:.4f}" for name, title in titles.items() if name in scores]
    lines.append(f"Variance explained: {scores['explained_variance']:.0%}.")
    if scores["false_sound"] >= 0:  # NaN if there was no silence.
        lines[-1] += f" False sound in {scores['false_sound']:.1%} of the silence."
    return "\n".join(lines)
