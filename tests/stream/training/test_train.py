import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

import stream
from oscine.audio import write_sound
from oscine.errors import OscineError
from oscine.parallel import use_workers
from oscine.synthetic import Singer
from oscine.training import Adam
from stream import Decoder, Inputs, TrainSettings, score
from stream.evaluation.summary import score_model
from stream.model import Model, ModelSettings
from stream.simulated import simulate_hvc, write_phy
from stream.spans import mask_of
from stream.training.adapt import adapt
from stream.training.dataset import load_session
from stream.training.fitting.examples import Data, Runs
from stream.training.fitting.learner import fit_network, predict
from stream.training.fitting.networks import LSTMNetwork
from stream.training.fitting.optimiser import RotatedAdam
from stream.training.fitting.remix import CHUNK_BINS, find_twins
from stream.training.recipe import DEFAULT, RIDGE, THESIS
from stream.training.splits import held_out_tenth
from stream.training.train import train, train_on
from tests.stream.training.birds import QUICK, RATE, Bird, flags


@pytest.fixture(scope="module")
def trained(bird, tmp_path_factory):
    return train(bird.save(tmp_path_factory.mktemp("bird")), options=QUICK)


def rmse_on(model, inputs):
    return score_model(model, load_session(inputs))["rmse"]


def test_new_song_is_decoded_and_silence_stays_silent(trained, tmp_path):
    session = load_session(Bird.singing(bouts=3, noise_seed=1).save(tmp_path))
    scores = score_model(trained.model, session)
    assert scores["explained_variance"] > 0.5
    assert scores["false_sound"] < 0.01
    assert trained.held_out["rmse"] == pytest.approx(scores["rmse"], rel=0.3)


def test_held_out_copies_of_a_played_song_are_told_from_a_birds_own_renditions(trained, tmp_path):
    assert trained.held_out["copies_of_training"] == 0
    # Each playback falls at another place within a frame.
    sound = np.tile(np.pad(Singer(3, rate=RATE).sing(1, 1).samples, (0, 37)), 8)
    write_sound(tmp_path / "played.wav", sound, RATE)
    spikes = write_phy(tmp_path / "phy", simulate_hvc(sound, RATE, units=4))
    brief = TrainSettings(layers=(8,), epochs=1, lead_bins=5, keep_poor=True)
    result = stream.train(Inputs(spikes=spikes, song=tmp_path / "played.wav"), brief)
    assert result.scores["copies_of_training"] == result.scores["count"] > 0
    assert "New songs will score lower" in str(result)


def test_a_tenth_of_the_units_may_die(trained, bird, tmp_path):
    alive = bird.spikes.units % 10 != 4
    fewer = bird.with_spikes(bird.spikes.samples[alive], bird.spikes.units[alive])
    whole = rmse_on(trained.model, bird.save(tmp_path))
    assert rmse_on(trained.model, bird.save(tmp_path, fewer)) < 1.1 * whole


def test_a_new_day_beats_the_old_model_and_a_fresh_one(bird, tmp_path):
    # Adapting keeps what the old model knows of the song, so that model must have learnt it.
    thorough = QUICK.changed(epochs=30)
    trained = train(bird.save(tmp_path), options=thorough)
    singer, names = Singer(3, rate=RATE), [str(n if n < 16 else n + 8) for n in range(24)]

    def today(name, bouts):
        bird = Bird.singing(bouts, singer=singer, noise_seed=bouts)
        units = bird.spikes.units
        kept = np.random.default_rng(0).random(len(units)) < np.where(units % 2, 0.5, 1)
        renamed = bird.with_spikes(bird.spikes.samples[kept], units[kept], names)
        known = bird.with_spikes(
            renamed.samples[renamed.units < 16], renamed.units[renamed.units < 16]
        )
        return bird.save(tmp_path / name, renamed), bird.save(tmp_path / f"{name}-old", known)

    (few, _), (later, later_as_known) = today("few", 2), today("later", 4)
    adapted = adapt(trained.model, few).model
    assert adapted.provenance["units"]["lost"] == [str(n) for n in range(16, 24)]
    assert rmse_on(adapted, later) < rmse_on(trained.model, later_as_known)
    assert rmse_on(adapted, later) < rmse_on(train(few, options=thorough).model, later)


