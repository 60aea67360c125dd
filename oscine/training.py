"""The one training loop: Adam, early stopping, a fixed seed, and a checkpoint to resume from."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch.optim.adamw import adamw

from oscine.console import progress
from oscine.errors import OscineError
from oscine.files import plain
from oscine.files.model_file import load_model, save_model
from oscine.parallel import job_limit
from oscine.settings import Settings

Batch = TypeVar("Batch")
Weights = dict[str, torch.Tensor]

_CHECKPOINT_KIND = "training checkpoint"
_CHECKPOINT_VERSION = 1


class Schedule(Settings):
    """How to train. `patience` is the epochs without a better validation loss before stopping."""

    epochs: PositiveInt
    learning_rate: PositiveFloat = 1e-3
    patience: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 0.0
    cosine_decay: bool = False
    max_gradient_norm: PositiveFloat | None = None
    time_limit_s: PositiveFloat | None = None
    seed: NonNegativeInt = 0


@dataclass
class History:
    """The mean losses of each epoch."""

    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        losses = self.validation_loss
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0


class Adam:
    """AdamW. The class in torch would import its compiler, which takes most of a second."""

    BETAS = (0.9, 0.999)

    def __init__(self, weights: list[torch.Tensor], weight_decay: float) -> None:
        self.weights, self.weight_decay = weights, weight_decay
        self.state = [
            {
                "step": torch.zeros((), device=weight.device),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
            }
            for weight in weights
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Move each weight that has a gradient."""
        used = {n: weight.grad for n, weight in enumerate(self.weights) if weight.grad is not None}
        adamw(
            [self.weights[n] for n in used],
            list(used.values()),
            exp_avgs=[self.state[n]["exp_avg"] for n in used],
            exp_avg_sqs=[self.state[n]["exp_avg_sq"] for n in used],
            max_exp_avg_sqs=[],
            state_steps=[self.state[n]["step"] for n in used],
            fused=True,
            amsgrad=False,
            beta1=self.BETAS[0],
            beta2=self.BETAS[1],
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Optimiser(Protocol):
    """`state` is all that a checkpoint must hold of it, for each of its `weights`."""

    weights: list[torch.Tensor]
    state: list[Weights]

    def step(self, learning_rate: float) -> None: ...


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fix torch's random numbers inside the block alone. Build a model in it to fix its start."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


@contextmanager
def torch_threads(most: int | None) -> Iterator[None]:
    """Limit torch's own threads inside the block. None leaves them as they are."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(most or before, before))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def fit(
    model: torch.nn.Module,
    schedule: Schedule,
    *,
    batches: Callable[[np.random.Generator], Iterable[Batch]],
    loss: Callable[[Batch], torch.Tensor],
    validate: Callable[[], float] | None = None,
    least_loss: float = -math.inf,
    checkpoint: Path | None = None,
    checkpoint_of: Any = None,
    description: str = "Training",
    make_optimiser: Callable[[list[torch.Tensor], float], Optimiser] = Adam,
) -> History:
    """Train `model` in place, and leave it in evaluation mode with its best weights.

    The caller puts the model and its batches on `best_device()`. `batches` gives one epoch's
    batches, and `validate` a loss to minimise. With a `checkpoint` path, every epoch is saved
    and a second call carries on as if never stopped. `checkpoint_of` describes the data and
    settings, so that another job's checkpoint is refused. An empty `description` hides progress.
    Training stops at once if the validation loss comes down to `least_loss`.
    """
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = make_optimiser(list(trainable), schedule.weight_decay)
    job = plain([schedule.changed(time_limit_s=None), checkpoint_of])
    history, best = History(), _copy_weights(model)
    if checkpoint is not None and checkpoint.exists():
        history, best = _resume(checkpoint, job, model, optimiser)
    deadline_s = time.monotonic() + (schedule.time_limit_s or math.inf)

    epochs = range(len(history.training_loss), schedule.epochs)
    with torch_threads(job_limit()), progress(description, len(epochs)) as advance:
        for epoch in epochs:
            is_faultless = min(history.validation_loss, default=math.inf) <= least_loss
            if is_faultless or history.epochs_since_best >= (schedule.patience or math.inf):
                break
            history.training_loss.append(_train(model, optimiser, schedule, epoch, batches, loss))
            model.eval()
            if validate is not None:
                with torch.no_grad():
                    history.validation_loss.append(float(validate()))
            if not np.isfinite(history.training_loss[-1:] + history.validation_loss[-1:]).all():
                raise OscineError(
                    f"Training failed in epoch {epoch + 1}: the loss is not a number. "
                    "Check the data for NaN, or lower the learning rate."
                )
            if history.epochs_since_best == 0:
                best = _copy_weights(model)
            if checkpoint is not None:
                _save(checkpoint, job, model, optimiser, history, best)
            advance()
            if time.monotonic() > deadline_s:
                break
    model.load_state_dict(best)
    model.eval()
    return history


def _train(
    model: torch.nn.Module,
    optimiser: Optimiser,
    schedule: Schedule,
    epoch: int,
    batches: Callable[[np.random.Generator], Iterable[Batch]],
    loss: Callable[[Batch], torch.Tensor],
) -> float:
    decay = (1 + math.cos(math.pi * epoch / schedule.epochs)) / 2 if schedule.cosine_decay else 1
    # Each epoch has its own seed, so a resumed run needs no saved generator.
    random = np.random.default_rng([schedule.seed, epoch])
    losses = []
    model.train()
    with seeded(int(random.integers(2**63))):
        for batch in batches(random):
            for weight in optimiser.weights:
                weight.grad = None
            batch_loss = loss(batch)
            torch.autograd.backward(batch_loss)
            if schedule.max_gradient_norm is not None:
                torch.nn.utils.clip_grad_norm_(
                    optimiser.weights, schedule.max_gradient_norm, foreach=True
                )
            optimiser.step(schedule.learning_rate * decay)
            losses.append(batch_loss.detach())
    if not losses:
        raise OscineError("There is nothing to train on.")
    return float(torch.stack(losses).mean())


def _copy_weights(model: torch.nn.Module) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in model.state_dict().items()}


def _save(
    path: Path,
    job: Any,
    model: torch.nn.Module,
    optimiser: Optimiser,
    history: History,
    best: Weights,
) -> None:
    moments = {str(number): state for number, state in enumerate(optimiser.state)}
    groups = {"model": model.state_dict(), "best": best, **moments}
    arrays = {
        f"{group}/{name}": tensor.cpu().numpy()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }
    settings = {"job": job, "history": asdict(history)}
    save_model(
        path, kind=_CHECKPOINT_KIND, version=_CHECKPOINT_VERSION, arrays=arrays, settings=settings
    )


def _resume(
    path: Path, job: Any, model: torch.nn.Module, optimiser: Optimiser
) -> tuple[History, Weights]:
    arrays, settings = load_model(
        path, kind=_CHECKPOINT_KIND, version=_CHECKPOINT_VERSION, dense=False
    )
    if settings["job"] != job:
        raise OscineError(
            f"The checkpoint {path} comes from other data or settings. Delete it to start afresh."
        )
    groups: dict[str, Weights] = {}
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = torch.tensor(array)
    model.load_state_dict(groups.pop("model"))
    best = groups.pop("best")
    for number, stored in groups.items():
        # Copied in, since fused Adam walks memory: each moment is laid out as its weight is.
        for name, value in stored.items():
            optimiser.state[int(number)][name].copy_(value)
    return History(**settings["history"]), best
