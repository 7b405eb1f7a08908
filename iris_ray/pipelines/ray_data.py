"""Parts and stages as a streaming Ray Dataset. Import this only once Ray is connected.

Between stages a table travels as one cell of a list of structs, which copies nothing. Ray would otherwise join and cut
tables by their bytes: a whole file would go to one actor, and batches, and so the bits of a feature, would vary.
"""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import ray.data
from ray.data.block import BlockMetadata

from iris_ray.errors import IrisError
from iris_ray.pipelines.executor import Part, Stage, Transform
from iris_ray.runtime.workers import SLIVER, ActorPool, WorkerGroup

_BUFFERED_BYTES = (2**27, 2**30)
"""For each worker on a CPU, and on a GPU."""
_ARROW: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow"}


def run_on_ray(parts: Sequence[Part], stages: Sequence[Stage], workers: WorkerGroup) -> Iterator[pa.Table]:
    tasks = ray.data.TaskPoolStrategy(size=workers.size)
    dataset = read_parts(parts, num_cpus=SLIVER, compute=tasks)
    options, buffered = dataset.context.execution_options, _BUFFERED_BYTES[bool(workers.gpus)] * workers.size
    options.resource_limits = options.resource_limits.copy(object_store_memory=buffered)
    feeds_devices = any(stage.runs_on == "device" for stage in stages)
    # A writer that was a task would wait for a new process each time, which starts slowly beside a busy model.
    writers = ActorPool(1, workers.max_size or workers.size, {"num_cpus": SLIVER})
    pools = {"cpu": workers.cpu_pool(feeds_devices), "device": workers.device_pool(), "io": writers}
    for stage in stages:
        runner: Any = type(stage.name, (_StageRunner,), {})
        pool = pools[stage.runs_on]
        actors = ray.data.ActorPoolStrategy(min_size=pool.min_size, max_size=pool.max_size)
        dataset = dataset.map_batches(runner, **_ARROW, fn_constructor_args=[stage], compute=actors, **pool.resources)
    return tables_of(dataset)


def read_parts(parts: Sequence[Part], **options: Any) -> ray.data.Dataset:
    dataset = ray.data.read_datasource(_Parts(parts), override_num_blocks=len(parts), **options)
    dataset.context.target_max_block_size = 1  # Each table is then a block.
    return dataset


def tables_of(dataset: ray.data.Dataset | ray.data.DataIterator, prefetch: int = 0) -> Iterator[pa.Table]:
    return map(_unnested, dataset.iter_batches(**_ARROW, prefetch_batches=prefetch))


class _Parts(ray.data.Datasource):
    def __init__(self, parts: Sequence[Part]) -> None:
        super().__init__()
        self._parts = parts

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[ray.data.ReadTask]:
        unknown = BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None)
        return [ray.data.ReadTask(_reader(part), unknown) for part in self._parts]


def _reader(part: Part) -> Part:
    """No `partial`, since Ray asks a task of more than a megabyte for its function's name."""

    def read() -> Iterator[pa.Table]:
        try:
            yield from map(_nested, part())
        except IrisError as error:
            yield _failure(error)

    return read


class _StageRunner:
    """Starts its stage at the first table, from where an error can travel to the driver."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._transform: Transform | None = None

    def __call__(self, table: pa.Table) -> pa.Table:
        try:
            table = _unnested(table)
            self._transform = self._transform or self._stage.start()
            return _nested(self._transform(table))
        except IrisError as error:
            return _failure(error)


def _nested(table: pa.Table) -> pa.Table:
    return pa.table({"rows": pa.LargeListArray.from_arrays([0, len(table)], table.to_struct_array().combine_chunks())})


def _failure(error: IrisError) -> pa.Table:
    """Ray would bury it in a trace."""
    return pa.table({"failure": [pickle.dumps(error)]})


def _unnested(block: pa.Table) -> pa.Table:
    """Raises the error of an earlier stage."""
    if "failure" in block.column_names:
        raise pickle.loads(block["failure"][0].as_py())
    (rows,) = block["rows"]
    return pa.Table.from_struct_array(rows.values)
