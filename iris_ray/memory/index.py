"""Where each key of a space lies in a store, read from the blocks' headers and none of their values."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from iris_ray.memory.blocks import KEY_BYTES, TAGS
from iris_ray.memory.store import BlockLayout, BlockStore, unless_lost

KEYS = np.dtype(f"S{KEY_BYTES}")


class StoredIndex:
    """Immutable. Its arrays are sorted by key, and of a key's entries it finds the oldest."""

    layouts: list[BlockLayout]

    def __init__(self, store: BlockStore, space: str, earlier: "StoredIndex | None" = None) -> None:
        ids, known = store.block_ids(space), {each.id: each for each in earlier.layouts} if earlier else {}
        found = unless_lost(partial(store.layout, space), [id for id in ids if id not in known])
        self.layouts = layouts = [layout for id in ids if (layout := known.get(id) or found[id])]
        sizes_B = np.array([len(each.keys_NB) for each in layouts], np.int32)
        keys_N = np.concatenate([np.empty(0, KEYS), *(each.keys_NB.view(KEYS).ravel() for each in layouts)])
        order_N = np.argsort(keys_N, kind="stable")
        self.keys_N = keys_N[order_N]
        self.block_N = np.repeat(np.arange(len(layouts), dtype=np.int32), sizes_B)[order_N]
        self.entry_N = (order_N - (np.cumsum(sizes_B) - sizes_B)[self.block_N]).astype(np.int32)
        self.tags_NG = np.concatenate([np.empty((0, TAGS), np.int32), *(each.tags_NG for each in layouts)])[order_N]

    def find(self, keys: Sequence[bytes] | np.ndarray) -> np.ndarray:
        """The rows of keys that it has."""
        return np.searchsorted(self.keys_N, np.asarray(keys, KEYS))

    def has(self, keys: Sequence[bytes] | np.ndarray) -> np.ndarray:
        keys_K = np.asarray(keys, KEYS)
        return np.searchsorted(self.keys_N, keys_K, "right") > self.find(keys_K)
