"""`iris-ray bench`: runs one benchmark and prints its report."""

import inspect
import json
import os
from dataclasses import asdict
from pkgutil import resolve_name
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from iris_ray.bench import BENCHMARKS
from iris_ray.bench.measure import BenchReport
from iris_ray.errors import IrisError
from iris_ray.protocol.settings import Settings


def run_benchmark(name: str, options: dict[str, Any], precision: str | None, as_json: bool) -> None:
    if precision:  # Through the environment it reaches every model that a benchmark loads, and its servers too.
        os.environ["IRIS_RAY_PRECISION"] = Settings.checked(precision=precision).precision
    run = resolve_name(f"iris_ray.bench.{BENCHMARKS[name]}")
    if unknown := sorted(options.keys() - inspect.signature(run).parameters.keys()):
        raise IrisError(f"the {name} benchmark takes no --{unknown[0].replace('changes', 'set')}")
    report: BenchReport = run(**options)
    if as_json:
        print(json.dumps(asdict(report)))
    else:
        _show(report)
    if not report.passed:
        raise IrisError("a correctness check of this benchmark failed")


def _show(report: BenchReport) -> None:
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    console.print(f"{report.name} on {report.model}", style="bold")
    console.print(", ".join(f"{name} {value}" for name, value in report.machine.items() if value), style="dim")
    for table in report.tables:
        console.print(f"\n{table.title}", style="bold")
        grid = Table(*table.rows[0], box=box.MARKDOWN, show_edge=False)
        for row in table.rows:
            grid.add_row(*map(_cell, row.values()))
        console.print(grid)
        if table.note:
            console.print(table.note, style="dim")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value)
