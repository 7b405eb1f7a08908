"""Lets one text serve both a blocking API and its async twin, as Playwright and httpx have them."""

import asyncio
import inspect
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")
StepsTo = Generator[Callable[[], Any], Any, Result]
"""Yields each call that may wait, and is sent its result."""
Steps = StepsTo[Any]


def is_async(page: Any) -> bool:
    return inspect.iscoroutinefunction(page.evaluate)


def run(page: Any, steps: Steps) -> Any:
    return run_async(steps) if is_async(page) else run_sync(steps)


def run_sync(steps: StepsTo[Result]) -> Result:
    resume = partial(steps.send, None)
    while not isinstance(call := _next_call(resume), StopIteration):
        try:
            resume = partial(steps.send, call())
        except Exception as error:
            resume = partial(steps.throw, error)
    return call.value


async def run_async(steps: StepsTo[Result], executor: Executor | None = None) -> Result:
    """With an `executor`, the work between the calls runs there."""
    loop, resume = asyncio.get_running_loop(), partial(steps.send, None)
    while True:
        call = await loop.run_in_executor(executor, _next_call, resume) if executor else _next_call(resume)
        if isinstance(call, StopIteration):
            return call.value
        try:
            resume = partial(steps.send, await call())
        except Exception as error:
            resume = partial(steps.throw, error)


def _next_call(resume: Callable[[], Callable[[], Any]]) -> Callable[[], Any] | StopIteration:
    """A future cannot carry StopIteration as an exception."""
    try:
        return resume()
    except StopIteration as end:
        return end.with_traceback(None)
