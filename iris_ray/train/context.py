"""What each process of a training run needs, in a form that a driver can send to its workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from iris_ray.memory.store import Store
from iris_ray.models.inputs import PrecomputeTask
from iris_ray.models.patchify import Patchifier
from iris_ray.models.spec import ModelSpec
from iris_ray.models.templates import template_of
from iris_ray.pipelines.executor import batched
from iris_ray.protocol.settings import Settings
from iris_ray.storage.uri import AnyPath
from iris_ray.train.checkpoints import CheckpointManager
from iris_ray.train.examples import Example, ExampleFile
from iris_ray.train.recipe import Recipe
from iris_ray.train.schedule import Schedule

if TYPE_CHECKING:
    from iris_ray.models.backbone import TrainingEncoder
    from iris_ray.models.image_loader import ImageLoader
    from iris_ray.train.features import FrozenFeatureStore
    from iris_ray.train.model import TrainableModel

_ROWS_READ_AT_ONCE = 64


class FrozenWork(NamedTuple):
    """What the driver must know of a model that only the workers load."""

    image_space: str
    space: str
    patchifier: Patchifier
    is_on_gpu: bool


@dataclass
class WorkerContext:
    """Loads nothing until it is used, so a driver can send it to workers. Each gets the same first weights."""

    recipe: Recipe
    spec: ModelSpec
    settings: Settings
    """Its `model` is the one to start from, and its `store` holds the frozen features."""

    @cached_property
    def model(self) -> "TrainableModel":
        import torch

        from iris_ray.train.model import TrainableModel

        if self.settings.threads:
            torch.set_num_threads(self.settings.threads)
        return TrainableModel(
            self.settings.model, self.recipe, self.spec, self.settings.device, self.settings.precision
        )

    @cached_property
    def features(self) -> "FrozenFeatureStore":
        from iris_ray.train.features import FrozenFeatureStore

        return FrozenFeatureStore(self.store(), self.settings.memory_bytes)

    @cached_property
    def encoder(self) -> "TrainingEncoder":
        return self.model.backbone.training_encoder(self.model.start, self.features)

    @cached_property
    def image_loader(self) -> "ImageLoader":
        from iris_ray.models.image_loader import ImageLoader

        return ImageLoader(self.model.backbone, self.settings.max_picture_pixels)

    def store(self) -> Store:
        assert self.settings.store
        return Store(self.settings.store)

    def describe(self) -> FrozenWork:
        encoder, model = self.encoder, self.model
        return FrozenWork(encoder.image_space, encoder.space, model.backbone.preprocess, model.device.type == "cuda")

    def tasks(self, example: Example) -> list[PrecomputeTask]:
        template, adapts = template_of(self.spec), bool(self.recipe.lora)
        passes = example.passes(self.spec)
        return [task for each in passes for task in template.precompute_tasks(each.inputs, self.spec, adapts)]

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerContext, (self.recipe, self.spec, self.settings)


@dataclass(frozen=True)
class PreparedRun:
    context: WorkerContext
    examples: ExampleFile
    schedule: Schedule
    validation_N: np.ndarray
    checkpoints: CheckpointManager
    out: AnyPath
    manifest: dict[str, Any]

    def rows(self, first_step: int, rank: int, ranks: int) -> Iterator[tuple[int, int, bytes]]:
        """One worker's examples from that step on: each one's step, its number, and its bytes."""
        steps = range(first_step, self.schedule.steps)
        wanted = ((step, number) for step in steps for number in self.schedule.shares(step, ranks)[rank].values())
        for rows in batched(wanted, _ROWS_READ_AT_ONCE):
            packed = self.examples.read_packed([number for _, number in rows])
            yield from ((*row, example) for row, example in zip(rows, packed, strict=True))
