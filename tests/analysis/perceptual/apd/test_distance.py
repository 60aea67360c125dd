import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.spatial.distance import cdist

from analysis.perceptual import APD, SpectrogramSettings, spectrogram
from analysis.perceptual.apd.controls import pixel_errors
from analysis.perceptual.apd.vgg import VGG19, load_vgg19
from oscine.audio import write_sound
from oscine.errors import OscineError
from tests.analysis.perceptual.sounds import RATE


@pytest.fixture(scope="module", params=["hearing", "compact"])
def apd(request):
    return APD() if request.param == "hearing" else APD.untrained()


def test_a_missing_model_says_how_to_make_one(run_oscine, tmp_path):
    with pytest.raises(OscineError, match="oscine analysis apd train"):
        APD(tmp_path / "absent")
    outcome = run_oscine("analysis", "apd", "distance", tmp_path, "--model", tmp_path / "absent")
    assert outcome.status == 1 and "oscine analysis apd train" in outcome.err


def test_distance_is_the_cosine_distance_of_the_features(motifs):
    apd = APD.untrained()
    with torch.no_grad():
        features = np.concatenate(
            [apd.embedder.trunk(torch.tensor(spectrogram(m, RATE).values)[None]) for m in motifs]
        )
    assert features.shape == (4, 512)
    expected = cdist(features, features, "cosine")
    assert apd.distances(motifs, RATE) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("frames", [1, 2, 21, 22, 23, 24])
def test_features_are_those_of_the_trained_layers_on_a_padded_clip(frames):
    trunk = APD.untrained().embedder.trunk
    image = torch.rand(1, 186, frames, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        padded = [torch.nn.functional.pad(image, (40 + delay, 40)) for delay in (0, 2)]
        expected = sum(trunk.layers(each[:, None]).sum(dim=(2, 3)) for each in padded)
        found = trunk(image).reshape(1, 64, 8).sum(dim=2)  # the regions share each band out
    assert found.numpy() == pytest.approx(expected.numpy(), rel=1e-4, abs=1e-5)


def test_a_clip_embeds_the_same_alone_or_in_a_batch(apd, motifs):
    sounds = [motifs[0][:length] for length in (300, 5000, 5300, 5600)] + motifs
    alone = np.concatenate([apd.embed([sound], RATE) for sound in sounds])
    assert apd.embed(sounds, RATE) == pytest.approx(alone, abs=1e-6)


def test_loudness_and_leading_silence_do_not_count(apd, motifs):
    sound = np.pad(motifs[0], 1024)
    different = apd.distance(sound, motifs[1], RATE)
    assert apd.distance(sound, 0.01 * sound, RATE) < 1e-4 * different
    assert apd.distance(sound, np.pad(sound, (12_345, 0)), RATE) < 0.01 * different


@pytest.mark.parametrize("make", [APD.default, APD.untrained])
@pytest.mark.parametrize("normalise", ["clip", "frame"])
def test_silence_and_very_short_clips_are_numbers(motifs, normalise, make):
    apd = make(SpectrogramSettings(normalise=normalise))
    sounds = [np.zeros(9000), np.zeros(1), motifs[0], np.ones(1), np.full(50, 1e-30)]
    distances = apd.distances(sounds, 96_000)
    assert np.isfinite(distances).all()
    assert distances[0, 1] == 0 and distances[0, 2] > 0.1


def test_other_spectrograms_and_bad_sounds_are_refused(apd, motifs):
    other = spectrogram(motifs[0], RATE, SpectrogramSettings(hop=128))
    for sound, rate, cause in [
        (other, None, "hop is 128, not 256"),
        (spectrogram(motifs[0], RATE).values, RATE, "one channel"),
        (motifs[0], None, "rate"),
        (motifs[0], 16_000, "nothing above 8000 Hz"),
        ([np.nan], RATE, "finite"),
        (np.zeros(121 * 20_000), 20_000, "limit"),
    ]:
        with pytest.raises(OscineError, match=cause):
            apd.embed([sound], rate)


def test_the_loss_equals_the_distance_and_descends(apd, motifs):
    loss, target = apd.loss(), torch.tensor(motifs[0][:6000])
    made = (0.01 * torch.randn(6000, generator=torch.Generator().manual_seed(0))).requires_grad_()
    start = loss(made, target, RATE).item()
    assert start == pytest.approx(apd.distance(made.detach().numpy(), target.numpy(), RATE), 1e-4)
    optimiser = torch.optim.Adam([made], 2e-3)
    for _ in range(25):
        optimiser.zero_grad()
        loss(made, target, RATE).backward()
        optimiser.step()
    assert loss(made, target, RATE).item() < 0.7 * start
    assert all(parameter.grad is None for parameter in apd.embedder.parameters())

    silence = torch.zeros(2, 3000, requires_grad=True)
    loss(silence, target, RATE).backward()
    assert silence.grad.isfinite().all()
    with pytest.raises(OscineError, match="48000 Hz"):
        loss(made, target, 44_100)


def test_the_command_measures_a_folder_with_a_saved_model(apd, motifs, tmp_path, run_oscine):
    for number, motif in enumerate(motifs):
        stereo = np.column_stack([motif, motif[::-1]])
        write_sound(tmp_path / "sounds" / f"{number}.wav", stereo, RATE, "FLOAT")
    apd.save(tmp_path / "model")
    command = ("analysis", "apd", "distance", tmp_path / "sounds", "--model", tmp_path / "model")
    outcome = run_oscine(*command, "--out", tmp_path / "out", "--json")
    expected = apd.distances(motifs, RATE)
    assert np.array(outcome.json["distances"]) == pytest.approx(expected, abs=1e-6)
    assert "Used channel 0" in outcome.err
    assert "--overwrite" in run_oscine(*command, "--out", tmp_path / "out").err


def test_pixel_errors_are_those_of_images_padded_to_one_length():
    images = [np.random.default_rng(n).random((5, n), dtype="f4") for n in (3, 40, 8, 1, 17, 8)]
    padded = [np.pad(image, [(0, 0), (0, 40 - image.shape[1])]).ravel() for image in images]
    assert pixel_errors(images) == pytest.approx(cdist(padded, padded, "sqeuclidean"), abs=1e-4)


def test_vgg19_has_the_published_layout(tmp_path):
    network = VGG19()
    weights = network.state_dict()
    assert sum(tensor.numel() for tensor in weights.values()) == 20_024_384
    layers = [0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34]
    assert list(weights)[::2] == [f"features.{layer}.weight" for layer in layers]

    torch.save({**weights, "classifier.0.weight": torch.zeros(2)}, tmp_path / "vgg.pth")
    loaded = load_vgg19(tmp_path / "vgg.pth")
    assert torch.equal(loaded.features[34].weight, network.features[34].weight)
    with torch.no_grad():
        features = loaded(torch.rand(1, 186, 3))
    assert features.shape == (1, 512) and features.std() > 0


def test_other_weight_files_are_refused(tmp_path):
    save_file({"features.0.weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    torch.save({"features.0.weight": tmp_path}, tmp_path / "object.pth")
    (tmp_path / "text.pth").write_text("no weights")
    for name, cause in [
        ("other.safetensors", "not a VGG19"),
        ("object.pth", "tensors only"),
        ("text.pth", "Cannot read"),
    ]:
        with pytest.raises(OscineError, match=cause):
            load_vgg19(tmp_path / name)
