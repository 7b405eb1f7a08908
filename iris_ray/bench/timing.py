"""Timing of rivals in the same run."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch

Name = TypeVar("Name")


def seconds(work: Callable[[], object]) -> float:
    """Wall-clock time of one call, including what it queued on the GPU."""
    _drain()
    start = time.perf_counter()
    work()
    _drain()
    return time.perf_counter() - start


def race(rivals: Mapping[Name, Callable[[], object]], repeats: int, warm_ups: int = 1) -> dict[Name, float]:
    """Median seconds of each rival. They take turns, so a machine that drifts slows all of them alike."""
    rounds = [{name: seconds(work) for name, work in rivals.items()} for _ in range(warm_ups + repeats)]
    return {name: statistics.median(times[name] for times in rounds[warm_ups:]) for name in rivals}


def _drain() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
