"""Timing, memory, and the report that a benchmark returns."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import psutil
import torch

from iris_ray.errors import IrisError
from iris_ray.protocol.settings import Settings

Name = TypeVar("Name")


@dataclass(frozen=True)
class ResultTable:
    title: str
    rows: list[dict[str, Any]]
    """Column name to value. Every row has the same columns."""
    note: str = ""


@dataclass(frozen=True)
class Headline:
    work: str
    against: str
    speed: float
    """The other's time over ours."""
    is_floor: bool = False
    """Whether the other does less than the whole work."""


@dataclass(frozen=True)
class BenchReport:
    name: str
    model: str
    tables: list[ResultTable]
    passed: bool = True
    """False when a correctness check failed. A missed speed target is a figure, not a failure."""
    machine: dict[str, Any] = field(default_factory=lambda: describe_machine())
    headlines: list[Headline] = field(default_factory=list)


def describe_machine() -> dict[str, Any]:
    settings, has = Settings.checked(), torch.cpu.get_capabilities()
    features = [
        torch.backends.cpu.get_cpu_capability(),
        *(name for name in ("avx512_bf16", "amx_bf16") if has.get(name)),
    ]
    return {
        "cpu": f"{os.cpu_count()} × {has.get('cpu_name') or platform.machine()} ({', '.join(features)})",
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "precision": settings.precision,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "transformers": version("transformers"),
    }


def seconds(work: Callable[[], object]) -> float:
    """Wall-clock time of one call, including what it queued on the GPU."""
    _synchronize()
    start = time.perf_counter()
    work()
    _synchronize()
    return time.perf_counter() - start


def race(rivals: Mapping[Name, Callable[[], object]], repeats: int, warm_ups: int = 1) -> dict[Name, float]:
    """Median seconds of each rival. They take turns, so a machine that drifts slows all of them alike."""
    rounds = [{name: seconds(work) for name, work in rivals.items()} for _ in range(warm_ups + repeats)]
    return {name: statistics.median(times[name] for times in rounds[warm_ups:]) for name in rivals}


def _synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def milliseconds(seconds: float) -> float:
    """To three significant figures or the nearest whole one, whichever says more."""
    return round(1e3 * seconds) if seconds >= 0.1 else float(f"{1e3 * seconds:.3g}")


def footprint(processes: list[psutil.Process]) -> dict[str, float]:
    """RSS counts a shared page once for each process that maps it, and PSS once in all."""
    infos = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Ray ends idle workers.
            infos.append(process.memory_full_info())
    return {
        "processes": len(infos),
        "PSS GB": sum(getattr(info, "pss", info.rss) for info in infos) / 1e9,
        "RSS GB": sum(info.rss for info in infos) / 1e9,
    }


def latency_rows(times: Mapping[Name, float], column: str, ratio_column: str = "against K = 2") -> list[dict[str, Any]]:
    """Each rival's milliseconds, and its time over the first one's."""
    first = next(iter(times.values()))
    return [{column: name, "ms": 1e3 * each, ratio_column: each / first} for name, each in times.items()]


def compare(times: Mapping[str, float], *ratios: str) -> dict[str, float]:
    """The columns "a ms" for each rival a, and then each of the `ratios`, which are written "a / b"."""
    columns = {f"{name} ms": milliseconds(each) for name, each in times.items()}
    for ratio in ratios:
        above, below = ratio.split(" / ")
        columns[ratio] = round(times[above] / times[below], 2)
    return columns


@contextmanager
def chart(path: Path, size: tuple[float, float] = (6.4, 4), **labels: str) -> Iterator[Any]:
    """Gives the axes to draw on."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    yield (axes := figure.add_subplot(**labels))
    axes.legend(frameon=False)
    try:
        figure.savefig(path, dpi=110)
    except (OSError, ValueError) as error:
        raise IrisError(f"the plot cannot be written to {path}: {error}") from None
