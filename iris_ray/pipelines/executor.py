"""Streams Arrow tables through stages, in order and in bounded memory: on Ray Data, or plainly in this process."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeVar

import pyarrow as pa

from iris_ray.errors import IrisError
from iris_ray.runtime.workers import WorkerGroup

Item = TypeVar("Item")
Part = Callable[[], Iterable[pa.Table]]
"""Reads one part of a source. Parts are read in parallel, and each may be read again if a node is lost."""
Transform = Callable[[pa.Table], pa.Table]


@dataclass(frozen=True)
class Stage:
    """A bad row passes through with its cause in a column. An IrisError ends the run, and reaches the driver whole."""

    name: str
    runs_on: Literal["cpu", "device", "io"]
    """CPU actors, the actors that hold a model, or actors that mostly wait."""
    start: Callable[[], Transform]
    """Called once in each actor."""


def run_stages(parts: Sequence[Part], stages: Sequence[Stage], workers: WorkerGroup | None) -> Iterator[pa.Table]:
    """Gives one table for each that the parts give."""
    if not parts:
        return iter(())
    if workers:
        from iris_ray.pipelines.ray_data import run_on_ray

        return run_on_ray(parts, stages, workers)
    tables: Iterator[pa.Table] = (table for part in parts for table in part())
    for stage in stages:
        tables = map(stage.start(), prefetched(tables) if stage.runs_on == "device" else tables)
    return tables


def run_once(work: Callable[[], Item], workers: WorkerGroup | None) -> Item:
    """On a device, as the driver may have no room for a model."""
    if not workers:
        return work()
    import ray

    task: Any = ray.remote(max_calls=1, **workers.device_resources)(_result_or_error)
    if isinstance(result := ray.get(task.remote(work)), IrisError):
        raise result
    return result


def _result_or_error(work: Callable[[], Item]) -> Item | IrisError:
    try:
        return work()
    except IrisError as error:
        return error


def constant(transform: Transform) -> Callable[[], Transform]:
    """The `start` of a stage that needs none."""
    return partial(partial, transform)


def prefetched(items: Iterator[Item], ahead: int = 1) -> Generator[Item, None, None]:
    """A thread makes the next ones while the caller works on this one."""
    with ThreadPoolExecutor(1, thread_name_prefix="iris-prefetch") as thread:
        waiting = deque(thread.submit(list, islice(items, 1)) for _ in range(ahead))
        while found := waiting.popleft().result():
            waiting.append(thread.submit(list, islice(items, 1)))
            yield found[0]


def batched(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    while batch := list(islice(items, size)):
        yield batch
