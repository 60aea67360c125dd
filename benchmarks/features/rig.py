"""A box's commands. Where a plain script can do the same work, it is timed too."""

import csv
import hashlib
import json
import random
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

from benchmarks.features.feature import Feature

STIMULI, TRIALS, DAYS = 500, 20_000, 1
CLIP_S, RATE = 2.0, 44_100
TRIALS_A_DAY = 1300  # Of the default simulated bird.


def prepare_stimuli(scale):
    import numpy as np
    import soundfile

    from rig.experiment.create import init_bird

    rng = np.random.default_rng(0)
    for number in range(STIMULI * scale):
        path = Path("songs", "AB"[number % 2], f"{number}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, rng.integers(-3000, 3000, round(CLIP_S * RATE), np.int16), RATE)
    init_bird("B1", stimuli="songs")
    _keep_alerts_local()
    return f"{STIMULI * scale:,} noises of {CLIP_S:g} s"


def _keep_alerts_local():
    with Path("B1/experiment.toml").open("a") as experiment:
        experiment.write('[alerts]\nurls_file = "alerts.txt"\n')


def prepare_simulation(scale):
    from benchmarks.box_setup import write_folder

    # The command's words are fixed, so the days are too, and the small job's bird stops early.
    write_folder(Path("B1"), simulated_bird={"quits_after": DAYS * TRIALS_A_DAY * scale})
    return f"{DAYS * TRIALS_A_DAY * scale:,} trials in {10 * DAYS} days"


def prepare_records(scale):
    from benchmarks.box_setup import repeated_days
    from rig.records.store import Batch, store

    rows = repeated_days(Path("B1"), TRIALS * scale)
    store(Path("B1"), Batch(trials=rows))
    return f"{TRIALS * scale:,} trials: a simulated day, repeated"


def prepare_days(scale):
    from benchmarks.box_setup import write_folder
    from rig import simulate

    subject = {"species": "Sturnus vulgaris", "sex": "F", "hatched": date(2024, 5, 1)}
    simulate(write_folder(Path("B1"), subject=subject), days=scale)
    return f"{scale} simulated days"


def prepare_pyoperant(scale, folder="old", bird="B1", seed=0):
    from rig.pyoperant.trial_file import HEADER

    rng, now = random.Random(seed), datetime(2020, 1, 1, 9, 0, 0, 1)
    Path(folder).mkdir(parents=True)
    for _ in range(int(TRIALS * scale) // 5000):
        with Path(folder, f"{bird}_trialdata_{now:%Y%m%d%H%M%S}.csv").open("w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(HEADER)
            for index in range(5000):
                now += timedelta(seconds=rng.expovariate(1 / 60))
                side, correct = rng.randrange(2), rng.random() < 0.8
                sound = f"/home/bird/opdat/B1/Stimuli/{side}_{rng.randrange(200)}.wav"
                response = ("left", "right")[side if correct else 1 - side]
                result = [response, correct, round(rng.random(), 6), correct, not correct]
                rows.writerow([1, index, "normal", sound, "LR"[side], *result, now])
    return f"{TRIALS * scale:,} made-up trials"


def init():
    from rig.experiment.create import init_bird

    init_bird("out", stimuli="songs")


def check():
    from rig import check_folder

    check_folder("B1")


def simulate():
    from rig import simulate

    simulate("B1", days=10 * DAYS, seed=1, out="out")


def status():
    from rig import read_status

    read_status("B1")


def import_trials():
    from rig.pyoperant import import_pyoperant

    import_pyoperant("old", "out")


def export():
    from rig import export_csv

    export_csv("B1", "out")


def read_trials():
    from rig import read_trials

    read_trials("B1")


def export_nwb():
    from rig import export_nwb

    export_nwb("B1", "out")


def care_sheet():
    from rig import care_sheet

    care_sheet("B1").save("out")


def hash_plainly():
    paths = sorted(Path("songs").glob("*/*.wav"))
    hashes = {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert len(set(hashes.values())) == len(paths)
    Path("out.json").write_text(json.dumps(hashes))


def decode_plainly():
    import numpy as np
    import soundfile

    hash_plainly()
    for path in Path("songs").glob("*/*.wav"):
        samples, _ = soundfile.read(path)
        assert np.isfinite(samples).all() and np.abs(samples).max() <= 1


def import_by_pandas():
    import pandas as pd

    from rig.records.store import TRIAL_COLUMNS

    files = sorted(Path("old").glob("*.csv"))
    trials = pd.concat(
        [pd.read_csv(file, parse_dates=["time"]) for file in files], ignore_index=True
    )
    old = trials.drop_duplicates(["time", "session", "index"]).sort_values("time")
    utc = old.time.dt.tz_localize("UTC")  # The benchmark's box has no summer time.
    names = {"type_": "kind", "class_": "class", "rt": "rt_s"}
    new = (
        old.rename(columns=names)
        .assign(
            bird="B1",
            trial=range(1, len(old) + 1),
            time=(utc - pd.Timestamp(0, tz="UTC")).dt.total_seconds(),
            day=old.time.to_numpy().astype("datetime64[D]").astype(str),
            answer=old.class_.map({"L": "left", "R": "right"}),
            novel=~old.stimulus.duplicated(),
            outcome=(old.response == "none").map({True: "no_response", False: "answered"}),
            extra=old[["session", "index", "response"]]
            .to_json(orient="records", lines=True)
            .split(),
        )
        .reindex(columns=list(TRIAL_COLUMNS))
    )
    new.insert(0, "id", list(map(hash_of_row, new.itertuples(index=False, name=None))))
    with closing(sqlite3.connect("out.sqlite")) as records:
        records.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        new.to_sql("trials", records, index=False)


def hash_of_row(values, seq=None):
    return hashlib.blake2b(repr((list(values), seq)).encode(), digest_size=16).hexdigest()


def read_by_pandas(table="trials"):
    import pandas as pd

    with closing(sqlite3.connect("B1/records.sqlite")) as records:
        cursor = records.execute(f"SELECT * FROM {table}")
        stored = cursor.fetchall()
    assert all(
        row[1] == hash_of_row(row[2:], row[0] if table == "events" else None) for row in stored
    )
    rows = pd.DataFrame(stored, columns=[column[0] for column in cursor.description]).iloc[:, 2:]
    if table == "trials":
        rows = rows.join(pd.DataFrame(json.loads(f"[{','.join(rows.pop('extra'))}]")))
    return rows.assign(time=pd.to_datetime(rows.time, unit="s"))


def export_by_pandas():
    import pandas as pd

    trials = read_by_pandas()
    pairs = zip(trials.trial, trials.pop("pecks"), strict=True)
    pecks = [(trial, *peck) for trial, text in pairs for peck in json.loads(text)]
    Path("out").mkdir()
    trials.to_csv("out/trials.csv")
    pd.DataFrame(pecks, columns=["trial", "time_s", "port", "phase"]).to_csv("out/pecks.csv")
    read_by_pandas("events").to_csv("out/events.csv")


FEATURES = [
    Feature("init", prepare_stimuli, "rig init out --stimuli songs", init),
    Feature(
        "check", prepare_stimuli, "rig check B1", check,
        "a script that hashes and decodes each file", decode_plainly,
    ),
    Feature(
        "simulate", prepare_simulation, f"rig simulate B1 --days {10 * DAYS} --seed 1 --out out",
        simulate,
    ),
    Feature("status", prepare_records, "rig status B1", status),
    Feature("care-sheet", prepare_days, "rig care-sheet B1 --out out", care_sheet),
    Feature("export-nwb", prepare_days, "rig export B1 --format nwb --out out", export_nwb),
    Feature(
        "import", prepare_pyoperant, "rig import old out", import_trials,
        "pandas, from the CSVs to a durable table of the same columns, with a hash of each row",
        import_by_pandas,
    ),
    Feature(
        "export", prepare_records, "rig export B1 --out out", export,
        "pandas, from SQLite to the same three CSVs, checking each row's hash", export_by_pandas,
    ),
    Feature(
        "read_trials", prepare_records, "", read_trials,
        "sqlite3 and pandas, to the same columns, checking each row's hash", read_by_pandas,
    ),
]  # fmt: skip
