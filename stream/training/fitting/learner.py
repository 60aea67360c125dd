"""Fitting a network or a ridge regression to arrays, and decoding arrays with the result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import takewhile, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from oscine.parallel import job_limit
from oscine.training import Adam, History, Schedule, best_device, fit, seeded, torch_threads
from stream.model import Weights
from stream.spans import Mask, runs_of
from stream.stages.mel import Frames
from stream.training.fitting.examples import Batch, Data, Runs, Windows, windows_before
from stream.training.fitting.networks import FeedForward, LSTMNetwork, Network, averaged
from stream.training.fitting.optimiser import RotatedAdam
from stream.training.fitting.ridge import ridge_network
from stream.training.recipe import Recipe

# The authors' targets are log10 power over 5 decades, and their L2 penalty is sized for those.
GAIN = 1 / 5
_MAX_GRADIENT_NORM = 0.3
_HEDGE_LEVEL, _HEDGE_BLUR = 0.97, 1 / 32  # The blur is an SD, as a share of all the bands.
_WINDOWS_AT_ONCE = 2048
_HISTORY_BINS = 256
_FREE_WITH_INPUTS = ("layers.0.weight_ih", "layers.0.bias_ih", "head")


class Fitted(NamedTuple):
    """`members` has the weights of each LSTM that `network` is the mean of, to train on from."""

    network: Network
    history: History
    members: Sequence[Weights] = ()


def fit_network(
    data: Data, recipe: Recipe, seed: int = 0, starts: Sequence[Weights] = (), description: str = ""
) -> Fitted:
    """Train afresh, or on from LSTM weights for each member. No `description` hides progress."""
    # Whatever the code below does, it cannot learn from a frame that it was not given.
    data = data._replace(targets=data.targets * (data.training | data.validation)[:, None])
    if recipe.kind == "ridge":
        return Fitted(ridge_network(data, recipe.window_bins or 1), History())
    if recipe.hedged:
        data = data._replace(targets=_hedged(data.targets))
    source = Windows(data, recipe, recipe.window_bins) if recipe.window_bins else Runs(data, recipe)
    with seeded(seed), _small_network_settings():
        shapes = [_layers_of(start) for start in starts] or recipe.members()
        members = [
            _build(data, recipe.changed(layers=layers), start).to(best_device())
            for layers, start in zip_longest(shapes, starts)
        ]
        history = _fit_side_by_side(members, source, data, recipe, seed, description)
        if not isinstance(members[0], LSTMNetwork):
            return Fitted(members[0], history)
        weights = [member.export() for member in members if isinstance(member, LSTMNetwork)]
        for trained, start in zip_longest(weights, starts):
            if not recipe.inputs_only:  # A unit that never fired would bring noise if it did later.
                trained["lstm0.input"] *= data.inputs[data.training].any(axis=0)
            elif start:
                # The head was free only to soak up what is peculiar to these few renditions.
                trained.update({name: start[name] for name in ("head.weight", "head.bias")})
        units, bands = data.inputs.shape[1], data.targets.shape[1]
        network = LSTMNetwork(units, bands, recipe.layers, recipe.window_bins)
    network.adopt(averaged(weights))
    return Fitted(network.to(best_device()).eval(), history, weights)


def _fit_side_by_side(
    members: list[Network],
    source: Runs | Windows,
    data: Data,
    recipe: Recipe,
    seed: int,
    description: str,
) -> History:
    """Each member has its own batches and thread. The history and progress are the first's."""
    stopped = threading.Event()

    def batches(random: np.random.Generator) -> Iterator[Batch]:
        return takewhile(lambda _: not stopped.is_set(), source(random))

    def learn(number: int) -> History:
        own_seed = seed * len(members) + number
        with _small_network_settings():
            shown = "" if number else description
            return _fit_one(members[number], batches, data, recipe, own_seed, shown)

    if job_limit() == 1:
        first, *_ = map(learn, range(len(members)))
        return first
    with ThreadPoolExecutor() as threads:
        try:
            others = threads.map(learn, range(1, len(members)))
            first, *_ = learn(0), *others
            return first
        finally:
            stopped.set()  # After an error or Ctrl-C, the others end at their next batch.


def _fit_one(
    network: Network,
    batches: Callable[[np.random.Generator], Iterator[Batch]],
    data: Data,
    recipe: Recipe,
    seed: int,
    description: str,
) -> History:
    def validate() -> float:
        decoded = predict(network, data.inputs, data.validation)
        return float(np.mean((decoded - data.targets[data.validation]) ** 2))

    schedule = Schedule(
        epochs=recipe.epochs,
        learning_rate=recipe.learning_rate,
        patience=recipe.patience,
        weight_decay=recipe.weight_decay,
        cosine_decay=recipe.annealed,
        max_gradient_norm=None if recipe.window_bins else _MAX_GRADIENT_NORM,
        seed=seed,
    )
    network.random = np.random.default_rng(seed)
    return fit(
        network,
        schedule,
        batches=batches,
        loss=partial(_loss, network, recipe),
        validate=validate if recipe.patience and data.validation.any() else None,
        description=description,
        # The thesis's models keep its optimiser, and a few motifs need no quicker one.
        make_optimiser=Adam if recipe.window_bins or recipe.inputs_only else RotatedAdam,
    )


