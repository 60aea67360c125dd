"""Calls, and behaviour beside the script that a lab would write with pandas."""

from functools import partial
from pathlib import Path

from benchmarks.features.feature import Feature

BIRDS, DAYS = 8, 4
NEW_CALLS = 240
TRIALS = 100_000


def prepare_calls(scale):
    from analysis.identity.synthetic import synthetic_calls, write_calls

    write_calls(Path("calls"), synthetic_calls(BIRDS, DAYS, scale, seed=7))
    return f"{BIRDS * DAYS * scale} synthetic calls of {BIRDS} birds, with --skip-paper"


def prepare_features(scale):
    import numpy as np

    described, paths = prepare_calls(scale), sorted(map(str, Path("calls").rglob("*.wav")))
    np.savez("own.npz", path=paths, embeddings=np.random.default_rng(0).random((len(paths), 1024)))
    return f"{described} and 1,024 features"


def prepare_identifiers(scale):

    from analysis.identity import Identifier, load_calls
    from analysis.identity.synthetic import synthetic_calls, write_calls

    prepare_calls(4)
    Identifier.train(load_calls("calls")).save("birds.safetensors")
    write_calls(Path("new"), synthetic_calls(BIRDS, scale, NEW_CALLS // BIRDS, seed=8))
    return f"{NEW_CALLS * scale:,} synthetic calls"


def prepare_room(scale):
    from benchmarks.features import rig

    for number in range(scale):
        rig.prepare_pyoperant(TRIALS // rig.TRIALS, f"old/B{number}", f"B{number}", seed=number)
    Path("old").rename("room")
    return f"{scale} x {TRIALS:,} made-up trials in pyoperant's files"


def prepare_own_room(scale):
    from rig.pyoperant import import_pyoperant

    prepare_room(scale)
    for old in Path("room").iterdir():
        import_pyoperant(old, Path("records", old.name), timezone="UTC")
    return f"the same {scale} x {TRIALS:,} trials in Oscine's records"


def calls(**settings):
    from analysis.identity import StudySettings, analyse_calls

    analyse_calls("calls", StudySettings(paper=False, **settings)).save("out")


def identify():
    from analysis.identity import label_calls

    label_calls("birds.safetensors", "new", "out.csv")


def behavior(report=False, room="room"):
    import analysis.behavior

    result = analysis.behavior.analyse_behavior(room)
    if report:
        analysis.behavior.write_behavior(result, "out")


def behavior_by_pandas(report=False):
    """Accuracy with its interval and d', by day and by block. It checks and tests nothing."""
    import numpy as np
    import pandas as pd

    for folder in sorted(Path("room").iterdir()):
        files = sorted(folder.glob("*_trialdata_*.csv"))
        trials = pd.concat(pd.read_csv(f, index_col="time", parse_dates=["time"]) for f in files)
        done = trials[(trials.type_ == "normal") & (trials.response != "none")].sort_index()
        done = done.assign(correct=done.correct.astype(bool), right=done.response == "right")
        days, blocks = (score_by(done, by) for by in (done.index.date, np.arange(len(done)) // 100))
        print(folder.name, done.correct.mean(), done.rt.median())
        if report:
            from matplotlib.figure import Figure

            figure = Figure(figsize=(9, 4.8))
            panels = figure.subplots(2, 2).ravel()
            for axes, names in zip(panels, (["mean", "low", "high"], "d", "right"), strict=False):
                axes.plot(blocks[names])
            panels[-1].hist(done.rt, 40, histtype="step")
            figure.savefig(f"out.{folder.name}.png")
            pd.concat({"days": days, "blocks": blocks}).to_csv(f"out.{folder.name}.csv")


def score_by(done, groups):
    from scipy import stats

    table = done.groupby(groups).correct.agg(["sum", "count", "mean"])
    right, wrong = table["sum"] + 0.5, table["count"] - table["sum"] + 0.5
    table["low"], table["high"] = stats.beta.ppf([[0.025], [0.975]], right, wrong)
    shares = done.groupby([groups, "class_"]).right.mean().unstack()
    return table.assign(
        d=stats.norm.ppf(shares.R) - stats.norm.ppf(shares.L), right=shares.mean(axis=1)
    )


FEATURES = [
    Feature("calls", prepare_calls, "analysis calls calls --out out --skip-paper", calls),
    Feature(
        "calls-features", prepare_features,
        "analysis calls calls --out out --skip-paper --features own.npz",
        partial(calls, features="own.npz"),
    ),
    Feature(
        "identify", prepare_identifiers, "analysis identify birds.safetensors new --out out.csv",
        identify,
    ),
    Feature(
        "behavior", prepare_room, "analysis behavior room", behavior,
        "pandas: accuracy and d' by day and block", behavior_by_pandas,
    ),
    Feature(
        "behavior-records", prepare_own_room, "analysis behavior records",
        partial(behavior, room="records"),
        "the same pandas script, on the CSVs that were imported", behavior_by_pandas,
    ),
    Feature(
        "behavior-report", prepare_room, "analysis behavior room --out out",
        partial(behavior, report=True), "the same pandas script, with a plot and a CSV a bird",
        partial(behavior_by_pandas, report=True),
    ),
]  # fmt: skip
