"""Runs jobs: small ones in this process, and the others on Ray Data. Outcomes come in the source's order."""

import pickle
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any

import numpy as np

from iris_ray.data.cluster import batch_cluster
from iris_ray.data.jobs import Job, Outcome
from iris_ray.schema.errors import IrisError

SMALL_BYTES = 2**25
SMALL_ROWS = 5_000
_BLOCK_BYTES = 2**22
_BUFFERED_BYTES = 2**28

Batch = dict[str, Any]


class Runner:
    """Starts or joins a cluster at the first job that needs one, and keeps it until `stack` closes."""

    def __init__(self, stack: ExitStack, address: str | None = None, workers: int | None = None) -> None:
        self._stack = stack
        self._address = address
        self._workers = workers
        self._connected = False

    def run(self, job: Job) -> Iterator[Outcome]:
        if not (self._address or self._workers) and _is_small(job):
            return (outcome for part in job.parts for chunk in job.chunks(part) for outcome in job.outcomes(chunk))
        if not self._connected:
            self._stack.enter_context(batch_cluster(self._address))
            self._connected = True
        return _on_ray(job, self._workers)


def _is_small(job: Job) -> bool:
    if sum(file.stat().st_size for file in {part.file for part in job.parts} if file.exists()) > SMALL_BYTES:
        return False
    rows = (row for part in job.parts for row in job.read(part))
    return next(islice(rows, SMALL_ROWS, None), None) is None


def _on_ray(job: Job, workers: int | None) -> Iterator[Outcome]:
    import ray.data

    dataset = ray.data.range(len(job.parts), override_num_blocks=len(job.parts))
    dataset.context.target_max_block_size = _BLOCK_BYTES
    options = dataset.context.execution_options
    options.resource_limits = options.resource_limits.copy(object_store_memory=_BUFFERED_BYTES * (workers or 2))
    # Readers ask for a sliver of a CPU: on a small machine, converters that hold every core would starve them.
    chunks = dataset.map_batches(
        _read, fn_args=[job], batch_size=1, num_cpus=0.01, compute=ray.data.TaskPoolStrategy(size=workers or 2)
    )
    chunks = chunks.repartition(target_num_rows_per_block=1)
    converted = chunks.map_batches(
        _convert, fn_args=[job], batch_size=1, compute=ray.data.TaskPoolStrategy(size=workers)
    )
    for batch in converted.iter_batches(batch_size=None):
        for packed in batch["packed"]:
            if isinstance(outcomes := pickle.loads(packed), IrisError):
                raise outcomes
            yield from outcomes


def _read(batch: Batch, job: Job) -> Iterator[Batch]:
    try:
        for number in batch["id"]:
            yield from map(_packed, job.chunks(job.parts[number]))
    except IrisError as error:
        yield _packed(error)


def _convert(batch: Batch, job: Job) -> Iterator[Batch]:
    for chunk in map(pickle.loads, batch["packed"]):
        try:
            yield _packed(chunk if isinstance(chunk, IrisError) else job.outcomes(chunk))
        except IrisError as error:
            yield _packed(error)


def _packed(value: object) -> Batch:
    """A chunk is one cell, as its rows have no common Arrow type. So is an error, which Ray would bury in a trace."""
    return {"packed": np.array([pickle.dumps(value)], dtype=object)}
