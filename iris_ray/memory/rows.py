"""Where a list of keys lies in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MISSING = -1


@dataclass(frozen=True)
class Rows:
    """Holding this keeps its blocks alive, even if the memory evicts them meanwhile."""

    handles: dict[str, Any]
    """Block id to the block itself, or to a reference to it in the object store."""
    block_K: np.ndarray
    """For each key, its block's place in `handles`, or MISSING."""
    entry_K: np.ndarray

    def __len__(self) -> int:
        return len(self.block_K)

    @property
    def missing(self) -> list[int]:
        return np.flatnonzero(self.block_K == MISSING).tolist()

    def filled(self, found: Sequence[tuple[Sequence[int], "Rows"]]) -> "Rows":
        """With each of `found` written over the positions that come with it."""
        handles = self.handles | {id: handle for _, rows in found for id, handle in rows.handles.items()}
        place = {id: index for index, id in enumerate(handles)}
        block_K, entry_K = self.block_K.copy(), self.entry_K.copy()
        for positions, rows in found:
            block_K[positions] = np.array([*map(place.get, rows.handles), MISSING])[rows.block_K]
            entry_K[positions] = rows.entry_K
        return Rows(handles, block_K, entry_K)

    def select(self, positions: Sequence[int]) -> "Rows":
        """The given keys, all found, with only the blocks that they need."""
        used, block_K = np.unique(self.block_K[positions], return_inverse=True)
        ids = list(self.handles)
        return Rows({ids[index]: self.handles[ids[index]] for index in used}, block_K, self.entry_K[positions])
