"""What the frozen layers compute: done once for each content, and kept in the store for every epoch and worker."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np
import torch

from iris_ray.engine.encoder import pack_images, unpack_image
from iris_ray.memory.blocks import BlockRefs, merge, split_keys
from iris_ray.memory.budget import SpacePins
from iris_ray.memory.memory import CandidateMemory
from iris_ray.memory.store import BlockLostError, Store
from iris_ray.models.backbone import ImageFeatures, MissingFeaturesError, TrainingEncoder
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.inputs import PrecomputeTask, token_batches

# Training reads in a random order, and a block is read whole.
_BLOCK_BYTES = 2**22


class FrozenFeatureStore:
    """Training's `FeatureStore`. It pins the spaces that it uses, so that the store's budget spares them."""

    def __init__(self, store: Store, budget_bytes: int) -> None:
        self._store, self._pins = store, SpacePins(store.files)
        self._memory, self._scratch = CandidateMemory(budget_bytes, store), CandidateMemory(_BLOCK_BYTES, store)
        self._keys: dict[str, set[bytes]] = {}
        self._grids: dict[bytes, tuple[int, int]] = {}

    def get(self, space: str, keys: Sequence[bytes]) -> list[ImageFeatures]:
        refs = self._look_up(self._memory, space, keys)
        blocks = list(refs.handles.values())
        return [unpack_image(blocks[block], entry) for block, entry in zip(refs.block_K, refs.entry_K, strict=True)]

    def grids(self, space: str, keys: Sequence[bytes]) -> list[tuple[int, int]]:
        unknown = [key for key in keys if key not in self._grids]
        for block in self._look_up(self._scratch, space, unknown).handles.values():
            self._grids |= {key: unpack_image(block, entry).grid for entry, key in enumerate(block.keys)}
        return [self._grids[key] for key in keys]

    def keys(self, space: str) -> set[bytes]:
        """Those that the store had when this was first asked. It reads no values."""
        self._pins.pin(space)
        if space not in self._keys:
            self._keys[space] = keys = set()
            for id in self._store.block_ids(space):
                with suppress(BlockLostError):
                    keys.update(split_keys(self._store.describe(space, id)[0]))
        return self._keys[space]

    def put(self, space: str, features: Mapping[bytes, ImageFeatures]) -> None:
        self._pins.pin(space)
        block = pack_images(features)
        sizes = ((index, block.entry(index).nbytes) for index in range(len(block)))
        for entries in token_batches(sizes, _BLOCK_BYTES):
            self._store.write(space, merge([(block, np.array(entries))]))

    def _look_up(self, memory: CandidateMemory, space: str, keys: Sequence[bytes]) -> BlockRefs:
        self._pins.pin(space)
        if (refs := memory.look_up(space, keys)).missing:
            memory.refresh(space)
            if (refs := memory.look_up(space, keys)).missing:
                cause = f"the store {self._store.files.label} has lost features of this run; run it again"
                raise MissingFeaturesError(cause)
        return refs


class PrecomputeWorker:
    """Does the tasks whose results the store lacks. In a cluster, each actor holds one."""

    def __init__(self, encoder: TrainingEncoder, loader: ImageLoader, store: FrozenFeatureStore) -> None:
        self._encoder, self._loader, self._store = encoder, loader, store

    @torch.no_grad()
    def __call__(self, tasks: Sequence[PrecomputeTask]) -> tuple[int, int, dict[bytes, str]]:
        """How many it was given, how many it stored, and why any cannot be done."""
        stored = 0
        errors: dict[bytes, str] = {}
        for kind, group in groupby(sorted(tasks, key=lambda task: task.kind), lambda task: task.kind):
            space = self._encoder.image_space if kind in ("picture", "caption") else self._encoder.space
            if not (needed := [task for task in group if task.key not in self._store.keys(space)]):
                continue
            if kind == "picture":
                features, undecoded = self._loader.map(self._encoder.encode_images, [task.content for task in needed])
                errors |= {key: str(error) for key, error in undecoded.items()}
            else:
                rows, refused = self._encoder.precompute(needed)
                features = {key: ImageFeatures(each) for key, each in rows.items()}
                errors |= refused
            if features:
                self._store.put(space, features)
            stored += sum(task.key in features for task in needed)
        return len(tasks), stored, errors
