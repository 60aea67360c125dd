import pytest
import torch

from oscine.errors import OscineError
from oscine.training import Schedule, fit, seeded

INPUTS = torch.linspace(-1, 1, 32)[:, None]


def train(schedule, validation_losses=None, stop_after=None, dropout=0.0, slope=3.0, **options):
    """Fit a line of a planted slope. Gives the weight after each epoch, and the final one."""
    with seeded(0):
        model = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(1, 1))
    weights = []

    def loss(rows):
        if len(weights) == stop_after:
            raise KeyboardInterrupt
        return ((model(INPUTS[rows]) - slope * INPUTS[rows]) ** 2).mean()

    def validate():
        weights.append(model[1].weight.item())
        return validation_losses[len(weights) - 1] if validation_losses else loss(slice(None))

    def batches(random):
        return random.permutation(32).reshape(4, 8)

    fit(model, schedule, batches=batches, loss=loss, validate=validate, **options)
    return weights, model[1].weight.item()


def test_it_finds_the_planted_slope():
    _, weight = train(Schedule(epochs=60, learning_rate=0.1, cosine_decay=True))
    assert weight == pytest.approx(3, abs=0.01)


def test_early_stopping_keeps_the_best_epoch():
    weights, final = train(Schedule(epochs=9, patience=2), validation_losses=[3, 1, 2, 2, 0])
    assert len(weights) == 4
    assert final == weights[1] != weights[3]


def test_it_stops_at_once_at_the_least_loss():
    weights, final = train(Schedule(epochs=9), validation_losses=[3, 2, 1, 0], least_loss=1)
    assert len(weights) == 3 and final == weights[2]


def test_a_resumed_run_equals_one_that_never_stopped(tmp_path):
    schedule, checkpoint = Schedule(epochs=6, learning_rate=0.05), tmp_path / "checkpoint"
    straight, _ = train(schedule, dropout=0.3)
    with pytest.raises(KeyboardInterrupt):
        train(schedule, dropout=0.3, stop_after=4, checkpoint=checkpoint)
    resumed, _ = train(schedule, dropout=0.3, checkpoint=checkpoint)
    assert resumed == straight[3:]
    with pytest.raises(OscineError, match="other data or settings"):
        train(schedule, checkpoint=checkpoint, checkpoint_of="another corpus")


def test_a_loss_that_is_not_a_number_is_an_error():
    with pytest.raises(OscineError, match="not a number"):
        train(Schedule(epochs=2), slope=float("nan"))


def test_a_resumed_convolution_with_its_channels_last_equals_one_that_never_stopped(tmp_path):
    images = torch.randn(2, 3, 4, 4, generator=torch.Generator().manual_seed(0))

    def trained(time_limit_s=None, checkpoint=None):
        with seeded(0):
            model = torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last)
        model.unused = torch.nn.Parameter(torch.ones(2))
        fit(
            model,
            Schedule(epochs=3, weight_decay=0.1, time_limit_s=time_limit_s),
            batches=lambda _: [images],
            loss=lambda batch: model(batch).square().mean(),
            checkpoint=checkpoint,
        )
        return model.weight

    assert not torch.equal(trained(1e-9, tmp_path / "checkpoint"), trained())
    assert torch.equal(trained(checkpoint=tmp_path / "checkpoint"), trained())
