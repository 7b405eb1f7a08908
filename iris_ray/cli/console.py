"""What commands share around their work: the cluster, progress bars, tables and warnings."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import rich.progress
from rich import box
from rich.console import Console
from rich.table import Table

from iris_ray.progress import Progress, ProgressReporter

if TYPE_CHECKING:
    from iris_ray.runtime.workers import WorkerGroup

_LOG_SECONDS = 30


@contextmanager
def worker_group(
    workers: int | None, cpu_workers: int | None, address: str | None, device: str
) -> Iterator[WorkerGroup | None]:
    """The workers that --workers and --address ask for, or None to run in this process. SIGTERM acts as Ctrl-C."""
    from iris_ray.runtime.cluster import batch_cluster
    from iris_ray.runtime.workers import WorkerGroup

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not (workers or address):
        yield None
        return
    with batch_cluster(address):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray has put a handler of its own in place.
        yield WorkerGroup.on_this_cluster(workers, cpu_workers, device)


def plain_console(**options: Any) -> Console:
    """Prints text as it is: a file's name may look like markup or an emoji code."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def table_console() -> Console:
    """Wide enough that a table in a log or a pipe does not wrap."""
    console = plain_console()
    if not console.is_terminal:
        console.width = 160
    return console


def markdown_table(*headings: str) -> Table:
    return Table(*headings, box=box.MARKDOWN, show_edge=False)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print("warning:", warning, file=sys.stderr)


@contextmanager
def progress_bar(console: Console | None = None) -> Iterator[Progress]:
    """One bar at a time, on a terminal alone."""
    console = console or plain_console(stderr=True)
    columns = *rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn()
    bars = rich.progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )

    def show(stage: str, done: int, total: int | None) -> None:
        if not bars.tasks or bars.tasks[0].description != stage:
            for task in bars.task_ids:
                bars.remove_task(task)
            bars.add_task(stage, total=total)
        bars.update(bars.task_ids[0], completed=done, total=total)

    with bars:
        yield show


@contextmanager
def progress_reporter() -> Iterator[ProgressReporter]:
    """For work that may run as a job, whose log gets a line now and then in place of the bar."""
    console, logged = plain_console(file=sys.stderr, soft_wrap=True), time.monotonic()

    def progress(stage: str, done: int, total: int | None) -> None:
        nonlocal logged
        show(stage, done, total)
        if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            console.print(f"{stage}: {done:,}" + (f" of {total:,}" if total else ""))

    with progress_bar(console) as show:
        yield ProgressReporter(progress, console.print)
