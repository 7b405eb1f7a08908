"""A cache that drops its least recently used values to stay within a budget."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class LRUCache(Generic[Value]):
    """Threads may share it. The budget has the unit of the sizes given to `put`: bytes, or else entries.

    A value that alone exceeds the budget is not kept, unless `keep_newest`: then it is the only one that is.
    """

    peek: Callable[[Hashable], Value | None]
    """As `get`, but does not count as a use. It is a dict's own look-up, for paths that run once a candidate."""

    def __init__(self, budget: int, *, keep_newest: bool = False) -> None:
        self._budget, self._keep_newest = budget, keep_newest
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._lock = threading.Lock()
        self.size = 0
        self.peek = self._values.get

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._values.move_to_end(key)
            return value

    def put(self, key: Hashable, value: Value, size: int = 1) -> Value:
        """Replaces what the key had, and returns `value`."""
        with self._lock:
            self._remove(key)
            if size <= self._budget or self._keep_newest:
                while self._values and self.size + size > self._budget:
                    self._remove(next(iter(self._values)))
                self._sizes[key] = size
                self.size += size
                self._values[key] = value
        return value

    def pop(self, key: Hashable) -> Value | None:
        with self._lock:
            return self._remove(key)

    def drop_oldest_while(self, is_stale: Callable[[Value], bool]) -> None:
        with self._lock:
            while self._values and is_stale(self._values[oldest := next(iter(self._values))]):
                self._remove(oldest)

    def _remove(self, key: Hashable) -> Value | None:
        self.size -= self._sizes.pop(key, 0)
        return self._values.pop(key, None)
