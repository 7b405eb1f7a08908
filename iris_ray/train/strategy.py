"""How gradients become an update, and how the optimiser is saved: in one process, or under DeepSpeed ZeRO."""

import logging
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from iris_ray.train.model import TrainableModel

_BUCKET_ELEMENTS = 2**24

Value = TypeVar("Value")


class Strategy(Protocol):
    """Every worker makes the same calls in the same order."""

    rank: int
    size: int

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank."""

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Sums the gradients over the workers, clips them, and updates. `rate` scales the learning rates."""

    def save(self, folder: Path) -> None:
        """The trained weights and the optimiser's state."""

    def load(self, folder: Path) -> None: ...


class Optimiser(torch.optim.AdamW):
    def __init__(self, model: TrainableModel) -> None:
        super().__init__([dict(group) for group in model.groups], fused=True)
        self._peaks = [group["lr"] for group in model.groups]

    def set_rate(self, rate: float) -> None:
        for group, peak in zip(self.param_groups, self._peaks, strict=True):
            group["lr"] = peak * rate


class SingleProcessStrategy:
    """The plain form of `DeepSpeedStrategy`."""

    rank, size = 0, 1

    def __init__(self, model: TrainableModel) -> None:
        self._parameters, self._clip = model.parameters, model.recipe.clip
        self._optimiser = Optimiser(model)

    def gather(self, value: Value) -> list[Value]:
        return [value]

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        torch.nn.utils.clip_grad_norm_(self._parameters, self._clip)
        self._optimiser.set_rate(rate)
        self._optimiser.step()

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        torch.save(([each.detach() for each in self._parameters], self._optimiser.state_dict()), folder / "state.pt")

    @torch.no_grad()
    def load(self, folder: Path) -> None:
        weights, state = torch.load(folder / "state.pt", "cpu", weights_only=True)
        for parameter, weight in zip(self._parameters, weights, strict=True):
            parameter.copy_(weight)
        self._optimiser.load_state_dict(state)


class DeepSpeedStrategy:
    """One of several Ray Train workers under ZeRO.

    ZeRO corrupts gradients, silently, when ranks use different modules in one step, and ours do: a text question uses
    no head. So the trainer takes each rank's gradients itself, and DeepSpeed sees one linear function of the trained
    weights, the same on every rank, whose gradient they are. It never touches the frozen backbone.
    """

    def __init__(self, model: TrainableModel) -> None:
        import deepspeed

        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._optimiser = Optimiser(model)
        deepspeed.utils.logger.setLevel(logging.ERROR)
        # On a CPU it would spend minutes compiling a shared-memory collective that gloo makes needless.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        buckets = {"reduce_bucket_size": _BUCKET_ELEMENTS, "allgather_bucket_size": _BUCKET_ELEMENTS}
        config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": model.recipe.clip,
            "zero_optimization": {"stage": model.recipe.zero_stage, **buckets},
            "zero_allow_untested_optimizer": True,
            "steps_per_print": 2**62,
        }
        surrogate = _SurrogateLoss(model.parameters)
        # DeepSpeed would take the GPU of its local rank, which need not be the one that Ray gave this worker.
        placement = SimpleNamespace(device_rank=model.device.index or 0)
        self._engine, *_ = deepspeed.initialize(placement, model=surrogate, optimizer=self._optimiser, config=config)

    def gather(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * self.size
        dist.all_gather_object(values, value)
        return values

    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        self._engine.backward(self._engine(gradients) * self.size)  # DeepSpeed takes the mean over the ranks.
        self._optimiser.set_rate(rate)
        self._engine.step()

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)  # DeepSpeed makes it on the first node alone.
        self._engine.save_checkpoint(folder.parent, tag=folder.name, save_latest=False)

    def load(self, folder: Path) -> None:
        self._engine.load_checkpoint(folder.parent, tag=folder.name)


class _SurrogateLoss(nn.Module):
    def __init__(self, parameters: Sequence[nn.Parameter]) -> None:
        super().__init__()
        self.trained = nn.ParameterList(parameters)

    def forward(self, gradients: Sequence[Tensor]) -> Tensor:
        return torch.stack([(p * gradient).sum() for p, gradient in zip(self.trained, gradients, strict=True)]).sum()
