"""Batches the work of concurrent requests.

`serve.batch` fails a whole batch for one exception, and sends an item that does not fit to the back of the queue.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """First come, first served. Nothing waits for company: a batch is what arrived while the last one ran."""

    def __init__(self, work: Callable[[Sequence[Item]], Sequence[Result]], budget: int, thread: Executor) -> None:
        self._work, self._budget, self._thread = work, budget, thread
        self._queue: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self.busy_since: float | None = None
        """The `time.monotonic()` at which the running batch began."""

    async def submit(self, item: Item, cost: int = 1) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._queue.append((item, cost, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._queue:
            batch: list[tuple[Item, asyncio.Future[Result]]] = []
            spent = 0
            while self._queue and (not batch or spent + self._queue[0][1] <= self._budget):
                item, cost, future = self._queue.popleft()
                if not future.cancelled():
                    batch.append((item, future))
                    spent += cost
            if batch:
                self.busy_since = time.monotonic()
                await self._run(batch)
                self.busy_since = None

    async def _run(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await asyncio.wrap_future(self._thread.submit(self._work, [item for item, _ in batch]))
        except Exception as error:
            if len(batch) > 1:  # Find whose fault it was, and serve the others.
                for entry in batch:
                    await self._run([entry])
            elif not batch[0][1].cancelled():
                batch[0][1].set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
            if not future.cancelled():
                future.set_result(result)
