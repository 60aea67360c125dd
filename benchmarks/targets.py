"""The jobs that have a target for their speed, each with default settings and an empty cache.

Each function writes its input in a scratch folder, and gives what it measured and its target.
Where the target is a gain over release 0.1.0, that release is taken from the git history, and
timed on the same input in the same run.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

from benchmarks.features import identity, rig, stream
from benchmarks.features.bench import OSCINE, ROOT, Bench, run_in
from benchmarks.features.feature import clear_results
from benchmarks.recordings import DATA

RELEASE = "d29e10d"
HVC = DATA / "hvc_session" / "train"


@cache
def release():
    """It is kept, so that its kernels are compiled only once."""
    code = ROOT / "build" / "release"
    code.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    return code


def run(words, code=ROOT):
    clear_results(Path.cwd())
    return run_in(Path.cwd(), [*OSCINE, *words.split()], code)


def against_release(words, repeats=1):
    now_s, then_s = (
        min(run(words, code).seconds for _ in range(repeats)) for code in (ROOT, release())
    )
    return f"{now_s:.1f} s, {then_s / now_s:.1f} times as fast as 0.1.0"


def printed(module, *words):
    return run_in(Path.cwd(), [sys.executable, "-m", f"benchmarks.{module}", *words]).out


def line_of(text, start):
    """What follows the colon in that line of another benchmark."""
    return next(line for line in text.splitlines() if line.startswith(start)).partition(": ")[2]


def behavior():
    (feature,) = (each for each in identity.FEATURES if each.name == "behavior-records")
    bench = Bench(Path.cwd(), "identity", feature, 10)
    pandas_s = min(bench.calls_s("peer", calls=1)[0] for _ in range(3))
    for source, folder, target in [("pyoperant's files", "room", 1), ("records", "records", 2)]:
        seconds = min(run(f"analysis behavior {folder}").seconds for _ in range(3))
        measured = f"{seconds:.1f} s, {pandas_s / seconds:.1f} times as fast as a pandas script"
        yield f"`behavior`, a million made-up trials in {source}", measured, f"{target} times"


def importing():
    rig.prepare_pyoperant(250_000 / rig.TRIALS, seed=3)
    yield "`import`, 250,000 made-up trials", against_release("rig import old out", 2), "3 times"


def simulating():
    run("rig init bird", release())
    words = "rig simulate bird --days 10 --seed 1 --out out"
    yield "`simulate`, 10 days", against_release(words, 2), "2 times"


def training():
    stream.session(3)
    words = f"stream train {stream.SESSION} --keep-poor --overwrite --out out.model"
    for code in (ROOT, release()):
        run(f"{words} --epochs 1", code)
    with chdir(tempfile.mkdtemp(dir=".")):
        yield f"`train`, {stream.session(88)}, simulated", against_release(words), "2 times"


def evaluating():
    session = f"--spikes {HVC}/spikes --song {HVC}/song.flac --motifs {HVC}/motifs.csv"
    measured = against_release(f"stream evaluate {session} --out out")
    yield "`evaluate`, whole, on real song and simulated spikes", measured, "3 times"


def calls(birds, target):
    from analysis.identity.synthetic import synthetic_calls, write_calls

    write_calls(Path("calls"), synthetic_calls(birds, days=10, calls=20, seed=24))
    done = run("analysis calls calls --skip-paper --out out")
    measured = f"{done.seconds:.0f} s, {done.peak_mb / 1000:.1f} GB"
    yield f"`calls --skip-paper`, {200 * birds:,} synthetic calls", measured, target


def synthesis():
    from oscine.audio import read_sound, write_sound
    from oscine.synthetic import Singer

    clean = Singer(24).sing(bouts=1, motifs_per_bout=9, pause_s=0)
    finch = read_sound(min((DATA / "bengalese_finch_songs" / "bl26lb16").glob("*.flac")))
    songs = {"clean synthetic song": (clean, 0), "real finch song": (finch, 2)}
    for name, (song, start_s) in songs.items():
        for seconds in (1.2, 4.4):
            samples = song.samples[start_s * song.rate :][: round(seconds * song.rate)]
            write_sound(f"{name}/{seconds}.wav".replace(" ", "-"), samples, song.rate)
    run("analysis synthesize clean-synthetic-song/1.2.wav --out out")  # It compiles.
    for name in songs:
        files = [f"{name.replace(' ', '-')}/{seconds}.wav" for seconds in (1.2, 4.4)]
        short_s, long_s = (run(f"analysis synthesize {file} --out out").seconds for file in files)
        measured = f"{short_s:.1f} s and {long_s:.1f} s"
        yield f"`synthesize`, 1.2 s and 4.4 s of {name}", measured, "The song's length"


def singers():
    measured = line_of(printed("texture_scale", "singers"), "singers:")
    yield "`singers`, 7,000 bouts and 7,000 syllables, synthetic", measured, "300 s"


def live():
    text = printed("live_latency")
    yield (
        "Message to sound, 64 units, p99",
        line_of(text, "From taking the message in, p99"),
        "0.6 ms",
    )
    text = printed("live_latency", "--raw", "384")
    yield "384 raw channels from sending, median", line_of(text, "From its sending, median"), "4 ms"


def peck():
    measured = line_of(printed("box_latency", "--idle-s", "0"), "Edge to captured sound")
    yield "Peck to captured sound, on a simulated card", measured, "5 ms"


TARGETS = {
    "million-trials": behavior,
    "large-import": importing,
    "ten-days": simulating,
    "long-training": training,
    "whole-evaluation": evaluating,
    "5000-calls": lambda: calls(25, "30 s"),
    "50000-calls": lambda: calls(250, "4 GB"),
    "synthesis": synthesis,
    "thesis-singers": singers,
    "live": live,
    "peck": peck,
}


def target_rows(names):
    yield ["Job", "Measured", "Target"]
    for name in names:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            yield from TARGETS[name]()