def test_the_command_is_fixed_by_its_seed_and_does_not_overwrite(bird, tmp_path, run_oscine):
    command = ["stream", "train", *flags(bird.save(tmp_path)), "--preset", "thesis", "--epochs", 1]
    command.append("--keep-poor")

    def weights(name, seed):
        report = run_oscine(*command, "--out", tmp_path / name, "--seed", seed, "--json").json
        assert report["seed"] == seed and report["held_out"]["count"] >= 1
        return Model.load(tmp_path / name).weights["head.weight"]

    first = weights("a", 1)
    assert np.array_equal(first, weights("b", 1)) and not np.array_equal(first, weights("c", 2))
    settings = Model.load(tmp_path / "a").settings
    assert (settings.layers, settings.window_bins, settings.mel.bands) == ((30, 20), 10, 64)
    again = run_oscine(*command, "--out", tmp_path / "a")
    assert again.status == 1 and "--overwrite" in again.err


def test_a_model_that_learnt_nothing_is_saved_only_on_request(bird, tmp_path, run_oscine):
    inputs = bird.save(tmp_path, bird.meaningless_spikes()).changed(motifs=None)
    (tmp_path / "small.toml").write_text("layers = [8]\nepochs = 3\n")
    options = ["--settings", tmp_path / "small.toml", "--out", tmp_path / "m"]
    outcome = run_oscine("stream", "train", *flags(inputs), *options)
    assert outcome.status == 1 and "does not predict" in outcome.err
    assert "on one clock" in outcome.err and "undertrained" not in outcome.err
    assert not (tmp_path / "m").exists()
    outcome = run_oscine("stream", "train", *flags(inputs), *options, "--keep-poor")
    assert "Held-out RMSE on 1 bout:" in outcome.out
    # The spikes were spread evenly, whether or not the bird sang.
    rates_hz = list(Model.load(tmp_path / "m").settings.rates_hz.values())
    planted_hz = 20_000 / 24 / (len(bird.song.samples) / RATE)
    assert np.mean(rates_hz, axis=0) == pytest.approx([planted_hz] * 2, rel=0.05)


def test_an_undertrained_network_is_not_blamed_on_the_spikes(bird, tmp_path):
    with pytest.raises(OscineError, match=r"undertrained\. Raise `epochs`"):
        train(bird.save(tmp_path), options=QUICK.changed(layers=(2,), epochs=1))


def test_the_held_out_song_is_whole_bouts_however_few(tmp_path):
    session = load_session(Bird.singing(bouts=3, units=2).save(tmp_path))
    held_out = held_out_tenth(session, seed=0)[session.motifs[:, 0]].reshape(3, 2)
    assert sorted(held_out.sum(axis=1)) == [0, 0, 2]


def test_a_saved_model_is_judged_on_new_bouts_only(trained, bird, tmp_path):
    def answer(bird, spikes=None):
        return score(trained.model, bird.save(tmp_path, spikes)).finding.answer

    later = Bird.singing(bouts=4, noise_seed=1)
    assert answer(later) == "yes" and answer(later, later.meaningless_spikes()) == "no"
    assert answer(bird) == answer(Bird.singing(bouts=1, noise_seed=1)) == "undecided"


def test_one_short_bout_gives_a_model_that_is_called_unchecked(tmp_path, run_oscine):
    inputs = Bird.singing(bouts=1).save(tmp_path).changed(motifs=None)
    options = ["--preset", "thesis", "--epochs", 1, "--out", tmp_path / "m"]
    outcome = run_oscine("stream", "train", *flags(inputs), *options)
    assert outcome.status == 0 and "nothing shows that this model works" in outcome.out
    held_out = Model.load(tmp_path / "m").provenance["held_out"]
    assert held_out["too_little_song"] and held_out["explained_variance"] < 0.05


