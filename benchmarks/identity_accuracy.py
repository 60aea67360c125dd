"""The default method beside the paper's, on held-out groups of several kinds of sound.

python -m benchmarks.identity_accuracy [--strangers]

--strangers tests the answer "unknown" instead.
Real recordings are found through OSCINE_TEST_DATA. Without them only synthetic calls are run.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from analysis.identity import Identifier, collect_calls, distances, load_calls, represent
from analysis.identity.classifier.held_out import best_matches, held_out_similarities
from analysis.identity.synthetic import RATE, STACK, WHISTLE, Room, synthetic_calls
from analysis.identity.validation import nearest_neighbours, validations
from benchmarks.recordings import DATA
from oscine.audio import read_sound, resample, sound_info
from oscine.tables import read_table


def accuracies(calls):
    """Of the default method, and of the paper's spectrograms under Manhattan distance."""
    way = validations(calls.individuals, calls.groups)[0]
    rows, sizes, _ = calls.views
    similarities = held_out_similarities(
        rows, calls.individuals, way.folds, way.scored, view_sizes=sizes
    )
    images = [represent(call.samples, calls.rate) for call in calls.calls]
    gaps = distances(images, "manhattan", calls.settings.max_shift(calls.rate))
    return [
        way.score(calls.individuals, predicted)
        for predicted in (
            best_matches(similarities, calls.individuals),
            nearest_neighbours(gaps, calls.individuals, way.folds),
        )
    ]


def syllables(rows, in_rooms, kinds_in_a_class=1):
    """Syllable types as the classes: up to four of each from three recordings.

    `rows` are (type, recording, path, onset, offset). `in_rooms` gives each recording of each
    type a simulated room and a slightly different speed.
    """
    rng, by_kind = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    for kind, recording, *place in rows:
        by_kind[kind][recording].append(place)
    common = [recordings for recordings in by_kind.values() if len(recordings) >= 6]
    clips, classes, groups = [], [], []
    for kind, recordings in enumerate(common):
        for recording in rng.choice(sorted(recordings), 3, replace=False):
            room, speed = Room(rng), np.exp(rng.normal(0, 0.015))
            for path, onset_s, offset_s in recordings[recording][:4]:
                rate = sound_info(path).rate
                sound = read_sound(path, start=int(onset_s * rate), stop=int(offset_s * rate))
                clip = resample(sound.samples, rate * (speed if in_rooms else 1), RATE)
                clips.append(room.record(clip) if in_rooms else clip)
                classes.append(kind % (len(common) // kinds_in_a_class))
                groups.append(f"{kind} {recording}")
    return collect_calls(clips, RATE, classes, groups)


def bengalese_rows(folder):
    table = read_table(folder / "annotations.csv")
    paths, times = table.paths("path"), (table.numbers("onset_s"), table.numbers("offset_s"))
    kinds = [
        path.parent.name + label for path, label in zip(paths, table.text("label"), strict=True)
    ]
    return list(zip(kinds, table.text("path"), paths, *times, strict=True))


def zebra_finch_rows(folder):
    table = read_table(folder / "syllables.csv")
    columns = (
        table.text("label"),
        table.text("bout"),
        table.numbers("onset_s"),
        table.numbers("offset_s"),
    )
    return [
        (kind, bout, folder / "song.flac", *times)
        for kind, bout, *times in zip(*columns, strict=True)
    ]


def trained_on(calls, kept):
    columns = {name: getattr(calls, name)[kept] for name in ("features", "individuals", "groups")}
    return Identifier.train(replace(calls, **columns))


def few_birds(calls, count, draws=25):
    """For random sets of birds: the share of strangers that the identifier claims to refuse, the
    share of all other birds' calls that it does, and the share of a held-back day it accepts."""
    rng, names, days = np.random.default_rng(count), calls.individuals, calls.groups
    birds = [name for name in np.unique(names) if len(set(days[names == name])) > 2]
    for _ in range(draws):
        chosen, held_back = rng.choice(birds, count, replace=False), np.zeros(len(names), bool)
        for bird in chosen:
            held_back |= (names == bird) & (days == rng.choice(np.unique(days[names == bird])))
        identifier = trained_on(calls, np.isin(names, chosen) & ~held_back)
        known = np.array([answer.known for answer in identifier.identify_features(calls.features)])
        claimed = identifier.calibration.strangers_refused
        yield claimed, 1 - known[~np.isin(names, chosen)].mean(), known[held_back].mean()


def strangers(calls):
    """Each individual in turn is a stranger to an identifier that never saw it, even to calibrate.

    Of the others, those with three days or more hold back their second largest, as known birds.
    """
    sizes = {
        cell: sum((calls.individuals == cell[0]) & (calls.groups == cell[1]))
        for cell in zip(calls.individuals, calls.groups, strict=True)
    }
    held_back = np.zeros(len(calls.calls), bool)
    for name in np.unique(calls.individuals):
        days = sorted((size, day) for (bird, day), size in sizes.items() if bird == name)
        if len(days) > 2:
            held_back |= (calls.individuals == name) & (calls.groups == days[-2][1])
    refused, named = [], []
    for name in np.unique(calls.individuals):
        stranger = calls.individuals == name
        kept, known = ~stranger & ~held_back, ~stranger & held_back
        identify = trained_on(calls, kept).identify_features
        refused += [not answer.known for answer in identify(calls.features[stranger])]
        answers = [answer.predicted for answer in identify(calls.features[known])]
        named += list(answers == calls.individuals[known])
    return np.mean(refused), np.mean(named)


def call_sets(data):
    for name, kind in (("stacks", STACK), ("whistles", WHISTLE)):
        clips, birds, days = zip(*synthetic_calls(14, 3, 5, kind), strict=True)
        yield f"synthetic {name}", collect_calls(clips, RATE, birds, days)
    if not data.is_dir():
        return
    for channel in (0, 1):
        calls = load_calls(data / "zebra_finch_calls", channel=channel)
        yield f"zebra finch calls, channel {channel}", calls
    rows = bengalese_rows(data / "bengalese_finch_songs")
    yield "Bengalese finch syllables", syllables(rows, in_rooms=False)
    yield "the same in simulated rooms", syllables(rows, in_rooms=True)
    yield (
        "the same, four or five types to a class",
        syllables(rows, in_rooms=True, kinds_in_a_class=4),
    )
    rows = zebra_finch_rows(data / "hvc_session" / "train")
    yield "zebra finch syllables in simulated rooms", syllables(rows, in_rooms=True)


def print_strangers():
    real = load_calls(DATA / "zebra_finch_calls")
    refused, named = strangers(real)
    print(f"strangers called unknown: {refused:.1%}; known birds named rightly: {named:.1%}")
    clips, birds, days = zip(*synthetic_calls(20, 4, 4, seed=11), strict=True)
    for name, calls in (("real", real), ("synthetic", collect_calls(clips, RATE, birds, days))):
        for count in (2, 5):
            claimed, refused, accepted = np.transpose(list(few_birds(calls, count)))
            print(
                f"{count} {name} birds: claims to refuse {claimed.mean():.0%}, refuses "
                f"{refused.mean():.0%} (least {refused.min():.0%}), accepts {accepted.mean():.0%}"
            )


def main():
    for name, calls in call_sets(DATA):
        ours, papers = accuracies(calls)
        print(
            f"{name}: {ours.calls} calls of {ours.individuals} classes; "
            f"default {ours.accuracy:.1%}, paper's {papers.accuracy:.1%}, "
            f"majority {ours.majority_rate:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    print_strangers() if "--strangers" in sys.argv else main()
