"""Runs the trainer on Ray Train, which feeds the workers, keeps their saves, and restarts them if one fails."""

import logging
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray
import ray.train
from ray.train import Checkpoint, DataConfig, FailureConfig, RunConfig, ScalingConfig, TrainingFailedError
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer

from iris_ray.errors import IrisError
from iris_ray.pipelines.executor import batched
from iris_ray.pipelines.ray_data import read_parts, tables_of
from iris_ray.runtime.workers import WorkerGroup
from iris_ray.storage.uri import directory_at
from iris_ray.train.checkpoints import RAY_RUN, CheckpointManager, DivergedError, TrainerState
from iris_ray.train.context import PreparedRun

_RESTARTS = 3
_SHARD = pa.schema({"step": pa.int64(), "number": pa.int64(), "example": pa.large_binary()})
_SHARD_ROWS, _BLOCKS_AHEAD = 64, 2

logger = logging.getLogger(__name__)


def train_on_ray(run: PreparedRun, workers: WorkerGroup) -> None:
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    joins_by_file = not workers.gpus and all(node["NodeManagerAddress"] == "127.0.0.1" for node in ray.nodes())
    name, files = RAY_RUN + secrets.token_hex(4), directory_at(run.checkpoints.folder)
    trainer = TorchTrainer(
        _train_loop,
        train_loop_config={"run": run, "joins_by_file": joins_by_file},
        torch_config=_NoProcessGroup() if joins_by_file else TorchConfig(),
        # Ray's own split deals rows to whoever is ready, and drops the rest. A step must have the same rows every time.
        datasets={_shard_name(rank): partial(_shard, run, rank, workers.size) for rank in range(workers.size)},
        dataset_config=DataConfig(datasets_to_split=[]),
        scaling_config=ScalingConfig(
            num_workers=workers.size,
            use_gpu=bool(workers.gpus),
            resources_per_worker={"CPU": workers.threads, **({"GPU": workers.gpus} if workers.gpus else {})},
        ),
        run_config=RunConfig(
            name=name,
            storage_path=files.root,
            storage_filesystem=files.system,
            failure_config=FailureConfig(max_failures=_RESTARTS),
            callbacks=[_CommitSaves(run.checkpoints, name)],  # type: ignore[list-item]
        ),
    )
    try:
        trainer.fit()
    except TrainingFailedError as error:
        cause = str(error).strip().splitlines()[-1]
        raise IrisError(f"the workers failed {_RESTARTS + 1} times; run it again to resume. Last: {cause}") from error
    if failure := run.checkpoints.read("now").failure:
        raise IrisError(failure)


def _shard_name(rank: int) -> str:
    return f"rank-{rank}"


def _shard(run: PreparedRun, rank: int, ranks: int) -> ray.data.Dataset:
    """Ray Train calls this at each start of the workers, so a shard begins at the last save."""
    rows = partial(run.rows, run.checkpoints.read("saved").step, rank, ranks)
    return read_parts([partial(_read_shard, rows)], num_cpus=0)  # The workers may hold every CPU.


def _read_shard(read: Callable[[], Iterator[tuple[int, int, bytes]]]) -> Iterator[pa.Table]:
    for rows in batched(read(), _SHARD_ROWS):
        yield pa.table(list(map(list, zip(*rows, strict=True))), schema=_SHARD)


class _CommitSaves(ray.train.UserCallback):
    """In Ray Train's controller, once all workers' files are stored. A worker that was cut off cannot commit late.

    Ray's own list of checkpoints ends with a launch. The run's folder also lets a later job, or a released one, resume.
    """

    def __init__(self, checkpoints: CheckpointManager, ray_run: str) -> None:
        self._checkpoints, self._ray_run = checkpoints, ray_run

    def after_report(self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Checkpoint | None) -> None:
        try:
            if checkpoint:
                self._checkpoints.commit(TrainerState.model_validate(metrics[0] | {"saved_in": self._ray_run}))
        except OSError as error:  # It would end the run, and the save before this one still holds.
            logger.warning("A save was not committed: %s", error)


class RaySession:
    def __init__(self, rank: int) -> None:
        shard = ray.train.get_dataset_shard(_shard_name(rank))
        assert shard
        self._shard = shard

    def rows(self, first_step: int) -> Iterator[tuple[int, int, bytes]]:
        tables = tables_of(self._shard, _BLOCKS_AHEAD)
        rows = (row for table in tables for row in zip(*table.to_pydict().values(), strict=True))
        return dropwhile(lambda row: row[0] < first_step, rows)

    def save(self, state: TrainerState, write_optimiser: Callable[[Path], None]) -> None:
        with tempfile.TemporaryDirectory() as temporary:
            write_optimiser(folder := Path(temporary, f"state-{state.step}"))
            ray.train.report(state.model_dump(), Checkpoint.from_directory(folder), checkpoint_dir_name=folder.name)

    def report(self, state: TrainerState) -> None:
        ray.train.report(state.validations[-1].model_dump())


def _train_loop(config: dict[str, Any]) -> None:
    run: PreparedRun = config["run"]
    # On import, DeepSpeed takes any accelerator that it finds, and Ray hides none from a worker that asked for none.
    os.environ["DS_ACCELERATOR"] = run.context.settings.device
    from iris_ray.train.strategy import DeepSpeedStrategy
    from iris_ray.train.trainer import Trainer

    if (run.out / "iris.json").exists():  # A worker was lost after the last step.
        return
    if config["joins_by_file"]:
        _join_by_file()
    strategy = DeepSpeedStrategy(run.context.model)
    try:
        Trainer(run, strategy, RaySession(strategy.rank)).train()
    except DivergedError as error:
        if strategy.rank == 0:
            run.checkpoints.write("now", TrainerState(failure=str(error)))


def _join_by_file() -> None:
    """For a loopback cluster. Torch's TCP store would ask a DNS server about the workers' address."""
    import torch.distributed as dist

    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), LOCAL_RANK=str(context.get_local_rank()))
    url = broadcast_from_rank_zero(f"file://{ray.get_runtime_context().get_temp_dir()}/group-{secrets.token_hex(8)}")
    dist.init_process_group("gloo", url, rank=rank, world_size=size)


class _NoProcessGroup(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return Backend
