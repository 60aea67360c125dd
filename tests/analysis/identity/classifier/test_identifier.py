from dataclasses import replace

import numpy as np
import pytest

from analysis.identity import Identifier, collect_calls
from analysis.identity.classifier.calibration import calibrate
from analysis.identity.synthetic import RATE, WHISTLE, synthetic_calls
from analysis.identity.validation import Validation
from oscine.audio import resample
from oscine.errors import OscineError
from oscine.files.model_file import load_model, save_model


def train(colony, birds):
    """On the first two days of the first `birds` birds."""
    rows = [row for row in zip(*colony, strict=True) if row[2] != "day3"][: 8 * birds]
    clips, names, days = zip(*rows, strict=True)
    return Identifier.train(collect_calls(clips, RATE, names, days))


@pytest.fixture(scope="module")
def saved(colony, tmp_path_factory):
    path = tmp_path_factory.mktemp("identifier") / "birds.safetensors"
    train(colony, birds=7).save(path)
    return path


def test_a_saved_identifier_names_a_new_day_and_refuses_strangers(colony, saved):
    identifier = Identifier.load(saved)
    answers = [identifier.identify(clip, RATE) for clip in colony[0][:84]]
    strangers = [identifier.identify(call.samples, RATE) for call in synthetic_calls(120, 1, 1)]
    known = [(answers[at], colony[1][at]) for at in range(84) if colony[2][at] == "day3"]
    # These synthetic birds overlap on purpose, so no threshold parts them cleanly.
    assert np.mean([answer.predicted == name for answer, name in known]) > 0.7
    assert np.mean([answer.predicted == "unknown" for answer in strangers]) > 0.7
    assert np.mean([answer.confidence for answer, _ in known]) > 0.6
    assert np.mean([answer.confidence for answer in strangers]) < 0.35


def test_an_identifier_of_two_birds_refuses_about_as_many_strangers_as_it_claims(zebra_finches):
    names, days, features = zebra_finches.individuals, zebra_finches.groups, zebra_finches.features
    birds = [name for name in np.unique(names) if len(set(days[names == name])) > 1]
    claimed, refused = [], []
    for pair in zip(birds, np.roll(birds, 1), strict=True):
        kept = np.isin(names, pair)
        two = replace(
            zebra_finches, features=features[kept], individuals=names[kept], groups=days[kept]
        )
        identifier = Identifier.train(two)
        claimed.append(identifier.calibration.strangers_refused)
        refused += [not answer.known for answer in identifier.identify_features(features[~kept])]
    assert np.mean(refused) > max(np.mean(claimed) - 0.05, 0.85)


def test_real_strangers_are_unknown_and_known_birds_are_named_on_a_new_day(zebra_finches):
    names, days, features = zebra_finches.individuals, zebra_finches.groups, zebra_finches.features
    stranger, new_day = np.isin(names, np.unique(names)[::4]), days == "2011-04-21"
    kept, known = ~stranger & ~new_day, ~stranger & new_day
    rest = replace(
        zebra_finches, features=features[kept], individuals=names[kept], groups=days[kept]
    )
    predicted = np.array(
        [answer.predicted for answer in Identifier.train(rest).identify_features(features)]
    )
    assert np.mean(predicted[stranger] == "unknown") > 0.8
    assert np.mean(predicted[known] == names[known]) > 0.8


@pytest.mark.parametrize("birds", [2, 7])
def test_another_species_and_noise_are_unknown(colony, birds):
    identifier = train(colony, birds)
    sounds = [call.samples for call in synthetic_calls(3, 1, 1, WHISTLE)]
    sounds.append(np.random.default_rng(0).normal(size=4000))
    assert {identifier.identify(sound, RATE).predicted for sound in sounds} == {"unknown"}


def test_level_and_a_higher_rate_change_nothing_and_a_lower_rate_is_refused(colony, saved):
    identifier, clip = Identifier.load(saved), colony[0][8]
    plain = identifier.identify(clip, RATE)
    other = identifier.identify(0.01 * resample(clip, RATE, 48_000), 48_000)
    assert other.closest == plain.closest
    assert other.similarity == pytest.approx(plain.similarity, abs=0.01)
    with pytest.raises(OscineError, match="16000 Hz, too low"):
        identifier.identify(resample(clip, RATE, 16_000), 16_000)


def test_calibration_finds_the_true_odds_of_two_normal_curves():
    rng = np.random.default_rng(0)
    similarities = np.column_stack([rng.normal(0.6, 0.1, 4000), np.full(4000, -0.5)])
    names, way = np.full(4000, "a"), Validation("", np.arange(4000), np.ones(4000, bool))
    found = calibrate(similarities, rng.normal(0.4, 0.1, 4000), names, way)
    assert found.threshold == pytest.approx(0.5, abs=0.01)
    assert found.steepness == pytest.approx(0.2 / 0.1**2, rel=0.1)
    assert found.confidences(np.array([[0.6, -0.5], [0.9, 0.9]])) == pytest.approx(
        [0.88, 0.5], abs=0.02
    )


def test_its_rates_are_stored_with_intervals_and_a_file_without_them_opens(saved, tmp_path):
    found = Identifier.load(saved).calibration
    assert all(low < getattr(found, name) < high for name, (low, high) in found.intervals.items())
    assert found.describe().count("% to ") == 2
    arrays, header = load_model(saved, kind="call identifier", version=2)
    del header["calibration"]["intervals"]
    save_model(tmp_path / "x", kind="call identifier", version=2, arrays=arrays, settings=header)
    assert (
        f"accepted {found.known_accepted:.0%} of"
        in Identifier.load(tmp_path / "x").calibration.describe()
    )


@pytest.mark.parametrize(("version", "rows", "message"), [(3, None, "format 3"), (2, 3, "damaged")])
def test_another_version_or_a_damaged_file_is_refused(saved, tmp_path, version, rows, message):
    arrays, header = load_model(saved, kind="call identifier", version=2)
    arrays = {"features": arrays["features"][:rows]}
    save_model(
        tmp_path / "x", kind="call identifier", version=version, arrays=arrays, settings=header
    )
    with pytest.raises(OscineError, match=message):
        Identifier.load(tmp_path / "x")
