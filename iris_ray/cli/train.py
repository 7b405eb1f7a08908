"""`iris-ray train` and `iris-ray chain`."""

from __future__ import annotations

from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iris_ray.cli.console import progress_reporter, worker_group
from iris_ray.cli.options import MAX_BAD_SHARE, Address, CpuWorkers, MaxBadShare, given
from iris_ray.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.runtime.workers import WorkerGroup
    from iris_ray.storage.uri import AnyPath

commands = typer.Typer()

Start = Annotated[str | None, typer.Option(help="The backbone or checkpoint to start from. By default, the recipe's.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's key, as in lora.rank=8.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Ray Train workers. Without this and --address, all runs in one process.")
]
Precision = Annotated[
    str | None,
    typer.Option(metavar="auto|fp32|bf16", help="Of the frozen backbone. auto is bf16 where the hardware has it."),
]
Store = Annotated[str | None, typer.Option(help="Where frozen features are kept. Beside the checkpoint by default.")]


@commands.command()
def train(
    recipe: Annotated[str, typer.Argument(help="A built-in recipe, such as head, lora or cascade, or a YAML file.")],
    train: Annotated[list[str], typer.Option(metavar="[NAME=]FILE", help="Records to learn. May be repeated.")],
    val: Annotated[list[str], typer.Option(help="Records to select and calibrate on. May be repeated.")],
    out: Annotated[str, typer.Option(help="A new or empty folder or URI for the checkpoint.")],
    model: Start = None,
    precision: Precision = None,
    changes: Changes = None,
    store: Store = None,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    workers: Workers = None,
    cpu_workers: CpuWorkers = None,
    address: Address = None,
) -> None:
    """Train one stage, and calibrate it. The same command resumes an interrupted run."""
    from iris_ray.storage.uri import named_path
    from iris_ray.train import run
    from iris_ray.train.recipe import load_recipe

    chosen = load_recipe(recipe, changes or ())
    stage = run.TrainingStage(chosen, run.name_files(train, chosen, Path()), [*map(named_path, val)], named_path(out))
    settings = stage.settings(given(model=model, precision=precision, store=store))
    stage.check()
    with _training_workers(workers, cpu_workers, address, settings.device) as group, progress_reporter() as reporter:
        run.train(stage, settings, group, max_bad_share, reporter)
    _show_checkpoint(stage.out)


@commands.command()
def chain(
    chain: Annotated[str, typer.Argument(help="A built-in chain (default, encoders, iris, apus), or a YAML file.")],
    data: Annotated[str, typer.Option(help="The folder or URI that the chain's files of records are in.")],
    out: Annotated[str, typer.Option(help="Each stage's checkpoint becomes a folder in this one.")],
    until: Annotated[str | None, typer.Option(help="Run only this stage and those that it follows.")] = None,
    model: Start = None,
    precision: Precision = None,
    changes: Changes = None,
    store: Store = None,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    workers: Workers = None,
    cpu_workers: CpuWorkers = None,
    address: Address = None,
) -> None:
    """Train stages that follow each other by checkpoint, skipping those that are finished."""
    from iris_ray.storage.uri import named_path
    from iris_ray.train.run import load_chain, run_chain, training_settings

    stages = load_chain(chain, named_path(data), named_path(out), changes or [], until)
    device = training_settings(given(precision=precision)).device
    with _training_workers(workers, cpu_workers, address, device) as group, progress_reporter() as reporter:
        run_chain(stages, given(model=model, precision=precision, store=store), group, max_bad_share, reporter)
    for stage in stages.values():
        _show_checkpoint(stage.out)


def _training_workers(
    workers: int | None, cpu_workers: int | None, address: str | None, device: str
) -> AbstractContextManager[WorkerGroup | None]:
    if (workers or address) and not find_spec("deepspeed"):
        raise IrisError('--workers and --address need DeepSpeed: pip install ".[train]" in the Iris Ray folder')
    return worker_group(workers, cpu_workers, address, device)


def _show_checkpoint(out: AnyPath) -> None:
    from iris_ray.models.source import find_model
    from iris_ray.storage.uri import address_of, locate

    manifest = find_model(address_of(locate(out))).spec.manifest
    run, fit = manifest["run"], manifest["calibration"]
    print(f"Wrote {out}: step {run['kept']['step']:,} of {run['step']:,}.")
    for exit, after in fit.get("after", {}).items():
        changes = (f"{name} {fit['before'][exit][name]:.3f} → {value:.3f}" for name, value in after.items() if value)
        print(f"  {exit} effort, on the validation records before and after calibration: {', '.join(changes)}")
