"""The finding of `calls` when one bird is dealt to four names, and when the birds are real.

python -m benchmarks.identity_controls [RUNS]

Each name gets recording conditions of its own, the same on all its days. The calls are real, and
found through OSCINE_TEST_DATA; the conditions are simulated.
"""

import sys
from collections import Counter
from functools import partial

import numpy as np
from scipy import signal

from analysis.identity import collect_calls, load_calls
from analysis.identity.classifier.held_out import best_matches, held_out_similarities, weigh_calls
from analysis.identity.validation import validations
from benchmarks.identity_accuracy import bengalese_rows
from benchmarks.recordings import DATA
from oscine.audio import read_sound, sound_info
from oscine.parallel import use_workers


def _response(rng, sd_db):
    knots = rng.integers(6, 30)
    return signal.firwin2(129, np.linspace(0, 1, knots), 10 ** (rng.normal(0, sd_db, knots) / 20))


def _added(rng, noise, below_db=(10, 35)):
    """`noise(length)`, at one level within that range below every call."""
    share = 10 ** (-rng.uniform(*below_db) / 20)
    return lambda call: call + share * call.std() * (made := noise(len(call))) / made.std()


def _coloured(rng, response, length):
    return np.convolve(rng.standard_normal(length + len(response) - 1), response, "valid")


def hiss(rng, rate, **level):
    return _added(rng, partial(_coloured, rng, _response(rng, 8)), **level)


def hum(rng, rate, **level):
    turns = rng.uniform(100, 0.06 * rate) * np.arange(1, 6)[:, None] / rate

    def noise(length):
        return np.sin(2 * np.pi * (turns * np.arange(length) + rng.random((5, 1)))).sum(axis=0)

    return _added(rng, noise, **level)


def clicks(rng, rate):
    response, period = _response(rng, 8), round(rate / rng.uniform(20, 200))

    def noise(length):
        beats = (np.arange(length) + rng.integers(period)) % min(period, length) == 0
        return np.convolve(beats, response)[:length]

    return _added(rng, noise)


def microphone(rng, rate):
    response = _response(rng, rng.uniform(2, 8))
    return lambda call: np.convolve(call, response)[64:-64]


def low_pass(rng, rate):
    return partial(signal.sosfilt, signal.butter(4, rng.uniform(0.2, 0.6), output="sos"))


def echo(rng, rate):
    times_s = np.arange(round(0.05 * rate)) / rate
    response = rng.standard_normal(len(times_s)) * np.exp(-times_s / rng.uniform(0.002, 0.015))
    response *= rng.uniform(0.2, 1) / np.linalg.norm(response)
    response[0] = 1
    return lambda call: signal.fftconvolve(call, response)[: len(call)]


def hall(rng, rate, *, moves=False):
    """An echo of up to a second, as loud as the call. A bird that `moves` meets a new pattern of
    reflections with each call."""
    times_s = np.arange(round(0.4 * rate)) / rate
    decay, size = np.exp(-times_s / rng.uniform(0.02, 0.15)), 10 ** (rng.uniform(-10, 6) / 20)
    fixed = rng.standard_normal(len(times_s))

    def heard(call):
        response = decay * (rng.standard_normal(len(times_s)) if moves else fixed)
        response *= size / np.linalg.norm(response)
        response[0] = 1
        margin = round(0.1 * rate)
        sound = signal.fftconvolve(np.pad(call, (margin, 0)), response)[: len(call) + 3 * margin]
        return sound + rng.normal(0, 0.01 * sound.std(), len(sound))

    return heard


def aviary(rng, rate):
    return hall(rng, rate, moves=True)


def cage(rng, rate):
    first, second, third = (kind(rng, rate) for kind in (echo, microphone, hiss))
    return lambda call: third(second(first(call)))


CONDITIONS = (hiss, hum, clicks, microphone, low_pass, echo, hall, aviary, cage)


def dealt(sounds, rate, kind, rng, days=5):
    """Clips, names and days of one bird's `sounds`, under four conditions of one `kind`."""
    conditions, rows = [kind(rng, rate) for _ in range(4)], rng.permutation(len(sounds))
    clips = [conditions[row % 4](sound) for row, sound in zip(rows, sounds, strict=True)]
    return clips, rows % 4, rows // 4 % days


def evidence_of(calls):
    """That of a whole study, without the study's slower parts."""
    way = validations(calls.individuals, calls.groups)[0]
    rows, sizes, _ = calls.views
    similarities = held_out_similarities(
        rows, calls.individuals, way.folds, way.scored, view_sizes=sizes
    )
    return weigh_calls(calls, way, best_matches(similarities, calls.individuals))


def report(title, studies):
    found = [evidence_of(collect_calls(*study)) for study in studies]
    answers = Counter(each.finding("calls").answer for each in found)
    means = np.mean([[value for value, *_ in each.accuracies.values()] for each in found], axis=0)
    shares = " | ".join(f"{mean:.0%}" for mean in means)
    print(f"| {title} | {shares} | {answers['yes']} of {len(found)} |", flush=True)


def main(runs):
    rng, finches = np.random.default_rng(1), load_calls(DATA / "zebra_finch_calls")
    clips = np.array([call.clip for call in finches.calls], object)
    names, days = finches.individuals, finches.groups
    rows = bengalese_rows(DATA / "bengalese_finch_songs")
    commonest = Counter(row[0] for row in rows).most_common(1)[0][0]
    places = [row[2:] for row in rows if row[0] == commonest][:80]
    rate = sound_info(places[0][0]).rate
    syllables = [
        read_sound(path, start=int(onset_s * rate), stop=int(offset_s * rate)).samples
        for path, onset_s, offset_s in places
    ]
    voices = [(clips[names == "LblBla4419"], finches.rate), (syllables, rate)]
    print(
        "| Planted | As recorded | In disguise | Noise floor | Length | Echo | Yes |\n"
        + "|---" * 7
        + "|"
    )
    for kind in CONDITIONS:
        made = ((dealt(*voice, kind, rng), voice[1]) for voice in voices * (runs // 2))
        report(kind.__name__, ((sounds, hz, *rest) for (sounds, *rest), hz in made))
    birds = [name for name in np.unique(names) if len(set(days[names == name])) > 2]
    for count in (2, 4, 6):
        sets = (np.isin(names, rng.choice(birds, count, replace=False)) for _ in range(runs))
        studies = ((clips[own], finches.rate, names[own], days[own]) for own in sets)
        report(f"{count} real birds", studies)


if __name__ == "__main__":
    with use_workers(jobs=1):
        main(int(sys.argv[1]) if sys.argv[1:] else 20)
