"""Joins calls that wait for one another, so that a busy callee gets fewer and larger ones."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class CallBatcher(Generic[Item, Result]):
    """One call is under way at a time. A caller that finds none waits for no other, and the rest share the next."""

    def __init__(self, send: Callable[[list[Item]], Awaitable[Sequence[Result]]]) -> None:
        self._send = send
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._sending: asyncio.Task[None] | None = None

    async def __call__(self, item: Item) -> Result:
        self._waiting.append((item, future := asyncio.get_running_loop().create_future()))
        if not self._sending or self._sending.done():
            # In a context of its own, or Serve would cancel everyone's call along with this request.
            self._sending = asyncio.create_task(self._send_all(), context=contextvars.Context())
        return await future

    async def _send_all(self) -> None:
        while batch := self._waiting:
            self._waiting = []
            try:
                results = await self._send([item for item, _ in batch])
            except Exception as error:
                for future in (future for _, future in batch if not future.done()):
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
