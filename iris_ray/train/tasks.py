"""Which example needs which frozen work. The list lies on the driver's disk, so only distinct keys take its memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa

from iris_ray.memory.index import KEYS
from iris_ray.models.inputs import TaskKind

KINDS: tuple[TaskKind, ...] = get_args(TaskKind)
TASKS = pa.list_(pa.struct({"key": pa.binary(KEYS.itemsize), "kind": pa.int8(), "in_options": pa.bool_()}))
"""An example's. A kind is its place in `KINDS`."""
_STORED = np.dtype([("example", np.int32), ("key", KEYS), ("kind", np.int8), ("in_options", bool)])
_TASKS_AT_ONCE = 2**16


@dataclass(frozen=True)
class TaskFile:
    path: Path

    def append(self, tasks: pa.ListArray, first_example: int) -> None:
        flat = tasks.flatten()
        stored_T = np.empty(len(flat), _STORED)
        stored_T["example"] = first_example + tasks.value_parent_indices().to_numpy()
        for name in ("key", "kind", "in_options"):
            stored_T[name] = flat.field(name).to_numpy(zero_copy_only=False)
        with self.path.open("ab") as file:
            file.write(stored_T.tobytes())

    def __iter__(self) -> Iterator[np.ndarray]:
        """Runs of tasks, as arrays with the fields of `TASKS` and the example's number."""
        with self.path.open("rb") as file:
            while len(tasks_T := np.fromfile(file, _STORED, _TASKS_AT_ONCE)):
                yield tasks_T

    def distinct(self, is_wanted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Each wanted task with the first example that needs it, in the examples' order."""
        found, merged = [np.empty(0, _STORED)], 0
        for tasks_T in self:
            found.append(_firsts(tasks_T[is_wanted(tasks_T)]))
            if sum(map(len, found)) > 2 * merged + _TASKS_AT_ONCE:
                found = [_firsts(np.concatenate(found))]
                merged = len(found[0])
        return _firsts(np.concatenate(found))


def _firsts(tasks_T: np.ndarray) -> np.ndarray:
    return tasks_T[np.sort(np.unique(tasks_T["key"], return_index=True)[1])]