@torch.no_grad()
def predict(network: Network, inputs: NDArray[np.float32], rows: Mask) -> Frames:
    """Frames in 0..1 for the chosen rows, each from the inputs up to it."""
    if network.window_bins:
        chosen = np.flatnonzero(rows)
        groups = np.array_split(chosen, -(-len(chosen) // _WINDOWS_AT_ONCE))
        pieces = [
            network(_on_device(windows_before(inputs, group, network.window_bins), network))[:, 0]
            for group in groups
        ]
    else:
        pieces = [
            network(_on_device(inputs[None, max(start - _HISTORY_BINS, 0) : stop], network))[
                0, start - stop :
            ]
            for start, stop in runs_of(rows)
        ]
    return torch.cat(pieces).clamp(0, 1).cpu().numpy()


def _hedged(frames: Frames) -> Frames:
    places = np.linspace(0, 1, frames.shape[1], dtype=np.float32)
    blur = np.exp(-0.5 * ((places[:, None] - places) / _HEDGE_BLUR) ** 2)
    return np.asarray(frames @ (_HEDGE_LEVEL * blur / blur.sum(axis=0)))


def _layers_of(weights: Weights) -> tuple[int, ...]:
    count = sum(name.endswith("recurrent") for name in weights)
    return tuple(weights[f"lstm{layer}.recurrent"].shape[1] for layer in range(count))


def _build(data: Data, recipe: Recipe, start: Weights | None) -> Network:
    units, bands = data.inputs.shape[1], data.targets.shape[1]
    network = (
        FeedForward(units, bands, recipe.window_bins or 1, recipe.dropout, GAIN)
        if recipe.kind == "feedforward"
        else LSTMNetwork(units, bands, recipe.layers, recipe.window_bins, recipe.dropout, GAIN)
    )
    seen = data.inputs[data.training]
    # A bias could do what centring does, so the model is the same, but it learns sooner.
    network.centre = torch.from_numpy(seen.mean(axis=0))
    frames = data.targets[data.training] / GAIN
    network.head.bias.data = torch.from_numpy(frames.mean(axis=0))
    if recipe.window_bins and recipe.kind == "lstm":
        network.head.weight.data = _main_shapes(torch.from_numpy(frames), recipe.layers[-1])
    if recipe.window_bins is None:  # The thesis does not scale its counts.
        spread = seen.std(axis=0)
        usual = max(float(spread.mean()), 1e-6)
        # Halfway to unit variance: a nearly silent unit's stray spike must not swamp the rest.
        network.spread = torch.from_numpy(np.sqrt(np.maximum(spread, usual / 10) * usual))
    if start and isinstance(network, LSTMNetwork):
        network.adopt(start)
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not recipe.inputs_only or name.startswith(_FREE_WITH_INPUTS))
    return network


def _main_shapes(frames: torch.Tensor, cells: int) -> torch.Tensor:
    """(bands, cells): random mixtures of the frames' principal components, to start a head from."""
    centred = frames - frames.mean(dim=0)
    variances, shapes = torch.linalg.eigh(centred.T @ centred / len(frames))
    main = (2 * shapes * variances.clamp(min=1e-4).sqrt())[:, -cells:]
    mixed: torch.Tensor = main @ torch.linalg.qr(torch.randn(cells, main.shape[1])).Q.T
    return mixed


def _loss(network: Network, recipe: Recipe, batch: Batch) -> torch.Tensor:
    inputs, targets, weights = (_on_device(array, network) for array in batch)
    frames = network(inputs)
    if recipe.window_bins is None:
        # Output is clipped at 0, so going below it is free. Silence then comes out as exactly 0.
        frames = torch.where(targets > 0, frames, frames.relu())
    loss: torch.Tensor = ((frames - targets).square().mean(dim=2) * weights).mean() / GAIN**2
    if recipe.l2:
        loss = loss + recipe.l2 * sum(weight.square().sum() for weight in network.penalised())
    return loss


def _on_device(array: NDArray[np.float32], network: Network) -> torch.Tensor:
    return torch.as_tensor(array, device=network.centre.device)


@contextmanager
def _small_network_settings() -> Iterator[None]:
    """One thread is as fast as many at this size, and makes results the same on any core count.

    Weights that a penalty drives towards 0 would become denormal numbers, which are very slow.
    """
    were_flushed = not (torch.tensor(1e-30) * 1e-10).item()  # torch has no way to ask.
    torch.set_flush_denormal(True)
    try:
        with torch_threads(1):
            yield
    finally:
        torch.set_flush_denormal(were_flushed)
