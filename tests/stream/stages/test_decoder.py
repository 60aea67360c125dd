import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from oscine.errors import OscineError
from oscine.files.model_file import save_model
from stream import Decoder
from stream.model import Model, ModelSettings, random_model
from stream.stages.mel import MelSettings


def model_of(layers=(30, 20), window_bins=None, units=64, bands=64):
    names = tuple(map(str, range(units)))
    mel = MelSettings(bands=bands)
    return random_model(ModelSettings(units=names, mel=mel, layers=layers, window_bins=window_bins))


def counts_for(model, bins=200):
    shape = (bins, len(model.settings.units))
    return np.random.default_rng(1).poisson(0.4, shape).astype(np.float32)


@torch.no_grad()
def torch_frames(model, counts):
    """Torch's own LSTM, built here from the file's weights."""
    window = model.settings.window_bins
    signal = torch.tensor(counts)[None]
    if window:
        padded = torch.nn.functional.pad(signal[0], (0, 0, window - 1, 0))
        signal = padded.unfold(0, window, 1).transpose(1, 2)
    for number, cells in enumerate(model.settings.layers):
        lstm = torch.nn.LSTM(signal.shape[-1], cells, batch_first=True)
        weights = model.layer(number)
        for parameter, value in zip(lstm.parameters(), [*weights, 0 * weights.bias], strict=True):
            parameter.copy_(torch.tensor(value))
        signal = lstm(signal)[0]
    last = (signal[:, -1] if window else signal[0]).numpy()
    return (last @ model.weights["head.weight"].T + model.weights["head.bias"]).clip(0, 1)


SHAPES = [
    {"window_bins": 10},
    {"layers": (96, 96)},
    {"layers": (5,), "units": 3, "bands": 7},
    {"layers": (9, 17, 4), "window_bins": 3, "units": 1},
]


@pytest.mark.parametrize("shape", SHAPES)
def test_steps_match_torch(shape):
    model = model_of(**shape)
    counts = counts_for(model, 1000)
    counts[300:305] *= 50  # Saturates the gates.
    decoder = Decoder(model)
    frames = np.array([decoder.step(row) for row in counts])
    assert ((frames > 0) & (frames < 1)).mean() > 0.5
    np.testing.assert_allclose(frames, torch_frames(model, counts), atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_chunking_does_not_matter_and_predict_leaves_the_stream_alone(shape):
    decoder = Decoder(model_of(**shape))
    counts = counts_for(decoder.model)
    whole, pieces = decoder.predict(counts), []
    for piece in np.split(counts, [1, 1, 8, 50]):
        pieces.append(decoder.process(piece))
        decoder.predict(counts[:7])
    np.testing.assert_array_equal(np.vstack(pieces), whole)
    decoder.reset()
    np.testing.assert_array_equal(decoder.step(counts[0].astype(int).tolist()), whole[0])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1, 1e30])
def test_a_bad_count_is_refused_and_changes_nothing(bad):
    decoder = Decoder(model_of())
    counts = counts_for(decoder.model, 20)
    spoiled = counts.copy()
    spoiled[5, 3] = bad
    with pytest.raises(OscineError, match="NaN"):
        decoder.process(spoiled)
    with pytest.raises(OscineError, match="NaN"):
        decoder.step(spoiled[5])
    np.testing.assert_array_equal(decoder.process(counts), decoder.predict(counts))


def test_the_wrong_number_of_units_is_refused():
    decoder = Decoder(model_of())
    with pytest.raises(OscineError, match="64 units"):
        decoder.step(np.zeros(63))
    with pytest.raises(OscineError, match="64 units"):
        decoder.predict(np.zeros((64, 10)))


def test_a_saved_model_runs_the_same_in_a_process_without_torch(tmp_path):
    model = model_of(window_bins=10)
    model.save(tmp_path / "bird.model")
    assert Model.load(tmp_path / "bird.model").settings == model.settings
    script = (
        "import sys; from stream import Decoder;"
        "print(Decoder.load(sys.argv[1]).step([1] * 64).sum(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "bird.model"])
    total, has_torch = output.split()
    assert float(total) == pytest.approx(Decoder(model).step([1] * 64).sum())
    assert has_torch == b"False"


def test_damaged_and_foreign_model_files_are_refused(tmp_path):
    model, path = model_of(), tmp_path / "bird.model"

    def refused(message):
        with pytest.raises(OscineError, match=message):
            Decoder.load(path)

    refused("no decoder file")
    model.save(path)
    path.write_bytes(path.read_bytes()[:-100])
    refused("damaged")
    save_file(model.weights, path)
    refused("not an Oscine decoder")
    details = {"settings": model.settings}
    save_model(path, kind="decoder", version=3, arrays=model.weights, settings=details)
    refused("format 3")
    save_model(path, kind="decoder", version=1, arrays=model_of((8,)).weights, settings=details)
    refused("do not fit")
    model.weights["head.bias"][0] = np.nan
    model.save(path)
    refused("not finite")