def test_adapting_to_spikes_that_carry_nothing_is_refused(trained, bird, tmp_path):
    with pytest.raises(OscineError, match="does not predict"):
        adapt(trained.model, bird.save(tmp_path, bird.meaningless_spikes()))


def arrays(rows=600, units=5):
    random = np.random.default_rng(0)
    inputs = random.poisson(random.uniform(0.1, 3, units), (rows, units)).astype(np.float32)
    targets = np.tanh(inputs @ random.uniform(0, 0.1, (units, 64))).astype(np.float32)
    training = np.arange(rows) < 500
    return Data(inputs, targets, training, ~training)


@pytest.mark.parametrize("recipe", [DEFAULT, THESIS])
def test_the_kernel_equals_the_network_that_was_trained(recipe):
    data = arrays()
    network = fit_network(data, recipe.changed(layers=(12, 6), epochs=3)).network
    settings = ModelSettings(units=tuple("abcde"), layers=(12, 6), window_bins=recipe.window_bins)
    frames = Decoder(Model(settings, network.export())).predict(data.inputs)
    assert frames.std() > 0.01
    np.testing.assert_allclose(frames, predict(network, data.inputs, np.ones(600, bool)), atol=1e-5)


def test_ridge_finds_a_planted_lagged_filter():
    data = arrays()
    targets = 0.05 * np.roll(data.inputs[:, :2], 3, axis=0)
    targets[:3] = 0
    known = data._replace(targets=targets, validation=np.zeros(600, bool))
    decoded = predict(fit_network(known, RIDGE).network, data.inputs, ~data.training)
    np.testing.assert_allclose(decoded, targets[~data.training], atol=1e-3)


def test_ridge_on_short_data_is_nearly_as_good_as_with_the_best_penalty_in_hindsight():
    random = np.random.default_rng(0)
    inputs = random.normal(0, 1, (2200, 60)).astype(np.float32)
    targets = 0.5 + inputs @ random.normal(0, 0.005, (60, 8)) + random.normal(0, 0.05, (2200, 8))
    rows, test = np.arange(2200), np.arange(2200) >= 200
    data = Data(inputs, targets.astype(np.float32), rows < 120, (rows >= 120) & ~test)
    network = fit_network(data, RIDGE.changed(window_bins=2)).network
    windows = np.hstack([inputs, np.roll(inputs, 1, axis=0)])
    peers = [Ridge(alpha).fit(windows[~test], targets[~test]) for alpha in np.logspace(0, 4, 17)]
    best = min(np.mean((peer.predict(windows[test]) - targets[test]) ** 2) for peer in peers)
    assert np.mean((predict(network, inputs, test) - targets[test]) ** 2) < 1.03 * best


def test_the_thesis_preset_learns_mostly_from_song(bird, tmp_path, monkeypatch):
    given = []

    def spy(data, *others):
        given.append(data)
        return fit_network(data, *others)

    monkeypatch.setattr("stream.training.train.fit_network", spy)
    session = load_session(bird.save(tmp_path))
    train_on(session, THESIS.changed(epochs=1), keep_poor=True)
    song = mask_of(session.motifs, len(session.counts))
    assert song.mean() < 0.6 and song[given[0].training].mean() == pytest.approx(2 / 3, abs=0.05)


def test_the_thesis_recipe_stops_early_and_penalises_its_input_weights():
    data = arrays()
    noise = np.random.default_rng(1).random(data.targets.shape, np.float32)
    fitted = fit_network(data._replace(targets=noise), THESIS)
    losses = fitted.history.validation_loss
    assert len(losses) == np.argmin(losses) + 1 + THESIS.patience < THESIS.epochs
    sizes = [
        torch.linalg.norm(fit_network(data, THESIS.changed(l2=l2, epochs=5)).network.penalised()[0])
        for l2 in (0, THESIS.l2)
    ]
    assert sizes[1] < sizes[0]


