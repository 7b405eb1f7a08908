"""`iris-ray eval` and `iris-ray calibrate`. What can be refused without a model is refused before torch is imported."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from iris_ray.cli.console import markdown_table, progress_bar, table_console, warn
from iris_ray.cli.options import (
    MAX_BAD_SHARE,
    Address,
    CpuWorkers,
    Effort,
    Encoder,
    Json,
    MaxBadShare,
    Model,
    Precision,
    given,
    not_a_uri,
)
from iris_ray.errors import IrisError

if TYPE_CHECKING:
    from iris_ray.evaluation.calibration import CalibrationResult
    from iris_ray.evaluation.config import RecordFile
    from iris_ray.evaluation.results import EvaluationResults
    from iris_ray.protocol.settings import Settings

commands = typer.Typer()

Records = Annotated[str, typer.Argument(help="Labelled records, as JSON Lines or Parquet: a path or a URI.")]
Store = Annotated[str | None, typer.Option(help="Keep the candidates' vectors here, for the next run.")]


@commands.command("eval")
def evaluate(
    file: Records,
    model: Model = None,
    precision: Precision = None,
    baseline: Annotated[str | None, typer.Option(help="Show this model alongside, with paired differences.")] = None,
    effort: Annotated[Effort | None, typer.Option(help="By default, each one that the model has.")] = None,
    encoder: Annotated[Encoder | None, typer.Option(help="For --model alone. Its best one by default.")] = None,
    orders: Annotated[int, typer.Option(min=1, help="Orders to ask each choice in; 1 skips the flip rate.")] = 5,
    report: Annotated[
        Path | None, typer.Option(callback=not_a_uri, help="Write an HTML report with plots and wrong picks.")
    ] = None,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    store: Store = None,
    address: Address = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Spread the work over this many Ray actors.")] = None,
    cpu_workers: CpuWorkers = None,
    json: Json = False,
) -> None:
    """Measure accuracy, calibration, order dependence and cost on labelled records."""
    from iris_ray.evaluation.config import EvaluatedModel, EvaluationConfig
    from iris_ray.pipelines.evaluate import run_evaluation
    from iris_ray.protocol.settings import Settings

    settings = Settings.checked(**given(model=model, precision=precision, store=store))
    if report:
        _check_report_path(report, Path(file))
    with _checked_file(file, max_bad_share, settings) as records:
        models = [EvaluatedModel.of(settings.model, **given(effort=effort, encoder=encoder))]
        if baseline:
            models.append(EvaluatedModel.of(baseline, **given(effort=effort)))
        if effort and effort not in models[0].efforts:
            warn([f"{models[0].name} has no low exit, so it is measured at high effort, not {effort}."])
        config = EvaluationConfig(models, orders, settings)
        results, evaluated = run_evaluation(records, config, address, workers, cpu_workers)
    if json:
        print(results.model_dump_json())
    else:
        _show_results(results)
    warn(results.warnings)
    if report:
        from iris_ray.evaluation.report import write_report

        write_report(report, results, evaluated, records.path, settings)


@commands.command()
def calibrate(
    file: Records,
    out: Annotated[str, typer.Option(help="A new or empty folder or URI for the calibrated checkpoint.")],
    model: Model = None,
    precision: Precision = None,
    max_bad_share: MaxBadShare = MAX_BAD_SHARE,
    store: Store = None,
) -> None:
    """Fit the temperatures, the gate, the abstention margin and the auto threshold on labelled records."""
    from iris_ray.models.source import is_free
    from iris_ray.protocol.settings import Settings
    from iris_ray.storage.uri import locate, shown

    settings = Settings.checked(**given(model=model, precision=precision, store=store))
    if not is_free(folder := locate(out)):
        raise IrisError(f"{shown(out)} is in use; give --out a new or empty folder")
    if isinstance(folder, Path):
        _check_writable(folder)
    with _checked_file(file, max_bad_share, settings) as records:
        records.progress("Loading", 0, None)
        import torch

        from iris_ray.evaluation.calibration import recalibrate
        from iris_ray.models.loading import load_from_settings

        if settings.threads:
            torch.set_num_threads(settings.threads)
        result = recalibrate(load_from_settings(settings), records, settings)
    result.model.save(folder)
    _show_recalibration(result, shown(out))


@contextmanager
def _checked_file(path: str, max_bad_share: float, settings: Settings) -> Iterator[RecordFile]:
    """Lists the skipped rows on the way out, also after a failure."""
    from iris_ray.evaluation.config import RecordFile

    file = RecordFile(path, max_bad_share)
    try:
        with progress_bar() as file.progress:
            file.check(settings)
            yield file
    finally:
        for line in file.skipped.lines:
            print("skipped:", line, file=sys.stderr)


def _check_report_path(path: Path, records: Path) -> None:
    if (path := path.expanduser()).is_dir() or path.resolve() == records.expanduser().resolve():
        raise IrisError(f"--report needs a file of its own, such as report.html, not {path}")
    _check_writable(path)


def _check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise IrisError(f"{path} cannot be written: {folder} is not a folder that you can write to")


def _show_results(results: EvaluationResults) -> None:
    from iris_ray.evaluation.results import NOTE, describe, headline, tables

    console = table_console()
    console.print(describe(results.model), style="bold", soft_wrap=True)
    if results.baseline:
        console.print(f"baseline: {describe(results.baseline)}", soft_wrap=True)
    console.print(f"{results.file}: {headline(results)}", style="dim", soft_wrap=True)
    for table in tables(results):
        grid = markdown_table("", *table.columns)
        for title, cells in table.rows:
            grid.add_row(
                title, *(Text.assemble(c.value, (f" ({c.interval})" * bool(c.interval), "dim")) for c in cells)
            )
        console.print(f"\n{table.title}", style="bold")
        console.print(grid)
    console.print(f"\n{NOTE}", style="dim")


def _show_recalibration(result: CalibrationResult, folder: str) -> None:
    from iris_ray.evaluation.metrics import METRICS
    from iris_ray.evaluation.results import Estimate, cell

    console, calibration = table_console(), result.model.calibration
    grid = markdown_table("effort", "metric", "before", "after")
    for exit, before in result.before.items():
        for name, metric in ((name, METRICS[name]) for name in before):
            values = (before[name], result.after[exit][name])
            estimates = (v if v is None else Estimate(value=v, interval=None, records=result.records) for v in values)
            grid.add_row(exit, metric.title, *(cell(each, metric.unit).value for each in estimates))
    console.print(grid)
    console.print(f"On the {result.records:,} records that were fitted; judge it on others with eval.", style="dim")
    auto = "goes straight to high" if calibration.auto_is_high else f"threshold {calibration.auto_threshold:.3f}"
    threshold = f", auto {auto}" * ("low" in result.before)
    console.print(f"Wrote {folder}: margin {calibration.margin:.3f}{threshold}", soft_wrap=True)
    if not result.nulls:
        warn(["No record is null, so the gate and the margin are as they were."])
