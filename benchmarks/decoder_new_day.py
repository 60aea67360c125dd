"""Adapting from 10 motifs, against yesterday's model and one trained afresh on those 10.

The drift is simulated on `hvc_session`. Yesterday had 52 of its 64 units. Today 12 of those are
lost, the other 12 are new, and each unit keeps only 50 to 100% of its spikes. Today's 10 motifs are
the first of `train`, which yesterday leaves out; scores are on `test`.
"""

from dataclasses import replace

import numpy as np

from benchmarks.decoder_quality import session_of
from stream.evaluation.summary import score_model
from stream.training.adapt import adapt_to
from stream.training.recipe import DEFAULT
from stream.training.train import train_on

MOTIFS, CHANGED_UNITS = 10, 12


def part_of(session, start, stop):
    def inside(spans):
        return (spans[:, 0] >= start) & (spans[:, 1] <= stop)

    by_row = ("counts", "power", "frame_numbers", "sounding")
    return replace(
        session,
        **{name: getattr(session, name)[start:stop] for name in by_row},
        bouts=session.bouts[inside(session.bouts)] - start,
        motifs=session.motifs[inside(session.motifs)] - start,
        motif_bouts=session.motif_bouts[inside(session.motifs)],
    )


def with_units(session, columns, kept_share):
    counts = np.random.default_rng(1).binomial(session.counts.astype(int), kept_share)
    settings = session.settings.changed(units=[session.settings.units[c] for c in columns])
    return replace(session, counts=counts[:, columns].astype(np.float32), settings=settings)


def main():
    train, test = session_of("train"), session_of("test")
    random = np.random.default_rng(0)
    order = random.permutation(train.counts.shape[1])
    yesterday, today = order[:-CHANGED_UNITS], order[CHANGED_UNITS:]
    kept_share = random.uniform(0.5, 1, len(order))
    kept_share[order[:CHANGED_UNITS]] = 0
    border = (train.motifs[MOTIFS - 1, 1] + train.motifs[MOTIFS, 0]) // 2

    earlier = with_units(part_of(train, border, len(train.counts)), yesterday, 1)
    few = with_units(part_of(train, 0, border), today, kept_share)
    old = train_on(earlier, DEFAULT).model
    cases = {
        "yesterday's model, yesterday": (old, yesterday, 1),
        "yesterday's model, today": (old, yesterday, kept_share),
        "trained afresh": (train_on(few, DEFAULT).model, today, kept_share),
        "adapted": (adapt_to(old, few).model, today, kept_share),
    }
    for name, (model, columns, share) in cases.items():
        # One scale for all, so that the errors can be compared.
        found = score_model(model, with_units(test, columns, share), old.settings.mel)
        print(f"{name}: RMSE {found['rmse']:.4f}")


if __name__ == "__main__":
    main()
