"""Evens out what a new head reads.

A decoder's last-token vectors lie close together, around a few strong directions that say nothing about the answer.
A projection trained on them spends its first epoch undoing that.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from iris_ray.progress import Progress
from iris_ray.train.examples import Example
from iris_ray.train.forward import ForwardPass
from iris_ray.train.model import TrainableModel
from iris_ray.train.strategy import Strategy

ROWS = 128
# In mean variances. Directions weaker than this are left as they are against each other, as a sample cannot place them.
_SHRINKAGE = 3.0


@torch.no_grad()
def whiten_new_heads(
    model: TrainableModel, forward: ForwardPass, strategy: Strategy, examples: Sequence[Example], progress: Progress
) -> None:
    inputs_of: dict[tuple[str, int], list[Tensor]] = defaultdict(list)

    def note(key: tuple[str, int], _: nn.Module, inputs: tuple[Tensor]) -> None:
        inputs_of[key].append(inputs[0].cpu())

    model.train(False)
    size = model.recipe.micro_batch
    with ExitStack() as hooks:
        for name in model.new_heads:
            for side, projection in enumerate(model.heads[name].projections):
                hooks.callback(projection.register_forward_pre_hook(partial(note, (name, side))).remove)
        for start in range(0, len(examples), size)[strategy.rank :: strategy.size]:
            progress("Whitening", start, len(examples))
            forward.score(examples[start : start + size])
    parts = strategy.gather(inputs_of)
    for name in model.new_heads:
        sides = [torch.cat([rows for part in parts for rows in part[name, side]]) for side in (0, 1)]
        model.add_whitening(name, whitener(sides))


def whitener(sides: Sequence[Tensor]) -> Tensor:
    """A symmetric matrix. Each side counts alike, and a row comes out at a length of about 1."""
    moments_WW = torch.stack([x_NW.double().T @ x_NW.double() / len(x_NW) for x_NW in sides]).mean(dim=0)
    variances_W, axes_WW = torch.linalg.eigh(moments_WW)
    squared_gains_W = 1 / (variances_W + _SHRINKAGE * variances_W.mean())
    gains_W = (squared_gains_W / (squared_gains_W @ variances_W)).sqrt()
    return ((axes_WW * gains_W) @ axes_WW.T).float()
