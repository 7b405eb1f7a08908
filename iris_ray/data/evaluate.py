"""Spreads an evaluation over a Ray Data actor pool. Every node must see the file, its pictures and the models."""

import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from iris_ray.data.cluster import batch_cluster
from iris_ray.evaluation.grades import Graded, Ungraded
from iris_ray.evaluation.plan import Plan
from iris_ray.evaluation.record_file import RecordFile, rows_except
from iris_ray.schema.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.evaluation.examiner import Examiner

_CHUNK_ROWS = 16
# Less than any chunk, so that each is a block of its own and goes to whichever actor is free.
_BLOCK_BYTES = 64
_BUFFERED_BYTES = 2**28

Batch = dict[str, Any]


@dataclass(frozen=True)
class Pool:
    size: int
    threads: int
    gpus: int
    """Of each actor, as its threads are."""

    @classmethod
    def fitting(cls, workers: int | None, device: str, free: dict[str, float], node_cpus: list[float]) -> "Pool":
        """By default one actor for each free GPU, or else for each node. Refuses a pool that would wait for ever."""
        cpus, gpus = int(free.get("CPU", 0)), 0 if device == "cpu" else int(free.get("GPU", 0))
        on_gpus = bool(gpus) or device.startswith("cuda")
        size = workers or max(1, min(cpus, gpus or len(node_cpus)))
        if size > (most := min(cpus, gpus) if on_gpus else cpus):
            needs = "a CPU and a GPU" if on_gpus else "a CPU"
            raise IrisError(f"the cluster has room for {most} workers, not {size}: each needs {needs} (--workers)")
        threads = min(cpus // size, int(min(node_cpus)) // math.ceil(size / len(node_cpus)))
        return cls(size, max(1, threads), int(on_gpus))


def grade_on_cluster(file: RecordFile, plan: Plan, address: str | None, workers: int | None) -> list[Graded]:
    """In the file's order."""
    settings = plan.settings
    with batch_cluster(address):
        import ray

        node_cpus = [cpus for node in ray.nodes() if node["Alive"] and (cpus := node["Resources"].get("CPU"))]
        pool = Pool.fitting(workers, settings.device, ray.available_resources(), node_cpus)
        store = settings.store and settings.store.expanduser().absolute()
        settings = settings.model_copy(update={"threads": settings.threads or pool.threads, "store": store})
        return file.collect(_grade(file, replace(plan, settings=settings), pool))


def _grade(file: RecordFile, plan: Plan, pool: Pool) -> Iterator[Graded | Ungraded]:
    import ray.data

    # The actors may hold every CPU, so nothing before them may ask for one, as `range` and `repartition` would.
    dataset = ray.data.from_items([0])
    dataset.context.target_max_block_size = _BLOCK_BYTES
    options = dataset.context.execution_options
    options.resource_limits = options.resource_limits.copy(object_store_memory=_BUFFERED_BYTES)
    chunk_rows = min(_CHUNK_ROWS, math.ceil(file.size / pool.size))
    chunks = dataset.map_batches(partial(_read, file.path, file.bad_lines, chunk_rows), batch_size=1, num_cpus=0)
    graded = chunks.map_batches(
        _Grader,
        fn_constructor_args=[plan],
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(size=pool.size),
        num_cpus=pool.threads,
        num_gpus=pool.gpus,
    )
    for batch in graded.iter_batches(batch_size=None, prefetch_batches=0):
        for results in map(pickle.loads, batch["packed"]):
            if isinstance(results, IrisError):
                raise results
            yield from results


def _read(path: Path, bad_lines: set[int], chunk_rows: int, _: Batch) -> Iterator[Batch]:
    try:
        rows = rows_except(path, bad_lines)
        while chunk := list(islice(rows, chunk_rows)):
            yield _packed(chunk)
    except IrisError as error:
        yield _packed(error)


class _Grader:
    """Loads at its first chunk, from where an error can travel to the driver as one line."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._examiner: Examiner | None = None

    def __call__(self, batch: Batch) -> Batch:
        from iris_ray.evaluation.examiner import Examiner

        (chunk,) = map(pickle.loads, batch["packed"])
        if isinstance(chunk, IrisError):
            return _packed(chunk)
        try:
            self._examiner = self._examiner or Examiner(self._plan)
            return _packed([self._examiner.grade(row) for row in chunk])
        except IrisError as error:
            return _packed(error)


def _packed(value: object) -> Batch:
    return {"packed": np.array([pickle.dumps(value)], dtype=object)}
