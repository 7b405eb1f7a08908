"""What the frozen layers compute: done once for each content, and kept in the store for every epoch and worker."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, groupby

import numpy as np
import pyarrow as pa
import torch

from iris_ray.engine.encoder import pack_images
from iris_ray.memory.budget import SpacePins
from iris_ray.memory.index import StoredIndex
from iris_ray.memory.store import BlockLayout, BlockLostError, Store
from iris_ray.models.backbone import ImageFeatures, MissingFeaturesError, TrainingEncoder
from iris_ray.models.image_loader import ImageLoader
from iris_ray.models.inputs import PrecomputeTask, is_in_image_space
from iris_ray.models.precision import to_tensor
from iris_ray.pipelines.features import feature_table
from iris_ray.storage.files import in_parallel
from iris_ray.storage.lru import LRUCache


class FrozenFeatureStore:
    """Training's `FeatureStore`. Threads may share it. It pins its spaces, so that the store's budget spares them."""

    def __init__(self, store: Store, budget_bytes: int) -> None:
        self._store, self._pins, self._lock = store, SpacePins(store.files), threading.Lock()
        self._cache: LRUCache[ImageFeatures] = LRUCache(budget_bytes)
        self._indexes: dict[str, StoredIndex] = {}
        self._spaces_read: set[str] = set()

    def get(self, space: str, keys: Sequence[bytes]) -> list[ImageFeatures]:
        self._spaces_read.add(space)
        found = {key: self._cache.get((space, key)) for key in keys}
        for is_retry in (False, True):  # A server may have merged a block into another.
            if missing := [key for key, features in found.items() if features is None]:
                found |= self._read(space, self._index(space, missing, refresh=is_retry), missing)
        if len(complete := [features for key in keys if (features := found[key])]) < len(keys):
            raise self._lost()
        return complete

    def prefetch(self, space: str, keys: Sequence[bytes]) -> None:
        """Caches those that it has, if anything has been read from this space since `forget_reads`."""
        if space in self._spaces_read and (index := self._indexes.get(space)):
            missing = [key for key in set(keys) if self._cache.get((space, key)) is None]
            self._read(space, index, list(compress(missing, index.has(missing))))

    def forget_reads(self) -> None:
        self._spaces_read.clear()

    def grids(self, space: str, keys: Sequence[bytes]) -> list[tuple[int, int]]:
        index = self._index(space, keys)
        return [(rows, columns) for _, rows, columns in index.tags_NG[index.find(keys)].tolist()]

    def _index(self, space: str, keys: Sequence[bytes], refresh: bool = False) -> StoredIndex:
        """One that has these keys."""
        with self._lock:
            self._pins.pin(space)
            if refresh or not (index := self._indexes.get(space)) or not index.has(keys).all():
                index = self._indexes[space] = StoredIndex(self._store, space, self._indexes.get(space))
        if not index.has(keys).all():
            raise self._lost()
        return index

    def _read(self, space: str, index: StoredIndex, keys: Sequence[bytes]) -> dict[bytes, ImageFeatures]:
        """Without those whose block is lost."""
        wanted: dict[BlockLayout, dict[bytes, int]] = defaultdict(dict)
        for key, row in zip(keys, index.find(keys), strict=True):
            wanted[index.layouts[index.block_N[row]]][key] = index.entry_N[row]
        blocks = in_parallel(lambda layout: self._read_block(space, layout, wanted[layout]), wanted)
        return {key: features for block in blocks for key, features in block.items()}

    def _read_block(self, space: str, layout: BlockLayout, entries: dict[bytes, int]) -> dict[bytes, ImageFeatures]:
        values: Iterable[np.ndarray]
        try:
            if layout.checksums_N is None:
                block = self._store.read(space, layout.id)
                entries = {key: entry for entry, key in enumerate(block.keys)}
                values = (block.entry(entry).copy() for entry in entries.values())  # A view would keep all of it.
            else:
                values = self._store.read_entries(space, layout, list(entries.values()))
        except BlockLostError:
            return {}
        found = {}
        for (key, entry), rows_TW in zip(entries.items(), values, strict=True):
            _, rows, columns = layout.tags_NG[entry].tolist()
            found[key] = self._cache.put(
                (space, key), ImageFeatures(to_tensor(rows_TW), (rows, columns)), rows_TW.nbytes
            )
        return found

    def _lost(self) -> MissingFeaturesError:
        return MissingFeaturesError(f"the store {self._store.files.label} has lost features of this run; run it again")


@torch.no_grad()
def precompute(
    encoder: TrainingEncoder, loader: ImageLoader, tasks: Sequence[PrecomputeTask], errors: dict[bytes, str]
) -> pa.Table:
    """Gives `FEATURES`. `errors` are those of tasks that failed at an earlier stage."""
    blocks, asked, errors = [], [*errors, *(task.key for task in tasks)], dict(errors)
    for kind, group in groupby(sorted(tasks, key=lambda task: task.kind), lambda task: task.kind):
        if kind == "picture":
            features, _ = loader.map(encoder.encode_images, [task.content for task in group])
        else:
            rows, refused = encoder.precompute(list(group))
            features = {key: ImageFeatures(each) for key, each in rows.items()}
            errors |= refused
        if features:
            blocks.append((encoder.image_space if is_in_image_space(kind) else encoder.space, pack_images(features)))
    return feature_table(blocks, asked, errors)
