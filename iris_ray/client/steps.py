"""Lets one text serve both of Playwright's APIs."""

import inspect
from collections.abc import Callable, Generator
from typing import Any

Steps = Generator[Callable[[], Any], Any, Any]
"""Yields each call that may wait, and is sent its result."""


def is_async(page: Any) -> bool:
    return inspect.iscoroutinefunction(page.evaluate)


def run(page: Any, steps: Steps) -> Any:
    if is_async(page):
        return _run_async(steps)
    try:
        call = next(steps)
        while True:
            try:
                result = call()
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(result)
    except StopIteration as end:
        return end.value


async def _run_async(steps: Steps) -> Any:
    try:
        call = next(steps)
        while True:
            try:
                result = await call()
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(result)
    except StopIteration as end:
        return end.value