def test_twins_are_the_same_moment_of_other_usable_renditions():
    motif = np.random.default_rng(0).random((100, 20), np.float32) ** 8
    twins = find_twins(np.tile(motif, (8, 1)), np.arange(800) < 600)
    assert (twins % 100 == 0).all() and (twins[10] != 0).sum() >= 4
    places = (np.arange(len(twins))[:, None] * CHUNK_BINS + twins)[twins != 0]
    assert places.min() >= 0 and places.max() + CHUNK_BINS <= 600


@pytest.mark.parametrize(
    ("line", "message"), [("threshold_sd = 5", "no raw voltage"), ("treshold_sd = 5", "Did you")]
)
def test_detector_settings_are_never_ignored(bird, tmp_path, run_oscine, line, message):
    (tmp_path / "raw.toml").write_text(f"[detector]\n{line}\n")
    options = ["--settings", tmp_path / "raw.toml", "--out", tmp_path / "m"]
    outcome = run_oscine("stream", "train", *flags(bird.save(tmp_path)), *options)
    assert outcome.status == 1 and message in outcome.err


def test_a_wide_model_is_the_mean_of_two_networks_on_any_number_of_cores():
    data, recipe = arrays(), DEFAULT.changed(layers=(97, 96), epochs=1)
    fitted = fit_network(data, recipe)
    frames = []
    for layers, weights in zip([(48, 48), (49, 48)], fitted.members, strict=True):
        member = LSTMNetwork(5, 64, layers)
        member.adopt(weights)
        frames.append(member(torch.tensor(data.inputs[None]))[0].detach().numpy())
    assert np.abs(frames[0] - frames[1]).mean() > 1e-3
    whole = predict(fitted.network, data.inputs, np.ones(600, bool))
    np.testing.assert_allclose(whole, np.mean(frames, axis=0).clip(0, 1), atol=1e-5)
    with use_workers(jobs=1):
        np.testing.assert_equal(fit_network(data, recipe).members, fitted.members)


def test_rotated_adam_is_not_slowed_by_correlated_inputs():
    random = np.random.default_rng(0)
    mixing = np.linalg.qr(random.normal(size=(20, 20)))[0] * np.logspace(0, -2, 20)
    inputs = torch.tensor(random.normal(size=(200, 20)) @ mixing.T, dtype=torch.float32)
    true = torch.tensor(random.normal(size=(30, 20)), dtype=torch.float32)

    def distance_left(kind):
        weight = torch.zeros(30, 20, requires_grad=True)
        optimiser = kind([weight], 0)
        for step in range(150):
            weight.grad = None
            (inputs @ (weight - true).T).square().mean().backward()
            optimiser.step(0.1 * (1 - step / 150))
        return torch.dist(weight, true).item()

    assert distance_left(RotatedAdam) < distance_left(Adam) / 3


def test_soft_syllables_are_drawn_as_often_as_loud_ones_and_long_silence_less():
    song = np.tile(np.repeat(np.float32([0.2, 0.9]), 150), 100)
    targets, rows = np.append(song, 0 * song)[:, None], np.ones(60_000, bool)
    runs = Runs(Data(targets, targets, rows, ~rows), DEFAULT.changed(remix=0, batch=100))
    levels = np.concatenate([batch.targets[:, 48, 0] for batch in runs(np.random.default_rng(0))])
    silent, soft, loud = np.unique(levels, return_counts=True)[1]
    assert soft == pytest.approx(loud, rel=0.15) and 0 < silent < soft / 3


def test_only_spikes_that_say_little_are_not_asked_for_fine_detail():
    data = arrays()
    comb = data._replace(targets=np.tile(np.float32([0.3, 0.7]), (600, 32)))

    def ripple(explained):
        recipe = DEFAULT.changed(layers=(8,), epochs=2).suited_to(explained)
        frames = predict(fit_network(comb, recipe).network, data.inputs, data.training)
        return np.abs(np.diff(frames.mean(axis=0))).mean()

    assert ripple(0.6) == pytest.approx(0.4, abs=0.03) and ripple(0.2) < 0.03
